#include <weft/array.h>

#include <cmath>
#include <cstring>

#include "ir/src/array/captured_variables.h"
#include "ir/src/array/placement.h"
#include "ir/src/array/value.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/build.h"
#include "ir/src/trace/number.h"

namespace weft::ir {

Value& Value::of(const Array& array) {
  if (!array.value_) fail("this Array is empty.\n  Assign it a value before using it.");
  const Number* number = array.value_->number.get();
  return *(number != nullptr ? number->settled : array).value_;
}

Array Value::wrap(Value value) {
  Array array;
  array.value_ = std::make_shared<Value>(std::move(value));
  return array;
}

Array allocate(const Type& type) { return Value::wrap({type, Storage(type.bytes())}); }

void check_has_data(const Array& array) {
  const Value& value = Value::of(array);
  if (value.trace != 0) {
    check_in_live_trace(array);
    fail("this ", value.type, " is being traced, so it has no value yet.\n",
         "  Return it from the function, or branch on it with cond or where.");
  }
  if (value.storage.data() == nullptr) {
    fail("this ", value.type, " was donated to a jitted function, which reused its memory.\n",
         "  Use that function's result. If it threw instead, the array is lost.\n",
         "  To keep the array either way, hold a second handle on it during the call.");
  }
}

std::byte* data_of(const Array& array) {
  const Storage& storage = Value::of(array).storage;
  if (storage.data() == nullptr) check_has_data(array);
  return storage.accelerator() == nullptr ? storage.data() : host_mirror(array);
}

std::vector<Type> types_of(const Arrays& arrays) {
  return each(arrays, [](const Array& x) { return x.type(); });
}

}  // namespace weft::ir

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

Array Array::from_bytes(const Type& type, const void* data, Location where) {
  const ir::OpScope scope("from_bytes", where);
  ir::check_size(type);
  if (data == nullptr && type.size() > 0) ir::fail("the data for ", type, " is a null pointer.");
  Array result = ir::allocate(type);
  std::byte* elements = ir::data_of(result);
  if (type.size() > 0) std::memcpy(elements, data, type.bytes());
  if (type.dtype == boolean) {
    for (std::int64_t i = 0; i < type.size(); ++i) {
      elements[i] = static_cast<std::byte>(elements[i] != std::byte{0});
    }
  }
  return ir::placed(result);
}

const Type& Array::type() const {
  const ir::Value& value = ir::Value::of(*this);
  ir::CapturedVariables::note_read(*this);
  if (ir::Accelerator::any_exists) ir::note_device(value);  // see Note [The device of an op]
  return value.type;
}

std::int64_t Array::shape(int axis, Location where) const {
  const ir::OpScope scope("shape", where);
  if (axis < -rank() || axis >= rank())
    ir::fail("axis ", axis, " is out of range for ", type(), ".");
  return shape()[axis < 0 ? axis + rank() : axis];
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

Array detail::copy_elements(DType dtype, const void* data, std::size_t count,
                            const std::optional<Shape>& shape, Location where) {
  const ir::OpScope scope("array", where);
  const auto size = static_cast<std::int64_t>(count);
  const Type type{dtype, shape.value_or(Shape{size})};
  ir::check_size(type);
  if (type.size() != size) ir::fail(size, " values do not fill ", type, ".");
  return Array::from_bytes(type, data);
}

}  // namespace weft
