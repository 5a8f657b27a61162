#include "tests/property/scope.h"

#include <weft/ops.h>
#include <weft/random.h>

#include <algorithm>
#include <utility>

#include "ir/src/trace/build.h"
#include "tests/support/arrays.h"

namespace weft::test::property {
namespace {

/// Bodies deeper than this are only those that the program's nesting asks for.
constexpr int kMaxOptionalDepth = 2;
constexpr int kMaxResults = 4;

}  // namespace

Scope::Scope(Theme& theme, std::uint64_t seed, Statements nesting)
    : Choices(seed), theme_(&theme), nesting_(std::move(nesting)) {}

Scope Scope::nested(std::int64_t repeats, bool closed) {
  Scope inner(*theme_, seed(), nesting_);
  for (const Entry& entry : entries_) {
    if (!closed) inner.entries_.push_back({entry.value});
  }
  inner.repeats_ = repeats_ * std::max<std::int64_t>(repeats, 1);
  inner.depth_ = depth_ + 1;
  return inner;
}

Scope Scope::run(const Arrays& parameters) const {
  Scope scope = *this;
  for (const Array& x : parameters) scope.entries_.push_back({x, true});
  const Statements nesting = std::exchange(scope.nesting_, {});
  const int count =
      nesting.empty() ? 2 + scope.below(menu().max_statements - 1) : 1 + scope.below(3);
  const int nest_at = nesting.empty() ? -1 : scope.below(count);
  for (int i = 0; i < count; ++i) {
    if (i == nest_at) {
      scope.nesting_ = ir::sublist(nesting, 1);
      scope.add(nesting[0]);
      scope.nesting_.clear();
    } else {
      const bool nests = depth_ <= kMaxOptionalDepth && scope.percent(12);
      scope.add(scope.one_of(nests ? menu().nested : menu().simple));
    }
  }
  return scope;
}

void Scope::add(Statement statement) {
  for (Array x : unless_cut(statement)) {
    if (x.size() > menu().max_elements * menu().max_repeats / repeats_) x = resized(x, any_shape());
    entries_.push_back({x, true});
    ++computed_;
  }
}

Arrays Scope::unless_cut(const std::function<Arrays(Scope&)>& statement) {
  const std::uint64_t name = seed();
  Arrays values = statement(*this);
  if (!ir::contains(theme_->statements, name)) theme_->statements.push_back(name);
  const auto cut = theme_->recipe.cuts.find(name);
  if (cut == theme_->recipe.cuts.end()) return values;
  // A copy chooses the replacements, so that the rest of the program stays as it was.
  Scope copy = *this;
  return ir::each(values, [&](const Array& x) { return copy.replacement(x.type(), cut->second); });
}

Array Scope::replacement(const Type& type, Cut cut) {
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    if (cut == Cut::kEarlierValue && entry->value.type() == type) return entry->value;
  }
  return argument(type);
}

Shape Scope::any_shape() {
  Shape shape(one_of<int>({0, 1, 1, 1, 1, 2, 2, 2, 2, 3}));
  for (std::int64_t& length : shape) length = any_length();
  while (Type{f32, shape}.size() > menu().max_elements) shape.pop_back();
  return shape;
}

std::int64_t Scope::affordable(const Shape& counts) {
  return std::min(one_of(counts), std::max<std::int64_t>(menu().max_repeats / repeats_, 2));
}

Array Scope::argument(const Type& type) {
  if (type.dtype == rounded()) return random_array(type, seed(), -1, 1);
  if (!ir::is_inexact(type.dtype)) return random_array(type, seed(), -20, 100);
  const Array whole = random_array({i32, type.shape}, seed(), 0, 4);
  return ir::is_complex(type.dtype) ? converted(whole, type.dtype) : whole.astype(type.dtype);
}

std::optional<Array> Scope::find(const std::function<bool(const Type&)>& test) {
  std::vector<int> passing;
  std::vector<int> unused;
  for (int i = 0; i < ir::count(entries_); ++i) {
    if (!test(entries_[i].value.type())) continue;
    passing.push_back(i);
    if (entries_[i].unused) unused.push_back(i);
  }
  if (passing.empty()) return std::nullopt;
  const std::vector<int>& candidates = !unused.empty() && percent(60) ? unused : passing;
  const int first = one_of(candidates);
  Entry& entry = entries_[std::max(first, one_of(candidates))];
  entry.unused = false;
  return entry.value;
}

Array Scope::any_value() {
  if (const auto x =
          percent(50) ? find([](const Type& t) { return t.rank() > 0; }) : std::nullopt) {
    return *x;
  }
  if (const auto x = find([](const Type&) { return true; }); x && percent(90)) return *x;
  return argument({any_dtype(), any_shape()});
}

Array Scope::any_array(std::optional<DType> dtype) {
  const auto suits = [&](const Type& type) {
    return type.rank() > 0 && type.size() > 0 &&
           (dtype ? type.dtype == *dtype : !ir::is_key(type.dtype));
  };
  if (const auto x = find(suits)) return *x;
  Type type{dtype.value_or(theme_->dtypes[0]), any_shape()};
  if (!suits(type)) type.shape = {std::max<std::int64_t>(any_length(), 1)};
  return value(type);
}

Array Scope::constant(const Type& type) {
  if (ir::is_key(type.dtype)) return argument(type);
  if (type.rank() == 0 || percent(60)) return ir::filled(type, percent(70) ? 0 : 1);
  return converted(ir::iota(i32, type.shape, below(type.rank())), type.dtype);
}

Array Scope::value(const Type& type) {
  if (percent(7)) return constant(type);
  if (percent(70)) {
    if (const auto x = find([&](const Type& other) { return other == type; })) return *x;
  }
  const bool any_dtype = percent(20);
  const auto x = find([&](const Type& other) {
    return any_dtype ? converts(other.dtype, type.dtype) : other.dtype == type.dtype;
  });
  return x && percent(85) ? fitted(*x, type) : argument(type);
}

Array Scope::indices(const Shape& shape, std::int64_t length) {
  const auto exact = find([&](const Type& type) { return converts(type.dtype, i32); });
  Array x = exact && percent(60) ? fitted(*exact, {i32, shape}) : value({i32, shape});
  if (!shape.empty() && percent(50)) x += argument({i32, shape});
  return percent(15) ? x : remainder(x, length + 2) - 1;
}

Array Scope::result(const Type& type) {
  const auto take_unused = [&](const auto& test) -> std::optional<Array> {
    for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
      if (!entry->unused || !test(entry->value.type())) continue;
      entry->unused = false;
      return entry->value;
    }
    return std::nullopt;
  };
  const auto same = take_unused([&](const Type& other) { return other == type; });
  Array x = same && percent(90) ? *same : value(type);
  if (ir::is_key(type.dtype) || percent(60)) return x;
  const auto other = take_unused([&](const Type& t) { return converts(t.dtype, type.dtype); });
  return other ? tamed(x + fitted(*other, type)) : x;
}

Arrays Scope::results() {
  Arrays values;
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    if (entry - entries_.rbegin() >= computed_ || ir::count(values) == kMaxResults) break;
    if (entry->unused) values.push_back(entry->value);
  }
  while (values.empty() || percent(25)) values.push_back(any_value());
  return values;
}

Array Scope::fitted(const Array& x, const Type& type) {
  return converted(resized(x, type.shape), type.dtype);
}

Array Scope::tamed(const Array& x) const {
  if (x.dtype() == rounded()) return tanh(x);
  if (ir::is_complex(x.dtype())) return complex(remainder(real(x), 5), remainder(imag(x), 3));
  return ir::is_half(x.dtype()) ? remainder(x, 5) : x;
}

Array Scope::converted(Array x, DType to) const {
  if (x.dtype() == to) return x;
  if (ir::is_key(x.dtype())) x = random::key_data(x)[{ellipsis, 1}];
  if (ir::is_complex(x.dtype())) x = real(x) + imag(x);
  if (ir::is_integer(to)) return x.astype(to);
  x = x.astype(i32);
  if (to == boolean) return (x & 1) == 1;
  if (ir::is_key(to)) {
    using random::Generator;
    return random::wrap_key_data(stack({x + 1, x}, -1).astype(u32),
                                 to == DType::kKey ? Generator::kThreefry : Generator::kPhilox);
  }
  if (ir::is_complex(to)) {
    const DType part = ir::real_part(to);
    return complex(remainder(x, 5).astype(part), remainder(x, 3).astype(part));
  }
  x = remainder(x, 5).astype(to);
  return to == rounded() ? x * 0.375 - 0.625 : x;
}

Array Scope::resized(Array x, const Shape& shape) {
  const Type type{x.dtype(), shape};
  if (x.shape() == shape) return x;
  if (x.size() == type.size() && percent(70)) return x.reshape(shape);
  if (x.size() == 0) return argument(type);
  if (percent(30)) x = ir::transpose(x, permutation(x.rank()));
  while (x.rank() > type.rank()) {
    const int axis = below(x.rank());
    x = squeeze(resized(x, axis, 1), axis);
  }
  while (x.rank() < type.rank()) x = expand_dims(x, percent(70) ? 0 : x.rank());
  for (const bool growing : {false, true}) {
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (x.shape(axis) > 1 && (x.shape(axis) < shape[axis]) == growing) {
        x = resized(x, axis, shape[axis]);
      }
    }
  }
  return broadcast_to(x, shape);
}

Array Scope::resized(const Array& x, int axis, std::int64_t length) {
  const std::int64_t have = x.shape(axis);
  if (length == have) return x;
  if (length == 0) return ir::slice_axis(x, axis, 0, 0);
  if (length > 2 * have) return take(x, arange(length) % have, axis);
  if (length > have) return concatenate({x, resized(x, axis, length - have)}, axis);
  const std::int64_t step = 2 * length <= have && percent(30) ? 2 : 1;
  const std::int64_t span = (length - 1) * step;
  const std::int64_t start = below(have - span);
  return percent(20) ? ir::slice_axis(x, axis, start + span, length, -step)
                     : ir::slice_axis(x, axis, start, length, step);
}

}  // namespace weft::test::property
