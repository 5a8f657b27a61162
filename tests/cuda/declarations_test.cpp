// weft declares NVIDIA's API for itself. Here that meets the real headers.
#include "tests/support/catch.h"
#include "tests/support/cuda.h"

#if __has_include(<cublas_v2.h>) && __has_include(<cuda.h>) && __has_include(<nvrtc.h>)
#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>

#include <type_traits>

#include "backends/src/cuda/api.h"
#include "tests/cuda/emulator/loader.h"

namespace weft::backends::cuda {
namespace {

/// Whether one may be passed as the other: opaque structures are alike, and enums are ints.
template <class Ours, class Theirs>
constexpr bool is_alike() {
  if constexpr (std::is_const_v<Ours> != std::is_const_v<Theirs>) {
    return false;
  } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    return is_alike<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
  } else if constexpr (std::is_integral_v<Ours> && std::is_integral_v<Theirs>) {
    return sizeof(Ours) == sizeof(Theirs) && std::is_signed_v<Ours> == std::is_signed_v<Theirs>;
  } else if constexpr (std::is_enum_v<Theirs>) {
    return std::is_same_v<Ours, int> && sizeof(Theirs) == sizeof(int);
  } else {
    return std::is_same_v<Ours, Theirs> || (std::is_class_v<Ours> && std::is_class_v<Theirs>);
  }
}

/// Checks the calls of one library, and that none is left out.
template <class Table>
class Checklist {
 public:
  template <class Signature>
  struct Declaration;

  template <class Result, class... Theirs>
  struct Declaration<Result (*)(Theirs...)> {
    template <class... Ours>
    static constexpr bool fits(const Call<Ours...>& /*call*/) {
      return is_alike<Status, Result>() && (is_alike<Ours, Theirs>() && ...);
    }
  };

  template <class Signature, class... Ours>
  void check(const Call<Ours...>& call, const std::string& symbol) {
    CAPTURE(symbol);
    CHECK(Declaration<Signature>::fits(call));
    CHECK_THROWS_WITH(call.check(1), WEFT_CONTAINS(symbol + " failed"));
    ++checked_;
  }

  bool is_complete() const {
    return checked_ == (sizeof(Table) - sizeof(Library)) / sizeof(Call<>);
  }

 private:
  std::size_t checked_ = 0;
};

// The headers' macros turn a call's name into its symbol's, such as cuMemAlloc into cuMemAlloc_v2.
#define QUOTED(symbol) #symbol
#define CHECK_CALL(member, function) list.check<decltype(&(function))>(api.member, QUOTED(function))

TEST_CASE("the driver's calls and constants are those of cuda.h", "[.declarations]") {
  emulator::load();
  const Driver& api = driver();
  Checklist<Driver> list;
  CHECK_CALL(init, cuInit);
  CHECK_CALL(version, cuDriverGetVersion);
  CHECK_CALL(error_name, cuGetErrorName);
  CHECK_CALL(error_string, cuGetErrorString);
  CHECK_CALL(device_count, cuDeviceGetCount);
  CHECK_CALL(device, cuDeviceGet);
  CHECK_CALL(device_name, cuDeviceGetName);
  CHECK_CALL(device_attribute, cuDeviceGetAttribute);
  CHECK_CALL(device_memory, cuDeviceTotalMem);
  CHECK_CALL(retain_primary_context, cuDevicePrimaryCtxRetain);
  CHECK_CALL(push_context, cuCtxPushCurrent);
  CHECK_CALL(pop_context, cuCtxPopCurrent);
  CHECK_CALL(synchronize_context, cuCtxSynchronize);
  CHECK_CALL(create_stream, cuStreamCreate);
  CHECK_CALL(synchronize, cuStreamSynchronize);
  CHECK_CALL(create_event, cuEventCreate);
  CHECK_CALL(record_event, cuEventRecord);
  CHECK_CALL(await_event, cuStreamWaitEvent);
  CHECK_CALL(destroy_event, cuEventDestroy);
  CHECK_CALL(allocate, cuMemAlloc);
  CHECK_CALL(free, cuMemFree);
  CHECK_CALL(upload, cuMemcpyHtoDAsync);
  CHECK_CALL(download, cuMemcpyDtoHAsync);
  CHECK_CALL(copy, cuMemcpyDtoDAsync);
  CHECK_CALL(set_words, cuMemsetD32Async);
  CHECK_CALL(load_module, cuModuleLoadData);
  CHECK_CALL(unload_module, cuModuleUnload);
  CHECK_CALL(function, cuModuleGetFunction);
  CHECK_CALL(launch, cuLaunchKernel);
  CHECK_CALL(create_graph, cuGraphCreate);
  CHECK_CALL(add_kernel_node, cuGraphAddKernelNode);
  CHECK_CALL(destroy_graph, cuGraphDestroy);
  CHECK_CALL(instantiate, cuGraphInstantiateWithFlags);
  CHECK_CALL(launch_graph, cuGraphLaunch);
  CHECK_CALL(destroy_graph_exec, cuGraphExecDestroy);
  CHECK(list.is_complete());

  CHECK(Driver::kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
  CHECK(Driver::kNoDevice == CUDA_ERROR_NO_DEVICE);
  CHECK(Driver::kKernelTimeout == CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT);
  CHECK(Driver::kCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  CHECK(Driver::kCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  CHECK(Driver::kNonBlocking == CU_STREAM_NON_BLOCKING);
  CHECK(Driver::kUntimed == CU_EVENT_DISABLE_TIMING);
  CHECK(sizeof(KernelNode) == sizeof(CUDA_KERNEL_NODE_PARAMS));
  CHECK(offsetof(KernelNode, grid) == offsetof(CUDA_KERNEL_NODE_PARAMS, gridDimX));
  CHECK(offsetof(KernelNode, block) == offsetof(CUDA_KERNEL_NODE_PARAMS, blockDimX));
  CHECK(offsetof(KernelNode, shared_bytes) == offsetof(CUDA_KERNEL_NODE_PARAMS, sharedMemBytes));
  CHECK(offsetof(KernelNode, parameters) == offsetof(CUDA_KERNEL_NODE_PARAMS, kernelParams));
}

TEST_CASE("NVRTC's calls are those of nvrtc.h", "[.declarations]") {
  emulator::load();
  const Nvrtc& api = nvrtc();
  Checklist<Nvrtc> list;
  CHECK_CALL(version, nvrtcVersion);
  CHECK_CALL(architecture_count, nvrtcGetNumSupportedArchs);
  CHECK_CALL(architectures, nvrtcGetSupportedArchs);
  CHECK_CALL(create, nvrtcCreateProgram);
  CHECK_CALL(destroy, nvrtcDestroyProgram);
  CHECK_CALL(compile, nvrtcCompileProgram);
  CHECK_CALL(log_size, nvrtcGetProgramLogSize);
  CHECK_CALL(log, nvrtcGetProgramLog);
  CHECK_CALL(cubin_size, nvrtcGetCUBINSize);
  CHECK_CALL(cubin, nvrtcGetCUBIN);
  CHECK_CALL(ptx_size, nvrtcGetPTXSize);
  CHECK_CALL(ptx, nvrtcGetPTX);
  CHECK(list.is_complete());
}

/// The exported one of two overloads.
using GemmSignature =
    decltype(static_cast<cublasStatus_t (*)(
                 cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                 const void*, cudaDataType, int, long long, const void*, cudaDataType, int,
                 long long, const void*, void*, cudaDataType, int, long long, int,
                 cublasComputeType_t, cublasGemmAlgo_t)>(cublasGemmStridedBatchedEx));

TEST_CASE("cuBLAS's calls and constants are those of cublas_v2.h", "[.declarations]") {
  emulator::load();
  const Cublas& api = cublas();
  Checklist<Cublas> list;
  CHECK_CALL(create, cublasCreate);
  CHECK_CALL(destroy, cublasDestroy);
  CHECK_CALL(set_math_mode, cublasSetMathMode);
  CHECK_CALL(set_stream, cublasSetStream);
  CHECK_CALL(set_workspace, cublasSetWorkspace);
  list.check<GemmSignature>(api.gemm, "cublasGemmStridedBatchedEx");
  CHECK(list.is_complete());

  CHECK(Cublas::kF32 == CUDA_R_32F);
  CHECK(Cublas::kF64 == CUDA_R_64F);
  CHECK(Cublas::kF16 == CUDA_R_16F);
  CHECK(Cublas::kBF16 == CUDA_R_16BF);
  CHECK(Cublas::kAsItIs == CUBLAS_OP_N);
  CHECK(Cublas::kTransposed == CUBLAS_OP_T);
  CHECK(Cublas::kComputeF32 == CUBLAS_COMPUTE_32F);
  CHECK(Cublas::kComputeF64 == CUBLAS_COMPUTE_64F);
  CHECK(Cublas::kComputeTf32 == CUBLAS_COMPUTE_32F_FAST_TF32);
  CHECK(Cublas::kDefaultAlgorithm == CUBLAS_GEMM_DEFAULT);
  CHECK(Cublas::kFullPrecisionReductions ==
        (CUBLAS_DEFAULT_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
}

}  // namespace
}  // namespace weft::backends::cuda

#else

TEST_CASE("weft's declarations are those of the toolkit's headers", "[.declarations]") {
  weft::test::skip("the CUDA toolkit's headers were not found when this was built");
}

#endif
