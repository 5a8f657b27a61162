// The host's side of a GPU program, on plans and kernels that are written by hand.
#include <unistd.h>
#include <weft/weft.h>

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <numeric>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "backends/src/cuda/compiler.h"
#include "backends/src/cuda/gpu.h"
#include "backends/src/cuda/program.h"
#include "ir/src/array/placement.h"
#include "runtime/src/caches/disk/disk_cache.h"
#include "runtime/src/jit/launch.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/cuda.h"
#include "tests/support/files.h"

namespace weft::backends::cuda {
namespace {

using Ints = std::vector<int>;
using test::close;

/// Sets an environment variable while it lives.
class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    setenv(name, value.c_str(), /*overwrite=*/1);
  }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() { before_ ? setenv(name_, before_->c_str(), /*overwrite=*/1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

constexpr const char* kSource = R"(
extern "C" __global__ void clear(int* x) { *x = 0; }
extern "C" __global__ void increment(int* x) { *x += 1; }
extern "C" __global__ void add(int* x, const int* y) { *x += *y; }
extern "C" __global__ void is_less(bool* flag, const int* x, const int* y) { *flag = *x < *y; }
)";
enum KernelName : int { kClear, kIncrement, kAdd, kIsLess };

// The plans here take a list of ints and return one, and have one more in their arena.
const Address kIn{0}, kOut{1}, kScratch{2};

Step call(KernelName kernel, std::vector<Address> arguments) {
  return {Launch{kernel, std::move(arguments)}};
}

Step loop(std::int64_t trips, Block body) { return {Loop{trips, 1, std::move(body)}}; }

Gpu& gpu() { return Gpu::at(test::cuda_device().index()); }

class HandMade {
 public:
  /// The output is cleared before `steps` run.
  explicit HandMade(const Block& steps) {
    DevicePlan plan{.kernels = {{"clear"}, {"increment"}, {"add"}, {"is_less"}}};
    plan.plan.buffers = {{.external = 0}, {.external = 1}, {.bytes = 4, .offset = 64}};
    plan.plan.arena_bytes = 128;
    plan.plan.main = ir::join(Block{call(kClear, {kOut})}, steps);
    executable_ =
        load(std::move(plan), kSource, {.device = test::cuda_device()}, runtime::kDiskCache);
  }

  Array start(const Array& in) const {
    return runtime::launch(*executable_, {}, {in}, {{i32, {}}}, {})[0];
  }
  int operator()(const Array& in) const { return start(in).item<int>(); }

 private:
  std::shared_ptr<const Executable> executable_;
};

Array ints(const Ints& values) { return to_device(array(values), test::cuda_device()); }

Array count_up(int count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 1);
  return ints(values);
}

/// How many graphs `work` makes.
std::int64_t graphs_made_in(const std::function<void()>& work) {
  const std::int64_t before = gpu().graphs().graphs_made();
  work();
  return gpu().graphs().graphs_made() - before;
}

TEST_CASE("a card newer than NVRTC gets PTX, and an older one an error", "[cuda]") {
  test::cuda_device();
  const auto image = [](CodeRequest request) { return compile_source(kSource, request).image; };
  CHECK(image({.architecture = 999}) == image({.architecture = 999, .ptx = true}));
  CHECK(image({.architecture = 80}) != image({.architecture = 80, .ptx = true}));
  CHECK_THROWS_WITH(image({.architecture = 20}), WEFT_CONTAINS("as old as sm_20"));
  CHECK_THROWS_WITH(compile_source("nonsense here", {80}), WEFT_CONTAINS("nonsense"));
}

TEST_CASE("a GPU's kernels are kept on disk", "[cuda]") {
  const auto folder =
      std::filesystem::temp_directory_path() / ("weft-cubins-" + std::to_string(getpid()));
  set_disk_cache(DiskCache{folder.string()});
  const std::int64_t hits = runtime::disk_hit_count();
  for (int i = 0; i < 2; ++i) CHECK(HandMade({call(kAdd, {kOut, kIn})})(ints({7})) == 7);
  CHECK(runtime::disk_hit_count() == hits + 1);
  set_disk_cache(std::nullopt);
  std::filesystem::remove_all(folder);
}

TEST_CASE("a GPU's loops advance each address by its own strides", "[cuda]") {
  const Address element{kIn.buffer, 4, {16, 4}};  // in[1 + 4 * i + j]
  const HandMade sum({loop(3, {loop(2, {call(kAdd, {kOut, element})})})});
  CHECK(sum(count_up(12)) == 2 + 3 + 6 + 7 + 10 + 11);
}

TEST_CASE("the host drives a GPU's while loop, and clamps its branches", "[cuda]") {
  const Step increment = call(kIncrement, {kOut});
  const HandMade count({{While{{call(kIsLess, {kScratch, kOut, kIn})}, kScratch, {increment}}}});
  for (const int limit : {0, 1, 5}) CHECK(count(ints({limit})) == limit);

  const Address index{kIn.buffer, 0, {4}};
  const HandMade choose({loop(4, {{Branch{index, {{increment}, {}, {loop(10, {increment})}}}}})});
  CHECK(choose(ints({-7, 1, 2, 99})) == 1 + 0 + 10 + 10);
}

TEST_CASE("a host call in a GPU's plan reads copies, may use the GPU, and may throw", "[cuda]") {
  const HandMade inner({call(kAdd, {kOut, kIn})});
  Ints seen;
  const auto record = [&](std::span<std::byte* const> arguments) {
    const int total = *reinterpret_cast<const int*>(arguments[0]);
    if (total < 0) throw std::range_error("negative");
    std::thread([&] { seen.push_back(inner(ints({total}))); }).join();
  };
  const HandMade sums(
      {loop(3, {call(kAdd, {kOut, {kIn.buffer, 0, {4}}}), {HostCall{record, {kOut}, {4}}}})});
  const std::int64_t held = gpu().allocator().bytes_in_use();
  CHECK_THROWS_AS(sums(ints({1, -5, 9})), std::range_error);
  CHECK(gpu().allocator().bytes_in_use() == held);
  CHECK(sums(ints({1, 2, 3})) == 6);
  CHECK(seen == Ints{1, 1, 3, 6});
}

TEST_CASE("launches become a graph only when they are many and come again", "[cuda]") {
  const HandMade few({call(kAdd, {kOut, kIn})});
  const HandMade many(Block(20, call(kAdd, {kOut, kIn})));
  const Array one = ints({1});
  const Array two = ints({2});
  CHECK(graphs_made_in([&] { CHECK(few(one) + few(one) + few(one) == 3); }) == 0);
  CHECK(graphs_made_in([&] { CHECK(many(one) + many(two) == 60); }) == 0);
  CHECK(graphs_made_in([&] { CHECK(many(one) + many(one) + many(one) == 60); }) == 1);
  CHECK(many(two) == 40);

  if (const auto counts = test::count_requests([&] { many.start(one); })) {
    CHECK(counts->graph_launches == 1);
    CHECK(counts->kernels == 21);
    CHECK(counts->allocations == 0);
    CHECK(counts->synchronizations == 0);
  }
}

TEST_CASE("a long loop is replayed in runs of trips", "[cuda]") {
  constexpr int kTrips = 3 * GraphCache::kMaxLaunches + 100;
  const Array in = count_up(kTrips);
  SECTION("with fixed addresses, within one call") {
    const HandMade count({loop(kTrips, {call(kIncrement, {kOut})})});
    CHECK(graphs_made_in([&] { CHECK(count(in) == kTrips); }) == 1);
  }
  SECTION("over a stack, from the second call") {
    const HandMade sum({loop(kTrips, {call(kAdd, {kOut, {kIn.buffer, 0, {4}}})})});
    for (const int expected : {0, 4, 0}) {
      CHECK(graphs_made_in([&] { CHECK(sum(in) == kTrips * (kTrips + 1) / 2); }) == expected);
    }
  }
}

TEST_CASE("the graph cache is bounded, and makes room only by age", "[cuda]") {
  const Context::Exclusive exclusive(gpu().context());
  GraphCache cache(gpu().context(), gpu().allocator());
  const auto run = [&](std::uint64_t key) {
    cache.run(&cache, {key, key}, GraphCache::kMaxLaunches, [](GraphCache::Take) {});
  };
  constexpr std::int64_t kRoom = GraphCache::kMaxHeldLaunches / GraphCache::kMaxLaunches;
  for (int i = 0; i < 10 * kRoom; ++i) run(i % (2 * kRoom));
  CHECK(cache.graphs_made() == kRoom);
  CHECK(cache.held_launches() == GraphCache::kMaxHeldLaunches);

  for (int i = 0; i < 2 * GraphCache::kRunsPerSweep; ++i) run(1000);
  CHECK(cache.held_launches() == GraphCache::kMaxLaunches);
  cache.forget(&cache);
  CHECK(cache.held_launches() == 0);
}

TEST_CASE("launches are still made when their graph fails", "[cuda]") {
  const Context::Exclusive exclusive(gpu().context());
  GraphCache cache(gpu().context(), gpu().allocator());
  int made = 0;
  const auto fails_once = [&](GraphCache::Take take) {
    if (++made == 2) take({});
  };
  for (int i = 0; i < 3; ++i) cache.run(&cache, {}, GraphCache::kMinLaunches, fails_once);
  CHECK(made == 4);
  CHECK(cache.graphs_made() == 0);
  for (int i = 0; i < 2; ++i)
    cache.run(&cache, {1, 1}, GraphCache::kMinLaunches, [](GraphCache::Take) {});
  CHECK(cache.graphs_made() == 1);
}

TEST_CASE("threads make graphs, allocate, free and wait on one GPU at once", "[cuda]") {
  const HandMade many(Block(50, call(kAdd, {kOut, kIn})));
  const Device device = test::cuda_device();
  std::atomic<int> right = 0;
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int t = 0; t < 4; ++t) {
    threads.emplace_back([&, t] {
      for (int i = 0; i < 25; ++i) {
        const Array in = to_device(array(Ints(100 * t + 1, i)), device);
        for (int again = 0; again < 3; ++again) right += many(in) == 50 * i ? 1 : 0;
        if (i % 8 == 0) Gpu::release_caches();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(right == 4 * 25 * 3);
}

TEST_CASE("a program and its arguments may be dropped while it is queued", "[cuda]") {
  const Array result = HandMade(Block(20, call(kAdd, {kOut, kIn}))).start(ints({3}));
  Gpu::release_caches();
  CHECK(result.item<int>() == 60);
}

TEST_CASE("cuBLAS multiplies batches by strides, in each dtype", "[cuda]") {
  const auto [factors, result] = GENERATE(table<DType, DType>(
      {{f32, f32}, {f64, f64}, {f16, f16}, {f16, f32}, {bf16, bf16}, {bf16, f32}}));
  // Row-major x[2,3,5] times the transpose of a shared w[4,5] is column-major w^T times x.
  const Gemm gemm{.factors = factors,
                  .result = result,
                  .m = 4,
                  .n = 3,
                  .k = 5,
                  .batch = 2,
                  .a = {{1}, 5, 0, true},
                  .b = {{0}, 5, 15},
                  .c = {{2}, 4, 12}};
  DevicePlan plan;
  plan.plan.buffers = {{.external = 0}, {.external = 1}, {.external = 2}};
  plan.plan.main = {loop(GraphCache::kMinLaunches, {{gemm.call()}})};
  const auto program =
      load(std::move(plan), "", {.device = test::cuda_device()}, runtime::kDiskCache);

  const Array x = test::random_array({i32, {2, 3, 5}}, 1, -4, 4);
  const Array w = test::random_array({i32, {4, 5}}, 2, -4, 4);
  const Array want = matmul(x, transpose(w)).astype(result);  // small integers are exact
  const auto in = to_device(std::vector{x.astype(factors), w.astype(factors)}, test::cuda_device());
  CHECK(close(runtime::launch(*program, {}, in, {want.type()}, {})[0], want, 0));
}

TEST_CASE("a launch or a product that finds no room is made again once idle memory is freed",
          "[cuda]") {
  emulator::Control* emulated = test::emulated_device();
  if (emulated == nullptr) return;
  const DeviceScope scope(test::cuda_device());
  const bool multiplies = GENERATE(false, true);
  const auto f = jit([=](const Array& x) { return multiplies ? matmul(x, x) : x * 200; });
  const Array x = ones({200, 200});
  block_until_ready(f(x));
  constexpr std::int64_t kRoom = 16 << 20;
  Gpu::release_caches();
  const std::size_t usual = emulated->set_memory_bytes(emulated->bytes_in_use() + kRoom);
  ir::allocate_on(&gpu(), {u8, {kRoom * 3 / 4}});
  emulated->set_launch_bytes(kRoom / 2);
  CHECK(close(f(x), full({200, 200}, 200.0F)));
  emulated->set_launch_bytes(0);
  emulated->set_memory_bytes(usual);
}

TEST_CASE("CUDA_HOME chooses a toolkit, and the libraries that pip installed are found") {
  const test::TemporaryDirectory folder;
  const auto installed = [&](const std::string& path) {
    std::filesystem::create_directories(std::filesystem::path(folder / path).parent_path());
    return folder.write(path, "");
  };
  const std::vector<std::string> sonames{"libmade_up.so.13", "libmade_up.so.12"};
  const std::string chosen = installed("cuda [12]/lib64/" + sonames[1]);
  const std::string by_pip =
      installed("env/lib/python3.12/site-packages/nvidia/cu13/lib/" + sonames[0]);
  const Variable home("CUDA_HOME", folder / "cuda [12]");
  const Variable environment("VIRTUAL_ENV", folder / "env");
  CHECK(places_of(sonames) == std::vector{chosen, sonames[0], by_pip, sonames[1]});
}

TEST_CASE("device memory is reused, and what lies idle is bounded", "[cuda]") {
  constexpr std::int64_t kBytes = 1 << 20;
  Allocator allocator(gpu().context(), kBytes);
  const std::vector blocks{*allocator.take(kBytes), *allocator.take(kBytes),
                           *allocator.take(kBytes - 100)};
  CHECK(allocator.bytes_in_use() == 3 * kBytes);
  allocator.give(blocks[0]);
  allocator.give(blocks[1]);
  CHECK(allocator.generation() == 0);
  allocator.give(blocks[2]);
  CHECK(allocator.generation() == 1);

  const Allocator::Block again = *allocator.take(kBytes);
  CHECK(again == std::min(blocks[1], blocks[2]));
  allocator.give(again);
  allocator.release_idle();
  CHECK(allocator.bytes_in_use() == 0);
}

TEST_CASE("a loop whose arena is above the bound on idle memory frees nothing", "[cuda]") {
  constexpr std::int64_t kBound = 1 << 20;
  Allocator allocator(gpu().context(), kBound);
  for (int call = 0; call < 3; ++call) {
    const Allocator::Block result = *allocator.take(4);
    allocator.give(*allocator.take(2 * kBound));
    allocator.give(result);
  }
  CHECK(allocator.generation() == 0);
  allocator.release_idle();
}

TEST_CASE("a full GPU frees its cache, then throws, and stays usable", "[cuda]") {
  emulator::Control* emulated = test::emulated_device();
  Gpu& card = gpu();
  Gpu::release_caches();
  std::int64_t room = card.card().memory_bytes;
  std::size_t usual = 0;
  if (emulated != nullptr) {
    room = 10 << 20;
    usual = emulated->set_memory_bytes(emulated->bytes_in_use() + room);
  }
  const auto tenths = [&](int n) { return ir::allocate_on(&card, {u8, {room / 10 * n}}); };
  tenths(6);
  {
    const Array held = tenths(5);  // fits only once the first has been freed
    CHECK_THROWS_WITH(tenths(6), WEFT_CONTAINS("cuda:0 is out of memory"));
    CHECK(HandMade({call(kAdd, {kOut, kIn})})(ints({7})) == 7);
  }
  CHECK_NOTHROW(tenths(6));
  Gpu::release_caches();
  if (emulated != nullptr) emulated->set_memory_bytes(usual);
}

TEST_CASE("a kernel's fault is reported by the next read", "[cuda]") {
  emulator::Control* emulated = test::emulated_device();
  if (emulated == nullptr) return;  // a real context would never recover
  const Array result = HandMade({call(kAdd, {kOut, kIn})}).start(ints({1}));
  const HandMade stray({call(kAdd, {kOut, {kIn.buffer, 1024}})});
  const Array wrong = stray.start(result);
  CHECK_THROWS_WITH(wrong.item<int>(), WEFT_CONTAINS("CUDA_ERROR_ILLEGAL_ADDRESS"));
  emulated->recover();
}

}  // namespace
}  // namespace weft::backends::cuda
