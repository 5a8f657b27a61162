#include "ir/src/trace/named_axes.h"

#include <algorithm>
#include <string>
#include <utility>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/memo.h"
#include "ir/src/trace/build.h"

namespace weft::ir {
namespace {

using Kind = CollectiveAttrs::Kind;
using FreeAxes = std::vector<CollectiveAttrs>;

thread_local const AxisScope* innermost = nullptr;

void add_new(FreeAxes& axes, const FreeAxes& more) {
  for (const CollectiveAttrs& use : more) {
    if (std::ranges::count(axes, use.axis, &CollectiveAttrs::axis) == 0) axes.push_back(use);
  }
}

FreeAxes free_axes_of(const Graph& graph) {
  return memoize("free_axes", graph, [&] {
    FreeAxes axes;
    for (const Equation& equation : graph.equations) add_new(axes, free_axes(equation));
    return axes;
  });
}

}  // namespace

AxisScope::AxisScope(std::string_view name, std::int64_t size, Array index)
    : outer_(innermost),
      name_{std::string(name)},
      size_(size),
      index_(std::move(index)),
      all_(all()) {
  if (const AxisScope* hidden = search(name)) name_.hides = hidden->name_.hides + 1;
  all_.mix(name_.text);
  all_.mix(std::vector<std::int64_t>{size, has_value(index_) ? 1 : 0});
  innermost = this;
}

AxisScope::AxisScope(std::string_view name, const detail::Transport& ranks)
    : AxisScope(name, ranks.size) {
  rank_ = ranks.rank;
  all_.mix(name_.ranks = ranks.number);
}

AxisScope::~AxisScope() { innermost = outer_; }

const AxisScope* AxisScope::search(std::string_view name) {
  const AxisScope* scope = innermost;
  while (scope != nullptr && scope->name_.text != name) scope = scope->outer_;
  return scope;
}

const AxisScope& AxisScope::find(std::string_view name) {
  if (const AxisScope* scope = search(name)) return *scope;
  std::string known;
  for (const AxisScope* scope = innermost; scope != nullptr; scope = scope->outer_) {
    known += cat(known.empty() ? " The names here are \"" : ", \"", scope->name_.text, "\"");
  }
  fail("no axis is named \"", name, "\".", known, known.empty() ? "" : ".",
       "\n  Call this inside vmap(f, {.axis_name = \"", name, "\"}), or inside on_ranks.");
}

Fingerprint AxisScope::all() { return innermost != nullptr ? innermost->all_ : Fingerprint{}; }

Array AxisScope::index() const {
  check_positions_fit(size_, i32);
  if (has_value(index_)) return convert(index_, i32);
  // An array is an argument, so every rank has the same graph.
  if (name_.ranks != 0) return Array::from_bytes({i32, {}}, &rank_);
  return bind_one({Op::kCollective, CollectiveAttrs{Kind::kIndex, name_, size_}}, {});
}

Array AxisScope::join(Kind kind, const Array& x, AxisList sources) const {
  if (has_value(index_)) {
    fail("the lanes of axis \"", name_.text, "\" run in chunks, so they never meet.\n",
         "  Remove chunk_size, or return the values and combine them outside the vmap.");
  }
  return bind_one({Op::kCollective, CollectiveAttrs{kind, name_, size_, std::move(sources)}}, {x});
}

Array collective(Kind kind, CollectiveAttrs like, const Arrays& operands) {
  like.kind = kind;
  if (kind != Kind::kPermute) like.sources.clear();
  return bind_one({Op::kCollective, std::move(like)}, operands);
}

FreeAxes free_axes(const Primitive& primitive) {
  if (primitive.op == Op::kCollective) return {primitive.as<CollectiveAttrs>()};
  FreeAxes axes;
  for (const GraphPtr& body : primitive.bodies) add_new(axes, free_axes_of(*body));
  if (primitive.op == Op::kCustom) {
    const AxisName& bound = primitive.as<CustomAttrs>().axis;
    std::erase_if(axes, [&](const CollectiveAttrs& use) { return use.axis == bound; });
  }
  return axes;
}

FreeAxes local_axes(const Primitive& primitive) {
  FreeAxes axes = free_axes(primitive);
  std::erase_if(axes, [](const CollectiveAttrs& use) { return use.axis.ranks != 0; });
  return axes;
}

std::vector<int> transports_in(const Primitive& primitive) {
  std::vector<int> numbers;
  for (const CollectiveAttrs& use : free_axes(primitive)) {
    if (use.axis.ranks != 0 && !contains(numbers, use.axis.ranks))
      numbers.push_back(use.axis.ranks);
  }
  std::ranges::sort(numbers);
  return numbers;
}

void fail_unbound(const AxisName& axis) {
  fail("this program was traced inside an axis named \"", axis.text,
       "\", and is run outside it.\n  Call it inside the vmap that names the axis.");
}

void check_axes_are_bound(const Graph& graph) {
  for (const CollectiveAttrs& use : free_axes_of(graph)) {
    if (use.axis.ranks == 0) fail_unbound(use.axis);
  }
}

}  // namespace weft::ir
