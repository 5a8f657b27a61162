// The routines that a LibraryCall may name, and what their attributes mean.
#pragma once

#include <weft/detail/transport.h>
#include <weft/type.h>

#include <cstdint>

#include "backends/src/plan/plan.h"
#include "ir/src/core/primitive.h"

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

/// A message between ranks, from the one address that it reads to the one that it writes. A wait
/// has those of the message that it waits for, which keeps their memory from other uses until then.
struct Exchange {
  static constexpr const char* kName = "exchange";
  enum class Phase : std::uint8_t { kWhole, kStart, kWait };

  ir::CollectiveAttrs collective;
  Type operand;
  Phase phase = Phase::kWhole;
  std::int64_t spared = 0;  // as for Transport::wait

  LibraryCall call(const Address& from, const Address& to) const;
  static Exchange of(const LibraryCall& call);
  /// Null for any other step.
  static const LibraryCall* in(const Step& step);
};

/// Ends the run if the bool that it reads is set, with its one attribute as the status. It is
/// inline code, and only a standalone program has it.
inline constexpr const char* kStopIf = "stop_if";

/// A routine on arrays, which overlap nothing that it writes: a named composite's kernel, or an
/// argsort.
struct ArrayCall {
  std::string name;
  int threads = 1;  // of the whole program
  int tasks = 1;    // among which the routine should share its work
  Shape attributes;
  ir::Types operands;
  /// In elements, of the operands and then the results. Without them, all are row-major.
  std::vector<Shape> strides;

  LibraryCall call(std::vector<Address> reads, std::vector<Address> writes) const;
  static ArrayCall of(const LibraryCall& call);
};

}  // namespace weft::backends
