// The entry points of libcublas that weft uses.
#include <algorithm>
#include <cstring>
#include <utility>

#include "gemm.h"
#include "machine.h"

namespace weft::emulator {
namespace {

/// cublasStatus_t.
enum class BlasStatus : int {
  kSuccess = 0,
  kNotInitialized = 1,
  kInvalidValue = 7,
  kExecutionFailed = 13,
  kNotSupported = 15,
};

/// cublasOperation_t.
enum class Operation : int { kNone = 0, kTranspose = 1, kConjugateTranspose = 2 };

constexpr int kDefaultAlgorithm = -1;
constexpr int kFullPrecisionReductions = 16;
constexpr std::size_t kWorkspaceAlignment = 256;

struct Handle {
  Context* context = nullptr;
  Stream* stream = nullptr;
  DeviceAddress workspace = 0;
  std::size_t workspace_bytes = 0;
};

Handles<Handle>& handles() {
  static auto& all = *new Handles<Handle>;
  return all;
}

/// A handle serves the context that was current when it was made.
Handle& checked(Handle* handle) {
  require(handles().at(handle)->context == &current_context(), Status::kInvalidContext,
          "the handle is of another context");
  return *handle;
}

BlasStatus call_blas(const char* name, const std::function<void()>& body) {
  const Status status = call(name, body);
  if (status == Status::kSuccess) return BlasStatus::kSuccess;
  if (status == Status::kInvalidValue) return BlasStatus::kInvalidValue;
  if (status == Status::kNotSupported) return BlasStatus::kNotSupported;
  const bool unready = status == Status::kNotInitialized || status == Status::kInvalidContext ||
                       status == Status::kInvalidHandle;
  return unready ? BlasStatus::kNotInitialized : BlasStatus::kExecutionFailed;
}

/// `rows` and `columns` are those of op(matrix).
Matrices operand(Operation operation, int rows, int columns, const void* start, DataType type,
                 int leading, long long stride) {
  require(operation >= Operation::kNone && operation <= Operation::kConjugateTranspose,
          Status::kInvalidValue, "that is no operation");
  const bool transposed = operation != Operation::kNone;
  if (transposed) std::swap(rows, columns);
  return {reinterpret_cast<DeviceAddress>(start), type, rows, columns, leading, stride, transposed};
}

/// In host memory, of the compute type.
double scalar(const void* at, ComputeType compute) {
  require(at != nullptr, Status::kInvalidValue, "alpha or beta is null");
  if (compute == ComputeType::kF64) return *static_cast<const double*>(at);
  return *static_cast<const float*>(at);
}

/// A real product may leave anything in its workspace.
void scribble_on_workspace(const Handle& handle) {
  constexpr std::size_t kSample = 4096;
  if (handle.workspace_bytes == 0) return;
  std::memset(handle.context->memory.range(handle.workspace, handle.workspace_bytes), kPoison,
              std::min(handle.workspace_bytes, kSample));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

const char* cublasGetStatusName(BlasStatus status) {
  switch (status) {
    case BlasStatus::kSuccess: return "CUBLAS_STATUS_SUCCESS";
    case BlasStatus::kNotInitialized: return "CUBLAS_STATUS_NOT_INITIALIZED";
    case BlasStatus::kInvalidValue: return "CUBLAS_STATUS_INVALID_VALUE";
    case BlasStatus::kExecutionFailed: return "CUBLAS_STATUS_EXECUTION_FAILED";
    case BlasStatus::kNotSupported: return "CUBLAS_STATUS_NOT_SUPPORTED";
  }
  return "<unknown>";
}

BlasStatus cublasCreate_v2(Handle** handle) {
  return call_blas(__func__, [&] {
    *handle = handles().add(std::make_shared<Handle>(Handle{&current_context()}));
  });
}

BlasStatus cublasDestroy_v2(Handle* handle) {
  return call_blas(__func__, [&] { handles().remove(&checked(handle)); });
}

BlasStatus cublasSetMathMode(Handle* handle, int mode) {
  return call_blas(__func__, [&] {
    checked(handle);
    require((mode & ~kFullPrecisionReductions) == 0, Status::kNotSupported,
            "only the default arithmetic is emulated");
  });
}

/// This also forgets the workspace.
BlasStatus cublasSetStream_v2(Handle* handle, Stream* stream) {
  return call_blas(__func__, [&] { checked(handle) = {&current_context(), stream}; });
}

BlasStatus cublasSetWorkspace_v2(Handle* handle, void* workspace, std::size_t bytes) {
  return call_blas(__func__, [&] {
    const auto start = reinterpret_cast<DeviceAddress>(workspace);
    require(start % kWorkspaceAlignment == 0, Status::kInvalidValue, "the workspace is misaligned");
    checked(handle).workspace = start;
    handle->workspace_bytes = bytes;
  });
}

BlasStatus cublasGemmStridedBatchedEx(Handle* handle, Operation op_a, Operation op_b, int m, int n,
                                      int k, const void* alpha, const void* a, DataType a_type,
                                      int lda, long long a_stride, const void* b, DataType b_type,
                                      int ldb, long long b_stride, const void* beta, void* c,
                                      DataType c_type, int ldc, long long c_stride, int batch,
                                      ComputeType compute, int algorithm) {
  return call_blas(__func__, [&] {
    const Handle state = checked(handle);
    require(algorithm == kDefaultAlgorithm, Status::kNotSupported,
            "that algorithm is not emulated");
    const Gemm gemm{.a = operand(op_a, m, k, a, a_type, lda, a_stride),
                    .b = operand(op_b, k, n, b, b_type, ldb, b_stride),
                    .c = operand(Operation::kNone, m, n, c, c_type, ldc, c_stride),
                    .batch = batch,
                    .compute = compute,
                    .alpha = scalar(alpha, compute),
                    .beta = scalar(beta, compute)};
    gemm.check();
    const auto run = [state, gemm] {
      scribble_on_workspace(state);
      gemm.run(state.context->memory);
    };
    state.context->submit(state.stream, {.run = run, .gemms = 1});
  });
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace weft::emulator
