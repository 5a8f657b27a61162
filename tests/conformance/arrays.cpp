#include "arrays.h"

#include <weft/ops.h>
#include <weft/random.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <sstream>

namespace weft::conformance {
namespace {

Array draw(const ArraySpec& spec, std::int64_t seed) {
  const auto& [dtype, shape] = spec.type;
  const Array key = random::key(seed);
  if (dtype == DType::kKey) return random::split(key, shape);
  if (dtype == i32) {
    return random::randint(key, shape, static_cast<int>(spec.min), static_cast<int>(spec.max));
  }
  return astype(random::uniform(key, shape) * (spec.max - spec.min) + spec.min, dtype);
}

/// The entries in pairs, along a last axis.
template <class T>
Array pairs(const std::vector<T>& entries, Shape shape, DType dtype) {
  shape.push_back(2);
  return astype(array(entries, shape), dtype);
}

std::vector<double> real_entries(const Array& x) {
  if (x.dtype() != c64 && x.dtype() != c128) return x.to_vector<double>();
  std::vector<double> entries;
  for (const std::complex<double> z : x.to_vector<std::complex<double>>()) {
    entries.insert(entries.end(), {z.real(), z.imag()});
  }
  return entries;
}

template <class T, class Agree>
std::optional<std::string> compare(const std::vector<T>& got, const std::vector<T>& want,
                                   std::size_t stride, Agree agree) {
  if ((got.size() + stride - 1) / stride != want.size())
    return "the case lists too few or too many entries";
  for (std::size_t i = 0; i < want.size(); ++i) {
    if (agree(got[i * stride], want[i])) continue;
    std::ostringstream text;
    text.precision(9);
    text << "entry " << i * stride << " is " << got[i * stride] << ", expected " << want[i];
    return text.str();
  }
  return std::nullopt;
}

}  // namespace

Array decode(const ArraySpec& spec) {
  const auto& [dtype, shape] = spec.type;
  if (spec.seed) return draw(spec, *spec.seed);
  if (dtype == DType::kKey) return random::wrap_key_data(pairs(spec.integers, shape, u32));
  if (dtype == c64 || dtype == c128) {
    const Array parts = pairs(spec.reals, shape, dtype == c64 ? f32 : f64);
    return complex(parts[{ellipsis, 0}], parts[{ellipsis, 1}]);
  }
  return astype(is_inexact(dtype) ? array(spec.reals, shape) : array(spec.integers, shape), dtype);
}

std::optional<std::string> difference(const Array& got, const ArraySpec& want, double tolerance) {
  if (got.type() != want.type) {
    return "it is " + to_string(got.type()) + ", expected " + to_string(want.type);
  }
  if (!is_inexact(got.dtype())) {
    const Array numbers = got.dtype() == DType::kKey ? random::key_data(got) : got;
    return compare(numbers.to_vector<std::int64_t>(), want.integers, want.stride, std::equal_to());
  }
  double largest = 0;
  for (const double x : want.reals) {
    if (std::isfinite(x)) largest = std::max(largest, std::fabs(x));
  }
  const double bound = tolerance * (want.floor + largest);
  return compare(real_entries(got), want.reals, want.stride, [&](double x, double y) {
    if (std::isnan(y)) return std::isnan(x);
    return std::isinf(y) ? x == y : std::fabs(x - y) <= bound;
  });
}

}  // namespace weft::conformance
