#include "backends/src/lower/expr.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <utility>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"
#include "ir/src/trace/accumulation.h"

namespace weft::backends {
namespace {

using Kind = Expr::Kind;

bool has_view(const Expr& x) { return x.kind == Kind::kIndex || x.kind == Kind::kLoad; }

/// Fills in the summaries.
ExprPtr make(Expr x) {
  if (!x.args.empty() && x.where.file == nullptr) x.where = ir::call_site().where;
  x.cost = x.kind == Kind::kApply ? ir::info(x.op).cost : 0;
  x.size = 1;
  x.reduces = x.kind == Kind::kReduce;
  x.axes = 0;
  x.buffers.clear();
  if (x.kind == Kind::kLoad) x.buffers.push_back(x.view.base.buffer);
  for (int axis = 0; axis < ir::count(x.view.strides); ++axis) {
    if (x.view.strides[axis] != 0) x.axes |= std::uint64_t{1} << axis;
  }
  for (int i = 0; i < ir::count(x.args); ++i) {
    const Expr& arg = *x.args[i];
    if (ir::position(x.args, x.args[i]) < i) continue;
    if (x.kind == Kind::kApply) x.cost += arg.cost;
    if (x.kind == Kind::kLoad && arg.axes != 0) x.cost += arg.cost + 1;
    x.size += arg.size;
    x.reduces |= arg.reduces;
    x.axes |= arg.axes;
    x.buffers.insert(x.buffers.end(), arg.buffers.begin(), arg.buffers.end());
  }
  // Counting shared parts twice, a fused formula could grow beyond an int.
  x.cost = std::min(x.cost, INT16_MAX);
  x.size = std::min(x.size, INT16_MAX);
  if (x.kind == Kind::kReduce) x.axes &= (std::uint64_t{1} << x.kept_rank) - 1;
  std::sort(x.buffers.begin(), x.buffers.end());
  x.buffers.erase(std::unique(x.buffers.begin(), x.buffers.end()), x.buffers.end());
  return std::make_shared<const Expr>(std::move(x));
}

/// Rebuilds a formula, visiting each shared part once.
class Rebuilder {
 public:
  Rebuilder(absl::FunctionRef<ExprPtr(const Expr&)> replace, std::optional<int> new_rank)
      : replace_(replace), new_rank_(new_rank) {}

  ExprPtr operator()(const ExprPtr& x) {
    if (const auto known = done_.find(x.get()); known != done_.end()) return known->second;
    Exprs args = ir::each(x->args, *this);
    ExprPtr result = x;
    if (args != x->args || (x->kind == Kind::kReduce && new_rank_)) {
      Expr copy = *x;
      copy.args = std::move(args);
      copy.kept_rank = new_rank_.value_or(x->kept_rank);
      result = make(std::move(copy));
    }
    if (ExprPtr replacement = replace_(*result)) result = std::move(replacement);
    return done_[x.get()] = result;
  }

 private:
  absl::FunctionRef<ExprPtr(const Expr&)> replace_;
  std::optional<int> new_rank_;
  absl::flat_hash_map<const Expr*, ExprPtr> done_;
};

/// Rewrites the first `from_rank` strides of every leaf as `to_rank` others.
ExprPtr remap(const ExprPtr& x, int from_rank, int to_rank, absl::FunctionRef<void(View&)> change) {
  const auto replace = [&](const Expr& leaf) -> ExprPtr {
    if (!has_view(leaf)) return nullptr;
    Expr copy = leaf;
    copy.view.strides.resize(from_rank);
    change(copy.view);
    copy.view.strides = ir::join(copy.view.strides, ir::sublist(leaf.view.strides, from_rank));
    return make(std::move(copy));
  };
  return Rebuilder(replace, to_rank)(x);
}

/// Each run of old axes that is reshaped together must step through memory as one axis.
std::optional<Shape> reshape_strides(const Shape& strides, const Shape& from, const Shape& to) {
  Shape result(to.size());
  int source = ir::count(from);
  std::int64_t left = 1;  // of the current run's elements, those no new axis has taken
  std::int64_t stride = 0;
  for (int axis = ir::count(to) - 1; axis >= 0; --axis) {
    if (to[axis] == 1) continue;
    while (left % to[axis] != 0) {
      if (from[--source] == 1) continue;
      if (left == 1) stride = strides[source];
      if (strides[source] != stride * left) return std::nullopt;
      left *= from[source];
    }
    result[axis] = stride;
    stride *= to[axis];
    left /= to[axis];
  }
  return result;
}

}  // namespace

ExprPtr literal(const ir::Literal& value) {
  if (value.dtype == c128) {
    const auto [real, imag] = ir::parts_of(value);
    return apply(ScalarOp::kComplex, c128, {literal(real), literal(imag)});
  }
  return make({.kind = Kind::kLiteral, .dtype = value.dtype, .bits = value.bits});
}

ExprPtr literal(DType dtype, const detail::Scalar& number) {
  return literal(ir::make_literal(dtype, number));
}

ExprPtr coordinate(DType dtype, std::int64_t length) {
  return linear_index(dtype, {u8, {}, {length > 1 ? 1 : 0}});
}

ExprPtr linear_index(DType dtype, const View& view) {
  return make({.kind = Kind::kIndex, .dtype = dtype, .view = view});
}

ExprPtr load(const View& view, const ExprPtr& offset) {
  return make({.kind = Kind::kLoad,
               .dtype = view.dtype,
               .view = view,
               .args = offset ? Exprs{offset} : Exprs{}});
}

ExprPtr apply(ScalarOp op, DType result, Exprs args) {
  if (args[0]->dtype == c128 && result == f64) {
    return part_of(args[0], op == ScalarOp::kImag ? 1 : 0);
  }
  return make({.kind = Kind::kApply, .dtype = result, .op = op, .args = std::move(args)});
}

ExprPtr converted(const ExprPtr& x, DType to) {
  return x->dtype == to ? x : apply(ScalarOp::kConvert, to, {x});
}

ExprPtr narrow_source(const ExprPtr& x) {
  const bool widens = x->kind == Expr::Kind::kApply && x->op == ScalarOp::kConvert &&
                      x->dtype == f32 && ir::is_half(x->args[0]->dtype);
  return widens ? x->args[0] : nullptr;
}

ExprPtr part_of(const ExprPtr& z, int part) {
  if (z->kind == Kind::kLoad) {
    View view{f64, z->view.base, ir::each(z->view.strides, [](auto stride) { return 2 * stride; })};
    view.base.offset += std::int64_t{part} * ir::byte_width(f64);
    return load(view, z->is_stored() ? nullptr : apply(ScalarOp::kAdd, i64, Exprs(2, z->args[0])));
  }
  if (z->op == ScalarOp::kComplex) return z->args[part];
  WEFT_CHECK(z->op >= ScalarOp::kSelect && z->op <= ScalarOp::kOpaque);
  return apply(z->op, f64, ir::each(z->args, [&](const ExprPtr& arg) {
                 return arg->dtype == c128 ? part_of(arg, part) : arg;
               }));
}

ExprPtr reduction(ScalarOp op, int rank, const Shape& extents, Exprs args) {
  const DType dtype = ir::accumulator(args[0]->dtype);
  return make({.kind = Kind::kReduce,
               .dtype = dtype,
               .op = op,
               .extents = extents,
               .kept_rank = rank,
               .args = std::move(args)});
}

ExprPtr substitute(const ExprPtr& x, absl::FunctionRef<ExprPtr(const Expr&)> replace) {
  return Rebuilder(replace, std::nullopt)(x);
}

Exprs substitute(const Exprs& formulas, absl::FunctionRef<ExprPtr(const Expr&)> replace) {
  Rebuilder rebuilder(replace, std::nullopt);
  return ir::each(formulas, [&](const ExprPtr& x) { return rebuilder(x); });
}

void for_each_load(const ExprPtr& x, absl::FunctionRef<void(const Expr&, bool)> visit) {
  for_each_load(Exprs{x}, visit);
}

void for_each_load(const Exprs& formulas, absl::FunctionRef<void(const Expr&, bool)> visit) {
  absl::flat_hash_set<std::pair<const Expr*, bool>> seen;
  auto pending = ir::each(formulas, [](const ExprPtr& x) { return std::pair(x.get(), false); });
  while (!pending.empty()) {
    const auto [node, reduced] = pending.back();
    pending.pop_back();
    if (node->buffers.empty() || !seen.emplace(node, reduced).second) continue;
    if (node->kind == Kind::kLoad) visit(*node, reduced);
    for (const ExprPtr& arg : node->args) {
      pending.emplace_back(arg.get(), reduced || node->kind == Kind::kReduce);
    }
  }
}

bool reads_across(const ExprPtr& x, const View& view) {
  if (!ir::contains(x->buffers, view.base.buffer)) return false;
  bool across = false;
  for_each_load(x, [&](const Expr& leaf, bool reduced) {
    if (leaf.view.base.buffer != view.base.buffer) return;
    across |= reduced || !leaf.is_stored() || leaf.view != view;
  });
  return across;
}

ExprPtr move_axes(const ExprPtr& x, const AxisList& targets, int rank) {
  return remap(x, ir::count(targets), rank, [&](View& view) {
    Shape strides(rank);
    for (int axis = 0; axis < ir::count(targets); ++axis) {
      strides[targets[axis]] = view.strides[axis];
    }
    view.strides = std::move(strides);
  });
}

ExprPtr sliced(const ExprPtr& x, const ir::SliceAttrs& slice) {
  const int rank = ir::count(slice.sizes);
  return remap(x, rank, rank, [&](View& view) {
    for (int axis = 0; axis < rank; ++axis) {
      view.base.offset += slice.starts[axis] * view.strides[axis] * ir::byte_width(view.dtype);
      view.strides[axis] *= slice.sizes[axis] > 1 ? slice.steps[axis] : 0;
    }
  });
}

ExprPtr reshaped(const ExprPtr& x, const Shape& from, const Shape& to) {
  if (from == to) return x;
  bool linear = true;
  ExprPtr result = remap(x, ir::count(from), ir::count(to), [&](View& view) {
    const std::optional<Shape> strides = reshape_strides(view.strides, from, to);
    linear &= strides.has_value();
    view.strides = strides.value_or(Shape(to.size()));
  });
  return linear ? result : nullptr;
}

View dense_view(const Type& type, int buffer) {
  View view{type.dtype, {buffer}, Shape(type.rank())};
  std::int64_t stride = 1;
  for (int axis = type.rank() - 1; axis >= 0; --axis) {
    view.strides[axis] = type.shape[axis] > 1 ? stride : 0;
    stride *= type.shape[axis];
  }
  return view;
}

}  // namespace weft::backends
