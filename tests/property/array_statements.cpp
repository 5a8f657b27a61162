// Statements without bodies. See Note [Sharp comparisons] for what they must not do.
#include <weft/ops.h>
#include <weft/random.h>

#include <algorithm>
#include <cmath>

#include "ir/src/trace/build.h"
#include "tests/property/statements.h"

namespace weft::test::property {
namespace {

/// The shape with some axes shrunk to be broadcast.
Shape narrowed(Scope& scope, Shape shape) {
  if (scope.percent(70)) return shape;
  for (std::int64_t& length : shape) length = scope.percent(50) ? 1 : length;
  return shape;
}

/// Whether rounding is too unlikely to decide which side of a kink `untied(x)` is on.
bool takes_kinks(const Array& x) { return x.dtype() != f32 && !ir::is_complex(x.dtype()); }

Array untied(Scope& scope, const Array& x) {
  return x.dtype() == f64 ? x + scope.argument(x.type()) : x;
}

/// A sum of `terms` terms, at about the size of one of them.
Array averaged(Scope& scope, const Array& total, std::int64_t terms) {
  if (total.dtype() != scope.rounded()) return scope.tamed(total);
  return total * (1 / std::sqrt(static_cast<double>(terms + 1)));
}

Array rounded_arithmetic(Scope& scope, const Array& a, const Array& b) {
  switch (scope.below(10)) {
    case 0: return tanh(a + b);
    case 1: return sin(a) * b;
    case 2: return sigmoid(a) - 0.5 * b;
    case 3: return exp(-square(a));
    case 4: return a / (1 + square(b));
    case 5: return log1p(square(a)) - cos(b);
    case 6: return takes_kinks(a) ? maximum(untied(scope, a), b) : -a;
    case 7: return a * b;
    case 8: return a - b;
    default: break;
  }
  return (a + b) * 0.5;
}

Array integer_arithmetic(Scope& scope, const Array& a, const Array& b) {
  switch (scope.below(8)) {
    case 0: return a * b + 1;
    case 1: return a ^ (b >> 1);
    case 2: return maximum(a, b);
    case 3: return floor_divide(a, b) + remainder(a, 7);
    case 4: return a - b;
    case 5: return a * 3;
    default: break;
  }
  return a + b;
}

/// Where a window of `x` starts, and its shape.
std::pair<std::vector<Operand>, Shape> any_window(Scope& scope, const Array& x) {
  std::vector<Operand> starts;
  Shape sizes;
  for (const std::int64_t length : x.shape()) {
    const bool whole = scope.percent(35);
    starts.emplace_back(whole ? Array(0) : scope.indices({}, length));
    sizes.push_back(whole ? length : scope.percent(40) ? 1 : scope.between(1, length));
  }
  return {starts, sizes};
}

/// Slices, integers and arrays of positions, for the leading axes of `x`.
std::vector<Index> any_subscript(Scope& scope, const Array& x) {
  const Shape positions = scope.percent(50) ? Shape{} : Shape{scope.between(0, 5)};
  std::vector<Index> subscript;
  for (const std::int64_t length : x.shape()) {
    const std::int64_t start = scope.below(length);
    switch (scope.below(6)) {
      case 0: subscript.emplace_back(start); break;
      case 1: subscript.emplace_back(Slice{start, {}, scope.one_of<int>({1, 1, 2, -1})}); break;
      case 2:
      case 3: subscript.emplace_back(Slice{}); break;
      default: subscript.emplace_back(scope.indices(positions, length));
    }
  }
  return subscript;
}

Array any_number(Scope& scope) {
  const auto x = scope.find([](const Type& type) { return !ir::is_key(type.dtype); });
  return x ? *x : scope.any_array();
}

/// An array whose elements have an order that no rounding can change.
Array any_ordered(Scope& scope) {
  const auto x = scope.find([&](const Type& type) {
    return type.rank() > 0 && type.size() > 0 && type.dtype != scope.rounded() &&
           ir::is(type.dtype, ir::kOrderedKinds);
  });
  return x ? *x : scope.any_array(i32);
}

/// The shape with its longest axes halved until it has at most `limit` elements.
Shape limited(Shape shape, std::int64_t limit) {
  while (Type{f32, shape}.size() > std::max<std::int64_t>(limit, 1)) {
    *std::max_element(shape.begin(), shape.end()) /= 2;
  }
  return shape;
}

}  // namespace

Arrays elementwise(Scope& scope) {
  const Array a = scope.any_value();
  const Array b = scope.value({a.dtype(), narrowed(scope, a.shape())});
  if (ir::is_key(a.dtype()) || scope.percent(12)) {
    return {where(scope.value({boolean, narrowed(scope, a.shape())}), a, b)};
  }
  if (a.dtype() == scope.rounded()) return {rounded_arithmetic(scope, a, b)};
  if (ir::is_integer(a.dtype())) return {integer_arithmetic(scope, a, b)};
  if (a.dtype() == boolean) return {scope.percent(70) ? a ^ b : !(a && b)};
  return {scope.tamed(scope.percent(50) ? a + b : a * b + 1)};
}

Arrays comparison(Scope& scope) {
  const Array a = any_ordered(scope);
  const Array b = scope.value({a.dtype(), narrowed(scope, a.shape())});
  return {scope.percent(70) ? a < b : a != b};
}

Arrays conversion(Scope& scope) { return {scope.value({scope.any_dtype(), scope.any_shape()})}; }

Arrays view(Scope& scope) {
  const Array x = scope.any_value();
  const std::vector<int> order = scope.permutation(x.rank());
  switch (scope.below(5)) {
    case 0: return {ir::transpose(x, order)};
    case 1: return {x.reshape(ir::pick(x.shape(), order))};
    case 2: return {ravel(x)};
    case 3: {
      const int axis = scope.below(x.rank() + 1);
      return {ir::broadcast_axis(x, axis, scope.between(1, 3))};
    }
    default: break;
  }
  return {scope.fitted(x, {x.dtype(), scope.any_shape()})};
}

Arrays concatenation(Scope& scope) {
  const Array x = scope.any_array();
  const int axis = scope.below(x.rank());
  Arrays parts = {x};
  do {
    Type type = x.type();
    if (scope.percent(50)) type.shape[axis] = scope.between(0, 3);
    parts.push_back(scope.value(type));
  } while (parts.size() < 4 && scope.percent(30));
  const Array whole = concatenate(ir::pick(parts, scope.permutation(ir::count(parts))), axis);
  return scope.percent(30) ? Arrays{whole, parts.back()} : Arrays{whole};
}

Arrays shuffle(Scope& scope) {
  const Array x = scope.any_array();
  const int axis = scope.below(x.rank());
  const std::int64_t length = x.shape(axis);
  const std::int64_t shift = scope.percent(50) ? 1 : scope.between(0, length);
  switch (scope.below(7)) {
    case 0: return {flip(x, axis)};
    case 1: return {roll(x, shift, axis)};
    case 2: return {transpose(x).reshape(x.shape())};
    case 3: return {x.rank() > 1 ? tril(x, shift - 1) : pad(x, {{shift, 0}})[Slice{0, length}]};
    default: break;
  }
  Type incoming = x.type();
  incoming.shape[axis] = shift;
  const Array kept = ir::slice_axis(x, axis, scope.percent(50) ? shift : 0, length - shift);
  const Arrays parts = {kept, scope.value(incoming)};
  return {concatenate(ir::pick(parts, scope.permutation(2)), axis)};
}

Arrays read(Scope& scope) {
  const Array x = scope.any_array();
  if (scope.percent(40)) return {x[any_subscript(scope, x)]};
  if (scope.percent(30)) {
    const int axis = scope.below(x.rank());
    return {take_along_axis(x, scope.indices(narrowed(scope, x.shape()), x.shape(axis)), axis)};
  }
  const auto [starts, sizes] = any_window(scope, x);
  return {dynamic_slice(x, starts, sizes)};
}

Arrays update(Scope& scope) {
  const Array x = scope.any_array();
  const auto part = [&](const Shape& shape) {
    const Type type{x.dtype(), shape};
    return scope.percent(25) ? scope.fitted(x, type) : scope.value(type);
  };
  if (scope.percent(45)) {
    const auto [starts, sizes] = any_window(scope, x);
    return {dynamic_update_slice(x, part(sizes), starts)};
  }
  const std::vector<Index> subscript = any_subscript(scope, x);
  const Array old = x[subscript];
  const Array values = part(old.shape());
  if (scope.percent(20)) return {set_at(x, subscript, scope.tamed(old + values))};
  return {scope.percent(50) ? set_at(x, subscript, values)
                            : add_at(x, subscript, scope.tamed(values))};
}

Arrays reduction(Scope& scope) {
  const Array x = any_number(scope);
  std::vector<int> axes = scope.permutation(x.rank());
  axes.resize(std::min<std::size_t>(axes.size(), scope.percent(70) ? 1 : scope.between(2, 3)));
  const bool keep = scope.percent(40);
  if (x.size() > 0 && takes_kinks(x) && scope.percent(25)) {
    const Array y = untied(scope, x);
    return {scope.percent(50) ? max(y, axes, keep) : min(y, axes, keep)};
  }
  if (x.rank() > 0 && !ir::is_half(x.dtype()) && scope.percent(8)) {
    return {averaged(scope, cumsum(x, axes[0]).astype(x.dtype()), x.shape(axes[0]))};
  }
  if (ir::is_integer(x.dtype()) && scope.percent(10))
    return {prod(x | 1, axes, keep).astype(x.dtype())};
  const std::int64_t terms = Type{f32, ir::pick(x.shape(), axes)}.size();
  return {averaged(scope, sum(x, axes, keep).astype(x.dtype()), terms * terms)};
}

Arrays ordering(Scope& scope) {
  const Array x = any_ordered(scope);
  const int axis = scope.below(x.rank());
  if (scope.percent(50)) return {argmax(x, axis)};
  return {scope.percent(50) ? sort(x, axis) : argsort(x, axis)};
}

Arrays product(Scope& scope) {
  Array a = any_number(scope);
  if (a.dtype() == boolean) a = a.astype(i32);
  ir::DotAttrs attrs;
  for (const int axis : scope.permutation(a.rank())) {
    if (scope.percent(attrs.lhs_contract.empty() ? 75 : 20)) {
      attrs.lhs_contract.push_back(axis);
    } else if (scope.percent(25)) {
      attrs.lhs_batch.push_back(axis);
    }
  }
  const Shape shared = ir::pick(a.shape(), ir::join(attrs.lhs_batch, attrs.lhs_contract));
  const std::int64_t room = 16 * scope.menu().max_elements / std::max<std::int64_t>(a.size(), 1);
  const Shape own =
      limited(scope.percent(70) ? Shape{scope.any_length()} : scope.any_shape(), room);
  const Shape axes = ir::join(shared, own);
  const std::vector<int> places = scope.permutation(ir::count(axes));
  attrs.rhs_batch = ir::sublist(places, 0, attrs.lhs_batch.size());
  attrs.rhs_contract = ir::sublist(places, attrs.lhs_batch.size(), shared.size());
  const Array b = scope.value({a.dtype(), ir::pick(axes, ir::inverse_permutation(places))});
  const Type terms{f32, ir::pick(a.shape(), attrs.lhs_contract)};
  return {averaged(scope, ir::dot(a, b, attrs), terms.size())};
}

Arrays draw(Scope& scope) {
  const auto found = scope.find([](const Type& type) { return ir::is_key(type.dtype); });
  const Array key =
      found ? scope.fitted(*found, {found->dtype(), {}}) : scope.value({DType::kKey, {}});
  const Array keys = random::split(key);
  const Shape shape = scope.any_shape();
  if (scope.percent(30)) return {keys[0], random::bits(keys[1], shape)};
  return {keys[0], random::uniform(keys[1], shape, scope.rounded())};
}

Arrays dense_layer(Scope& scope) {
  const Array x = scope.any_array(scope.rounded());
  const std::int64_t width = x.shape(-1);
  const auto found = scope.find([&](const Type& type) {
    return type.dtype == x.dtype() && type.rank() == 2 && ir::contains(type.shape, width);
  });
  const Shape columns = limited({scope.any_length()}, 32 * scope.menu().max_elements / x.size());
  Array w = found && scope.percent(80) ? *found : scope.argument({x.dtype(), {width, columns[0]}});
  if (w.shape(0) != width || (w.shape(1) == width && scope.percent(30))) w = transpose(w);
  const Array y = averaged(scope, matmul(x, w), width);
  return {scope.percent(30) ? y : tanh(y + scope.value({x.dtype(), {w.shape(1)}}))};
}

Arrays normalization(Scope& scope) {
  const Array x = scope.any_array(scope.rounded());
  const int axis = scope.percent(75) ? x.rank() - 1 : scope.below(x.rank());
  switch (scope.below(4)) {
    case 0: return {softmax(x, axis)};
    case 1: return {x - mean(x, axis, true)};
    case 2: {
      Shape labels = x.shape();
      labels[axis] = 1;
      return {take_along_axis(log_softmax(x, axis), scope.indices(labels, x.shape(axis)), axis)};
    }
    default: break;
  }
  const Array scale = scope.value({x.dtype(), {x.shape(-1)}});
  const Array bias = scope.value(scale.type());
  return {layer_norm(x, scale, bias, 0.25)};
}

Arrays self_attention(Scope& scope) {
  const Array x = scope.any_array(scope.rounded());
  const std::int64_t heads = x.shape(-1) % 2 == 0 ? 2 : 1;
  const std::int64_t time = std::min<std::int64_t>(x.size() / x.shape(-1), 40);
  const Array rows = ir::slice_axis(x.reshape({-1, x.shape(-1)}), 0, 0, time);
  const Array key = scope.value(rows.type());
  const Array value = scope.value(rows.type());
  const Shape split = {time, heads, x.shape(-1) / heads};
  const Array mixed =
      attention(rows.reshape(split), key.reshape(split), value.reshape(split), scope.percent(50));
  return {mixed.reshape(rows.shape())};
}

}  // namespace weft::test::property
