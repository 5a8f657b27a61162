// The emulated device is worth only what it catches. These tests make each mistake on purpose.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdint>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include "backends/src/cuda/api.h"
#include "tests/cuda/emulator/loader.h"
#include "tests/support/catch.h"

namespace weft::backends::cuda {
namespace {

using Floats = std::vector<float>;

Floats count_up(int count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

std::string kernel(const std::string& body, const std::string& parameters = "float* x") {
  return "struct __align__(16) Four { float v[4]; };\n"
         "extern \"C\" __global__ void __launch_bounds__(64) k(" +
         parameters + ") {\n const unsigned t = threadIdx.x;\n" + body + "}\n";
}

/// A context and a stream on the first device.
struct Bench {
  Bench() {
    api.init(0);
    CuContext context = nullptr;
    api.retain_primary_context(&context, 0);
    api.push_context(context);
    api.create_stream(&stream, Driver::kNonBlocking);
  }
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;
  ~Bench() {
    control.recover();
    CHECK(api.pop_context.attempt(nullptr) == 0);
  }

  /// The cubin, or else the log.
  static std::string compile(const std::string& source, const char* target = "sm_90") {
    NvrtcProgram program = nullptr;
    nvrtc().create(&program, source.c_str(), "test.cu", 0, nullptr, nullptr);
    const std::string architecture = std::string("--gpu-architecture=") + target;
    const char* options[] = {architecture.c_str(), "--fmad=false"};
    const bool compiled = nvrtc().compile.attempt(program, 2, options) == 0;
    std::size_t size = 0;
    (compiled ? nvrtc().cubin_size : nvrtc().log_size)(program, &size);
    std::string text(size, '\0');
    (compiled ? nvrtc().cubin : nvrtc().log)(program, text.data());
    nvrtc().destroy(&program);
    return text;
  }

  CuFunction load(const std::string& body) {
    const std::string image = compile(kernel(body));
    INFO(image);
    api.load_module(&module, image.c_str());
    CuFunction function = nullptr;
    api.function(&function, module, "k");
    return function;
  }

  void launch(CuFunction function, CuPointer x, unsigned blocks = 1, unsigned threads = 64) const {
    void* arguments[] = {&x};
    api.launch(function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, nullptr);
  }

  CuPointer upload(const Floats& values) const {
    CuPointer x = 0;
    api.allocate(&x, values.size() * sizeof(float));
    api.upload(x, values.data(), values.size() * sizeof(float), stream);
    return x;
  }

  Floats download(CuPointer x, std::size_t count) const {
    Floats values(count);
    api.download(values.data(), x, count * sizeof(float), stream);
    api.synchronize(stream);
    return values;
  }

  /// Runs the kernel on 0, 1, ..., 63.
  Floats run(const std::string& body, unsigned blocks = 1) {
    const CuPointer x = upload(count_up(64));
    launch(load(body), x, blocks);
    return download(x, 64);
  }

  /// Why the queued work faults.
  std::string fault() const {
    CHECK(api.synchronize.attempt(stream) != 0);
    return control.recover();
  }

  std::string fault_of(const std::string& body, unsigned blocks = 1) {
    launch(load(body), upload(count_up(64)), blocks);
    return fault();
  }

  emulator::Control& control = emulator::load();
  const Driver& api = driver();
  CuStream stream = nullptr;
  CuModule module = nullptr;
};

#define CHECK_REFUSED(call, code) CHECK_THROWS_WITH(call, WEFT_CONTAINS(code))

TEST_CASE_METHOD(Bench, "emulated barriers and shuffles work", "[emulator]") {
  Floats reversed = count_up(64);
  std::ranges::reverse(reversed);
  CHECK(run("__shared__ float s[64];"
            "for (int i = 0; i < 101; ++i) {"
            "  s[t] = x[t]; __syncthreads(); x[t] = s[63 - t]; __syncthreads();"
            "}") == reversed);

  Floats sums(64, 496);
  std::fill(sums.begin() + 32, sums.end(), 496 + 32 * 32);
  CHECK(run("double v = x[t];"
            "for (int m = 16; m > 0; m /= 2) v += __shfl_xor_sync(0xffffffff, v, m);"
            "x[t] = v;") == sums);
}

TEST_CASE_METHOD(Bench, "the emulator catches a missing barrier", "[emulator]") {
  CHECK_THAT(fault_of("__shared__ float s[64]; s[t] = x[t]; x[t] = s[63 - t];"),
             WEFT_CONTAINS("race in shared memory"));
  CHECK_THAT(fault_of("__shared__ float s[64]; s[t] = x[t]; __syncthreads();"
                      "x[t] = s[63 - t]; s[t] = -1;"),
             WEFT_CONTAINS("race in shared memory"));
  CHECK_THAT(fault_of("x[t] += x[63 - t];"), WEFT_CONTAINS("race in global memory"));
  CHECK_THAT(fault_of("x[t] += 1;", 2), WEFT_CONTAINS("another block"));
  CHECK(run("x[0] = 7;", 2)[0] == 7);
}

TEST_CASE_METHOD(Bench, "the emulator catches a divergent barrier or shuffle", "[emulator]") {
  CHECK_THAT(fault_of("if (t < 32) __syncthreads();"), WEFT_CONTAINS("only 32 of 64 threads"));
  CHECK_THAT(fault_of("if (t < 32) __syncthreads(); else __syncthreads();"),
             WEFT_CONTAINS("divergent barrier"));
  CHECK_THAT(fault_of("if (t != 5) x[t] = __shfl_xor_sync(0xffffffff, x[t], 1);"),
             WEFT_CONTAINS("divergent shuffle"));
}

TEST_CASE_METHOD(Bench, "the emulator catches stray and misaligned accesses", "[emulator]") {
  CHECK_THAT(fault_of("x[t + 1] = 0;"), WEFT_CONTAINS("thread 63: it writes 4 bytes out of"));
  CHECK_THAT(fault_of("__shared__ float s[64]; x[t] = s[(int)t - 1];"),
             WEFT_CONTAINS("thread 0: it reads 4 bytes out of"));
  CHECK_THAT(fault_of("if (t == 0) *(Four*)x = *(Four*)(x + 6);"), WEFT_CONTAINS("misaligned"));

  Floats on_host(64);
  launch(load("x[t] = 0;"), reinterpret_cast<CuPointer>(on_host.data()));
  CHECK_REFUSED(api.synchronize(stream), "ILLEGAL_ADDRESS");
  CHECK_REFUSED(upload(on_host), "ILLEGAL_ADDRESS");
}

TEST_CASE_METHOD(Bench, "emulated memory is poisoned, finite and not the host's", "[emulator]") {
  CuPointer x = 0;
  api.allocate(&x, sizeof(float));
  CHECK(std::isnan(download(x, 1)[0]));
  CHECK_REFUSED(download(x, 2), "INVALID_VALUE");
  const Floats seen = run("__shared__ float s[1]; if (t == 0) x[blockIdx.x] = s[0], s[0] = 1;", 2);
  CHECK((std::isnan(seen[0]) && std::isnan(seen[1])));

  const pid_t child = fork();
  if (child == 0) {
    std::signal(SIGSEGV, [](int /*signal*/) { _exit(1); });
    *reinterpret_cast<volatile float*>(x) = 1;  // NOLINT(performance-no-int-to-ptr)
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  CHECK(status != 0);

  const std::size_t capacity = control.set_memory_bytes(1 << 20);
  CHECK(api.allocate.attempt(&x, 2 << 20) == Driver::kOutOfMemory);
  control.set_memory_bytes(capacity);
  CHECK(api.allocate.attempt(&x, 2 << 20) == 0);
}

TEST_CASE_METHOD(Bench, "the emulator shows a missing wait", "[emulator]") {
  const CuPointer x = upload(Floats(64, 3));
  float value = 0;
  api.download(&value, x, sizeof value, stream);
  CHECK(value == 0);
  api.synchronize(stream);
  CHECK(value == 3);

  launch(load("x[t] = 0;"), x);
  api.unload_module(module);
  CHECK_THAT(fault(), WEFT_CONTAINS("unloaded"));
  launch(load("x[t] = 0;"), x);
  api.free(x);
  CHECK_THAT(fault(), WEFT_CONTAINS("out of bounds"));
}

TEST_CASE_METHOD(Bench, "the emulator enforces CUDA's limits", "[emulator]") {
  CuFunction function = load("x[t] = 0;");
  CHECK_REFUSED(launch(function, 0, 0), "INVALID_VALUE");
  CHECK_REFUSED(launch(function, 0, 1U << 31), "INVALID_VALUE");
  CHECK_REFUSED(launch(function, 0, 1, 96), "INVALID_VALUE");

  CHECK_THAT(compile(kernel("__shared__ char s[49153];")), WEFT_CONTAINS("too much shared data"));
  CHECK_THAT(fault_of("__shared__ char a[30000]; __shared__ char b[30000];"),
             WEFT_CONTAINS("too much shared data"));
  std::string parameters = "float* x";
  for (int i = 0; i < 512; ++i) parameters += ", float* p" + std::to_string(i);
  CHECK_THAT(compile(kernel("", parameters)), WEFT_CONTAINS("parameter space"));
  CHECK_REFUSED(api.load_module(&module, compile(kernel("x[t] = 0;"), "sm_80").c_str()),
                "NO_BINARY_FOR_GPU");

  std::thread([&] { CHECK_REFUSED(launch(function, 0), "INVALID_CONTEXT"); }).join();
}

TEST_CASE_METHOD(Bench, "an emulated graph is a chain of kernels", "[emulator]") {
  CuPointer x = upload(Floats(64));
  void* argument = &x;
  const KernelNode add_one{load("x[t] += 1;"), {1, 1, 1}, {64, 1, 1}, 0, &argument};
  CuGraph graph = nullptr;
  api.create_graph(&graph, 0);
  CuGraphNode first = nullptr;
  CuGraphNode second = nullptr;
  api.add_kernel_node(&first, graph, nullptr, 0, &add_one);
  CHECK_REFUSED(api.add_kernel_node(&second, graph, nullptr, 0, &add_one), "NOT_SUPPORTED");
  api.add_kernel_node(&second, graph, &first, 1, &add_one);
  CuGraphExec executable = nullptr;
  api.instantiate(&executable, graph, 0);
  const std::int64_t before = control.counts().kernels;
  for (int i = 0; i < 3; ++i) api.launch_graph(executable, stream);
  CHECK(download(x, 64) == Floats(64, 6));
  CHECK(control.counts().kernels == before + 6);
}

TEST_CASE_METHOD(Bench, "the emulated GEMM is column-major, with cuBLAS's rules", "[emulator]") {
  BlasHandle handle = nullptr;
  cublas().create(&handle);
  cublas().set_stream(handle, stream);
  const auto pointer = [](CuPointer x) {
    return reinterpret_cast<void*>(x);  // NOLINT(performance-no-int-to-ptr)
  };
  const CuPointer a = upload({1, 2, 3, 4, 5, 6});
  const CuPointer b = upload({1, 10, 100, 2, 20, 200});
  const CuPointer c = upload(Floats(4, NAN));
  // Two products of one 2 x 3 matrix by a vector.
  const auto multiply = [&](int op_a, int lda, int c_stride = 2, int c_type = Cublas::kF32) {
    const float one = 1;
    const float zero = 0;
    cublas().gemm(handle, op_a, Cublas::kAsItIs, 2, 1, 3, &one, pointer(a), Cublas::kF32, lda, 0,
                  pointer(b), Cublas::kF32, 3, 3, &zero, pointer(c), c_type, 2, c_stride, 2,
                  Cublas::kComputeF32, Cublas::kDefaultAlgorithm);
  };
  multiply(Cublas::kAsItIs, 2);
  CHECK(download(c, 4) == Floats{531, 642, 1062, 1284});
  multiply(Cublas::kTransposed, 3);
  CHECK(download(c, 4) == Floats{321, 654, 642, 1308});

  CHECK_REFUSED(multiply(Cublas::kTransposed, 2), "INVALID_VALUE");
  CHECK_REFUSED(multiply(Cublas::kAsItIs, 2, 1), "INVALID_VALUE");
  CHECK_REFUSED(multiply(Cublas::kAsItIs, 2, 2, Cublas::kF16), "NOT_SUPPORTED");
  multiply(Cublas::kAsItIs, 3);
  CHECK_THAT(fault(), WEFT_CONTAINS("out of bounds"));
}

}  // namespace
}  // namespace weft::backends::cuda
