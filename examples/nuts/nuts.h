// Hoffman and Gelman's No-U-Turn sampler, for one chain and any density of a vector. It draws from
// the whole path in proportion to the density, as Betancourt proposed.
#pragma once

#include <weft/weft.h>

#include <functional>

namespace nuts {

using LogDensity = std::function<weft::Array(const weft::Array&)>;

struct Chain {
  weft::Array draws;
  /// How many paths ended because the integrator lost its way.
  weft::Array divergences;
};

/// Tunes the step size over `count` draws, and returns the next `count`.
Chain sample(const LogDensity& log_density, const weft::Array& key, const weft::Array& start,
             int count);

}  // namespace nuts
