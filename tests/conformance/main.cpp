// Runs conformance cases through the public API. See README.md.
#include <weft/jit.h>
#include <weft/profile.h>
#include <weft/settings.h>
#include <weft/text.h>
#include <weft/transfer.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <tuple>

#include "arrays.h"
#include "evaluate.h"
#include "exported.h"
#include "options.h"
#include "stage.h"

namespace weft::conformance {
namespace {

/// What CTest is told to report as a skip.
constexpr int kUnavailable = 77;

/// Why a case failed, if it did.
using Failure = std::optional<std::string>;

/// A case's function, or what comes back when its trace is printed and parsed.
struct Subject {
  Closure closure;
  bool round_trip = false;

  Arrays operator()(const Arrays& arguments) const {
    if (!round_trip) return closure(arguments);
    const Function traced = trace(closure, arguments);
    const Function parsed = parse_function(to_text(traced));
    if (to_string(parsed) != to_string(traced)) throw std::runtime_error("its text changed");
    return parsed(arguments);
  }
};

double seconds(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void print_times(const std::string& name, const Jitted<Subject>& program, const Arrays& inputs) {
  clear_caches();
  const double compiling = seconds([&] { program.compile(inputs); });
  const auto call = [&] { block_until_ready(program(inputs)); };
  call();  // touches fresh pages and starts the threads
  std::array<double, 7> runs{};
  for (double& run : runs) run = seconds(call);
  std::ranges::sort(runs);
  std::printf("time %s %.6f %.6f\n", name.c_str(), compiling, runs[runs.size() / 2]);
}

/// The message without the "FILE:LINE: " that it starts with, whose digits could pass for a size.
std::string without_location(const std::string& message) {
  const std::size_t end = message.find(": ");
  const bool located = end != std::string::npos && message.rfind(".cpp:", end) != std::string::npos;
  return located ? message.substr(end + 2) : message;
}

Failure check_error(const Jitted<Subject>& program, const Arrays& inputs,
                    const std::vector<std::string>& phrases) {
  try {
    std::ignore = program(inputs);
  } catch (const Error& error) {
    const std::string message = without_location(error.what());
    const auto missing = std::ranges::find_if(phrases, [&](const std::string& phrase) {
      return message.find(phrase) == std::string::npos;
    });
    if (missing == phrases.end()) return std::nullopt;
    return "the error does not mention \"" + *missing + "\": " + message;
  }
  return "no error was thrown";
}

Failure check_results(const Jitted<Subject>& program, const Arrays& inputs, const Case& test,
                      const Exporter* exporter) {
  if (test.max_scratch_bytes) {
    const std::int64_t bytes = program.compile(inputs).scratch_bytes();
    if (bytes > *test.max_scratch_bytes) {
      return "it needs " + std::to_string(bytes) + " bytes of scratch memory, over the limit of " +
             std::to_string(*test.max_scratch_bytes);
    }
  }
  const Arrays results = exporter != nullptr ? exporter->run(program.compile(inputs), inputs)
                                             : to_device(program(inputs), Device::cpu());
  if (exporter != nullptr && exporter->is_native() &&
      !std::ranges::equal(results, program(inputs), {}, bytes_of, bytes_of)) {
    return "its bits differ from jit's";
  }
  const DeviceScope on_host(Device::cpu());
  if (results.size() != test.expected.size()) return "it has the wrong number of results";
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (const Failure failure = difference(results[i], test.expected[i], test.tolerance)) {
      return "result " + std::to_string(i) + ": " + *failure;
    }
  }
  return std::nullopt;
}

Failure check(const Case& test, const Options& options, const Stage& stage) {
  Arrays inputs(test.inputs.size());
  std::ranges::transform(test.inputs, inputs.begin(), decode);
  inputs = to_device(inputs, stage.device);
  const DeviceScope on_device(stage.device);  // for a program with no inputs
  const Jitted<Subject> program = jit(Subject{{&test.body}, options.round_trip});
  if (test.error) return check_error(program, inputs, *test.error);
  if (stage.only_compiles) {
    program.compile(inputs);
    return std::nullopt;
  }
  Failure failure = check_results(program, inputs, test, stage.exporter.get());
  if (options.time) print_times(test.name, program, inputs);
  const auto print = [&](const std::string& text) {
    std::printf("%s: %s\n", test.name.c_str(), text.c_str());
  };
  if (options.plan) print(program.compile(inputs).plan());
  if (options.profile) print(to_string(profile(program, inputs)));
  return failure;
}

bool passes(const Line& line, const Options& options, const Stage& stage) {
  Case test{.name = line.place};  // in case the line is too broken to name it
  Failure failure;
  try {
    parse_case(line.text, test);
    failure = check(test, options, stage);
  } catch (const std::exception& error) {
    failure = error.what();
  }
  if (stage.emulator != nullptr) {
    if (const std::string fault = stage.emulator->recover(); !fault.empty()) failure = fault;
  }
  if (!failure) return true;
  std::ranges::replace(*failure, '\n', ' ');
  std::printf("FAILED %s: %s\n", test.name.c_str(), failure->c_str());
  std::fflush(stdout);
  return false;
}

int run(const Options& options) {
  set_disk_cache(std::nullopt);
  const std::vector<Line> lines = select_cases(options);
  const Stage stage = set_up(options.target);
  const bool interprets = options.target == Target::kInterpreter;
  const BackendScope backend(interprets ? Backend::kInterpreter : Backend::kCompiled);
  int passed = 0;
  int failed = 0;
  for (const Line& line : lines) ++(passes(line, options, stage) ? passed : failed);
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed == 0 ? 0 : 1;
}

}  // namespace
}  // namespace weft::conformance

int main(int argc, char** argv) {
  try {
    return weft::conformance::run(weft::conformance::parse_options({argv + 1, argv + argc}));
  } catch (const weft::conformance::Unavailable& error) {
    std::fprintf(stderr, "weft-conformance: %s\n", error.what());
    return weft::conformance::kUnavailable;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft-conformance: %s\n", error.what());
    return 2;
  }
}
