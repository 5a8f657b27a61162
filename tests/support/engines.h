// Running one function in each of the ways that a user can.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <vector>

#include "tests/support/programs.h"

namespace weft::test {

enum class Engine : std::uint8_t { kInterpreter, kEager, kJit, kCuda };

std::ostream& operator<<(std::ostream& out, Engine engine);

/// For `GENERATE(from_range(engines()))`, in a test that is tagged "[cuda]".
std::vector<Engine> engines();

/// The elements of the function's results, one after another.
std::vector<double> run_on(Engine engine, const Flat& f, const Arrays& arguments);

}  // namespace weft::test
