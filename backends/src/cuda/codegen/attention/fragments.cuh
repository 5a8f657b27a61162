// Matrices in the registers of a warp, and their products on tensor cores. This is device code:
// it is embedded in the library as text, and follows prelude.cuh.
//
// Both kinds of fragment are made of tiles of 16 rows. Lane 4g + t holds rows g and g + 8 of each,
// and of every 8 columns, 2t and 2t + 1. So a result becomes a factor by rounding alone.

/// Strides are in bytes.
struct Matrix {
  u8* start;
  i64 row, column;

  template <class T>
  WEFT_INLINE T& at(i32 i, i32 j) const {
    return *(T*)(start + i * row + j * column);
  }
};

WEFT_INLINE i32 lane() { return threadIdx.x % 32; }

/// `f(0)`, ..., `f(N - 1)`. Registers have no addresses, so every index must be a constant.
template <int N, class F>
WEFT_INLINE void unrolled(F f) {
#pragma unroll
  for (int i = 0; i < N; ++i) f(i);
}

/// Calls `f(r, row, column, tile, k)` for each element of this lane: it is `[r / 2][tile][k]` of a
/// result, and in the `r`th of this lane's rows.
template <int Tiles, int Columns, class F>
WEFT_INLINE void for_elements(F f) {
  unrolled<2 * Tiles>([&](int r) {
    unrolled<Columns / 4>([&](int c) {
      f(r, 8 * r + lane() / 4, c / 2 * 8 + lane() % 4 * 2 + c % 2, c / 2, r % 2 * 2 + c % 2);
    });
  });
}

template <int Tiles, int Columns>
struct Sums {
  f32 at[Tiles][Columns / 8][4] = {};

  /// Calls `f(element, r, row, column)`.
  template <class F>
  WEFT_INLINE void each(F f) {
    for_elements<Tiles, Columns>([&](int r, i32 row, i32 column, int tile, int k) {
      f(at[r / 2][tile][k], r, row, column);
    });
  }

  /// Calls `f(element, other's element, r, column)`.
  template <class F>
  WEFT_INLINE void with(Sums& other, F f) {
    for_elements<Tiles, Columns>([&](int r, i32, i32 column, int tile, int k) {
      f(at[r / 2][tile][k], other.at[r / 2][tile][k], r, column);
    });
  }
};

template <int Tiles, int Columns>
struct Factor {
  u32 at[Tiles][Columns / 16][4];
};

/// Rows in shared memory. With 16 bytes more in each, eight of them fall in different banks.
template <int Rows, int Columns>
struct alignas(16) Panel {
  u16 at[Rows][Columns + 8];
};

/// Hides a number from the compiler, which would otherwise work out all that follows from it
/// early, and keep that in registers.
WEFT_INLINE i32 unforeseen(i32 x) {
  asm volatile("mov.b32 %0, %0;" : "+r"(x));
  return x;
}

WEFT_INLINE u32 shared_address(const void* p) { return (u32)__cvta_generic_to_shared(p); }

WEFT_INLINE void wait_for_copies() { asm volatile("cp.async.wait_all;" : : : "memory"); }

/// The total, or the maximum, over the four lanes that share a row.
WEFT_INLINE f32 row_sum(f32 x) {
  x += __shfl_xor_sync(0xffffffff, x, 1);
  return x + __shfl_xor_sync(0xffffffff, x, 2);
}
WEFT_INLINE f32 row_max(f32 x) {
  x = fmaxf(x, __shfl_xor_sync(0xffffffff, x, 1));
  return fmaxf(x, __shfl_xor_sync(0xffffffff, x, 2));
}

/// `P` says whether the half type is bf16, and whether all rows are whole multiples of 16 bytes.
template <class P>
struct Halves {
  static constexpr u32 kOne = P::kBf16 ? 0x3f80 : 0x3c00;
  static constexpr u32 kInfinity = P::kBf16 ? 0x7f80 : 0x7c00;

  static WEFT_INLINE u32 pack(f32 low, f32 high) {
    u32 both;
    if (P::kBf16) {
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(high), "f"(low));
    } else {
      asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(high), "f"(low));
    }
    return both;
  }

  template <int Tiles, int Columns>
  static WEFT_INLINE Factor<Tiles, Columns> rounded(const Sums<Tiles, Columns>& x) {
    Factor<Tiles, Columns> y;
    for_elements<Tiles, Columns>([&](int r, i32, i32, int tile, int k) {
      const f32* pair = &x.at[r / 2][tile][k];
      if (k % 2 == 0) y.at[r / 2][tile / 2][tile % 2 * 2 + r % 2] = pack(pair[0], pair[1]);
    });
    return y;
  }

  /// From row `first` of a matrix of `rows` by `columns`, with zeros beyond its edges.
  template <int Tiles, int Columns>
  static WEFT_INLINE Factor<Tiles, Columns> load(const Matrix& x, i32 first, i32 rows,
                                                 i32 columns) {
    Factor<Tiles, Columns> y;
    first = unforeseen(first);
    for_elements<Tiles, Columns>([&](int r, i32 row, i32 j, int tile, int k) {
      if (k % 2 != 0) return;
      const i32 i = first + row;
      u32 pair = 0;
      if (i < rows && j < columns) pair = P::kAligned ? x.at<u32>(i, j) : x.at<u16>(i, j);
      if (!P::kAligned && i < rows && j + 1 < columns) pair |= (u32)x.at<u16>(i, j + 1) << 16;
      y.at[r / 2][tile / 2][tile % 2 * 2 + r % 2] = pair;
    });
    return y;
  }

  /// The same into shared memory, by the whole block. It is there after `wait_for_copies`.
  template <int Rows, int Columns>
  static WEFT_INLINE void fetch(Panel<Rows, Columns>& panel, const Matrix& x, i32 first, i32 rows,
                                i32 columns) {
    constexpr int kRun = P::kAligned ? 8 : 1;
    constexpr int kRuns = Rows * Columns / kRun;
    const u32 thread = unforeseen(threadIdx.x);
#pragma unroll 4
    for (int round = 0; round < (kRuns + P::kThreads - 1) / P::kThreads; ++round) {
      const u32 run = round * P::kThreads + thread;
      if (kRuns % P::kThreads != 0 && run >= kRuns) break;
      const i32 i = run / (Columns / kRun), j = run % (Columns / kRun) * kRun;
      const bool inside = first + i < rows && j < columns;
      const u16* from = inside ? &x.at<u16>(first + i, j) : (u16*)x.start;
      if (P::kAligned) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                     :
                     : "r"(shared_address(&panel.at[i][j])), "l"(from), "r"(inside ? 16 : 0)
                     : "memory");
      } else {
        panel.at[i][j] = inside ? *from : 0;
      }
    }
  }

  static WEFT_INLINE void mma(f32 (&c)[4], const u32 (&a)[4], const u32 (&b)[2]) {
    if (P::kBf16) {
      asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
          "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
          : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
    } else {
      asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
          "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
          : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
    }
  }

  /// All ones in each half of `x` whose magnitude has at least these bits.
  static WEFT_INLINE u32 at_least(u32 x, u32 bits) {
    return (((x & 0x7fff7fff) + (0x8000 - bits) * 0x10001) >> 15 & 0x10001) * 0xffff;
  }

  template <class Left, class Right>
  static WEFT_INLINE void mapped_mma(f32 (&c)[4], const u32 (&a)[4], const u32 (&b)[2], Left left,
                                     Right right) {
    u32 x[4];
    unrolled<4>([&](int k) { x[k] = left(unforeseen(a[k])); });
    const u32 y[2] = {right(b[0]), right(b[1])};
    mma(c, x, y);
  }

  /// An `mma` in which zero wins; see Note [Zero wins]. It multiplies what is finite, and counts
  /// the terms in which what is not meets something other than zero.
  static WEFT_INLINE void careful_mma(f32 (&c)[4], const u32 (&a)[4], const u32 (&b)[2]) {
    const auto finite = [](u32 x) { return x & ~at_least(x, kInfinity); };
    const auto is_wild = [](u32 x) { return at_least(x, kInfinity) & kOne * 0x10001; };
    const auto is_nonzero = [](u32 x) { return at_least(x, 1) & kOne * 0x10001; };
    f32 spoiled[4] = {};
    mapped_mma(spoiled, a, b, is_wild, is_nonzero);
    mapped_mma(spoiled, a, b, is_nonzero, is_wild);
    mapped_mma(c, a, b, finite, finite);
    unrolled<4>([&](int k) { c[k] = spoiled[k] > 0 ? __uint_as_float(0x7fc00000) : c[k]; });
  }

  /// sums += a b, where the panel holds b, or b's transpose.
  template <bool Careful, bool Transposed, int Tiles, int N, int K, class B>
  static WEFT_INLINE void add_product(Sums<Tiles, N>& sums, const Factor<Tiles, K>& a,
                                      const B& panel) {
    unrolled<K / 16>([&](int k) {
      unrolled<N / 16>([&](int n) {
        // Left to overlap its many products, the rare pass would spill registers.
        if (Careful && n % 2 == 0) __syncthreads();
        // Each lane names one row of four matrices of 8 x 8.
        const i32 term = 16 * k + (lane() & 8), column = 16 * n + lane() / 16 * 8;
        u32 b[2][2];
        if (Transposed) {
          asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                       : "=r"(b[0][0]), "=r"(b[0][1]), "=r"(b[1][0]), "=r"(b[1][1])
                       : "r"(shared_address(&panel.at[column + lane() % 8][term]))
                       : "memory");
        } else {
          asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                       : "=r"(b[0][0]), "=r"(b[0][1]), "=r"(b[1][0]), "=r"(b[1][1])
                       : "r"(shared_address(&panel.at[term + lane() % 8][column]))
                       : "memory");
        }
        unrolled<2 * Tiles>([&](int i) {
          f32(&c)[4] = sums.at[i / 2][2 * n + i % 2];
          Careful ? careful_mma(c, a.at[i / 2][k], b[i % 2]) : mma(c, a.at[i / 2][k], b[i % 2]);
        });
      });
    });
  }

  /// Writes what lies inside a matrix, as f32 if `P` says so, and returns whether any of it is NaN.
  /// A careful pass replaces only the NaNs of the one before.
  template <bool Careful, int Tiles, int Columns>
  static WEFT_INLINE bool store(const Matrix& x, const Sums<Tiles, Columns>& sums, i32 first,
                                i32 rows, i32 columns) {
    bool has_nan = false;
    first = unforeseen(first);
    for_elements<Tiles, Columns>([&](int r, i32 row, i32 j, int tile, int k) {
      const i32 i = first + row;
      if (i >= rows || j >= columns) return;
      const f32* value = &sums.at[r / 2][tile][k];
      has_nan |= *value != *value;
      if (P::kWideResults) {
        if (!Careful || x.at<f32>(i, j) != x.at<f32>(i, j)) x.at<f32>(i, j) = *value;
      } else if (P::kAligned && !Careful) {
        if (k % 2 == 0) x.at<u32>(i, j) = pack(value[0], value[1]);
      } else if (!Careful || (x.at<u16>(i, j) & 0x7fff) > kInfinity) {
        x.at<u16>(i, j) = pack(*value, 0);
      }
    });
    return has_nan;
  }
};
