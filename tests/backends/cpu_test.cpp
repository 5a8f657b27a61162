// The CPU back end on plans that are built by hand, without the lowering.
#include "backends/src/cpu/cpu.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <numeric>
#include <thread>

#include "backends/src/cpu/overlap.h"
#include "backends/src/kernel/builder.h"
#include "tests/support/catch.h"
#include "tests/support/elementwise_program.h"

namespace weft::backends {
namespace {

using test::run_on;
using Ints = std::vector<std::int32_t>;

Kernel make_kernel(int pointers, absl::FunctionRef<void(KernelBuilder&)> body,
                   std::int64_t tasks = 1) {
  KernelBuilder builder(false);
  body(builder);
  return {std::vector<bool>(pointers), tasks, builder.finish()};
}

Term get(KernelBuilder& b, int pointer) { return b.load(pointer, i32, 1, b.index(0), 1); }
void put(int pointer, Term x) { x.builder->store(pointer, 1, x.builder->index(0), 1, x); }

/// p0 += p1
Kernel accumulate() {
  return make_kernel(2, [](KernelBuilder& b) { put(0, get(b, 0) + get(b, 1)); });
}

/// p0 = p1
Kernel copy() {
  return make_kernel(2, [](KernelBuilder& b) { put(0, get(b, 1)); });
}

Step launch(int kernel, std::vector<Address> arguments) {
  return {Launch{kernel, std::move(arguments)}};
}

/// Inputs and outputs with these numbers of i32.
std::vector<Buffer> externals(std::initializer_list<std::int64_t> counts) {
  std::vector<Buffer> buffers;
  for (const std::int64_t count : counts) {
    buffers.push_back({4 * count, static_cast<int>(buffers.size())});
  }
  return buffers;
}

Plan single_launch(const Kernel& kernel, std::int64_t inputs, std::int64_t outputs) {
  return {externals({inputs, outputs}), {kernel}, {launch(0, {{0}, {1}})}};
}

Ints counting(int count, int first = 0) {
  Ints values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

CompileOptions each_mode() {
  const int mode = GENERATE(0, 1, 2, 3);
  return {.threads = mode % 2 == 0 ? 1 : 4, .check_bounds = mode >= 2};
}

TEST_CASE("loads and stores follow any stride, with any number of lanes") {
  const CompileOptions options{.isa = GENERATE(IsaLimit::kNone, IsaLimit::kSse2),
                               .check_bounds = GENERATE(false, true)};
  const int lanes = GENERATE(1, 3, 8, 19);
  for (const int stride : {1, 0, -1, 3, -2}) {
    const Kernel kernel = make_kernel(2, [&](KernelBuilder& b) {
      b.store(1, lanes, b.index(0), 1, b.load(0, i32, lanes, b.index(60), stride));
      b.store(1, lanes, b.index(60), stride, b.load(0, i32, lanes, b.index(1), 1));
    });
    Ints in = counting(120);
    Ints out(120, -1);
    Ints expected = out;
    for (int i = 0; i < lanes; ++i) {
      expected[i] = 60 + i * stride;
      expected[60 + i * stride] = 1 + i;
    }
    run_on(*cpu::compile(single_launch(kernel, 120, 120), options), in, out);
    CHECK(out == expected);
  }
}

TEST_CASE("lanes can be gathered, scattered, split and joined") {
  const Kernel kernel = make_kernel(2, [](KernelBuilder& b) {
    const Term lane = b.emit({Opcode::kLaneIndex, i64, 5});
    const Term x = b.load(0, i32, 5, lane * lane, 0);
    const Term turned = b.join(b.join(b.extract(x, 2, 3), b.extract(x, 0, 1)), b.extract(x, 1, 1));
    b.store(1, 5, lane / 2, 0, turned);
  });
  Ints in = counting(17);
  Ints out(3);
  run_on(*cpu::compile(single_launch(kernel, 17, 3), each_mode()), in, out);
  CHECK(out == Ints{9, 0, 1});
}

TEST_CASE("an odd vector touches nothing past its lanes") {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  auto* memory = static_cast<std::byte*>(
      mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  REQUIRE(mprotect(memory + page, page, PROT_NONE) == 0);
  for (const DType dtype : {u8, f16, f32}) {
    for (const int lanes : {3, 7, 13}) {
      const std::int64_t bytes = std::int64_t{lanes} * ir::byte_width(dtype);
      const auto program =
          test::compile_elementwise(ir::ScalarOp::kNeg, {dtype}, dtype, lanes, {{}, 16});
      CHECK_NOTHROW(program->run(std::vector{memory + page - bytes, memory}));
      CHECK_NOTHROW(program->run(std::vector{memory, memory + page - bytes}));
    }
  }
  munmap(memory, 2 * page);
}

TEST_CASE("variables carry values through loops and conditionals") {
  const Kernel sum_of_odds = make_kernel(2, [](KernelBuilder& b) {
    const Term sum = b.variable(b.literal(i32, 0), 1);
    b.loop(10, [&](Term i) {
      const Term x = b.load(0, i32, 1, i, 1);
      b.when((x & 1) == 1, [&] { b.write(sum, b.read(sum) + x); });
    });
    put(1, b.read(sum));
  });
  Ints in = counting(10);
  Ints out(1);
  run_on(*cpu::compile(single_launch(sum_of_odds, 10, 1), each_mode()), in, out);
  CHECK(out[0] == 25);
}

TEST_CASE("the bounds check catches one stray lane, before it does harm") {
  struct Access {
    int offset;
    int stride;
    bool per_lane;
  };
  const Access access =
      GENERATE(Access{5, 1, false}, Access{-1, 1, false}, Access{2, -1, false}, Access{2, 2, false},
               Access{8, 0, false}, Access{5, 0, true}, Access{1 << 30, 1, false});
  const bool stores = GENERATE(false, true);
  const Kernel kernel = make_kernel(2, [&](KernelBuilder& b) {
    Term stray = b.index(access.offset);
    if (access.per_lane) stray = stray + b.emit({Opcode::kLaneIndex, i64, 4});
    const Term x = b.load(0, i32, 4, stores ? b.index(0) : stray, stores ? 1 : access.stride);
    b.store(1, 4, stores ? stray : b.index(0), stores ? access.stride : 1, x);
  });
  Ints in(8, 1);
  Ints out(9);
  const auto program = cpu::compile(single_launch(kernel, 8, 8), {.check_bounds = true});
  CHECK_THROWS_WITH(run_on(*program, in, out), WEFT_CONTAINS("kernel 0 went out of bounds"));
  CHECK(out[8] == 0);
}

TEST_CASE("the bounds check sees a loop walk off its buffer") {
  const Loop loop{9, GENERATE(1, 3), {launch(0, {{1, 0, {4}}, {0, 0, {4}}})}};
  const Plan plan{externals({9, 8}), {copy()}, {{loop}}};
  Ints in(9);
  Ints out(8);
  CHECK_THROWS_WITH(run_on(*cpu::compile(plan, {.threads = 3, .check_bounds = true}), in, out),
                    WEFT_CONTAINS("internal error"));
}

TEST_CASE("a scan keeps its carry across kernels and steps") {
  // Buffers 2 and 3 are the same memory, in the middle of an arena that may be too big for the
  // stack.
  const std::int64_t arena = GENERATE(64, 1 << 20);
  Plan plan{externals({1000, 1000}), {accumulate(), copy()}, {}, arena};
  plan.buffers.insert(plan.buffers.end(), 2, {4, -1, arena / 2});
  const Block step = {launch(0, {{2}, {0, 0, {4}}}), launch(1, {{1, 3996, {-4}}, {3}})};
  plan.main = {launch(1, {{2}, {0}}), {Loop{1000, 1, step}}};
  Ints in = counting(1000);
  Ints out(1000);
  const auto program = cpu::compile(plan, each_mode());
  run_on(*program, in, out);
  Ints expected(1000);
  std::partial_sum(in.begin(), in.end(), expected.rbegin());
  CHECK(out == expected);
  CHECK(program->scratch_bytes() == arena);
}

TEST_CASE("buffers are grouped when a chain of overlaps joins them") {
  const Plan plan{.buffers = {{8, -1, 0}, {8, -1, 4}, {8, -1, 8}, {8, -1, 16}, {8, 0}, {8, 1}}};
  const Block body = {launch(0, {{5}, {4}, {3}, {2}, {1}, {0}})};
  const auto groups = cpu::group_overlapping_buffers(plan, {body});
  CHECK(groups.at(0) == groups.at(2));
  CHECK(groups.at(2) != groups.at(3));
  CHECK(groups.at(4) != groups.at(5));
}

TEST_CASE("a while loop tests before each trip") {
  const Kernel below_100 = make_kernel(2, [](KernelBuilder& b) { put(0, get(b, 1) < 100); });
  Plan plan{externals({1, 1}), {below_100, accumulate()}, {}, 1};
  plan.buffers.push_back({1});
  plan.main = {{While{{launch(0, {{2}, {1}})}, {2}, {launch(1, {{1}, {0}})}}}};
  const auto program = cpu::compile(plan, each_mode());
  for (const auto& [start, end] : {std::pair{0, 105}, std::pair{200, 200}}) {
    Ints step = {7};
    Ints total = {start};
    run_on(*program, step, total);
    CHECK(total[0] == end);
  }
}

TEST_CASE("a branch clamps its index") {
  Branch branch{{0, 0, {4}}};
  for (const std::int64_t offset : {0, 4, 8}) {
    branch.cases.push_back({launch(0, {{2, 0, {4}}, {1, offset}})});
  }
  const Plan plan{externals({5, 3, 5}), {copy()}, {{Loop{5, 1, {{branch}}}}}};
  Ints indices = {-9, 0, 1, 2, 9};
  Ints choices = {10, 11, 12};
  Ints out(5);
  run_on(*cpu::compile(plan, each_mode()), indices, choices, out);
  CHECK(out == Ints{10, 10, 11, 12, 12});
}

TEST_CASE("each task runs once") {
  const int tasks = GENERATE(2, 1001);
  const auto add = [](KernelBuilder& b) {
    const Term task = b.emit({Opcode::kTask});
    b.store(1, 1, task, 1, b.load(1, i32, 1, task, 1) + b.load(0, i32, 1, task, 1));
  };
  Ints in = counting(tasks);
  Ints out(tasks, 1);
  run_on(*cpu::compile(single_launch(make_kernel(2, add, tasks), tasks, tasks), each_mode()), in,
         out);
  CHECK(out == counting(tasks, 1));
}

TEST_CASE("each worker of a parallel loop has its own scratch, and sees the loops around") {
  // out[i][j] = 500 * in[i][j], summed in scratch memory that the host call keeps out of registers.
  Plan plan{externals({600, 600}), {accumulate(), copy()}, {}, 3 * 64L};
  plan.buffers.push_back({4, -1, 0, {{3, 64}}});
  const Address element{0, 0, {800, 4}};
  const Block sum = {launch(0, {{2}, element}), {HostCall{[](auto) {}}}};
  const Block trip = {
      launch(1, {{2}, element}), {Loop{499, 1, sum}}, launch(1, {{1, 0, {800, 4}}, {2}})};
  plan.main = {{Loop{3, 1, {{Loop{200, 3, trip}}}}}};
  Ints in = counting(600);
  Ints out(600);
  run_on(*cpu::compile(plan, each_mode()), in, out);
  for (std::int32_t& x : in) x *= 500;
  CHECK(out == in);
}

TEST_CASE("workers compute in the caller's rounding mode") {
  std::atomic<int> strays = 0;
  const HostCall observe{[&](auto) {
    strays += std::fegetround() == FE_UPWARD ? 0 : 1;
    std::this_thread::yield();
  }};
  const auto program = cpu::compile({.main = {{Loop{2000, 4, {{observe}}}}}}, {.threads = 4});
  std::fesetround(FE_UPWARD);
  program->run({});
  std::fesetround(FE_TONEAREST);
  CHECK(strays == 0);
}

TEST_CASE("a host call's exception stops the run and reaches the caller") {
  const HostCall reject_five{[](std::span<std::byte* const> arguments) {
                               const auto x = *reinterpret_cast<std::int32_t*>(arguments[0]);
                               if (x == 5) throw std::domain_error("five");
                             },
                             {{0, 0, {4}}}};
  const Loop loop{8, GENERATE(1, 4), {{reject_five}}};
  const Plan plan{externals({8, 1}), {copy()}, {{loop}, launch(0, {{1}, {0, 4}})}};
  const auto program = cpu::compile(plan, each_mode());
  Ints bad = counting(8);
  Ints good = counting(8, 10);
  Ints out(1);
  CHECK_THROWS_AS(run_on(*program, bad, out), std::domain_error);
  CHECK(out[0] == 0);
  run_on(*program, good, out);
  CHECK(out[0] == 11);
}

TEST_CASE("a block of thousands of launches runs in order") {
  const Kernel mix = make_kernel(2, [](KernelBuilder& b) { put(0, get(b, 0) * 3 + get(b, 1)); });
  Block block;
  for (std::int64_t i = 0; i < 1000; ++i) block.push_back(launch(0, {{1}, {0, 4 * i, {4000}}}));
  const Plan plan{externals({2000, 1}), {mix}, {{Loop{2, 1, block}}}};
  Ints in = counting(2000);
  std::vector<std::uint32_t> out(1);
  run_on(*cpu::compile(plan, {.check_bounds = GENERATE(false, true)}), in, out);
  CHECK(out[0] == std::accumulate(in.begin(), in.end(), 0U,
                                  [](std::uint32_t sum, std::uint32_t x) { return sum * 3 + x; }));
}

TEST_CASE("threads may compile, run and free programs at once") {
  std::atomic<int> wrong = 0;
  const auto work = [&] {
    for (int i = 0; i < 10; ++i) {
      const auto add = [i](KernelBuilder& b) { put(1, get(b, 0) + i); };
      Ints in = {1};
      Ints out(1);
      run_on(*cpu::compile(single_launch(make_kernel(2, add), 1, 1), {}), in, out);
      wrong += out[0] == 1 + i ? 0 : 1;
    }
  };
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) thread = std::thread(work);
  for (std::thread& thread : threads) thread.join();
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace weft::backends
