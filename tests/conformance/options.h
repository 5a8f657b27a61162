// The command line of weft-conformance, and the cases that it selects.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace weft::conformance {

enum class Target : std::uint8_t {
  kInterpreter,
  kCpu,
  kCuda,
  kCudaEmulated,
  kNvrtcSm80,  ///< This and the next only compile each case, with the toolkit's NVRTC.
  kNvrtcSm90,
  kExported,  ///< For this processor, linked by a C compiler.
  kExportedAarch64,
};

struct Options {
  Target target = Target::kCpu;
  bool time = false;
  bool plan = false;
  bool profile = false;
  bool round_trip = false;
  std::optional<std::string> filter;
  std::optional<std::size_t> sample;
  std::size_t seed = 0;
  std::vector<std::string> files;
};

/// Throws, with the usage, for a bad command line.
Options parse_options(const std::vector<std::string>& words);

struct Line {
  std::string text;
  std::string place;  ///< "FILE:NUMBER"
};

/// The lines of the files that pass the filter and fall in the sample, in their order.
std::vector<Line> select_cases(const Options& options);

}  // namespace weft::conformance
