// Every call that weft makes into the CUDA driver, NVRTC, cuBLAS and NCCL.
//
// They are declared here, and not by the toolkit's headers, so that weft builds without those and
// runs without the libraries. Each name is the exported symbol that cuda.h, nvrtc.h or cublas_v2.h
// maps the call to, in both CUDA 12 and 13. C enums are passed as ints.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "backends/src/cuda/library.h"

namespace weft::backends::cuda {

using CuDevice = int;
using CuPointer = std::uint64_t;
using CuContext = struct OpaqueContext*;
using CuStream = struct OpaqueStream*;
using CuEvent = struct OpaqueEvent*;
using CuModule = struct OpaqueModule*;
using CuFunction = struct OpaqueFunction*;
using CuGraph = struct OpaqueGraph*;
using CuGraphNode = struct OpaqueGraphNode*;
using CuGraphExec = struct OpaqueGraphExec*;

/// CUDA_KERNEL_NODE_PARAMS_v2.
struct KernelNode {
  CuFunction function = nullptr;
  std::array<unsigned, 3> grid{}, block{};
  unsigned shared_bytes = 0;
  void** parameters = nullptr;
  void** extra = nullptr;
  void* kernel = nullptr;
  CuContext context = nullptr;
};

/// libcuda.so.1.
class Driver final : public Library {
 public:
  static constexpr Status kOutOfMemory = 2;    // CUDA_ERROR_OUT_OF_MEMORY
  static constexpr Status kNoDevice = 100;     // CUDA_ERROR_NO_DEVICE
  static constexpr int kKernelTimeout = 17;    // CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT
  static constexpr int kCapabilityMajor = 75;  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
  static constexpr int kCapabilityMinor = 76;  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
  static constexpr unsigned kNonBlocking = 1;  // CU_STREAM_NON_BLOCKING
  static constexpr unsigned kUntimed = 2;      // CU_EVENT_DISABLE_TIMING

  Driver();

  Call<unsigned> init{this, "cuInit"};
  Call<int*> version{this, "cuDriverGetVersion"};
  Call<Status, const char**> error_name{this, "cuGetErrorName"};
  Call<Status, const char**> error_string{this, "cuGetErrorString"};

  Call<int*> device_count{this, "cuDeviceGetCount"};
  Call<CuDevice*, int> device{this, "cuDeviceGet"};
  Call<char*, int, CuDevice> device_name{this, "cuDeviceGetName"};
  Call<int*, int, CuDevice> device_attribute{this, "cuDeviceGetAttribute"};
  Call<std::size_t*, CuDevice> device_memory{this, "cuDeviceTotalMem_v2"};

  Call<CuContext*, CuDevice> retain_primary_context{this, "cuDevicePrimaryCtxRetain"};
  Call<CuContext> push_context{this, "cuCtxPushCurrent_v2"};
  Call<CuContext*> pop_context{this, "cuCtxPopCurrent_v2"};
  Call<> synchronize_context{this, "cuCtxSynchronize"};

  Call<CuStream*, unsigned> create_stream{this, "cuStreamCreate"};
  Call<CuStream> synchronize{this, "cuStreamSynchronize"};
  Call<CuEvent*, unsigned> create_event{this, "cuEventCreate"};
  Call<CuEvent, CuStream> record_event{this, "cuEventRecord"};
  Call<CuStream, CuEvent, unsigned> await_event{this, "cuStreamWaitEvent"};
  Call<CuEvent> destroy_event{this, "cuEventDestroy_v2"};

  Call<CuPointer*, std::size_t> allocate{this, "cuMemAlloc_v2"};
  Call<CuPointer> free{this, "cuMemFree_v2"};
  Call<CuPointer, const void*, std::size_t, CuStream> upload{this, "cuMemcpyHtoDAsync_v2"};
  Call<void*, CuPointer, std::size_t, CuStream> download{this, "cuMemcpyDtoHAsync_v2"};
  Call<CuPointer, CuPointer, std::size_t, CuStream> copy{this, "cuMemcpyDtoDAsync_v2"};
  /// The start, a value, and how many 32-bit words are set to it.
  Call<CuPointer, unsigned, std::size_t, CuStream> set_words{this, "cuMemsetD32Async"};

  Call<CuModule*, const void*> load_module{this, "cuModuleLoadData"};
  Call<CuModule> unload_module{this, "cuModuleUnload"};
  Call<CuFunction*, CuModule, const char*> function{this, "cuModuleGetFunction"};
  /// The grid's x, y and z, the block's, bytes of dynamic shared memory, the stream, a pointer to
  /// each parameter, and `extra`.
  Call<CuFunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CuStream,
       void**, void**>
      launch{this, "cuLaunchKernel"};

  Call<CuGraph*, unsigned> create_graph{this, "cuGraphCreate"};
  /// The new node, its graph, and the nodes that it waits for.
  Call<CuGraphNode*, CuGraph, const CuGraphNode*, std::size_t, const KernelNode*> add_kernel_node{
      this, "cuGraphAddKernelNode_v2"};
  Call<CuGraph> destroy_graph{this, "cuGraphDestroy"};
  Call<CuGraphExec*, CuGraph, std::uint64_t> instantiate{this, "cuGraphInstantiateWithFlags"};
  Call<CuGraphExec, CuStream> launch_graph{this, "cuGraphLaunch"};
  Call<CuGraphExec> destroy_graph_exec{this, "cuGraphExecDestroy"};

 private:
  std::string describe(Status status) const override;
};

using NvrtcProgram = struct OpaqueProgram*;

/// libnvrtc.so.13 or .12.
class Nvrtc final : public Library {
 public:
  Nvrtc();

  Call<int*, int*> version{this, "nvrtcVersion"};
  Call<int*> architecture_count{this, "nvrtcGetNumSupportedArchs"};
  Call<int*> architectures{this, "nvrtcGetSupportedArchs"};

  /// The source, its name, and the number, texts and names of headers.
  Call<NvrtcProgram*, const char*, const char*, int, const char* const*, const char* const*> create{
      this, "nvrtcCreateProgram"};
  Call<NvrtcProgram*> destroy{this, "nvrtcDestroyProgram"};
  Call<NvrtcProgram, int, const char* const*> compile{this, "nvrtcCompileProgram"};

  Call<NvrtcProgram, std::size_t*> log_size{this, "nvrtcGetProgramLogSize"};
  Call<NvrtcProgram, char*> log{this, "nvrtcGetProgramLog"};
  Call<NvrtcProgram, std::size_t*> cubin_size{this, "nvrtcGetCUBINSize"};
  Call<NvrtcProgram, char*> cubin{this, "nvrtcGetCUBIN"};
  Call<NvrtcProgram, std::size_t*> ptx_size{this, "nvrtcGetPTXSize"};
  Call<NvrtcProgram, char*> ptx{this, "nvrtcGetPTX"};

 private:
  std::string describe(Status status) const override;

  using Describe = const char* (*)(Status);
  Describe error_string_ = reinterpret_cast<Describe>(symbol("nvrtcGetErrorString"));
};

using BlasHandle = struct OpaqueBlas*;

/// libcublas.so.13 or .12.
class Cublas final : public Library {
 public:
  static constexpr int kF32 = 0, kF64 = 1, kF16 = 2, kBF16 = 14;  // CUDA_R_32F and so on
  static constexpr int kAsItIs = 0, kTransposed = 1;              // CUBLAS_OP_N, CUBLAS_OP_T
  static constexpr int kComputeF32 = 68, kComputeF64 = 70;        // CUBLAS_COMPUTE_32F, _64F
  static constexpr int kComputeTf32 = 77;                         // CUBLAS_COMPUTE_32F_FAST_TF32
  static constexpr int kDefaultAlgorithm = -1;                    // CUBLAS_GEMM_DEFAULT
  /// CUBLAS_DEFAULT_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION
  static constexpr int kFullPrecisionReductions = 16;

  Cublas();

  Call<BlasHandle*> create{this, "cublasCreate_v2"};
  Call<BlasHandle> destroy{this, "cublasDestroy_v2"};
  Call<BlasHandle, int> set_math_mode{this, "cublasSetMathMode"};
  /// This also makes the handle forget its workspace.
  Call<BlasHandle, CuStream> set_stream{this, "cublasSetStream_v2"};
  Call<BlasHandle, void*, std::size_t> set_workspace{this, "cublasSetWorkspace_v2"};
  Call<BlasHandle, int, int, int, int, int,               // op(a), op(b), m, n, k
       const void*, const void*, int, int, std::int64_t,  // alpha; a, its type, leading, stride
       const void*, int, int, std::int64_t,               // b likewise
       const void*, void*, int, int, std::int64_t,        // beta; c likewise
       int, int, int>                                     // batch, compute type, algorithm
      gemm{this, "cublasGemmStridedBatchedEx"};

 private:
  std::string describe(Status status) const override;

  using Describe = const char* (*)(Status);
  Describe status_name_ = reinterpret_cast<Describe>(symbol("cublasGetStatusName"));
};

using NcclComm = struct OpaqueComm*;

/// libnccl.so.2.
class Nccl final : public Library {
 public:
  struct UniqueId {
    std::array<char, 128> bytes;
  };
  static constexpr int kU8 = 1, kI32 = 2, kU32 = 3, kI64 = 4, kU64 = 5, kF32 = 7,
                       kF64 = 8;                      // ncclDataType_t
  static constexpr int kSum = 0, kMax = 2, kMin = 3;  // ncclRedOp_t

  Nccl();

  Call<UniqueId*> unique_id{this, "ncclGetUniqueId"};
  /// The new communicator, its size, the id that its ranks share, and this one's rank.
  Call<NcclComm*, int, UniqueId, int> join{this, "ncclCommInitRank"};
  Call<> start_group{this, "ncclGroupStart"};
  Call<> end_group{this, "ncclGroupEnd"};

  /// From, to, the count of elements in a rank's part, their type, and for a reduction its op.
  Call<const void*, void*, std::size_t, int, int, NcclComm, CuStream> all_reduce{this,
                                                                                 "ncclAllReduce"};
  Call<const void*, void*, std::size_t, int, int, NcclComm, CuStream> reduce_scatter{
      this, "ncclReduceScatter"};
  Call<const void*, void*, std::size_t, int, NcclComm, CuStream> all_gather{this, "ncclAllGather"};
  /// The buffer, the count, the type, and the other rank.
  Call<const void*, std::size_t, int, int, NcclComm, CuStream> send{this, "ncclSend"};
  Call<void*, std::size_t, int, int, NcclComm, CuStream> receive{this, "ncclRecv"};

 private:
  std::string describe(Status status) const override;

  using Describe = const char* (*)(Status);
  Describe error_string_ = reinterpret_cast<Describe>(symbol("ncclGetErrorString"));
};

/// Each loads its library on first use, and throws Error, saying why, for as long as it cannot.
/// Only the driver's calls need a driver.
const Driver& driver();
const Nvrtc& nvrtc();
const Cublas& cublas();
const Nccl& nccl();

}  // namespace weft::backends::cuda
