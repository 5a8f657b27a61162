#include <weft/array.h>

#include <cstring>

#include "ir/src/array/captured_variables.h"
#include "ir/src/array/open_trace.h"
#include "ir/src/array/placement.h"
#include "ir/src/array/value.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"

namespace weft::ir {

void Value::fail_empty() { fail("this Array is empty.\n  Assign it a value before using it."); }

Array Value::wrap(Value value) {
  Array array;
  array.value_ = std::make_shared<Value>(std::move(value));
  return array;
}

Array allocate(const Type& type) { return Value::wrap({type, Storage(type.bytes())}); }

void check_in_live_trace(const Array& traced) {
  const Value& value = Value::of(traced);
  for (const OpenTrace* open = OpenTrace::innermost; open != nullptr; open = open->outer) {
    if (open->id == value.trace) return;
  }
  fail("this ", value.type, " comes from a trace that has ended or is on another thread.\n",
       "  Return it from the traced function instead of storing it outside.");
}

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
