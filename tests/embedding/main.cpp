// Usage: weft-host SCENARIO [SIZE]. It prints nothing unless it fails, or is given a size.
#include <sys/wait.h>
#include <unistd.h>
#include <weft/jit.h>
#include <weft/ops.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <map>
#include <stdexcept>
#include <utility>

#include "host.h"

namespace host {
namespace {

int status_of(const std::function<void()>& work) {
  try {
    work();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "weft-host: " << error.what() << '\n';
    return 1;
  }
}

void run(const std::string& name, const char* size) {
  const std::map<std::string, void (*)()> plain = {
      {"threads_share_everything", threads_share_everything},
      {"threads_inside_the_hosts_tasks", threads_inside_the_hosts_tasks},
      {"threads_report_exceptions", threads_report_exceptions},
      {"thread_count", thread_count},
      {"first_use", first_use},
      {"fork", use_after_fork},
      {"exit", use_during_exit},
      {"warm_start", warm_start},
      {"exhaustion", exhaustion},
      {"compile_with_little_memory", compile_with_little_memory},
      {"no_room_for_workers", no_room_for_workers},
      {"small_stack", small_stack}};
  const std::map<std::string, std::pair<std::string (*)(int), int>> sized = {
      {"many_calls", {many_calls, 100'000}},
      {"many_compiles", {many_compiles, 150}},
      {"long_function", {long_function, 10'000}}};

  if (plain.contains(name)) return plain.at(name)();
  expect(sized.contains(name), "the name of a scenario; see tests/embedding/main.cpp");
  const auto& [scenario, usual_size] = sized.at(name);
  const std::string report = scenario(size != nullptr ? std::stoi(size) : usual_size);
  if (size != nullptr) std::cout << report << '\n';
}

}  // namespace

void expect(bool holds, const std::string& claim) {
  if (!holds) throw std::runtime_error("expected " + claim);
}

bool succeeds_in_child(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);  // a deadlock must fail, not hang
    std::exit(status_of(work));
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

void run_parallel_program() {
  const auto total = [](const Array& x) { return wf::sum(wf::matmul(x, x) == 256); };
  expect(wf::jit(total)(wf::ones({256, 256})).item<int>() == 256 * 256, "the product of ones");
}

std::int64_t process_status(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field + ':')) return std::stoll(line.substr(field.size() + 1));
  }
  throw std::runtime_error("the process has no " + field);
}

}  // namespace host

int main(int argc, char** argv) {
  // Through the environment, so that a scenario can make the first call of the library.
  setenv("WEFT_CACHE", "0", /*overwrite=*/1);
  unsetenv("WEFT_THREADS");
  return host::status_of([&] { host::run(argc > 1 ? argv[1] : "", argc > 2 ? argv[2] : nullptr); });
}
