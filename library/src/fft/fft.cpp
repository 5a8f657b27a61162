// NumPy's transforms. Each is a linear call whose adjoint is another transform, so a derivative of
// any order costs what the transform does, and saves nothing.
#include <weft/fft.h>
#include <weft/ops.h>

#include <algorithm>
#include <cmath>

#include "ir/src/ops/operands.h"
#include "ir/src/ops/slopes.h"
#include "library/src/fft/dft.h"
#include "transforms/src/batch/leading_axes.h"

namespace weft::fft {
namespace {

using ir::Arrays;
using ir::OpScope;

enum class Kind : std::uint8_t { kForward, kInverse, kFromReal, kToReal };

Planes planes_of(const Array& z) { return {real(z), imag(z)}; }
Array joined(const Planes& z) { return complex(z.re, z.im); }
Planes adjoint_dft(const Planes& z) { return dft(z.swapped()).swapped(); }

Planes run_of(const Planes& z, std::int64_t first, std::int64_t count, std::int64_t step = 1) {
  return z.each(
      [&](const Array& x) { return ir::slice_axis(x, 0, count > 0 ? first : 0, count, step); });
}
Planes followed_by(const Planes& a, const Planes& b) {
  return {ir::concat({a.re, b.re}, 0), ir::concat({a.im, b.im}, 0)};
}

// A real signal of even length is a complex one of half that. The spectra of its even and its odd
// samples are the Hermitian and the skew part of that one's.

Planes analyse(const Array& x) {
  const std::int64_t half = x.size() / 2;
  if (x.size() % 2 == 1) return run_of(dft({x, zeros_like(x)}), 0, half + 1);
  const Array pairs = ir::reshape(x * 0.5, {half, 2});
  const Planes z = dft({pairs[{Slice{}, 0}], pairs[{Slice{}, 1}]});
  const Planes own = followed_by(z, run_of(z, 0, 1));
  const Planes mirror = conjugate(run_of(own, half, half + 1, -1));
  const Planes odd = (own - mirror) * powers(ir::constant(i64, 1), half + 1, 2 * half, x.dtype());
  return own + mirror + conjugate(odd.swapped());
}

Array synthesise(const Planes& spectrum, std::int64_t n) {
  const std::int64_t half = n / 2;
  // The first frequency, and the last of an even length, are real whatever they are given as.
  const auto real_first = [](const Planes& z) {
    return Planes{z.re, where(ir::iota(i32, z.im.size()) == 0, 0, z.im)};
  };
  if (n % 2 == 1) {
    const Planes negative = conjugate(run_of(spectrum, half, half, -1));
    return adjoint_dft(followed_by(real_first(spectrum), negative)).re;
  }
  const Planes own = real_first(run_of(spectrum, 0, half));
  const Planes mirror = conjugate(real_first(run_of(spectrum, half, half, -1)));
  const Planes odd =
      (own - mirror) * conjugate(powers(ir::constant(i64, 1), half, n, own.re.dtype()));
  const Planes z = adjoint_dft(own + mirror - conjugate(odd.swapped()));
  return ravel(stack({z.re, z.im}, 1));
}

/// How many frequencies of a real signal each of its spectrum's stands for.
Array multiplicities(std::int64_t n, DType dtype) {
  const Array k = ir::iota(i64, n / 2 + 1);
  return ir::convert(where(k == 0 || 2 * k == n, 1, 2), dtype);
}

Array transform(Kind kind, const Array& x, std::int64_t n, bool adjoint) {
  const DType part = ir::real_part(x.dtype());
  switch (kind) {
    case Kind::kForward:
    case Kind::kInverse:
      return joined(((kind == Kind::kInverse) != adjoint ? adjoint_dft : dft)(planes_of(x)));
    case Kind::kFromReal: {
      if (!adjoint) return joined(analyse(x));
      const Array shares = 1 / multiplicities(n, part);
      return synthesise(planes_of(x).each([&](const Array& v) { return v * shares; }), n);
    }
    case Kind::kToReal:
      if (!adjoint) return synthesise(planes_of(x), n);
      return joined(analyse(x).each([&](const Array& v) { return v * multiplicities(n, part); }));
  }
  ir::unreachable("kind");
}

/// A complex array times a real number, part by part.
Array scaled(const Array& x, double gain) {
  if (gain == 1) return x;
  return ir::is_complex(x.dtype()) ? complex(real(x) * gain, imag(x) * gain) : x * gain;
}

Array along_axis(Kind kind, const Operand& x, const Options& options) {
  const DType given = ir::widened(ir::at_least_float(ir::type_of(x).dtype));
  if (kind == Kind::kFromReal && ir::is_complex(given)) {
    ir::fail("the signal must be real, not ", given, ".\n  Use fft for a complex one.");
  }
  const DType dtype = kind == Kind::kFromReal ? given : ir::complex_of(ir::real_part(given));
  const ir::Along line(ir::cast(x, dtype), options.axis);
  const std::int64_t n =
      options.n.value_or(kind == Kind::kToReal ? 2 * (line.length() - 1) : line.length());
  if (n < 1 || n > INT32_MAX) {
    ir::fail("the length of the signal must be from 1 to ", INT32_MAX, ", not ", n, ".");
  }
  const bool is_inverse = kind == Kind::kInverse || kind == Kind::kToReal;
  const double share = 1 / static_cast<double>(n);
  const double gain = options.norm == Norm::kOrtho                      ? std::sqrt(share)
                      : (options.norm == Norm::kBackward) == is_inverse ? share
                                                                        : 1;
  const auto one = [&](const Arrays& in) {
    const std::int64_t wanted = kind == Kind::kToReal ? n / 2 + 1 : n;
    const std::int64_t kept = std::min(wanted, line.length());
    const Array signal = pad(ir::slice_axis(in[0], 0, 0, kept), {{0, wanted - kept}});
    const auto traced = [&](const Type& type, bool adjoint) {
      return ir::trace({type}, [&](const Arrays& v) {
        return Arrays{scaled(transform(kind, v[0], n, adjoint), gain)};
      });
    };
    const ir::Traced forward = traced(signal.type(), false);
    return ir::linear_call({forward, traced(forward.graph->result_types()[0], true)}, {signal});
  };
  const int last = line.x.rank() - 1;
  const Arrays out = transforms::over_leading_axes(
      {"fft", {static_cast<int>(kind), n, static_cast<int>(options.norm)}},
      {ir::move_axis(line.x, line.axis, last)}, {1}, one);
  return ir::move_axis(out[0], last, line.axis);
}

Array over_axes(Kind kind, const Operand& x, const GridOptions& options,
                std::optional<int> default_count) {
  const Type type = ir::type_of(x);
  const int count =
      options.shape.empty() ? default_count.value_or(type.rank()) : ir::count(options.shape);
  const ir::AxisList axes =
      ir::resolve_axes(options.axes.list ? options.axes : Axes(ir::range(-count, 0)), type);
  if (axes.empty()) ir::fail("there must be an axis to transform.");
  if (!options.shape.empty() && options.shape.size() != axes.size()) {
    ir::fail("the shape ", options.shape, " does not have a length for each of the axes ", axes,
             ".");
  }
  const Kind others =
      kind == Kind::kForward || kind == Kind::kFromReal ? Kind::kForward : Kind::kInverse;
  const int last = ir::count(axes) - 1;
  Array result = x.array();
  for (int step = 0; step <= last; ++step) {
    const int i = kind == Kind::kToReal ? step : last - step;
    Options one{.axis = axes[i], .norm = options.norm};
    if (!options.shape.empty()) one.n = options.shape[i];
    result = along_axis(i == last ? kind : others, result, one);
  }
  return result;
}

Array frequencies(const Array& cycles, std::int64_t n, double spacing, DType dtype) {
  ir::require(dtype, ir::kFloatKind);
  return ir::convert(ir::convert(cycles, f64) / (static_cast<double>(n) * spacing), dtype);
}

void require_samples(std::int64_t n) {
  if (n < 1) ir::fail("there must be at least one sample, not ", n, ".");
}

Array shifted(const Operand& x, const Axes& axes, int direction) {
  Array result = x.array();
  for (const int axis : ir::resolve_axes(axes, result.type())) {
    result = roll(result, direction * (result.shape(axis) / 2), axis);
  }
  return result;
}

}  // namespace

Array fft(const Operand& x, const Options& options) {
  const OpScope scope("fft::fft", x.where());
  return along_axis(Kind::kForward, x, options);
}

Array ifft(const Operand& x, const Options& options) {
  const OpScope scope("fft::ifft", x.where());
  return along_axis(Kind::kInverse, x, options);
}

Array rfft(const Operand& x, const Options& options) {
  const OpScope scope("fft::rfft", x.where());
  return along_axis(Kind::kFromReal, x, options);
}

Array irfft(const Operand& x, const Options& options) {
  const OpScope scope("fft::irfft", x.where());
  return along_axis(Kind::kToReal, x, options);
}

Array fftn(const Operand& x, const GridOptions& options) {
  const OpScope scope("fft::fftn", x.where());
  return over_axes(Kind::kForward, x, options, std::nullopt);
}

Array ifftn(const Operand& x, const GridOptions& options) {
  const OpScope scope("fft::ifftn", x.where());
  return over_axes(Kind::kInverse, x, options, std::nullopt);
}

Array rfftn(const Operand& x, const GridOptions& options) {
  const OpScope scope("fft::rfftn", x.where());
  return over_axes(Kind::kFromReal, x, options, std::nullopt);
}

Array irfftn(const Operand& x, const GridOptions& options) {
  const OpScope scope("fft::irfftn", x.where());
  return over_axes(Kind::kToReal, x, options, std::nullopt);
}

Array fft2(const Operand& x, const GridOptions& options) {
  const OpScope scope("fft::fft2", x.where());
  return over_axes(Kind::kForward, x, options, 2);
}

Array ifft2(const Operand& x, const GridOptions& options) {
  const OpScope scope("fft::ifft2", x.where());
  return over_axes(Kind::kInverse, x, options, 2);
}

Array rfft2(const Operand& x, const GridOptions& options) {
  const OpScope scope("fft::rfft2", x.where());
  return over_axes(Kind::kFromReal, x, options, 2);
}

Array irfft2(const Operand& x, const GridOptions& options) {
  const OpScope scope("fft::irfft2", x.where());
  return over_axes(Kind::kToReal, x, options, 2);
}

Array fftfreq(std::int64_t n, double spacing, DType dtype, Location where) {
  const OpScope scope("fft::fftfreq", where);
  require_samples(n);
  const Array k = ir::iota(i64, n);
  return frequencies(weft::where(2 * k < n, k, k - n), n, spacing, dtype);
}

Array rfftfreq(std::int64_t n, double spacing, DType dtype, Location where) {
  const OpScope scope("fft::rfftfreq", where);
  require_samples(n);
  return frequencies(ir::iota(i64, n / 2 + 1), n, spacing, dtype);
}

Array fftshift(const Operand& x, const Axes& axes) {
  const OpScope scope("fft::fftshift", x.where());
  return shifted(x, axes, 1);
}

Array ifftshift(const Operand& x, const Axes& axes) {
  const OpScope scope("fft::ifftshift", x.where());
  return shifted(x, axes, -1);
}

}  // namespace weft::fft
