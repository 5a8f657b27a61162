// What the toolkit's compiler makes of weft's kernels. None of this needs a GPU.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>
#include <regex>
#include <sstream>

#include "backends/src/cuda/api.h"
#include "backends/src/cuda/compiler.h"
#include "ir/src/core/diagnostics.h"
#include "tests/cuda/emulator/loader.h"
#include "tests/cuda/workload_plans.h"
#include "tests/support/cuda.h"
#include "tests/support/files.h"
#include "tests/support/programs.h"

namespace weft::backends::cuda {
namespace {

/// The most in any function of ptxas's report, whose lines say "..., N bytes spill stores, ...".
int worst_spill(const std::string& log) {
  int worst = -1;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t end = line.find(" bytes spill stores");
    if (end == std::string::npos) continue;
    worst = std::max(worst, std::stoi(line.substr(line.rfind(' ', end - 1))));
  }
  return worst;
}

void load_real_nvrtc() {
  if (emulator::loaded() != nullptr) test::skip("the emulated device hides the real NVRTC");
  try {
    nvrtc();
  } catch (const Error& error) {
    test::skip(error.what());
  }
}

TEST_CASE("NVRTC need not search the loader's path for its built-in functions", "[.nvrtc-sample]") {
  load_real_nvrtc();
  const int version = compiler_version();
  const std::string soname =
      ir::cat("libnvrtc-builtins.so.", version / 1000, ".", version % 1000 / 10);
  CHECK(dlopen(soname.c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr);
}

void check_under_nvrtc(const std::vector<bench::Workload>& workloads) {
  constexpr int kMaxSpillBytes = 256;  // as many as 64 registers hold
  load_real_nvrtc();
  std::printf("%-24s %8s %14s %14s\n", "", "kernels", "sm_80 spill B", "sm_90 spill B");
  for (const bench::Workload& workload : workloads) {
    CAPTURE(workload.name);
    const DevicePlan plan = plan_of(workload.build());
    std::vector<int> spills;
    for (const int architecture : {80, 90}) {
      const CodeRequest request{.architecture = architecture, .report_resources = true};
      spills.push_back(worst_spill(compile_source(plan.source(), request).log));
      CHECK(spills.back() >= 0);
      CHECK(spills.back() <= kMaxSpillBytes);
    }
    std::printf("%-24s %8zu %14d %14d\n", workload.name.c_str(), plan.kernels.size(), spills[0],
                spills[1]);
    std::fflush(stdout);
  }
}

TEST_CASE("every workload compiles under NVRTC without heavy spills", "[.nvrtc]") {
  check_under_nvrtc(bench::all_workloads());
}

TEST_CASE("a sample of the workloads compiles under NVRTC without heavy spills",
          "[.nvrtc-sample]") {
  const std::vector<bench::Workload> all = bench::all_workloads();
  std::vector<bench::Workload> sample;
  std::sample(all.begin(), all.end(), std::back_inserter(sample), 3,
              std::mt19937(Catch::rngSeed()));
  check_under_nvrtc(sample);
}

/// The machine code of one kernel, from the `nvdisasm` that WEFT_NVDISASM names.
struct Sass {
  Sass(const DevicePlan& plan, const DeviceKernel& kernel, int architecture) {
    const char* tool = std::getenv("WEFT_NVDISASM");
    if (tool == nullptr || !std::filesystem::exists(tool)) test::skip("there is no nvdisasm");
    load_real_nvrtc();
    const DevicePlan alone{{}, {kernel}, plan.has_attention};
    const DeviceCode code =
        compile_source(alone.source(), {.architecture = architecture, .report_resources = true});
    spilled = worst_spill(code.log);
    has_stack = code.log.find(" 0 bytes stack frame") == std::string::npos;
    const test::TemporaryDirectory folder;
    const std::string image = folder / "image", listing = folder / "listing";
    std::ofstream(image, std::ios::binary) << code.image;
    REQUIRE(std::system(
                ir::cat("'", tool, "' --print-code '", image, "' > '", listing, "'").c_str()) == 0);
    std::ifstream in(listing);
    for (std::string line; std::getline(in, line);) lines.push_back(line);
  }

  int count(const std::string& instruction, int begin = 0, int end = INT32_MAX) const {
    return static_cast<int>(
        std::count_if(lines.begin() + begin, lines.begin() + std::min(end, ir::count(lines)),
                      [&](const std::string& line) {
                        return line.find(" " + instruction) != std::string::npos;
                      }));
  }

  /// In the shortest loop that has all the barriers of the innermost ones: that over the steps.
  int count_in_steps(const std::string& instruction) const {
    const std::regex branch(R"(BRA `\((\.L_x_\d+)\))");
    for (int end = 0; end < ir::count(lines); ++end) {
      std::smatch target;
      if (!std::regex_search(lines[end], target, branch)) continue;
      const int begin = ir::position(lines, target[1].str() + ":");
      if (begin >= 0 && begin < end && count("BAR", begin, end) > 0)
        return count(instruction, begin, end);
    }
    return -1;
  }

  std::vector<std::string> lines;
  int spilled = 0;
  bool has_stack = false;
};

TEST_CASE("attention runs on tensor cores and spills nothing", "[.sass]") {
  const auto [dtype, depth, hides] =
      GENERATE(table<DType, std::int64_t, bool>({{bf16, 64, false}, {f16, 128, true}}));
  const Type rows{dtype, {2, 1000, 4, depth}};
  const ir::GraphPtr graph = ir::build_graph(
      {rows, rows, rows, {boolean, {1000, 1000}}}, [masked = hides](const ir::Arrays& in) {
        const auto loss = [&](const ir::Arrays& x) {
          AttentionOptions options{.causal = true};
          if (masked) options.mask = in[3];
          return sum(square(attention(x[0], x[1], x[2], options).astype(f32)));
        };
        return grad(loss)(ir::sublist(in, 0, 3));
      });
  const DevicePlan plan = plan_for_device(graph, {}, {});
  int found = 0;
  for (const DeviceKernel& kernel : plan.kernels) {
    if (kernel.source.find("attend<") == std::string::npos) continue;
    for (const int architecture : {80, 90}) {
      CAPTURE(dtype, architecture, kernel.source);
      const Sass sass(plan, kernel, architecture);
      CHECK(sass.count("HMMA.16816.F32") >= 32);
      CHECK(sass.count("LDSM") > 0);
      CHECK(sass.count("LDGSTS") > 0);
      CHECK(sass.spilled == 0);
      CHECK_FALSE(sass.has_stack);
      ++found;
    }
  }
  CHECK(found == 6);
}

TEST_CASE("a loop's steps load no weight from global memory", "[.sass]") {
  // A step must load its data: seven samples of the window and one of the output, or its inputs and
  // what it saved going forwards. The least matrix of weights would add seven loads, or 24.
  const auto [name, loops, most] =
      GENERATE(table<std::string, int, int>({{"audio_scan", 1, 8}, {"gru_vmap_grad", 2, 13}}));
  const DevicePlan plan = plan_of(workload(name).build());
  int found = 0;
  for (const DeviceKernel& kernel : plan.kernels) {
    if (kernel.source.find("u8 weights0[") == std::string::npos) continue;
    ++found;
    for (const int architecture : {80, 90}) {
      CAPTURE(name, kernel.name, architecture);
      const Sass sass(plan, kernel, architecture);
      CHECK(sass.count_in_steps("FFMA") >= 8);
      CHECK(sass.count_in_steps("LDG") <= most);
      CHECK(sass.spilled == 0);
      CHECK_FALSE(sass.has_stack);
    }
  }
  CHECK(found == loops);
}

}  // namespace
}  // namespace weft::backends::cuda
