// The discrete Fourier transform of one signal, as array code: it fuses, batches and runs anywhere.
#pragma once

#include <weft/array.h>

#include <cstdint>

namespace weft::fft {

/// Complex numbers as their parts, so that a product with i or with a real costs what it should.
struct Planes {
  Array re, im;

  Planes each(const auto& f) const { return {f(re), f(im)}; }
  /// i times the conjugate. A transform between two of these is its own adjoint.
  Planes swapped() const { return {im, re}; }
};

Planes operator+(const Planes& a, const Planes& b);
Planes operator-(const Planes& a, const Planes& b);
Planes operator*(const Planes& a, const Planes& b);
Planes conjugate(const Planes& z);

/// exp(-2 pi i k j / n), for j below `count` along a new last axis. No k j may exceed n.
Planes powers(const Array& k, std::int64_t count, std::int64_t n, DType dtype);

/// Of a vector, without scaling.
Planes dft(const Planes& x);

}  // namespace weft::fft
