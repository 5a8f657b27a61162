// Array ops, under their C++ names, in the submodule `ops`.
#include <weft/detail/lapack_forms.h>

#include "bindings.h"

namespace weft::python {
namespace {

using AxisList = std::vector<int>;
using Sides = std::vector<std::pair<std::int64_t, std::int64_t>>;

// They are overloaded, or have default arguments, so each needs a lambda.
#define WEFT_UNARY(op) ops.def(#op, [](const Array& x) { return op(x); })
#define WEFT_BINARY(op) \
  ops.def(#op, [](nb::handle a, nb::handle b) { return op(operand(a), operand(b)); })
#define WEFT_ALONG(op) ops.def(#op, [](const Array& x, int axis) { return op(x, axis); })
#define WEFT_AT(op) \
  ops.def(#op, [](const Array& x, const Array& i, const Array& y) { return op(x, {i}, y); })

void bind_elementwise(nb::module_& ops) {
  WEFT_UNARY(abs), WEFT_UNARY(sign), WEFT_UNARY(floor), WEFT_UNARY(ceil), WEFT_UNARY(round),
      WEFT_UNARY(trunc);
  WEFT_UNARY(sqrt), WEFT_UNARY(rsqrt), WEFT_UNARY(square), WEFT_UNARY(exp), WEFT_UNARY(expm1),
      WEFT_UNARY(log), WEFT_UNARY(log1p), WEFT_UNARY(log2);
  WEFT_UNARY(sin), WEFT_UNARY(cos), WEFT_UNARY(tan), WEFT_UNARY(asin), WEFT_UNARY(acos),
      WEFT_UNARY(atan);
  WEFT_UNARY(sinh), WEFT_UNARY(cosh), WEFT_UNARY(tanh), WEFT_UNARY(asinh), WEFT_UNARY(acosh),
      WEFT_UNARY(atanh);
  WEFT_UNARY(sigmoid), WEFT_UNARY(erf), WEFT_UNARY(erfc), WEFT_UNARY(erf_inv), WEFT_UNARY(lgamma),
      WEFT_UNARY(digamma), WEFT_UNARY(i0e), WEFT_UNARY(i1e);
  WEFT_UNARY(real), WEFT_UNARY(imag), WEFT_UNARY(conj), WEFT_UNARY(isfinite), WEFT_UNARY(popcount),
      WEFT_UNARY(countl_zero), WEFT_UNARY(stop_gradient);
  WEFT_BINARY(maximum), WEFT_BINARY(minimum), WEFT_BINARY(power), WEFT_BINARY(atan2),
      WEFT_BINARY(complex), WEFT_BINARY(logaddexp);
  WEFT_BINARY(floor_divide), WEFT_BINARY(remainder), WEFT_BINARY(copysign), WEFT_BINARY(nextafter);
  WEFT_BINARY(equal), WEFT_BINARY(not_equal), WEFT_BINARY(gammainc), WEFT_BINARY(gammaincc);
  ops.def("betainc",
          [](const Array& a, const Array& b, const Array& x) { return betainc(a, b, x); });
  ops.def("polygamma", [](int order, const Array& x) { return polygamma(order, x); });
  ops.def("where", [](const Array& test, nb::handle a, nb::handle b) {
    return where(test, operand(a), operand(b));
  });
}

void bind_structure(nb::module_& ops) {
  ops.def("full", [](const Shape& shape, nb::handle value, const std::string& dtype) {
    return full(shape, operand(value), dtype_named(dtype));
  });
  ops.def("arange", [](std::int64_t stop, const std::string& dtype) {
    return arange(stop, dtype_named(dtype));
  });
  ops.def("broadcast_to",
          [](const Array& x, const Shape& shape) { return broadcast_to(x, shape); });
  ops.def("transpose", [](const Array& x, const AxisList& axes) { return transpose(x, axes); });
  ops.def("moveaxis", [](const Array& x, int from, int to) { return moveaxis(x, from, to); });
  ops.def("flip", [](const Array& x, const AxisList& axes) { return flip(x, axes); });
  ops.def("concatenate", [](const Arrays& parts, int axis) { return concatenate(parts, axis); });
  ops.def("stack", [](const Arrays& parts, int axis) { return stack(parts, axis); });
  ops.def("tile", [](const Array& x, const Shape& counts) { return tile(x, counts); });
  ops.def("pad", [](const Array& x, const Sides& widths, const Array& fill) {
    return pad(x, widths, fill);
  });
  ops.def("take", [](const Array& x, const Array& i, int axis) { return take(x, i, axis); });
  ops.def("take_along_axis",
          [](const Array& x, const Array& i, int axis) { return take_along_axis(x, i, axis); });
  ops.def("top_k", [](const Array& x, std::int64_t k, int axis) { return top_k(x, k, axis); });
  WEFT_ALONG(unstack), WEFT_ALONG(sort), WEFT_ALONG(argsort), WEFT_ALONG(argmax),
      WEFT_ALONG(argmin);
  WEFT_ALONG(cumsum), WEFT_ALONG(cumprod), WEFT_ALONG(cummax), WEFT_ALONG(cummin), WEFT_ALONG(tril);
  WEFT_AT(max_at), WEFT_AT(min_at), WEFT_AT(multiply_at);
  WEFT_UNARY(matrix_transpose);
}

Array convolve(const Array& x, const Array& kernel, const Shape& strides, const Shape& dilations,
               std::int64_t groups) {
  ConvOptions options{.groups = groups};
  options.stride.list = strides;
  options.dilation.list = dilations;
  return (strides.size() == 1 ? conv1d : strides.size() == 2 ? conv2d : conv3d)(x, kernel, options);
}

void bind_science(nb::module_& ops) {
  using namespace linalg;
  using namespace fft;
  ops.def("convolve", convolve);
  WEFT_UNARY(cholesky), WEFT_UNARY(svdvals);
  ops.def("solve_triangular", [](const Array& a, const Array& b, bool lower, bool unit) {
    return solve_triangular(a, b, {.lower = lower, .unit_diagonal = unit});
  });
  ops.def("lu", [](const Array& a) { return weft::detail::packed_lu(a); });
  ops.def("qr", [](const Array& a, bool full) { return tree::leaves(qr(a, full)); });
  ops.def("householder", [](const Array& a) { return weft::detail::householder(a); });
  ops.def("eigh", [](const Array& a) { return tree::leaves(eigh(a)); });
  ops.def("svd", [](const Array& a, bool full) { return tree::leaves(svd(a, full)); });
  for (const auto& [name, op] :
       {std::pair{"fftn", &fftn}, {"ifftn", &ifftn}, {"rfftn", &rfftn}, {"irfftn", &irfftn}})
    ops.def(name, [call = op](const Array& x, const Shape& lengths) {
      return call(x, {.shape = lengths});
    });
}

void bind_random(nb::module_& ops) {
  using namespace random;
  WEFT_UNARY(key), WEFT_UNARY(key_data), WEFT_UNARY(wrap_key_data), WEFT_BINARY(fold_in);
  ops.def("split_key", [](const Array& k, const Shape& shape) { return random::split(k, shape); });
  ops.def("bits", [](const Array& k, const Shape& shape, const std::string& dtype) {
    return bits(k, shape, dtype_named(dtype));
  });
}

}  // namespace

void bind_ops(nb::module_& module) {
  nb::module_ ops = module.def_submodule("ops");
  bind_elementwise(ops);
  bind_structure(ops);
  bind_science(ops);
  bind_random(ops);
}

}  // namespace weft::python
