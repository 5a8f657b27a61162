// What the checks of the testing kit share.
#pragma once

#include <weft/testing.h>

#include <functional>
#include <optional>
#include <random>
#include <string>

#include "ir/src/trace/trace.h"

namespace weft::library {

/// The function under test, over flat lists of arrays.
using Subject = std::function<ir::Arrays(const ir::Arrays&)>;

/// Traces the user's function once, for arguments of these types.
Subject subject_of(detail::FlatCall& call, const ir::Types& params);

/// Compares lists of results. A failure reads "CONFIGURATION: result 1: element ...".
testing::Report compare_results(const std::string& configuration, const ir::Arrays& got,
                                const ir::Arrays& want, std::optional<double> tolerance);

/// The report, with the current call site in front of its failure.
testing::Report located(testing::Report report);

/// The coordinates of a row-major position.
Shape coordinates(std::int64_t position, Shape shape);

/// Numbers in [-1, 1), the same on every platform.
class Noise {
 public:
  double operator()() { return static_cast<double>(engine_() >> 11) * 0x1p-52 - 1; }

 private:
  std::mt19937_64 engine_;  // NOLINT(cert-msc51-cpp): checks are meant to be repeatable.
};

}  // namespace weft::library
