#include <dlpack/dlpack.h>
#include <weft/transfer.h>
#include <weft/weft.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <span>
#include <tuple>
#include <vector>

#include "backends/src/cuda/gpu.h"
#include "ir/src/array/dlpack_abi.h"
#include "ir/src/array/value.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/cuda.h"
#include "tests/support/files.h"

namespace weft::test {
namespace {

using Floats = std::vector<float>;

const void* address_of(const Array& x) { return ir::data_of(x); }

TEST_CASE("spans and containers are copied in and out", "[exchange]") {
  std::array<double, 4> values{1, 2, 3, 4};
  const Array x = array(std::span(values), {2, 2});
  values[0] = 9;
  CHECK(x.type() == Type{f64, {2, 2}});
  CHECK(array(values).type() == Type{f64, {4}});

  std::array<int, 4> out{};
  transpose(x).copy_to(out);
  CHECK(out == std::array{1, 3, 2, 4});
  CHECK_THROWS_WITH(x.copy_to(std::span(out).first(3)), WEFT_CONTAINS("destination holds 3"));
}

TEST_CASE("borrowed memory is read in place, never written, and released once", "[exchange]") {
  Floats values{1, 2, 3, 4};
  int released = 0;
  {
    const Array x = borrow(std::span(values), {2, 2}, [&] { ++released; });
    const auto step = jit([](const Array& a) { return a + 1; }, {.donate = {0}});
    CHECK(step(x).to_vector<float>() == Floats{2, 3, 4, 5});
    CHECK(values == Floats{1, 2, 3, 4});
    values[0] = 7;
    CHECK(step(x).to_vector<float>() == Floats{8, 3, 4, 5});
    CHECK(released == 0);
  }
  CHECK(released == 1);

  const auto count = [&] { ++released; };
  const std::array<std::uint8_t, 8> bytes{2};
  CHECK_THROWS_WITH(borrow(std::span(values), {3}, count), WEFT_CONTAINS("do not fill"));
  CHECK_THROWS_WITH(borrow({f32, {1}}, reinterpret_cast<char*>(values.data()) + 1, count),
                    WEFT_CONTAINS("not aligned"));
  CHECK_THROWS_WITH(borrow({boolean, {8}}, bytes.data(), count), WEFT_CONTAINS("0 or 1"));
  CHECK(borrow({f32, {0}}, nullptr, count).size() == 0);
  CHECK(released == 5);
}

TEST_CASE("a jitted call computes straight into the caller's memory", "[exchange]") {
  const BackendScope backend(GENERATE(Backend::kCompiled, Backend::kInterpreter));
  const auto f = jit([](const Array& x) { return std::tuple{2 * x, argmax(x), x}; });
  Floats room(101, -1);
  Floats same(99);
  std::array<int, 1> best{};
  call_into(f, {std::span(room).subspan(1, 99), best, same}, arange(99).astype(f32));
  CHECK(std::tuple{room[0], room[1], room[99], room[100]} == std::tuple{-1, 0, 196, -1});
  CHECK(best[0] == 98);
  CHECK(same[98] == 98);
}

TEST_CASE("a result is in the caller's memory while the call is still running", "[exchange]") {
  const void* seen = nullptr;
  const CustomPrimitive spy({"spy",
                             [](const auto& /*types*/) { return std::vector{Type{f32, {1}}}; },
                             [&](const auto& in, const auto& out) {
                               seen = in[0].data;
                               out[0].template as<float>()[0] = 0;
                             }});
  const auto f = jit([&](const Array& x) {
    const Array y = x + 1;
    return std::pair{y, spy({y})[0]};
  });
  Floats out(4);
  call_into(f, {out, Floats(1)}, zeros({4}));
  CHECK(seen == out.data());
}

TEST_CASE("a destination may be an argument's own memory", "[exchange]") {
  Floats state(1000);
  std::iota(state.begin(), state.end(), 0.0F);
  const Floats reversed(state.rbegin(), state.rend());
  const JitOptions options{.donate = GENERATE(std::vector<int>{}, std::vector<int>{0})};
  call_into(jit([](const Array& x) { return flip(x); }, options), {state},
            borrow(std::span(state)));
  CHECK(state == reversed);
}

TEST_CASE("destinations that do not suit the results are refused", "[exchange]") {
  const auto f = jit([](const Array& x) { return std::tuple{x + 1, x + 2}; });
  const Array x = zeros({2});
  Floats a(2);
  Floats b(3);
  CHECK_THROWS_WITH(call_into(f, {a}, x), WEFT_CONTAINS("one for each leaf"));
  CHECK_THROWS_WITH(call_into(f, {a, b}, x), WEFT_CONTAINS("holds 3 elements of f32"));
  CHECK_THROWS_WITH(call_into(f, {std::span(b).first(2), std::span(b).last(2)}, x),
                    WEFT_CONTAINS("0 and 1 overlap"));
  const auto nested = [&](const Array& y) {
    call_into(f, {a, std::span(b).first(2)}, y);
    return y;
  };
  CHECK_THROWS_WITH(trace(nested, x), WEFT_CONTAINS("inside a trace"));
}

/// A tensor of floats as another library would make it, with DLPack's own header.
struct Producer {
  Producer(void* data, Shape lengths, Shape steps, std::uint64_t byte_offset = 0)
      : shape(std::move(lengths)), strides(std::move(steps)) {
    managed = {{data,
                {kDLCPU, 0},
                static_cast<int>(shape.size()),
                {kDLFloat, 32, 1},
                shape.data(),
                strides.empty() ? nullptr : strides.data(),
                byte_offset},
               this,
               [](DLManagedTensor* self) { ++static_cast<Producer*>(self->manager_ctx)->deleted; }};
  }

  Shape shape;
  Shape strides;
  DLManagedTensor managed{};
  int deleted = 0;
};

TEST_CASE("a row-major DLPack tensor is borrowed until its last use", "[exchange]") {
  Floats values{0, 1, 2, 3, 4, 5};
  Producer producer(values.data(), {2, 1, 2}, GENERATE(Shape{}, Shape{2, 77, 1}), 8);
  {
    const Array x = from_dlpack(&producer.managed);
    CHECK(address_of(x) == &values[2]);
    CHECK(x.shape() == Shape{2, 1, 2});
    CHECK(producer.deleted == 0);
  }
  CHECK(producer.deleted == 1);
}

TEST_CASE("a strided or misaligned DLPack tensor is copied", "[exchange]") {
  Floats values{0, 1, 2, 3, 4, 5};
  const auto read = [](Producer producer) {
    producer.managed.manager_ctx = &producer;
    const Array x = from_dlpack(&producer.managed);
    CHECK(producer.deleted == 1);
    return x.to_vector<float>();
  };
  CHECK(read({values.data(), {3, 2}, {1, 3}}) == Floats{0, 3, 1, 4, 2, 5});
  CHECK(read({values.data(), {3}, {-2}, 20}) == Floats{5, 3, 1});
  CHECK(read({values.data(), {2, 2}, {0, 1}}) == Floats{0, 1, 0, 1});
  CHECK(read({nullptr, {0, 2}, {}}).empty());
  alignas(4) std::array<char, 9> shifted{};
  std::memcpy(&shifted[1], &values[4], 8);
  CHECK(read({shifted.data(), {2}, {}, 1}) == Floats{4, 5});
}

TEST_CASE("a DLPack tensor that is refused is still deleted", "[exchange]") {
  Floats values(2);
  Producer producer(values.data(), {2}, {1});
  DLTensor& tensor = producer.managed.dl_tensor;
  const char* cause = nullptr;
  SECTION("dtype") { tensor.dtype = {kDLInt, 4, 1}, cause = "no dtype"; }
  SECTION("lanes") { tensor.dtype.lanes = 4, cause = "4 lanes"; }
  SECTION("device") { tensor.device.device_type = kDLMetal, cause = "device type 8"; }
  SECTION("rank") { tensor.ndim = 1000, cause = "not 1000"; }
  SECTION("shape") { producer.shape[0] = -1, cause = "negative"; }
  SECTION("strides") { producer.strides[0] = INT64_MIN, cause = "all of memory"; }
  CHECK_THROWS_WITH(from_dlpack(&producer.managed), WEFT_CONTAINS(cause));
  CHECK(producer.deleted == 1);
}

TEST_CASE("an exported tensor reads rightly through DLPack's own header", "[exchange]") {
  const Array x = arange(6).reshape({2, 3});
  const Sharing sharing = GENERATE(Sharing::kShare, Sharing::kCopy);
  DLManagedTensor* managed = to_legacy_dlpack(x, sharing);
  const DLTensor& tensor = managed->dl_tensor;
  CHECK((tensor.data == address_of(x)) == (sharing == Sharing::kShare));
  jit([](const Array& a) { return -a; }, {.donate = {0}})(x);
  CHECK(static_cast<int*>(tensor.data)[5] == 5);
  CHECK(tensor.device.device_type == kDLCPU);
  CHECK(std::tuple{tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes} ==
        std::tuple{kDLInt, 32, 1});
  CHECK(Shape(tensor.shape, tensor.shape + tensor.ndim) == Shape{2, 3});
  CHECK(Shape(tensor.strides, tensor.strides + tensor.ndim) == Shape{3, 1});
  managed->deleter(managed);
}

TEST_CASE("every dtype but keys passes through versioned DLPack without a copy", "[exchange]") {
  for (const DType dtype :
       {boolean, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64, c64, c128}) {
    for (const Shape& shape : {Shape{}, Shape{2, 3}}) {
      const Array x = random_array({dtype, shape}, 1);
      const Array y = from_dlpack(to_dlpack(x));
      CHECK(y.type() == x.type());
      CHECK(address_of(y) == address_of(x));
    }
  }
  CHECK_THROWS_WITH(to_dlpack(random::key(0)), WEFT_CONTAINS("key_data"));

  DLManagedTensorVersioned* tensor = to_dlpack(1.0);
  auto& fields = *reinterpret_cast<ir::dlpack::Versioned*>(tensor);
  CHECK(fields.flags == ir::dlpack::kReadOnly);
  fields.major = 2;
  CHECK_THROWS_WITH(from_dlpack(tensor), WEFT_CONTAINS("version 2.0"));
}

TEST_CASE("arrays on a GPU are saved, exchanged and written in place", "[exchange][cuda]") {
  const Device gpu = cuda_device();
  const Array x = to_device(array(Floats{0, 1, 2, 3, 4, 5}, {2, 3}), gpu);

  const TemporaryDirectory directory;
  save_npy(directory / "x.npy", x);
  save_safetensors(directory / "x", NamedArrays{{"x", x}});
  CHECK(close(load_npy(directory / "x.npy"), to_device(x, Device::cpu()), 0));
  CHECK(load_safetensors(directory / "x", NamedArrays{{"x", x}}).at("x").device() == gpu);

  DLManagedTensor* exported = to_legacy_dlpack(x);
  CHECK(exported->dl_tensor.device.device_type == kDLCUDA);
  void* const memory = exported->dl_tensor.data;
  const Array kept = from_dlpack(exported);
  const auto view = [&](Shape shape, Shape strides, std::uint64_t offset) {
    Producer producer(memory, std::move(shape), std::move(strides), offset);
    producer.managed.dl_tensor.device = {kDLCUDA, gpu.index()};
    return (from_dlpack(&producer.managed) + 1).to_vector<float>();
  };
  CHECK(view({2}, {1}, 4) == Floats{2, 3});  // too little aligned for a kernel
  CHECK(view({3}, {-2}, 20) == Floats{6, 4, 2});

  const auto f = jit([](const Array& a) { return std::tuple{2 * a, -a}; });
  Floats on_host(6);
  call_into(f, {{f32, memory, 6, gpu}, on_host}, x);
  CHECK(kept.to_vector<float>() == Floats{0, 2, 4, 6, 8, 10});
  CHECK(on_host == Floats{0, -1, -2, -3, -4, -5});
}

TEST_CASE("memory shared with another library's stream is used in order", "[exchange][cuda]") {
  namespace cuda = backends::cuda;
  const Device gpu = cuda_device();
  const cuda::Context::Current current(cuda::Gpu::at(gpu.index()).context());
  const cuda::Driver& api = cuda::driver();
  cuda::CuStream theirs = nullptr;
  api.create_stream(&theirs, cuda::Driver::kNonBlocking);
  cuda::CuPointer memory = 0;
  api.allocate(&memory, 64 * sizeof(int));
  const auto filled = [&](int value) { return to_device(full({64}, value), gpu); };
  {
    const Array lent = borrow({i32, {64}}, std::bit_cast<void*>(memory), nullptr, gpu);
    api.set_words(memory, 5, 64, theirs);
    const Array doubled = lent * 2;
    api.set_words(memory, 6, 64, theirs);
    api.synchronize(theirs);
    CHECK(close(doubled, filled(10)));
    api.set_words(memory, 7, 64, theirs);
    CHECK(lent.to_vector<int>()[0] == 7);

    DLManagedTensor* exported = to_legacy_dlpack(filled(1));
    api.copy(memory, std::bit_cast<cuda::CuPointer>(exported->dl_tensor.data), 4, theirs);
    exported->deleter(exported);
    const std::array reusing{filled(777), filled(777), filled(777)};
    CHECK(lent.to_vector<int>()[0] == 1);
  }
  api.free(memory);
}

}  // namespace
}  // namespace weft::test
