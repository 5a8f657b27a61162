// weft-bench: a Google Benchmark for each workload. Its counters are
//   checksum       the float64 sum of the absolute values of all outputs of the first call;
//   compile_s      seconds to trace, transform and compile, with every cache empty;
//   first_call_s   seconds for the call after that;
//   scratch_bytes  the compiled program's working memory.
// As in run_peers.py, the compiler has started up before it is timed, and on a GPU each timed call
// includes the wait for its results.
// With --disk_cache that one cache is left as it is, so a second run measures a warm start.
#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <benchmark/benchmark.h>

#include <chrono>
#include <cmath>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <sstream>
#include <stdexcept>

#include "workload.h"

ABSL_FLAG(std::string, device, "cpu", "where the workloads run: cpu, cuda or cuda:N");
ABSL_FLAG(std::string, disk_cache, "", "keep code in this directory; a second run starts warm");
ABSL_FLAG(bool, leaf_checksums, false, "label each row with the checksum of each of its outputs");
ABSL_FLAG(bool, ir, false, "print each workload's optimised IR");
ABSL_FLAG(bool, plan, false, "print each workload's loops and kernels");
ABSL_FLAG(bool, assembly, false, "print each workload's generated code");
ABSL_FLAG(bool, profile, false, "print each workload's time in each kernel");

namespace bench {
namespace {

void print_help() {
  benchmark::PrintDefaultHelp();
  std::cout << "          [--device=cpu|cuda|cuda:N]\n          [--disk_cache=DIRECTORY]\n"
               "          [--leaf_checksums]\n"
               "          [--ir] [--plan] [--assembly] [--profile]\n";
}

double checksum(const Array& leaf) {
  double total = 0;
  for (const double element : leaf.to_vector<double>()) total += std::abs(element);
  return total;
}

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Compiles as if for the first time, and returns the counters that say how it went.
benchmark::UserCounters compile_afresh(Case& instance) {
  wf::clear_caches();
  if (const std::string directory = absl::GetFlag(FLAGS_disk_cache); !directory.empty()) {
    wf::set_disk_cache(wf::DiskCache{directory});
  }
  const auto start = std::chrono::steady_clock::now();
  const wf::Program program = instance.compile();
  return {{"compile_s", seconds_since(start)},
          {"scratch_bytes", static_cast<double>(program.scratch_bytes())}};
}

/// Prints what the flags ask for; to standard error, so as to stay out of a JSON report.
void explain(const Workload& workload, Case& instance) {
  const auto print = [&](const auto& text) { std::cerr << workload.name << ": " << text << '\n'; };
  if (absl::GetFlag(FLAGS_ir)) print(instance.compile().optimized_ir());
  if (absl::GetFlag(FLAGS_plan)) print(instance.compile().plan());
  if (absl::GetFlag(FLAGS_assembly)) print(instance.compile().assembly());
  if (absl::GetFlag(FLAGS_profile) && !workload.compile_only) print(instance.profile());
}

/// A workload that is ready to be timed.
struct Prepared {
  std::string name;
  CasePtr instance;
  benchmark::UserCounters counters;
  std::string label;
};

void call_and_wait(Case& instance, wf::Device device) {
  instance.call();
  if (device.is_cuda()) wf::synchronize(device);
}

/// Drawing the inputs starts the CPU's compiler, but not a GPU's.
void start_up(wf::Device device) {
  wf::block_until_ready(
      wf::jit([](const Array& x) { return -x; })(wf::to_device(wf::zeros({2}), device)));
  std::cerr << device << ": " << device.name() << '\n';
}

Prepared prepare(const Workload& workload, wf::Device device) {
  Prepared prepared{.name = workload.name, .instance = workload.build()};
  prepared.instance->move_to(device);
  if (workload.compile_only) return prepared;

  prepared.counters = compile_afresh(*prepared.instance);
  const auto start = std::chrono::steady_clock::now();
  std::vector<Array> outputs = prepared.instance->outputs();
  if (device.is_cuda()) wf::synchronize(device);
  prepared.counters["first_call_s"] = seconds_since(start);
  double total = 0;
  std::ostringstream label;
  label.precision(10);
  for (const Array& leaf : outputs) {
    const double sum = checksum(leaf);
    total += sum;
    label << sum << ' ';
  }
  prepared.counters["checksum"] = total;
  if (absl::GetFlag(FLAGS_leaf_checksums)) prepared.label = label.str();
  outputs.clear();
  // As for the peers, a second call is also left out: it is the first to reuse freed memory.
  call_and_wait(*prepared.instance, device);
  return prepared;
}

/// Google Benchmark calls this several times in a row for one workload, which `current` outlives.
void measure(benchmark::State& state, const Workload& workload, wf::Device device,
             Prepared& current) {
  if (current.name != workload.name) {
    current = {};
    current = prepare(workload, device);
    explain(workload, *current.instance);
  }
  if (workload.compile_only) {
    while (state.KeepRunning()) state.counters = compile_afresh(*current.instance);
    return;
  }
  for ([[maybe_unused]] const auto iteration : state) call_and_wait(*current.instance, device);
  state.counters = current.counters;
  state.SetLabel(current.label);
}

void run_selected(wf::Device device) {
  if (device.is_cuda()) start_up(device);
  Prepared current;
  for (const Workload& workload : all_workloads()) {
    auto* entry = benchmark::RegisterBenchmark(
        workload.name.c_str(), [workload, device, &current](benchmark::State& state) {
          measure(state, workload, device, current);
        });
    entry->UseRealTime()->Unit(benchmark::kMicrosecond);
    if (workload.compile_only) entry->Iterations(1);
  }
  benchmark::RunSpecifiedBenchmarks();
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    benchmark::Initialize(&argc, argv, bench::print_help);
    if (const auto rest = absl::ParseCommandLine(argc, argv); rest.size() > 1) {
      throw std::invalid_argument("unexpected argument \"" + std::string(rest[1]) +
                                  "\". Choose workloads with --benchmark_filter=REGEX.");
    }
    weft::set_disk_cache(std::nullopt);
    setenv("CUDA_CACHE_DISABLE", "1", /*overwrite=*/1);  // NVRTC has a disk cache of its own
    bench::run_selected(weft::Device::parse(absl::GetFlag(FLAGS_device)));
    benchmark::Shutdown();
  } catch (const std::exception& error) {
    std::cerr << "weft-bench: " << error.what() << '\n';
    return 1;
  }
}
