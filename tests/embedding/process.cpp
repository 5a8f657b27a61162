// The start, the forks and the end of a process, and one that is short of memory.
#include <sys/resource.h>
#include <weft/jit.h>
#include <weft/ops.h>
#include <weft/recompiles.h>
#include <weft/settings.h>

#include <cstdlib>
#include <filesystem>
#include <future>
#include <thread>
#include <vector>

#include "host.h"
#include "tests/support/files.h"
#include "tests/support/small_stack.h"

namespace host {
namespace {

void run_with_sort() {
  const auto least = [](const Array& x) { return wf::sort(x * 2)[0]; };
  expect(wf::jit(least)(wf::array({3, 1, 2})).item<int>() == 2, "the least element");
}

/// Made before the library's own state, and so destroyed after it would be.
struct LateUser {
  std::function<Array(const Array&)> kept;
  Array data;

  ~LateUser() {
    if (!kept) return;
    if (kept(data)[0].item<float>() != 2) std::abort();
    run_parallel_program();
  }
} late_user;

void lower_limit(int resource, rlim_t value) {
  const rlimit limit{value, value};
  expect(setrlimit(resource, &limit) == 0, "to lower a limit");
}

void expect_error_about_memory(const std::function<void()>& work) {
  std::string message;
  try {
    work();
  } catch (const wf::Error& error) {
    message = error.what();
  }
  expect(message.find("memory") != std::string::npos, "an error about memory, not: " + message);
}

/// Runs `work` with so much address space to spare. It may be refused, but only by a weft::Error.
void attempt_within(std::int64_t bytes, const std::function<void()>& work) {
  rlimit usual{};
  getrlimit(RLIMIT_AS, &usual);
  const rlimit tight{static_cast<rlim_t>((process_status("VmSize") << 10) + bytes), usual.rlim_max};
  setrlimit(RLIMIT_AS, &tight);
  try {
    work();
  } catch (const wf::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is as good as a result
  }
  setrlimit(RLIMIT_AS, &usual);
}

}  // namespace

void first_use() {
  const wf::test::TemporaryDirectory home;
  setenv("HOME", (home / "").c_str(), /*overwrite=*/1);
  for (const char* name : {"WEFT_CACHE", "WEFT_CACHE_DIR", "XDG_CACHE_HOME"}) unsetenv(name);

  const auto twice = wf::jit([](const Array& x) { return x + x; });
  expect(wf::sum(wf::array({1, 2})).item<int>() == 3, "a small sum");
  expect(home.names().empty(), "no file before the first compile");
  expect(twice(2).item<int>() == 4, "a small program");
  expect(process_status("Threads") == 1, "no thread before the first large program");
  // So the library had not read the environment when it was loaded.
  expect(std::filesystem::exists(home / ".cache/weft"), "a cache in the new home");
}

void use_after_fork() {
  wf::set_thread_count(2);
  run_parallel_program();
  for (int i = 0; i < 5; ++i) {
    run_parallel_program();  // so that the pool is awake
    expect(succeeds_in_child([] {
             run_parallel_program();
             run_with_sort();
           }),
           "that a child can call and compile");
  }
}

void use_during_exit() {
  std::thread([] {
    for (int n = 0;; ++n) wf::jit([=](const Array& x) { return x * n; })(1);
  }).detach();
  late_user.data = wf::ones({1 << 18});
  late_user.kept = wf::jit([](const Array& x) { return x + x; });
  late_user.kept(late_user.data);
}

void warm_start() {
  const wf::test::TemporaryDirectory directory;
  wf::set_disk_cache(wf::DiskCache{directory / "cache"});
  const auto work = [] {
    run_parallel_program();
    run_with_sort();
  };
  const auto with_file_limit = [&] {
    lower_limit(RLIMIT_FSIZE, 100);
    work();
  };
  expect(succeeds_in_child(with_file_limit), "that a limit on files only costs a compile");

  std::vector<std::future<bool>> racing(4);
  for (auto& child : racing) child = std::async(std::launch::async, succeeds_in_child, work);
  for (auto& child : racing) expect(child.get(), "that processes can fill a cache together");

  work();
  const wf::CompileCounts counts = wf::compile_counts();
  expect(counts.compiles >= 2 && counts.disk_hits == counts.compiles, "all code to be on disk");
}

void exhaustion() {
  wf::set_thread_count(1);
  run_with_sort();
  lower_limit(RLIMIT_AS, (process_status("VmSize") << 10) + (64 << 20));

  expect_error_about_memory([] { wf::zeros({100 << 20}); });
  // Its keys and its order fit, but not the sort's own lists.
  expect_error_about_memory(
      [] { wf::jit([] { return wf::argsort(-wf::arange(6 << 20))[3 << 20]; })(); });
  // Idle blocks of other sizes make way.
  for (int megabytes = 20; megabytes <= 40; megabytes += 4) wf::zeros({megabytes << 18});
  run_parallel_program();
}

void compile_with_little_memory() {
  wf::set_thread_count(1);
  for (std::int64_t spare = 256 << 10; spare < 32 << 20; spare += spare / 8) {
    const auto child = [&] {
      attempt_within(spare, run_with_sort);
      run_with_sort();
    };
    expect(succeeds_in_child(child),
           "to survive with " + std::to_string(spare) + " bytes to spare");
  }
}

void no_room_for_workers() {
  wf::set_thread_count(2);
  const auto total = wf::jit([](const Array& x) { return wf::sum(wf::matmul(x, x) == 300); });
  const Array x = wf::array(std::vector<float>(90'000, 1), {300, 300});
  total.compile(x);
  int got = 0;
  attempt_within(3 << 20, [&] { got = total(x).item<int>(); });
  expect(got == 90'000, "the calling thread to do the work");
  expect(total(x).item<int>() == 90'000, "the same once there is room");
}

void small_stack() {
  const auto chain = [](Array x) {
    for (int i = 0; i < 300; ++i) x = x + 1;
    return x;
  };
  wf::test::on_stack_of(64 << 10, [&] {
    const auto f = wf::jit(chain);
    expect(f(wf::zeros({40}))[0].item<int>() == 300, "a long formula to compile on a small stack");
    expect(!f.compile(wf::zeros({40})).assembly().empty(), "its listing too");
  });
}

}  // namespace host
