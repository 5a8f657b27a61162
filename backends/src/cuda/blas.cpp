#include "backends/src/cuda/blas.h"

#include <tuple>
#include <utility>

#include "ir/src/core/diagnostics.h"

namespace weft::backends::cuda {
namespace {

int element_type(DType dtype) {
  if (dtype == f16) return Cublas::kF16;
  if (dtype == bf16) return Cublas::kBF16;
  if (dtype == f32) return Cublas::kF32;
  WEFT_CHECK(dtype == f64);
  return Cublas::kF64;
}

int compute_type(DType factors, bool tf32) {
  if (factors == f64) return Cublas::kComputeF64;
  return factors == f32 && tf32 ? Cublas::kComputeTf32 : Cublas::kComputeF32;
}

int operation(const Gemm::Matrix& matrix) {
  return matrix.transposed ? Cublas::kTransposed : Cublas::kAsItIs;
}

int narrowed(std::int64_t size) {
  WEFT_CHECK(std::in_range<int>(size));
  return static_cast<int>(size);
}

/// cuBLAS reads alpha and beta, during the call, in the type in which it sums.
template <int Value>
const void* scale_for(DType factors) {
  static constexpr float kSingle = Value;
  static constexpr double kDouble = Value;
  return factors == f64 ? static_cast<const void*>(&kDouble) : &kSingle;
}

}  // namespace

Blas::Blas(Allocator& allocator, CuStream stream, ir::Storage workspace,
           std::size_t workspace_bytes)
    : allocator_(allocator), workspace_(std::move(workspace)) {
  BlasHandle handle = nullptr;
  allocator.call_with_room(cublas().create, &handle);
  handle_.reset(handle);
  cublas().set_math_mode(handle, Cublas::kFullPrecisionReductions);
  cublas().set_stream(handle, stream);
  cublas().set_workspace(handle, workspace_.data(), workspace_bytes);
}

void Blas::Destroy::operator()(BlasHandle handle) const {
  std::ignore = cublas().destroy.attempt(handle);  // only reached while another error is thrown
}

std::size_t Blas::workspace_bytes_for(int architecture) {
  return std::size_t{architecture >= 90 ? 32U : 4U} << 20;
}

void Blas::enqueue(const Gemm& gemm, Starts starts, bool tf32) {
  const auto& [factors, result, m, n, k, batch, a, b, c] = gemm;
  const int type = element_type(factors);
  // cuBLAS loads each of its kernels on first use, which takes memory.
  allocator_.call_with_room(
      cublas().gemm, handle_.get(), operation(a), operation(b), narrowed(m), narrowed(n),
      narrowed(k), scale_for<1>(factors), starts.a, type, narrowed(a.leading), a.batch_stride,  //
      starts.b, type, narrowed(b.leading), b.batch_stride,                                      //
      scale_for<0>(factors), starts.c, element_type(result), narrowed(c.leading), c.batch_stride,
      narrowed(batch), compute_type(factors, tf32), Cublas::kDefaultAlgorithm);
}

}  // namespace weft::backends::cuda
