// Usage: weft-export-bench WORKLOAD... Prints the time of each, on one thread, under jit and as an
// exported object. The two take turns, and each keeps its best.
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "workload.h"

namespace bench {
namespace {

using Entry = int (*)(const void* const*, void* const*, void*);

Entry exported(const wf::Program& program, const std::string& name) {
  std::string folder = std::filesystem::temp_directory_path() / "weft-export-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) throw std::runtime_error("cannot make " + folder);
  wf::export_program(program, name, folder, {.cpu = "native"});
  const std::string library = folder + "/exported.so";
  const bool is_linked =
      std::system(
          ("cc -shared '" + folder + "/" + name + ".o' -lm -o '" + library + "'").c_str()) == 0;
  void* handle = is_linked ? dlopen(library.c_str(), RTLD_NOW) : nullptr;
  std::filesystem::remove_all(folder);
  if (handle == nullptr) throw std::runtime_error("cannot link " + name);
  return reinterpret_cast<Entry>(dlsym(handle, name.c_str()));
}

/// Copies of arrays, in memory of the caller's.
class Buffers {
 public:
  void* add(const Array& own) {
    void* data = std::aligned_alloc(64, (own.type().bytes() / 64 + 1) * 64);
    blocks_.emplace_back(data, std::free);
    wf::call_into(wf::jit([](const Array& same) { return same; }),
                  {{own.dtype(), data, own.size()}}, own);
    return data;
  }

 private:
  std::vector<std::shared_ptr<void>> blocks_;
};

double seconds_of(const std::function<void()>& call) {
  const auto start = std::chrono::steady_clock::now();
  call();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void compare(const Workload& workload) {
  const CasePtr instance = workload.build();
  const wf::Program program = instance->compile();
  const Entry entry = exported(program, workload.name);
  Buffers buffers;
  std::vector<void*> inputs, outputs;
  for (const Array& x : instance->arguments()) inputs.push_back(buffers.add(x));
  for (const Array& y : instance->outputs()) outputs.push_back(buffers.add(y));
  void* scratch = buffers.add(wf::zeros({wf::BoundProgram::scratch_bytes(program)}, wf::u8));
  double jitted = 1e9, alone = 1e9;
  for (double spent = 0, round = 0; spent < 2 || round < 5; ++round) {
    const double a = seconds_of([&] { instance->call(); });
    const double b = seconds_of([&] { entry(inputs.data(), outputs.data(), scratch); });
    jitted = std::min(jitted, a);
    alone = std::min(alone, b);
    spent += a + b;
  }
  std::printf("%-22s jit %10.4f ms   exported %10.4f ms   %.2fx\n", workload.name.c_str(),
              1e3 * jitted, 1e3 * alone, alone / jitted);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    weft::set_thread_count(1);
    const std::vector<bench::Workload> all = bench::all_workloads();
    for (const std::string name : std::span(argv + 1, argc - 1)) {
      const auto found = std::ranges::find(all, name, &bench::Workload::name);
      if (found == all.end() || found->compile_only)
        throw std::runtime_error("there is no workload " + name);
      bench::compare(*found);
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft-export-bench: %s\n", error.what());
    return 1;
  }
}
