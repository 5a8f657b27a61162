// From C++ numbers to an Array and back, which inside a trace records or evaluates ops.
#include <weft/array.h>

#include <cmath>
#include <cstring>

#include "ir/src/array/placement.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/number.h"
#include "ir/src/trace/trace.h"

namespace weft {
namespace {

void check_whole_part_fits(const detail::Scalar& element, DType integer) {
  const double whole = std::trunc(element.real);
  const bool fits = ir::is_inexact(element.dtype)
                        ? whole >= ir::to_scalar(ir::lowest(integer)).real &&
                              whole < ir::to_scalar(ir::highest(integer)).real + 1
                        : ir::fits(element, integer);
  if (fits) return;
  ir::fail(element.real, " does not fit ", integer, ".\n",
           "  Read it as a wider type, or wrap or saturate it with astype first.");
}

}  // namespace

Array::Array(const detail::Scalar& number, Location where) {
  const ir::OpScope scope("Array", where);
  *this = ir::make_number(number);
}

void Array::read(const char* op, DType dtype, void* out, std::int64_t count, Location where) const {
  const ir::OpScope scope(op, where);
  const bool wants_digits = ir::is_scalar_number(*this) && dtype != this->dtype();
  const Array on_host =
      ir::moved_to(nullptr, ir::concrete_value(wants_digits ? ir::exact(*this) : *this));
  const std::byte* elements = ir::data_of(on_host);
  if (size() != count && count == 1)
    ir::fail(type(), " does not have one element.\n  Use to_vector, or reduce it.");
  if (size() != count)
    ir::fail(type(), " has ", size(), " elements, but the destination holds ", count, ".");
  if (ir::is_key(this->dtype()))
    ir::fail("a key is not a number.\n  Read it with random::key_data.");
  if (count == 0) return;
  if (dtype == this->dtype()) {
    std::memcpy(out, elements, type().bytes());
    return;
  }
  const DType own = on_host.dtype();
  for (std::int64_t i = 0; i < count; ++i) {
    const detail::Scalar element = ir::to_scalar(ir::load_literal(own, elements, i));
    if (ir::is_integer(dtype)) check_whole_part_fits(element, dtype);
    ir::store_literal(ir::make_literal(dtype, element), out, i);
  }
}

}  // namespace weft
