// Discrete Fourier transforms, as numpy.fft defines them, in O(n log n) at every length. They keep
// the precision of their operand; half types compute in f32.
#pragma once

#include <weft/array.h>
#include <weft/ops/axes.h>

namespace weft::fft {

/// Which direction divides by the length. With kOrtho each divides by its square root.
enum class Norm : std::uint8_t { kBackward, kOrtho, kForward };

struct Options {
  /// The length of the signal. The operand is cut, or padded with zeros, to suit it.
  detail::OptionalInteger n = {};
  int axis = -1;
  Norm norm = Norm::kBackward;
};

struct GridOptions {
  /// The length of the signal along each of the axes.
  Shape shape = {};
  /// By default the last axes, as many as `shape` has; or with no shape, all of them.
  Axes axes = {};
  Norm norm = Norm::kBackward;
};

/// The transform along one axis, and its inverse.
WEFT_API Array fft(const Operand& x, const Options& options = {});
WEFT_API Array ifft(const Operand& x, const Options& options = {});
/// Frequencies 0 to n / 2 of a real signal; and the signal, which by default has an even length.
WEFT_API Array rfft(const Operand& x, const Options& options = {});
WEFT_API Array irfft(const Operand& x, const Options& options = {});

/// The same along several axes. Of a real signal, the last of them is halved.
WEFT_API Array fftn(const Operand& x, const GridOptions& options = {});
WEFT_API Array ifftn(const Operand& x, const GridOptions& options = {});
WEFT_API Array rfftn(const Operand& x, const GridOptions& options = {});
WEFT_API Array irfftn(const Operand& x, const GridOptions& options = {});
/// The same, by default along the last two.
WEFT_API Array fft2(const Operand& x, const GridOptions& options = {});
WEFT_API Array ifft2(const Operand& x, const GridOptions& options = {});
WEFT_API Array rfft2(const Operand& x, const GridOptions& options = {});
WEFT_API Array irfft2(const Operand& x, const GridOptions& options = {});

/// The frequency of each element of `fft`, and of `rfft`, for `n` samples that are `spacing` apart.
WEFT_API Array fftfreq(std::int64_t n, double spacing = 1, DType dtype = f32,
                       Location where = Location::here());
WEFT_API Array rfftfreq(std::int64_t n, double spacing = 1, DType dtype = f32,
                        Location where = Location::here());
/// Moves frequency 0 to the middle of each of the axes, and back.
WEFT_API Array fftshift(const Operand& x, const Axes& axes = {});
WEFT_API Array ifftshift(const Operand& x, const Axes& axes = {});

WEFT_INTEGER_AFTER(fftfreq)
WEFT_INTEGER_AFTER(rfftfreq)

}  // namespace weft::fft
