#include "ir/src/core/limits.h"

#include <llvm/Support/ErrorHandling.h>
#include <weft/weft.h>

#include <filesystem>
#include <functional>

#include "ir/src/array/storage.h"
#include "ir/src/core/memory_limit.h"
#include "tests/support/catch.h"
#include "tests/support/files.h"
#include "tests/support/small_stack.h"

namespace weft {
namespace {

using Unary = std::function<Array(const Array&)>;

Array square(const Array& x) { return x * x; }

/// The square of a positive x, inside `depth` branches.
Unary nested(int depth) {
  if (depth == 0) return square;
  return [=](const Array& x) { return cond(x > -depth, nested(depth - 1), Unary(square), x); };
}

TEST_CASE("bodies nest up to their limit, through a derivative and the compiler") {
  CHECK(jit(grad(nested(ir::kMaxBodyDepth - 4)))(3.0).item<float>() == 6);
  CHECK_THROWS_WITH(jit(nested(ir::kMaxBodyDepth + 1))(3.0), WEFT_CONTAINS("more than 256 deep"));
}

TEST_CASE("endless recursion in a trace is an error, on a stack of any size") {
  const Unary endless = [&](const Array& x) { return remat(endless)(x); };
  const auto run = [&] { jit(endless)(1.0); };
  CHECK_THROWS_WITH(test::on_stack_of(64 << 20, run), WEFT_CONTAINS("more than 1024 deep"));
  CHECK_THROWS_WITH(test::on_stack_of(128 << 10, run), WEFT_CONTAINS("stack of"));
}

TEST_CASE("a program that was traced on a large stack does not overflow a small one") {
  const Function deep = trace(nested(ir::kMaxBodyDepth - 4), 3.0);
  for (const Backend backend : {Backend::kCompiled, Backend::kInterpreter}) {
    for (const int kib : {64, 256, 1024}) {
      try {
        Array result;
        test::on_stack_of(kib << 10, [&] { result = jit(deep, {.backend = backend})(3.0)[0]; });
        CHECK(result.item<float>() == 9);
      } catch (const Error& error) {
        CHECK_THAT(error.what(), WEFT_CONTAINS("this thread's stack"));
      }
    }
  }
}

struct Chain {
  Array value = 1;
  std::vector<Chain> rest;
};

TEST_CASE("a tree may hold its own type, up to a depth") {
  const auto chain = [](int links) {
    Chain first;
    Chain* last = &first;
    for (int i = 1; i < links; ++i) last = &last->rest.emplace_back();
    return first;
  };
  CHECK(tree::leaves(chain(128)).size() == 128);
  CHECK_THROWS_WITH(tree::leaves(chain(129)), WEFT_CONTAINS("tree is nested more than 256"));
}

TEST_CASE("what cannot be held is refused before any of it is made") {
  constexpr std::int64_t kHuge = std::int64_t{1} << 60;
  CHECK_THROWS_WITH(zeros(Shape(ir::kMaxRank + 1, 1)), WEFT_CONTAINS("may have 32 axes"));
  CHECK_THROWS_WITH(zeros({kHuge, kHuge}), WEFT_CONTAINS("too many elements"));
  CHECK_THROWS_WITH(zeros({kHuge}), WEFT_CONTAINS("cannot allocate"));
  CHECK_THROWS_WITH(unstack(zeros({kHuge, 0})), WEFT_CONTAINS("an op may return"));
  CHECK_THROWS_WITH(split(zeros({0}), kHuge), WEFT_CONTAINS("an op may return"));
  const auto reversed_sums = [](const Array& x) {
    return sum(cumsum(flip(cumsum(broadcast_to(x, {kHuge}), 0), 0), 0));
  };
  CHECK_THROWS_WITH(jit(reversed_sums)(ones({})), WEFT_CONTAINS("of working memory"));
}

TEST_CASE("blocks that each fit in memory are refused once together they do not") {
  std::vector<ir::Storage> untouched;
  const auto take_more_than_all = [&] {
    for (int i = 0; i < 17; ++i) untouched.emplace_back(ir::memory_limit() / 16);
  };
  CHECK_THROWS_WITH(take_more_than_all(), WEFT_CONTAINS("cannot allocate"));
  untouched.clear();
  CHECK_NOTHROW(ir::Storage(ir::memory_limit() / 16));
}

TEST_CASE("a container's limit is the lowest on the way to its control group") {
  const test::TemporaryDirectory root;
  for (const char* path : {"proc/self", "sys/fs/cgroup/pod/job", "sys/fs/cgroup/memory"}) {
    std::filesystem::create_directories(root / path);
  }
  const auto limit_in = [&](const char* groups) {
    root.write("proc/self/cgroup", groups);
    return ir::container_memory_limit(root / "");
  };
  root.write("sys/fs/cgroup/pod/job/memory.max", "max\n");
  root.write("sys/fs/cgroup/pod/memory.max", "5000\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n");
  CHECK(limit_in("0::/pod/job\n") == 5000);
  CHECK(limit_in("5:cpu:/pod\n4:hugetlb,memory:/docker/abc\n0::/\n") == 7000);
  CHECK(limit_in("0::/\n") == INT64_MAX);

  const auto cores_in = [&](const char* groups) {
    root.write("proc/self/cgroup", groups);
    return ir::container_core_limit(root / "");
  };
  std::filesystem::create_directories(root / "sys/fs/cgroup/cpu/pod");
  root.write("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/pod/cpu.cfs_quota_us", "50000\n");
  root.write("sys/fs/cgroup/cpu/pod/cpu.cfs_period_us", "100000\n");
  CHECK(cores_in("0::/pod/job\n") == 3);
  CHECK(cores_in("5:cpu,cpuacct:/pod\n") == 1);
  CHECK(cores_in("5:cpu,cpuacct:/\n") == INT64_MAX);
}

TEST_CASE("a donated array survives a call that cannot start, and says so if it is lost") {
  const Array x = array({1.0F});
  const auto too_large = [](const Array& y) {
    return y + sum(cumsum(flip(cumsum(broadcast_to(y, {std::int64_t{1} << 46}), 0), 0), 0));
  };
  CHECK_THROWS_WITH(jit(too_large, {.donate = {0}})(x), WEFT_CONTAINS("cannot allocate"));
  CHECK(x.item<float>() == 1);

  const CustomPrimitive refuse({.name = "refuse",
                                .shape = [](const std::vector<Type>& in) { return in; },
                                .kernel = [](auto, auto) { throw Error("refused"); }});
  const auto refused = [&](const Array& y) { return refuse({y})[0]; };
  CHECK_THROWS_WITH(jit(refused, {.donate = {0}})(x), "refused");
  CHECK_THROWS_WITH(x.item<float>(), WEFT_CONTAINS("If it threw instead, the array is lost"));
}

TEST_CASE("what LLVM takes for fatal is an Error") {
  clear_caches();
  jit(square)(2);
  CHECK_THROWS_WITH(llvm::report_fatal_error("no such register"),
                    WEFT_CONTAINS("no such register"));
  CHECK_THROWS_WITH(llvm::report_bad_alloc_error(""), WEFT_CONTAINS("out of memory"));
}

}  // namespace
}  // namespace weft
