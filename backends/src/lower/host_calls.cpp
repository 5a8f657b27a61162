// Primitives that run as C++ code on row-major buffers: sorting, and the user's own.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/src/lower/rules.h"

namespace weft::backends {
namespace {

using ir::Var;
using Buffers = std::span<std::byte* const>;

template <class T>
HostCall sort_rows(std::int64_t rows, std::int64_t length) {
  return {[rows, length](Buffers buffers) {
    for (std::int64_t row = 0; row < rows; ++row) {
      const T* keys = reinterpret_cast<const T*>(buffers[0]) + row * length;
      std::int32_t* order = reinterpret_cast<std::int32_t*>(buffers[1]) + row * length;
      std::iota(order, order + length, 0);
      std::stable_sort(order, order + length, [keys](std::int32_t i, std::int32_t j) {
        return keys[i] < keys[j] || (std::isnan(keys[j]) && !std::isnan(keys[i]));  // NaN is last
      });
    }
  }};
}

/// A dtype that keeps every value of `dtype` and its order.
DType key_dtype(DType dtype) {
  if (ir::is_float(dtype)) return dtype == f64 ? f64 : f32;
  return dtype == u64 ? u64 : i64;
}

HostCall sort_rows(const Type& keys) {
  const std::int64_t length = keys.shape.back();
  const std::int64_t rows = keys.size() / length;
  if (keys.dtype == f32) return sort_rows<float>(rows, length);
  if (keys.dtype == f64) return sort_rows<double>(rows, length);
  return keys.dtype == u64 ? sort_rows<std::uint64_t>(rows, length)
                           : sort_rows<std::int64_t>(rows, length);
}

}  // namespace

void lower_argsort(Frame& frame, const ir::Equation& equation) {
  PlanBuilder& plan = frame.plan();
  const Var x = equation.inputs[0];
  const Type& type = frame.type(x);
  const int axis = equation.as<ir::AxisAttrs>().axis;
  const ir::AxisList order = ir::join(ir::other_axes(type.rank(), {axis}), ir::AxisList{axis});
  const Type rows{key_dtype(type.dtype), ir::pick(type.shape, order)};
  const View keys = plan.allocate(rows);
  const View sorted = plan.allocate({i32, rows.shape});
  plan.emit(type.shape,
            {move_axes(load(keys), order, type.rank()), converted(frame[x].expr, rows.dtype)});

  HostCall call = sort_rows(rows);
  call.arguments = {keys.base, sorted.base};
  plan.emit({std::move(call)});
  frame.define(equation.outputs[0], {move_axes(load(sorted), order, type.rank()), true});
}

void lower_extension(Frame& frame, const ir::Equation& equation) {
  const auto type_of = [&](Var v) { return frame.type(v); };
  HostCall call{[extension = equation.as<ir::ExtensionAttrs>().extension,
                 inputs = ir::each(equation.inputs, type_of),
                 outputs = ir::each(equation.outputs, type_of)](Buffers buffers) {
    const std::vector<void*> all(buffers.begin(), buffers.end());
    const std::vector<const void*> read(all.begin(), all.begin() + ir::count(inputs));
    extension->run(inputs, read, outputs, std::span(all).subspan(inputs.size()));
  }};
  for (const Var v : equation.inputs) call.arguments.push_back(frame.dense(v).base);
  for (const Var v : equation.outputs) {
    const View view = frame.plan().allocate(frame.type(v));
    frame.define(v, {load(view), true});
    call.arguments.push_back(view.base);
  }
  frame.plan().emit({std::move(call)});
}

}  // namespace weft::backends
