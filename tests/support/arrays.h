// Arrays for tests to start from, and comparisons that say where two arrays differ.
#pragma once

#include <weft/array.h>

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace weft::test {

/// The same elements for the same seed, without using the library's ops or generators.
/// Floats, and both parts of a complex number, are uniform in [low, high). Integers are uniform
/// over the whole numbers in [low, high] that the dtype holds. Bools and keys ignore the range.
Array random_array(const Type& type, std::uint64_t seed, double low = -2, double high = 2);

/// One `random_array` for each type, each with its own seed.
std::vector<Array> random_arrays(const std::vector<Type>& types, std::uint64_t seed,
                                 double low = -2, double high = 2);

/// True if two arrays agree. `CHECK(close(got, want))` prints the first difference.
struct Comparison {
  std::string difference;

  explicit operator bool() const { return difference.empty(); }
};

std::ostream& operator<<(std::ostream& out, const Comparison& comparison);

/// Types, integers, keys and non-finite values must be equal. Finite floats must be within
/// `tolerance * (1 + |want|)`; with a tolerance of 0 they must be equal, though -0 equals +0.
Comparison close(const Array& got, const Array& want, double tolerance = 1e-5);
Comparison close(const std::vector<Array>& got, const std::vector<Array>& want,
                 double tolerance = 1e-5);

}  // namespace weft::test
