// Attention and its pullback, with the scores in registers. This is device code, and follows
// fragments.cuh.
//
// A block owns some rows of one head, 16 or 32 for each warp, and streams the other side past them
// through shared memory. Forwards it owns queries. The pullback is two kernels, so that every sum
// has one owner and a fixed order: the first owns queries, and leaves each one's Summary for the
// second, which owns keys. Nothing is saved from the forward pass. A Summary is made from the same
// f32 values that it is later subtracted from, so a confident row's slopes do not cancel.
//
// Each kernel runs plainly, and again with care if that gave a NaN; see Note [Zero wins].
//
// `P` holds the constants that kernels.cpp lists.

/// One head of one example. `out` is the result forwards, and its cotangent in the pullback.
struct Head {
  Matrix query, key, value, mask, bias, out, d_query, d_key, d_value, summaries;
  i32 offset;
};

/// No sequence is so long, and sums of positions then stay in range.
WEFT_INLINE i32 clamped_offset(const u8* at) {
  const i32 most = 1 << 30, offset = *(const i32*)at;
  return offset > most ? most : offset < -most ? -most : offset;
}

/// A query's greatest score, the reciprocal of its weights' total, and its weights' mean cotangent.
struct alignas(16) Summary {
  f32 peak, inverse, mean, unused;
};

template <class P, bool Careful>
struct Attention {
  using H = Halves<P>;
  static constexpr int kTiles = P::kTiles, kStep = Careful ? 16 : P::kStep;
  static constexpr int kDepth = (P::kDepth + 15) / 16 * 16;
  static constexpr int kValueDepth = (P::kValueDepth + 15) / 16 * 16;
  static constexpr int kRows = P::kThreads / 2 * kTiles;  // of a block
  static constexpr f32 kLog2E = 1.442695041f;
  using Scores = Sums<kTiles, kStep>;

  struct Stage {
    Panel<kStep, kDepth> deep;          // keys, or queries
    Panel<kStep, kValueDepth> shallow;  // values, or the result's cotangent
    Summary summaries[kStep];
  };

  Stage* stages;  // two, of which one is being filled
  f32 scale;
  i32 block_first;  // the first row of the block

  WEFT_INLINE i32 first() const { return block_first + threadIdx.x / 32 * 16 * kTiles; }
  static WEFT_INLINE f32 hidden() { return __uint_as_float(0xff800000); }

  static WEFT_INLINE f32 times(f32 x, f32 y) { return Careful && (x == 0 || y == 0) ? 0 : x * y; }

  /// Scores are kept times log2(e), unless there is a bias, which that could take out of range.
  static WEFT_INLINE f32 weight(f32 score, f32 peak) {
    f32 y;
    asm("ex2.approx.ftz.f32 %0, %1;"
        : "=f"(y)
        : "f"(P::kBiased ? (score - peak) * kLog2E : score - peak));
    return y;
  }

  /// The scores of this warp's rows with the panel's, which start at `other`.
  template <bool OwnsKeys>
  WEFT_INLINE Scores scores(const Head& head, const Factor<kTiles, kDepth>& own, const Stage& stage,
                            i32 other) const {
    Scores all;
    H::template add_product<false, true>(all, own, stage.deep);
    all.each([&](f32& x, int, i32, i32) { x *= P::kBiased ? scale : scale * kLog2E; });
    const i32 first_query = OwnsKeys ? other : first(), first_key = OwnsKeys ? first() : other;
    const i32 end_query = first_query + (OwnsKeys ? kStep : 16 * kTiles);
    const i32 end_key = first_key + (OwnsKeys ? 16 * kTiles : kStep);
    if (P::kMasked || P::kBiased || end_query > P::kQueries || end_key > P::kKeys ||
        (P::kCausal && end_key - 1 > first_query + head.offset)) {
      all.each([&](f32& x, int, i32 row, i32 column) {
        const i32 t = first_query + (OwnsKeys ? column : row);
        const i32 s = first_key + (OwnsKeys ? row : column);
        bool sees = t < P::kQueries && s < P::kKeys && (!P::kCausal || s <= t + head.offset);
        if (P::kMasked) sees = sees && head.mask.template at<u8>(t, s) != 0;
        const f32 bias = P::kBiased && sees ? head.bias.template at<f32>(t, s) : 0;
        x = !sees || bias == hidden() ? hidden() : P::kBiased ? x + bias : x;
      });
    }
    return all;
  }

  /// Calls `use(stage, row)` at every `kStep`th row, while `fill` starts on the next.
  template <class Fill, class Use>
  WEFT_INLINE void stream(i32 begin, i32 end, Fill fill, Use use) const {
    if (begin < end) fill(stages[0], begin);
    int side = 0;
#pragma unroll 1
    for (i32 row = begin; row < end; row += kStep, side ^= 1) {
      wait_for_copies();
      __syncthreads();
      if (row + kStep < end) fill(stages[side ^ 1], row + kStep);
      use(stages[side], row);
    }
    __syncthreads();
  }

  template <class Use>
  WEFT_INLINE void stream_keys(const Head& head, Use use) const {
    const i32 seen = block_first + kRows + head.offset;
    const auto fill = [&](Stage& stage, i32 key) {
      H::fetch(stage.deep, head.key, key, P::kKeys, P::kDepth);
      H::fetch(stage.shallow, head.value, key, P::kKeys, P::kValueDepth);
    };
    stream(0, P::kCausal && seen < P::kKeys ? seen : P::kKeys, fill, use);
  }

  /// A softmax whose scores arrive a panel at a time. Totals are this lane's part.
  struct Softmax {
    f32 peaks[2 * kTiles], totals[2 * kTiles], shrink[2 * kTiles];

    WEFT_INLINE Softmax() {
      unrolled<2 * kTiles>([&](int r) { peaks[r] = hidden(), totals[r] = 0; });
    }
    WEFT_INLINE f32 peak(int r) const { return peaks[r] == hidden() ? 0 : peaks[r]; }
    WEFT_INLINE f32 inverse(int r) const {
      const f32 total = row_sum(totals[r]);
      return total == 0 ? 0 : 1 / total;
    }

    /// Turns scores into weights. Whatever was summed with the earlier ones must `shrink`.
    WEFT_INLINE void add(Scores& scores) {
      unrolled<2 * kTiles>([&](int r) { shrink[r] = peaks[r]; });
      scores.each([&](f32& x, int r, i32, i32) { peaks[r] = fmaxf(peaks[r], x); });
      unrolled<2 * kTiles>([&](int r) {
        peaks[r] = row_max(peaks[r]);
        shrink[r] = weight(shrink[r], peak(r));
        totals[r] *= shrink[r];
      });
      scores.each([&](f32& x, int r, i32, i32) { totals[r] += x = weight(x, peak(r)); });
    }
  };

  /// From scores and the weights' cotangents to the weights and the scores' cotangents.
  static WEFT_INLINE void differentiate(f32& score, f32& cotangent, const Summary& row) {
    score = Careful && score == hidden() ? 0 : weight(score, row.peak) * row.inverse;
    cotangent = times(score, cotangent - row.mean);
  }

  // Each of these returns whether it wrote a NaN.

  WEFT_INLINE bool forward(const Head& head) const {
    const auto query =
        H::template load<kTiles, kDepth>(head.query, first(), P::kQueries, P::kDepth);
    Sums<kTiles, kValueDepth> out;
    Softmax softmax;
    stream_keys(head, [&](const Stage& stage, i32 key) {
      Scores weights = scores<false>(head, query, stage, key);
      softmax.add(weights);
      out.each([&](f32& x, int r, i32, i32) { x = times(x, softmax.shrink[r]); });
      H::template add_product<Careful, false>(out, H::rounded(weights), stage.shallow);
    });
    f32 inverses[2 * kTiles];
    unrolled<2 * kTiles>([&](int r) { inverses[r] = softmax.inverse(r); });
    out.each([&](f32& x, int r, i32, i32) { x *= inverses[r]; });
    return H::template store<Careful>(head.out, out, first(), P::kQueries, P::kValueDepth) &&
           (P::kCausal || P::kMasked || P::kBiased);
  }

  WEFT_INLINE bool pull_queries(const Head& head) const {
    const auto query =
        H::template load<kTiles, kDepth>(head.query, first(), P::kQueries, P::kDepth);
    const auto d_out =
        H::template load<kTiles, kValueDepth>(head.out, first(), P::kQueries, P::kValueDepth);
    const auto d_weights_at = [&](const Stage& stage) {
      Scores d_weights;
      H::template add_product<Careful, true>(d_weights, d_out, stage.shallow);
      return d_weights;
    };
    Softmax softmax;
    Summary rows[2 * kTiles] = {};
    stream_keys(head, [&](const Stage& stage, i32 key) {
      Scores weights = scores<false>(head, query, stage, key), d_weights = d_weights_at(stage);
      softmax.add(weights);
      unrolled<2 * kTiles>([&](int r) { rows[r].mean = times(rows[r].mean, softmax.shrink[r]); });
      weights.with(d_weights, [&](f32& w, f32& dw, int r, i32) { rows[r].mean += times(w, dw); });
    });
    unrolled<2 * kTiles>([&](int r) {
      const f32 inverse = softmax.inverse(r);
      rows[r] = {softmax.peak(r), inverse, times(row_sum(rows[r].mean), inverse)};
      const i32 t = first() + 8 * r + lane() / 4;
      if (lane() % 4 == 0 && t < P::kQueries) head.summaries.template at<Summary>(t, 0) = rows[r];
    });
    Sums<kTiles, kDepth> d_query;
    stream_keys(head, [&](const Stage& stage, i32 key) {
      Scores weights = scores<false>(head, query, stage, key), slopes = d_weights_at(stage);
      weights.with(slopes, [&](f32& w, f32& dw, int r, i32) { differentiate(w, dw, rows[r]); });
      H::template add_product<Careful, false>(d_query, H::rounded(slopes), stage.deep);
    });
    d_query.each([&](f32& x, int, i32, i32) { x *= scale; });
    return H::template store<Careful>(head.d_query, d_query, first(), P::kQueries, P::kDepth);
  }

  /// `sharer(i)` is each head of queries that reads these keys.
  template <class Sharer>
  WEFT_INLINE bool pull_keys(Sharer sharer) const {
    // Deep heads have too many sums to keep at once.
    if constexpr (kDepth + kValueDepth <= 128) return sweep_queries<true, true>(sharer);
    const bool has_nan = sweep_queries<true, false>(sharer);
    return sweep_queries<false, true>(sharer) || has_nan;
  }

  template <bool ForKeys, bool ForValues, class Sharer>
  WEFT_INLINE bool sweep_queries(Sharer sharer) const {
    const Head own = sharer(0);
    const auto key = H::template load<kTiles, kDepth>(own.key, first(), P::kKeys, P::kDepth);
    const auto value =
        H::template load<kTiles, kValueDepth>(own.value, first(), P::kKeys, P::kValueDepth);
    Sums<kTiles, kDepth> d_key;
    Sums<kTiles, kValueDepth> d_value;
#pragma unroll 1
    for (i32 i = 0; i < P::kSharers; ++i) {
      const Head head = sharer(i);
      const auto fill = [&](Stage& stage, i32 query) {
        H::fetch(stage.deep, head.query, query, P::kQueries, P::kDepth);
        H::fetch(stage.shallow, head.out, query, P::kQueries, P::kValueDepth);
        const i32 t = query + threadIdx.x;
        if (threadIdx.x >= kStep) return;
        Summary row = {};
        if (t < P::kQueries) row = head.summaries.template at<Summary>(t, 0);
        stage.summaries[threadIdx.x] = row;
      };
      const i32 earliest = P::kCausal && block_first > head.offset ? block_first - head.offset : 0;
      stream(earliest, P::kQueries, fill, [&](const Stage& stage, i32 query) {
        Scores weights = scores<true>(head, key, stage, query), slopes;
        if (ForKeys) H::template add_product<Careful, true>(slopes, value, stage.shallow);
        weights.with(slopes, [&](f32& w, f32& dw, int, i32 column) {
          differentiate(w, dw, stage.summaries[column]);
        });
        if (ForValues)
          H::template add_product<Careful, false>(d_value, H::rounded(weights), stage.shallow);
        if (ForKeys) H::template add_product<Careful, false>(d_key, H::rounded(slopes), stage.deep);
      });
    }
    d_key.each([&](f32& x, int, i32, i32) { x *= scale; });
    return (ForKeys && H::template store<Careful>(own.d_key, d_key, first(), P::kKeys, P::kDepth)) |
           (ForValues &&
            H::template store<Careful>(own.d_value, d_value, first(), P::kKeys, P::kValueDepth));
  }
};

enum Pass { kForward, kPullQueries, kPullKeys };

template <class A, Pass kPass, class P, class HeadAt>
WEFT_INLINE bool run_pass(void* stages, f32 scale, HeadAt head) {
  constexpr u32 kBlocks = ((kPass == kPullKeys ? P::kKeys : P::kQueries) - 1) / A::kRows + 1;
  const u32 n = blockIdx.x / kBlocks, block = blockIdx.x % kBlocks;
  // Under a causal mask, the blocks with the most to do start first.
  const i32 first = (kPass == kPullKeys ? block : kBlocks - 1 - block) * A::kRows;
  const A own{(typename A::Stage*)stages, scale, first};
  if constexpr (kPass == kForward) {
    return own.forward(head(n));
  } else if constexpr (kPass == kPullQueries) {
    return own.pull_queries(head(n));
  } else {
    return own.pull_keys([&](u32 i) { return head(n * P::kSharers + i); });
  }
}

/// `head(n)` gives the `n`th. Those that share their keys are numbered in a row.
template <class P, Pass kPass, class HeadAt>
WEFT_INLINE void attend(f32 scale, HeadAt head) {
  using Plain = Attention<P, false>;
  __shared__ typename Plain::Stage stages[2];
  if (__syncthreads_or(run_pass<Plain, kPass, P>(stages, scale, head)))
    run_pass<Attention<P, true>, kPass, P>(stages, scale, head);
}
