#include "ir/src/trace/number.h"

#include <cfloat>
#include <cmath>
#include <utility>

#include "ir/src/trace/build.h"

namespace weft::ir {
namespace {

using detail::Scalar;

/// As `constant`, but outside a trace it runs no op: every number passed to jit comes through here.
Array scalar(DType dtype, const Scalar& value) {
  if (is_tracing()) return constant(dtype, value);
  Array result = allocate({dtype, {}});
  store_literal(make_literal(dtype, value), data_of(result));
  return result;
}

bool in_normal_range(double x, DType dtype) {
  if (dtype == f64 || x == 0 || !std::isfinite(x)) return true;
  const double least = dtype == f16 ? kLeastNormalF16 : FLT_MIN;
  const double most = dtype == f16 ? kGreatestF16 : dtype == bf16 ? 0x1.fep127 : FLT_MAX;
  return std::abs(x) >= least && std::abs(x) <= most;
}

}  // namespace

Array Number::wrap(Number number) {
  // An op that runs at once may give its operand back, number and all.
  if (is_number(number.settled)) number.settled = ir::settled(number.settled);
  if (is_number(number.exact)) number.exact = ir::exact(number.exact);
  return Value::wrap(
      {.type = {}, .storage = {}, .number = std::make_shared<const Number>(std::move(number))});
}

Array settled(const Array& x) { return is_number(x) ? Value::number_of(x)->settled : x; }

Array exact(const Array& x) { return is_number(x) ? Value::number_of(x)->exact : x; }

Array without_known_value(const Array& x) {
  return is_number(x) ? Number::wrap({settled(x), exact(x)}) : x;
}

Array make_number(const Scalar& value) {
  Array plain = scalar(value.dtype, value);
  if (value.dtype == boolean) return plain;
  const Array digits = is_inexact(value.dtype) ? scalar(exact_dtype(value.dtype), value) : plain;
  return Number::wrap({std::move(plain), digits, value});
}

Array as_number(const Array& exact, DType dtype) {
  return Number::wrap({convert(exact, dtype), exact});
}

bool fits(const Scalar& value, DType dtype) {
  if (is_inexact(dtype)) {
    return in_normal_range(value.real, real_part(dtype)) &&
           in_normal_range(value.imag, real_part(dtype));
  }
  if (!is_integer(dtype) || !is_integer(value.dtype)) return true;
  const Scalar stored = to_scalar(make_literal(dtype, value));
  return stored.integer == value.integer && (stored.real < 0) == (value.real < 0);
}

std::optional<bool> fits(const Number& number, DType dtype) {
  if (number.questions && !contains(*number.questions, dtype)) number.questions->push_back(dtype);
  if (!number.value) return std::nullopt;
  return fits(*number.value, dtype);
}

}  // namespace weft::ir
