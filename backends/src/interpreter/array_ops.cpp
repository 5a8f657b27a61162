// Every op here finds its elements in one way: `offsets` lists the row-major positions of a strided
// box, and the position of an element is the sum of one entry from each of a few such lists.
#include "backends/src/interpreter/array_ops.h"

#include <algorithm>
#include <array>
#include <complex>
#include <cstring>

#include <numeric>
#include "backends/src/interpreter/elements.h"
#include "backends/src/interpreter/scalar.h"
#include "backends/src/interpreter/strided.h"
#include "ir/src/core/lists.h"
#include "ir/src/trace/accumulation.h"

namespace weft::backends::interpreter {
namespace {

using ir::Arrays;
using ir::AxisList;
using ir::Literal;
using ir::ScalarOp;
using Offsets = std::vector<std::int64_t>;

/// The sum of coordinate times stride, for each point of `shape` in row-major order.
Offsets offsets(const Shape& shape, const Shape& strides) {
  if (ir::contains(shape, 0)) return {};
  Offsets result = {0};
  for (int axis = ir::count(shape) - 1; axis >= 0; --axis) {
    const std::int64_t inner = std::ssize(result);
    result.resize(inner * shape[axis]);
    for (std::int64_t i = inner; i < std::ssize(result); ++i) {
      result[i] = result[i - inner] + strides[axis];
    }
  }
  return result;
}

/// The positions in `x` that are reached by moving along `axes` only.
Offsets offsets_along(const Array& x, const AxisList& axes) {
  return offsets(ir::pick(x.shape(), axes), ir::pick(strides_of(x.shape()), axes));
}

Offsets offsets_across(const Array& x, const AxisList& axes) {
  return offsets_along(x, ir::other_axes(x.rank(), axes));
}

Array read_strided(const Array& x, std::int64_t start, const Shape& strides, const Type& type) {
  Array result = ir::allocate(type);
  const int width = ir::byte_width(type.dtype);
  if (type.size() > 0)
    copy_box(type.shape, width, ir::data_of(result), strides_of(type.shape),
             ir::data_of(x) + start * width, strides);
  return result;
}

Literal combine(ScalarOp op, const Literal& x, const Literal& y) {
  return evaluate(op, std::array{x, y}, x.dtype);
}

/// The elements in a type that sums them without drift: u64, long double or a complex type.
template <class Wide>
std::vector<Wide> widen(const Array& x) {
  const Elements in(x);
  std::vector<Wide> result(x.size());
  for (std::int64_t i = 0; i < std::ssize(result); ++i) {
    const detail::Scalar number = ir::to_scalar(in[i]);
    if constexpr (std::is_integral_v<Wide>) {
      result[i] = number.integer;
    } else if constexpr (std::is_floating_point_v<Wide>) {
      result[i] = number.real;
    } else {
      result[i] = {number.real, number.imag};
    }
  }
  return result;
}

/// Calls `f` with a zero of the type to `widen` into.
template <class F>
Array with_wide_zero(DType dtype, F&& f) {
  if (dtype == c64) return f(std::complex<double>());
  if (dtype == c128) return f(std::complex<long double>());
  return ir::is_float(dtype) ? f(0.0L) : f(std::uint64_t{0});
}

/// Calls `visit(number, start)` for each window of a gather or a scatter that is not dropped.
void for_each_window(const ir::IndexAttrs& attrs, const Shape& operand, const Arrays& indices,
                     auto visit) {
  constexpr std::int64_t kDropped = -1;
  const Shape strides = strides_of(operand);
  Shape batch_strides(indices[0].rank(), 0);
  for (int k = 0; k < ir::count(attrs.index_batch); ++k)
    batch_strides[attrs.index_batch[k]] = strides[attrs.operand_batch[k]];
  Offsets starts = offsets(indices[0].shape(), batch_strides);
  for (int k = 0; k < ir::count(indices); ++k) {
    const std::int64_t stride = strides[attrs.axes[k]],
                       last = operand[attrs.axes[k]] - attrs.sizes[attrs.axes[k]];
    const auto advance = [&](const auto* wanted) {
      for (std::int64_t& start : starts) {
        const auto fitting = std::clamp<std::int64_t>(*wanted, 0, last);
        start = start == kDropped || (attrs.drop && fitting != *wanted) ? kDropped
                                                                        : start + fitting * stride;
        ++wanted;
      }
    };
    const void* data = ir::data_of(indices[k]);
    indices[k].dtype() == i32 ? advance(static_cast<const std::int32_t*>(data))
                              : advance(static_cast<const std::int64_t*>(data));
  }
  for (std::int64_t i = 0; i < std::ssize(starts); ++i) {
    if (starts[i] != kDropped) visit(i, starts[i]);
  }
}

/// From the operand to the windows, or back if it `scatters`.
void copy_windows(const ir::IndexAttrs& attrs, const Array& operand, const Array& windows,
                  const Arrays& indices, bool scatters) {
  const int width = ir::byte_width(operand.dtype());
  const Shape outside = strides_of(operand.shape()), inside = strides_of(attrs.sizes);
  const std::int64_t bytes = Type{operand.dtype(), attrs.sizes}.bytes();
  const bool is_run = std::ranges::all_of(ir::range(0, operand.rank()), [&](int axis) {
    return attrs.sizes[axis] == 1 || outside[axis] == inside[axis];
  });
  std::byte* const whole = ir::data_of(operand);
  std::byte* const parts = ir::data_of(windows);
  for_each_window(attrs, operand.shape(), indices, [&](std::int64_t i, std::int64_t start) {
    std::byte* to = parts + i * bytes;
    std::byte* from = whole + start * width;
    if (scatters) std::swap(to, from);
    if (is_run) {
      std::memcpy(to, from, bytes);
    } else {
      copy_box(attrs.sizes, width, to, scatters ? outside : inside, from,
               scatters ? inside : outside);
    }
  });
}

/// `Sum` is the type of an element, or of each of a complex one's two parts.
template <class Sum>
void add_windows(const ir::IndexAttrs& attrs, const Array& operand, const Array& windows,
                 const Arrays& indices) {
  const auto parts = static_cast<int>(ir::byte_width(operand.dtype()) / sizeof(Sum));
  const Offsets window = offsets(attrs.sizes, strides_of(operand.shape()));
  auto* const sums = reinterpret_cast<Sum*>(ir::data_of(operand));
  const auto* const terms = reinterpret_cast<const Sum*>(ir::data_of(windows));
  for_each_window(attrs, operand.shape(), indices, [&](std::int64_t i, std::int64_t start) {
    const Sum* term = terms + i * std::ssize(window) * parts;
    for (const std::int64_t at : window) {
      for (int part = 0; part < parts; ++part) sums[(start + at) * parts + part] += *term++;
    }
  });
}

template <class T>
void count_up(const Array& x) {
  T* const first = reinterpret_cast<T*>(ir::data_of(x));
  std::iota(first, first + x.size(), T{0});
}

}  // namespace

Array copy(const Array& x, const Type& type) {
  Array result = ir::allocate(type);
  std::memcpy(ir::data_of(result), ir::data_of(x), type.bytes());
  return result;
}

Array map(ScalarOp op, const Arrays& operands, const Type& type) {
  const auto in = ir::each(operands, [](const Array& x) { return Elements(x); });
  std::vector<Literal> elements(in.size());
  return tabulate(type, [&](std::int64_t i) {
    for (std::size_t k = 0; k < in.size(); ++k) elements[k] = in[k][i];
    return evaluate(op, elements, type.dtype);
  });
}

Array broadcast(const ir::BroadcastAttrs& attrs, const Array& x, const Type& type) {
  const Shape own = strides_of(x.shape());
  Shape strides(type.rank(), 0);
  for (int axis = 0; axis < x.rank(); ++axis) strides[attrs.axes[axis]] = own[axis];
  return read_strided(x, 0, strides, type);
}

Array transpose(const ir::TransposeAttrs& attrs, const Array& x, const Type& type) {
  return read_strided(x, 0, ir::pick(strides_of(x.shape()), attrs.axes), type);
}

Array slice(const ir::SliceAttrs& attrs, const Array& x, const Type& type) {
  Shape strides = strides_of(x.shape());
  std::int64_t start = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    start += attrs.starts[axis] * strides[axis];
    strides[axis] *= attrs.sizes[axis] > 1 ? attrs.steps[axis] : 0;
  }
  return read_strided(x, start, strides, type);
}

Array concat(int axis, const Arrays& parts, const Type& type) {
  Array result = ir::allocate(type);
  const int width = ir::byte_width(type.dtype);
  const Shape strides = strides_of(type.shape);
  std::int64_t start = 0;
  for (const Array& part : parts) {
    copy_box(part.shape(), width, ir::data_of(result) + start * width, strides, ir::data_of(part),
             strides_of(part.shape()));
    start += part.shape()[axis] * strides[axis];
  }
  return result;
}

Array reduce(const ir::ReduceAttrs& attrs, const Array& x, const Type& type) {
  const Offsets kept = offsets_across(x, attrs.axes);
  const Offsets reduced = offsets_along(x, attrs.axes);
  if (attrs.op == ScalarOp::kMax || attrs.op == ScalarOp::kMin) {
    const Elements in(x);
    return tabulate(type, [&](std::int64_t i) {
      Literal best = ir::identity_of(attrs.op, type.dtype);
      for (const std::int64_t at : reduced) best = combine(attrs.op, best, in[kept[i] + at]);
      return best;
    });
  }
  return with_wide_zero(type.dtype, [&]<class Wide>(Wide zero) {
    const std::vector<Wide> in = widen<Wide>(x);
    const bool is_sum = attrs.op == ScalarOp::kAdd;
    return tabulate(type, [&](std::int64_t i) {
      Wide total = is_sum ? zero : Wide{1};
      for (const std::int64_t at : reduced) {
        total = is_sum ? total + in[kept[i] + at] : total * in[kept[i] + at];
      }
      return ir::make_literal(type.dtype, total);
    });
  });
}

Array dot(const ir::DotAttrs& attrs, const Array& lhs, const Array& rhs, const Type& type) {
  const Offsets lhs_batch = offsets_along(lhs, attrs.lhs_batch);
  const Offsets rhs_batch = offsets_along(rhs, attrs.rhs_batch);
  const Offsets lhs_terms = offsets_along(lhs, attrs.lhs_contract);
  const Offsets rhs_terms = offsets_along(rhs, attrs.rhs_contract);
  const Offsets rows = offsets_across(lhs, ir::join(attrs.lhs_batch, attrs.lhs_contract));
  const Offsets columns = offsets_across(rhs, ir::join(attrs.rhs_batch, attrs.rhs_contract));
  return with_wide_zero(type.dtype, [&]<class Wide>(Wide zero) {
    const std::vector<Wide> a = widen<Wide>(lhs);
    const std::vector<Wide> b = widen<Wide>(rhs);
    return tabulate(type, [&](std::size_t i) {
      const std::size_t batch = i / columns.size() / rows.size();
      const std::int64_t row = lhs_batch[batch] + rows[i / columns.size() % rows.size()];
      const std::int64_t column = rhs_batch[batch] + columns[i % columns.size()];
      Wide total = zero;
      for (std::size_t k = 0; k < lhs_terms.size(); ++k) {
        const Wide x = a[row + lhs_terms[k]];
        const Wide y = b[column + rhs_terms[k]];
        if (!attrs.zero_wins || (x != zero && y != zero)) total += x * y;
      }
      return ir::make_literal(type.dtype, total);
    });
  });
}

Array argsort(int axis, const Array& x, const Type& type) {
  Array result = ir::allocate(type);
  const Elements in(x);
  const Elements out(result);
  const Offsets lane = offsets_along(x, {axis});
  const auto holds = [](ScalarOp op, const Literal& a, const Literal& b) {
    return evaluate(op, std::array{a, b}, boolean).bits != 0;
  };
  const auto is_nan = [&](const Literal& a) { return holds(ScalarOp::kNotEqual, a, a); };
  for (const std::int64_t start : offsets_across(x, {axis})) {
    std::vector<int> order = ir::range(0, ir::count(lane));
    std::stable_sort(order.begin(), order.end(), [&](int i, int j) {
      const Literal a = in[start + lane[i]];
      const Literal b = in[start + lane[j]];
      return is_nan(b) ? !is_nan(a) : holds(ScalarOp::kLess, a, b);
    });
    for (int i = 0; i < ir::count(lane); ++i) {
      out.set(start + lane[i], ir::make_literal(i32, order[i]));
    }
  }
  return result;
}

Array iota(const Type& type) {
  Array result = ir::allocate(type);
  ir::byte_width(type.dtype) == 4 ? count_up<std::uint32_t>(result)
                                  : count_up<std::uint64_t>(result);
  return result;
}

Array gather(const ir::IndexAttrs& attrs, const Arrays& inputs, const Type& type) {
  Array result = ir::allocate(type);
  if (attrs.drop) std::memset(ir::data_of(result), 0, type.bytes());
  if (type.size() > 0)
    copy_windows(attrs, inputs[0], result, ir::sublist(inputs, 1), /*scatters=*/false);
  return result;
}

Array scatter(const ir::IndexAttrs& attrs, const Arrays& inputs, Converter convert) {
  const Type& type = inputs[0].type();
  const Arrays indices = ir::sublist(inputs, 2);
  const DType wide =
      attrs.add ? ir::accumulator(type.dtype, attrs.rivals(indices[0].shape())) : type.dtype;
  if (inputs[1].size() == 0) return copy(inputs[0], type);
  Array result = wide == type.dtype ? copy(inputs[0], type) : convert(inputs[0], wide);
  if (!attrs.add) {
    copy_windows(attrs, result, inputs[1], indices, /*scatters=*/true);
    return result;
  }
  const int width = ir::byte_width(wide);
  const auto add = ir::real_part(wide) == f32   ? add_windows<float>
                   : ir::real_part(wide) == f64 ? add_windows<double>
                   : width == 1                 ? add_windows<std::uint8_t>
                   : width == 2                 ? add_windows<std::uint16_t>
                   : width == 4                 ? add_windows<std::uint32_t>
                                                : add_windows<std::uint64_t>;
  add(attrs, result, wide == type.dtype ? inputs[1] : convert(inputs[1], wide), indices);
  return wide == type.dtype ? result : convert(result, type.dtype);
}

}  // namespace weft::backends::interpreter
