// Every op here finds its elements in one way: `offsets` lists the row-major positions of a strided
// box, and the position of an element is the sum of one entry from each of a few such lists.
#include "backends/src/interpreter/array_ops.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <complex>
#include <cstring>
#include <optional>

#include "backends/src/interpreter/elements.h"
#include "backends/src/interpreter/scalar.h"
#include "ir/src/core/lists.h"
#include "ir/src/trace/accumulation.h"

namespace weft::backends::interpreter {
namespace {

using ir::Arrays;
using ir::AxisList;
using ir::Literal;
using ir::ScalarOp;
using Offsets = std::vector<std::int64_t>;

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (int axis = ir::count(shape) - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  return strides;
}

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
  const Elements in(x);
  std::optional<Offsets> positions;  // made late, so that too large a result fails as an array
  return tabulate(type, [&](std::int64_t i) {
    if (!positions) positions = offsets(type.shape, strides);
    return in[start + (*positions)[i]];
  });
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

/// Where each window of a gather or scatter starts in the operand; nothing if it is dropped.
std::vector<std::optional<std::int64_t>> window_starts(const ir::IndexAttrs& attrs,
                                                       const Shape& operand,
                                                       const Arrays& indices) {
  const Shape strides = strides_of(operand);
  Shape batch_strides(indices[0].rank(), 0);
  for (int k = 0; k < ir::count(attrs.index_batch); ++k) {
    batch_strides[attrs.index_batch[k]] = strides[attrs.operand_batch[k]];
  }
  const Offsets batch = offsets(indices[0].shape(), batch_strides);
  std::vector<std::optional<std::int64_t>> starts(batch.begin(), batch.end());
  for (int k = 0; k < ir::count(indices); ++k) {
    const int axis = attrs.axes[k];
    const Elements index(indices[k]);
    for (std::int64_t i = 0; i < std::ssize(starts); ++i) {
      const auto wanted = static_cast<std::int64_t>(ir::to_scalar(index[i]).integer);
      const auto fitting = std::clamp<std::int64_t>(wanted, 0, operand[axis] - attrs.sizes[axis]);
      std::optional<std::int64_t>& start = starts[i];
      if (attrs.drop && fitting != wanted) start.reset();
      if (start) *start += fitting * strides[axis];
    }
  }
  return starts;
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
  const Elements out(result);
  const Shape strides = strides_of(type.shape);
  std::int64_t start = 0;
  for (const Array& part : parts) {
    const Elements in(part);
    std::int64_t i = 0;
    for (const std::int64_t at : offsets(part.shape(), strides)) out.set(start + at, in[i++]);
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

Array gather(const ir::IndexAttrs& attrs, const Arrays& inputs, const Type& type) {
  const Array& operand = inputs[0];
  const Elements in(operand);
  const auto starts = window_starts(attrs, operand.shape(), ir::sublist(inputs, 1));
  const Offsets window = offsets(attrs.sizes, strides_of(operand.shape()));
  return tabulate(type, [&](std::size_t i) {
    const std::optional<std::int64_t>& start = starts[i / window.size()];
    return start ? in[*start + window[i % window.size()]] : Literal{type.dtype, 0};
  });
}

Array scatter(const ir::IndexAttrs& attrs, const Arrays& inputs) {
  Array result = copy(inputs[0], inputs[0].type());
  const Elements out(result);
  const Elements updates(inputs[1]);
  const Offsets window = offsets(attrs.sizes, strides_of(result.shape()));
  const auto for_each_update = [&](absl::FunctionRef<void(std::int64_t, const Literal&)> apply) {
    std::int64_t next = 0;
    for (const auto& start : window_starts(attrs, result.shape(), ir::sublist(inputs, 2))) {
      for (const std::int64_t at : window) {
        if (start) apply(*start + at, updates[next]);
        ++next;
      }
    }
  };
  if (!attrs.add) {
    for_each_update([&](std::int64_t at, const Literal& update) { out.set(at, update); });
    return result;
  }
  const DType wide = ir::accumulator(result.dtype(), attrs.rivals(inputs[2].shape()));
  const auto in = [](DType dtype, const Literal& x) {
    return x.dtype == dtype ? x : ir::make_literal(dtype, ir::to_scalar(x));
  };
  absl::flat_hash_map<std::int64_t, Literal> sums;
  for_each_update([&](std::int64_t at, const Literal& update) {
    Literal& sum = sums.try_emplace(at, in(wide, out[at])).first->second;
    sum = combine(ScalarOp::kAdd, sum, in(wide, update));
  });
  for (const auto& [at, sum] : sums) out.set(at, in(result.dtype(), sum));
  return result;
}

}  // namespace weft::backends::interpreter
