// Matrix products through cuBLAS.
#pragma once

#include <cstddef>
#include <memory>

#include "backends/src/cuda/allocator.h"
#include "backends/src/cuda/api.h"
#include "backends/src/plan/routines.h"
#include "ir/src/array/storage.h"

namespace weft::backends::cuda {

/// One card's handle. Every use needs Context::Exclusive.
class Blas {
 public:
  /// With a workspace of ours, cuBLAS allocates little, and its choice of
  /// algorithm, and so its bits, do not depend on how much memory happens to be free.
  Blas(Allocator& allocator, CuStream stream, ir::Storage workspace, std::size_t workspace_bytes);

  /// What NVIDIA recommends for a card.
  static std::size_t workspace_bytes_for(int architecture);

  /// Where a Gemm's matrices start in this run.
  struct Starts {
    const std::byte* a;
    const std::byte* b;
    std::byte* c;
  };

  void enqueue(const Gemm& gemm, Starts starts, bool tf32);

 private:
  struct Destroy {
    void operator()(BlasHandle handle) const;
  };

  Allocator& allocator_;
  ir::Storage workspace_;
  std::unique_ptr<OpaqueBlas, Destroy> handle_;
};

}  // namespace weft::backends::cuda
