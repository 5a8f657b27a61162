// The routines that a LibraryCall may name, and what their attributes mean.
#pragma once

#include <weft/type.h>

#include <cstdint>

#include "backends/src/plan/plan.h"

namespace weft::backends {

/// `batch` column-major products c = op(a) op(b), of m x k by k x n, exactly as BLAS defines them.
/// Every number but a batch stride is at least 1 and fits in 32 bits.
struct Gemm {
  static constexpr const char* kName = "gemm";

  struct Matrix {
    Address start;
    std::int64_t leading = 1;  // this and the next are in elements
    std::int64_t batch_stride = 0;
    bool transposed = false;  // never so for c
  };

  DType factors = f32;  // f16, bf16, f32 or f64; sums are kept in f32, or f64 for f64
  DType result = f32;   // that of the factors, or f32 for half types
  std::int64_t m = 1, n = 1, k = 1, batch = 1;
  Matrix a, b, c;

  LibraryCall call() const;
  static Gemm of(const LibraryCall& call);
};

/// Reads rows of keys, of a dtype of 32 or 64 bits. Writes the i32 positions of each row's entries
/// of the ranks from `begin` to `end`, and leaves the rest as it is. Ties keep their order, NaN is
/// last, and -0 equals +0.
struct Argsort {
  static constexpr const char* kName = "argsort";

  DType dtype = f32;
  std::int64_t rows = 0, length = 0, begin = 0, end = 0;

  LibraryCall call(const Address& keys, const Address& order) const;
  static Argsort of(const LibraryCall& call);
};

}  // namespace weft::backends
