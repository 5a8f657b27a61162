// Devices as a user meets them: where arrays are, where programs run, and what is copied.
#include <weft/debug.h>
#include <weft/testing.h>
#include <weft/time_vmap.h>
#include <weft/weft.h>

#include <cstdint>
#include <sstream>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include "backends/src/cuda/gpu.h"
#include "ir/src/array/placement.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/cuda.h"

namespace weft {
namespace {

using test::close;
using test::cuda_device;
using Floats = std::vector<float>;

Array on_gpu(const Floats& values) { return to_device(array(values), cuda_device()); }
const std::byte* address_of(const Array& x) { return ir::Value::of(x).storage.data(); }

std::int64_t bytes_held() {
  return backends::cuda::Gpu::at(cuda_device().index()).allocator().bytes_in_use();
}

const auto kAxpy = [](const Array& a, const Array& x, const Array& y) { return a * x + y; };

TEST_CASE("a device is parsed as it is printed") {
  for (const Device device : {Device::cpu(), Device::cuda(), Device::cuda(12)}) {
    CHECK(Device::parse(to_string(device)) == device);
  }
  CHECK(Device::parse("cuda") == Device::cuda(0));
  CHECK(Device::cpu().name() == "CPU");
  for (const char* text : {"", "gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999", "cpu:0"}) {
    CHECK_THROWS_WITH(Device::parse(text), WEFT_CONTAINS("is not a device"));
  }
}

TEST_CASE("with no GPU, only the CPU is listed, and asking for one says why", "[.][absent]") {
  if (devices().size() > 1) test::skip("this machine has a GPU");
  CHECK(devices() == std::vector{Device::cpu()});
  const auto reason = Catch::Matchers::Matches(R"([\s\S]*(NVIDIA|NVRTC|cuInit)[\s\S]*)");
  CHECK_THROWS_WITH(to_device(zeros({2}), Device::cuda()), reason);
  CHECK_THROWS_WITH(DeviceScope(Device::cuda()), reason);
  CHECK(default_device() == Device::cpu());
}

TEST_CASE("GPUs are listed after the CPU", "[cuda]") {
  const Device gpu = cuda_device();
  const std::vector<Device> all = devices();
  REQUIRE(all.size() >= 2);
  CHECK(all[0] == Device::cpu());
  CHECK(all[1] == gpu);
  CHECK(!gpu.name().empty());
  for (const int index : {-1, all.back().index() + 1}) {
    CHECK_THROWS_WITH(to_device(1, Device::cuda(index)), WEFT_CONTAINS("there is no cuda:"));
  }
}

TEST_CASE("a driver that is too old, or finds no card, is given as the reason", "[cuda]") {
  emulator::Control* emulated = test::emulated_device();
  if (emulated == nullptr) return;
  const emulator::Installation usual = emulated->set_installation({.driver_version = 12040});
  CHECK(devices().size() == 1);
  CHECK_THROWS_WITH(Device::cuda().name(), WEFT_CONTAINS("too old: it supports CUDA 12.4"));
  emulated->set_installation({.has_devices = false});
  CHECK(devices().size() == 1);
  CHECK_THROWS_WITH(Device::cuda().name(), WEFT_CONTAINS("finds no GPU"));
  emulated->set_installation(usual);
  CHECK(devices().size() > 1);
}

TEST_CASE("trees of every dtype and size go to a GPU and come back", "[cuda]") {
  std::vector<Type> types;
  for (const DType dtype :
       {boolean, u8, i16, i32, u64, f16, bf16, f32, f64, c64, c128, DType::kKey}) {
    for (const Shape& shape : {Shape{}, Shape{0}, Shape{3}, Shape{5, 7}}) {
      types.push_back({dtype, shape});
    }
  }
  const std::vector<Array> original = test::random_arrays(types, 1);
  const std::vector<Array> there = block_until_ready(to_device(original, cuda_device()));
  for (const Array& x : there) CHECK(x.device() == cuda_device());
  CHECK(address_of(to_device(there, cuda_device())[2]) == address_of(there[2]));

  const std::vector<Array> back = to_device(to_device(there, devices().back()), Device::cpu());
  CHECK(back[0].device() == Device::cpu());
  CHECK(close(back, original, 0));
  CHECK((std::ostringstream() << there[11]).str() == (std::ostringstream() << original[11]).str());
}

TEST_CASE("a call on a GPU returns at once, and reading its result waits", "[cuda]") {
  const Array x = on_gpu({1, 2, 3});
  const auto axpy = jit(kAxpy);
  CHECK(axpy(1, x, x).to_vector<int>() == std::vector{2, 4, 6});
  Array y = x;
  const auto counts = test::count_requests([&] {
    for (const float a : {1.0F, 2.0F, 3.0F}) y = axpy(a, x, y);
  });
  if (counts) CHECK(counts->synchronizations == 0);
  CHECK(y.device() == cuda_device());
  CHECK(y.to_vector<float>() == Floats{7, 14, 21});
  CHECK(axpy(2.0F, array({1.0F}), array({1.0F})).device() == Device::cpu());
}

TEST_CASE("arguments on different devices are an error that names them", "[cuda]") {
  const Array here = array({1.0F, 2.0F, 3.0F});
  const Array there = on_gpu({1, 2, 3});
  const auto axpy = jit(kAxpy);
  const auto names_both =
      WEFT_CONTAINS("argument 1 (f32[3]) is on cuda:0, but argument 2 (f32[3]) is on cpu");
  CHECK_THROWS_WITH(axpy(2.0F, there, here), names_both);
  axpy(2.0F, here, here);  // so that the next call is not traced
  CHECK_THROWS_WITH(axpy(2.0F, there, here), names_both);
  CHECK_THROWS_WITH(there + here, WEFT_CONTAINS("devices_test.cpp") && WEFT_CONTAINS("to_device"));
  CHECK_THROWS_WITH(vmap([](const Array& a, const Array& b) { return a + b; })(here, there),
                    WEFT_CONTAINS("to_device"));
  CHECK_THROWS_WITH(jit([&](const Array& x) { return x + there; })(here),
                    WEFT_CONTAINS("a captured array (f32[3]) is on cuda:0"));
  if (devices().size() > 2) {
    CHECK_THROWS_WITH(axpy(2.0F, there, to_device(here, Device::cuda(1))), WEFT_CONTAINS("cuda:1"));
    const Array second = to_device(here, Device::cuda(1));
    CHECK(axpy(2.0F, second, second).to_vector<float>() == Floats{3, 6, 9});
  }
}

TEST_CASE("a trace has no device", "[cuda]") {
  const Array x = on_gpu({1});
  CHECK_THROWS_WITH(jit([](const Array& a) { return to_device(a, Device::cpu()); })(x),
                    WEFT_CONTAINS("a program runs on one device"));
  CHECK_THROWS_WITH(jit([](const Array& a) { return a.device().is_cuda(); })(x),
                    WEFT_CONTAINS("is being traced"));
}

TEST_CASE("a captured host array is uploaded once, and leaves the GPU when it dies", "[cuda]") {
  const Array x = on_gpu(Floats(100, 1));
  const std::int64_t before = bytes_held();
  {
    const auto f = jit([table = array(Floats(100, 2))](const Array& a) { return a + table; });
    CHECK(f(x).to_vector<float>() == Floats(100, 3));
    if (const auto counts = test::count_requests([&] { f(x); })) {
      CHECK(counts->synchronizations == 0);  // an upload of this size would wait
    }
    CHECK(bytes_held() > before);
  }
  CHECK(bytes_held() == before);
}

TEST_CASE("a scope places new arrays, and programs that have nowhere else to go", "[cuda]") {
  const Array host = array({1.0F, 2.0F});
  {
    const DeviceScope scope(cuda_device());
    CHECK(array({1, 2}).device() == cuda_device());
    CHECK(zeros({2}).device() == cuda_device());
    CHECK(jit([](const Array& n) { return n * 2; })(3).device() == cuda_device());
    CHECK(Array(1).device() == Device::cpu());
    CHECK((host * 2 + 1).device() == Device::cpu());
    CHECK(jit(kAxpy)(2.0F, host, host).device() == Device::cpu());

    Device elsewhere = cuda_device();
    std::thread([&] { elsewhere = zeros({2}).device(); }).join();
    CHECK(elsewhere == Device::cpu());
    const DeviceScope inner(Device::cpu());
    CHECK(zeros({2}).device() == Device::cpu());
  }
  CHECK(default_device() == Device::cpu());
}

TEST_CASE("without jit, ops and transforms stay where their operands are", "[cuda]") {
  // The interpreter is placed by the same rules, and spares compiling each primitive.
  const BackendScope backend(Backend::kInterpreter);
  const Array table = array({1.0F, 2.0F, 3.0F});
  const auto loss = [&](const Array& x) { return sum(x * table); };
  const auto results = [&](const Array& x) {
    const auto step = [&](const Array& c, const Array& row) {
      return std::pair{c + row * table, c};
    };
    return std::vector{x + 1,
                       tril(x),
                       argmax(x, 1),
                       softmax(x),
                       zeros_like(x),
                       x[1],
                       one_hot(argsort(x), 3),
                       grad(loss)(x),
                       vmap(loss)(x),
                       jacfwd(loss)(x),
                       scan(step, x[0], x).first,
                       fori_loop(0, 2, add, x)};
  };
  const Array host = test::random_array({f32, {3, 3}}, 1);
  const auto got = results(to_device(host, cuda_device()));
  for (const Array& y : got) CHECK(y.device() == cuda_device());
  CHECK(close(got, results(host), 0));
  CHECK(random::normal(to_device(random::key(0), cuda_device()), {4}).device() == cuda_device());

  const DeviceScope scope(cuda_device());
  const auto unmoved = results(host);
  for (const Array& y : unmoved) CHECK(y.device() == Device::cpu());
}

TEST_CASE("eager ops on a GPU are compiled once for all slices and shapes of a size", "[cuda]") {
  const Array x = on_gpu({1, 2, 3, 4, 5, 6}).reshape({3, 2});
  const auto doubled_row = [&](int i) { return (x[i] + x[i]).to_vector<float>(); };
  CHECK(doubled_row(0) == Floats{2, 4});
  const auto counts = test::count_requests([&] {
    CHECK(doubled_row(2) == Floats{10, 12});
    const Array column = x[1].reshape({2, 1});
    CHECK((column + column).to_vector<float>() == Floats{6, 8});
  });
  if (counts) CHECK(counts->modules == 0);
}

TEST_CASE("donation reuses a GPU's memory, but never what is shared or borrowed", "[cuda]") {
  const auto update = jit(kAxpy, {.donate = {2}});
  const Array x = on_gpu({1, 2, 3});

  const Array donor = on_gpu({1, 1, 1});
  const std::byte* memory = address_of(donor);
  CHECK(close(donor, ones({3})));  // this leaves a copy on the host, which must not outlive it
  const Array result = update(2.0F, x, donor);
  CHECK(address_of(result) == memory);
  CHECK(close(result, array({3.0F, 5.0F, 7.0F})));
  CHECK_THROWS_WITH(donor.to_vector<float>(), WEFT_CONTAINS("was donated"));
  CHECK_THROWS_WITH(update(2.0F, donor, x), WEFT_CONTAINS("was donated"));

  CHECK(update(2.0F, x, x).to_vector<float>() == Floats{3, 6, 9});
  CHECK(x.to_vector<float>() == Floats{1, 2, 3});

  // The borrowed array starts 4 bytes into the lender's, where vector loads may not.
  const Array lender = on_gpu({0, 1, 1, 1});
  bool released = false;
  {
    const Array borrowed = ir::Value::wrap(
        {{f32, {3}},
         ir::Storage::borrowed(
             address_of(lender) + 4, [&] { released = true; }, ir::accelerator_of(lender))});
    CHECK(update(2.0F, x, borrowed).to_vector<float>() == Floats{3, 5, 7});
    update(2.0F, borrowed, borrowed);
  }
  CHECK(released);
  if (auto* emulated = test::emulated_device()) CHECK(emulated->pending() == 0);
  CHECK(lender.to_vector<float>() == Floats{0, 1, 1, 1});
}

TEST_CASE("borrowed host memory is uploaded afresh for each call", "[cuda]") {
  Floats values{1, 2, 3};
  const Array view = ir::Value::wrap({{f32, {3}}, ir::Storage::borrowed(values.data(), {})});
  const auto f = jit([&](const Array& x) { return x + view; });
  CHECK(f(on_gpu({0, 0, 0})).to_vector<float>() == values);
  values[1] = 9;
  CHECK(f(on_gpu({0, 0, 0})).to_vector<float>() == values);
}

TEST_CASE("callbacks and assertions in a GPU's program see its values on the host", "[cuda]") {
  Floats seen;
  const auto f = jit([&](const Array& xs) {
    const auto step = [&](const Array& total, const Array& x) {
      assert_that(x > 0, "{} is not positive", x);
      callback([&](const Array& so_far) { seen.push_back(so_far.item<float>()); }, total + x);
      return std::pair{total + x, none};
    };
    return scan(step, Array(0.0F), xs).first;
  });
  CHECK_THROWS_WITH(f(on_gpu({1, -2, 3})), WEFT_CONTAINS("is not positive"));
  CHECK(f(on_gpu({1, 2, 3})).item<float>() == 6);
  CHECK(seen == Floats{1, 1, 3, 6});
}

TEST_CASE("a GPU's values can be read under grad", "[cuda]") {
  const BackendScope backend(Backend::kInterpreter);
  const auto f = [](const Array& x) { return sum(x + 1).item<float>() > 0 ? sum(x * x) : sum(x); };
  const Array slope = grad(f)(on_gpu({1, 2}));
  CHECK(slope.device() == cuda_device());
  CHECK(slope.to_vector<float>() == Floats{2, 4});
}

TEST_CASE("a static object may use a GPU while the process exits", "[cuda]") {
  struct Last {
    ~Last() {
      try {
        to_device(x, Device::cpu());
      } catch (const Error&) {
        return;  // the driver may have shut down first
      }
    }
    Array x;
  };
  static Last last;
  static const auto kTwice = jit([](const Array& x) { return x + x; });
  last.x = kTwice(on_gpu({1, 2}));
  CHECK(last.x.device() == cuda_device());
}

TEST_CASE("products are rounded to TF32 only on request", "[cuda]") {
  const float fine = 1 + 0x1p-15F;  // needs more than 10 bits
  const auto in = to_device(std::pair{full({256, 256}, fine), eye(256)}, cuda_device());
  const auto product = [](const Array& a, const Array& b) { return matmul(a, b); };
  CHECK(jit(product)(in.first, in.second).to_vector<float>()[0] == fine);
  const float rounded = jit(product, {.tf32 = true})(in.first, in.second).to_vector<float>()[0];
  CHECK((rounded == 1 || (rounded == fine && test::emulated_device() == nullptr)));
}

TEST_CASE("the inspection tools and the testing kit accept a GPU's arrays", "[cuda]") {
  const Array x = on_gpu({1, 2, 3});
  const auto square = [](const Array& a) { return a * a; };
  const Program program = jit(square).compile(x);
  CHECK(program.device() == cuda_device());
  CHECK(program.scratch_bytes() == 0);
  CHECK_THAT(program.optimized_ir(), WEFT_CONTAINS("mul"));
  CHECK_THAT(program.plan(), WEFT_CONTAINS("devices_test.cpp"));
  CHECK_THAT(program.cuda_source(), WEFT_CONTAINS("__global__"));
  CHECK(!program.assembly().empty());
  CHECK_THROWS_WITH(program.llvm_ir(), WEFT_CONTAINS("cuda_source"));
  CHECK_THROWS_WITH(jit(square).compile(zeros({3})).cuda_source(), WEFT_CONTAINS("llvm_ir"));
  CHECK_THROWS_WITH(profile(jit(square), x), WEFT_CONTAINS("Nsight"));

  CHECK(testing::check_backends(square, std::tuple{x}));
  CHECK(time_vmap(square, std::tuple{x}, {.seconds = 0}).batch_size == 3);
  const BackendScope backend(Backend::kInterpreter);
  CHECK(jit(square)(x).device() == cuda_device());
  CHECK(testing::check_grads(square, std::tuple{x}));
  CHECK(testing::check_vmap(square, std::tuple{x}));
}

}  // namespace
}  // namespace weft
