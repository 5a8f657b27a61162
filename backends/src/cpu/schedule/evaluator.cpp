#include "backends/src/cpu/schedule/evaluator.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "backends/src/kernel/scalar_code.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends::cpu {
namespace {

Term lane_offsets(KernelBuilder& builder, DType dtype, int lanes, std::int64_t stride) {
  return builder.emit({Opcode::kLaneIndex, dtype, lanes}) * stride;
}

}  // namespace

Evaluator::Evaluator(KernelBuilder& builder, const FlatNest& nest, const Schedule& schedule,
                     std::vector<Term> corner)
    : builder_(builder), nest_(nest), schedule_(schedule), corner_(std::move(corner)) {}

Evaluator Evaluator::at_terms(std::vector<Term> reduced) const {
  Evaluator inner(builder_, nest_, schedule_, corner_);
  inner.reduced_ = std::move(reduced);
  return inner;
}

Site Evaluator::essential(int node, Site site) const {
  const Node& x = nest_.nodes[node];
  if (!x.varies_along(schedule_.row_axis)) site.row = 0;
  if (!x.varies_along(schedule_.vector_axis)) site.column = 0;
  if (!x.varies_innermost) site.term = 0;
  if (!(site.along ? x.varies_innermost : x.varies_along(schedule_.vector_axis))) site.lanes = 1;
  return site;
}

std::vector<Site> Evaluator::distinct(int node, const std::vector<Site>& sites) const {
  std::vector<Site> found;
  for (const Site& site : sites) {
    const Site at = essential(node, site);
    if (!ir::contains(found, at)) found.push_back(at);
  }
  return found;
}

Term Evaluator::value(int node, const Site& site) {
  const Site at = essential(node, site);
  const auto known = values_.find({node, at.row, at.column, at.lanes, at.term});
  if (known != values_.end()) return known->second;
  if (const int guard = schedule_.guards.of_node[node]; guard >= 0 && guard != open_guard_) {
    compute_guarded(guard, at);
    return value(node, at);
  }
  const Term result = compute(nest_.nodes[node], at);
  set(node, at, result);
  return result;
}

/// Where it is skipped, each export is zero.
void Evaluator::compute_guarded(int number, const Site& site) {
  const Guard& guard = schedule_.guards.all[number];
  const Term condition = value(guard.condition, site);
  for (const int input : guard.inputs) value(input, site);
  const std::vector<Term> exports = ir::each(guard.exports, [&](int node) {
    return builder_.variable(builder_.literal(ir::Literal{nest_.nodes[node].dtype}), site.lanes);
  });
  builder_.when(guard.outcome ? condition : condition == false, [&] {
    Evaluator inside = *this;
    inside.open_guard_ = number;
    for (int i = 0; i < ir::count(exports); ++i)
      builder_.write(exports[i], inside.value(guard.exports[i], site));
  });
  for (int i = 0; i < ir::count(exports); ++i)
    set(guard.exports[i], site, builder_.read(exports[i]));
}

void Evaluator::set(int node, const Site& site, Term value) {
  values_[{node, site.row, site.column, site.lanes, site.term}] = value;
}

Evaluator::Access Evaluator::locate(const Node& leaf, const Site& site) {
  const auto stride = [&](int axis) { return axis < 0 ? 0 : leaf.strides[axis]; };
  const std::int64_t term_stride = leaf.reduced_strides.empty() ? 0 : leaf.reduced_strides.back();
  const std::int64_t lane_stride = site.along ? term_stride : stride(schedule_.vector_axis);

  // What changes least comes first and the constant last, for the compiler to hoist and fold.
  const Term computed = leaf.args.empty() ? builder_.index(0) : value(leaf.args[0], site);
  Term offset = computed.lanes() == 1 ? computed : builder_.index(0);
  for (int axis = 0; axis < ir::count(corner_); ++axis) {
    offset = offset + corner_[axis] * leaf.strides[axis];
  }
  for (int axis = 0; axis < ir::count(reduced_); ++axis) {
    offset = offset + reduced_[axis] * leaf.reduced_strides[axis];
  }
  offset = offset + (leaf.constant + site.row * stride(schedule_.row_axis) +
                     site.column * stride(schedule_.vector_axis) + site.term * term_stride);
  if (computed.lanes() == 1) return {offset, site.lanes == 1 ? 1 : lane_stride};
  return {computed + lane_offsets(builder_, i64, site.lanes, lane_stride) + offset, 0};
}

Term Evaluator::compute(const Node& node, const Site& site) {
  switch (node.kind) {
    case Expr::Kind::kLiteral:
      return builder_.literal({node.dtype, static_cast<std::uint64_t>(node.constant)});
    case Expr::Kind::kIndex: {
      const auto [offset, stride] = locate(node, site);
      const Term first = cast(offset, node.dtype);
      return site.lanes == 1 ? first
                             : first + lane_offsets(builder_, node.dtype, site.lanes, stride);
    }
    case Expr::Kind::kLoad: {
      const auto [offset, stride] = locate(node, site);
      return builder_.load(node.pointer, node.dtype, site.lanes, offset, stride);
    }
    case Expr::Kind::kApply: {
      const std::vector<Term> args = ir::each(node.args, [&](int arg) { return value(arg, site); });
      return emit_scalar_op(node.op, args, nest_.nodes[node.args.back()].dtype, node.dtype);
    }
    case Expr::Kind::kReduce: break;
  }
  ir::unreachable("reductions are emitted before their uses");
}

Term Evaluator::with_lanes(Term x, int lanes) {
  return x.lanes() == lanes ? x : builder_.read(builder_.variable(x, lanes));
}

void Evaluator::apply_abreast(int node, const std::vector<Site>& sites) {
  const Node& x = nest_.nodes[node];
  const std::vector<Site> own = distinct(node, sites);
  const std::vector<Term> args = ir::each(x.args, [&](int arg) {
    std::vector<Term> parts =
        ir::each(own, [&](const Site& site) { return with_lanes(value(arg, site), site.lanes); });
    while (parts.size() > 1) {
      for (std::size_t i = 0; i + 1 < parts.size(); ++i) {
        parts[i] = builder_.join(parts[i], parts[i + 1]);
        parts.erase(parts.begin() + static_cast<std::ptrdiff_t>(i) + 1);
      }
    }
    return parts[0];
  });
  const Term all = emit_scalar_op(x.op, args, nest_.nodes[x.args.back()].dtype, x.dtype);
  for (int first = 0; const Site& site : own) {
    set(node, site, builder_.extract(all, first, site.lanes));
    first += site.lanes;
  }
}

void Evaluator::prefetch(const Node& load, Site site, std::int64_t bytes_ahead) {
  if (load.kind != Expr::Kind::kLoad || load.strides[schedule_.vector_axis] != 1) return;
  const auto end =
      site.column + std::min<std::int64_t>(schedule_.width, nest_.shape[schedule_.vector_axis]);
  for (; site.column < end;
       site.column += static_cast<int>(kCpu.line_bytes) / ir::byte_width(load.dtype)) {
    builder_.prefetch(load.pointer, load.dtype,
                      locate(load, site).offset + bytes_ahead / ir::byte_width(load.dtype));
  }
}

std::array<Term, 2> Evaluator::evens_and_odds(Term first, Term second) {
  const int lanes = first.lanes();
  const Term both =
      builder_.apply(Opcode::kInterleave, first.dtype(), {builder_.join(first, second)}, lanes);
  return {builder_.extract(both, 0, lanes), builder_.extract(both, lanes, lanes)};
}

void Evaluator::load_rows(int node, const Site& site, int rows) {
  const Node& leaf = nest_.nodes[node];
  const int lanes = site.lanes;
  if (!leaf.is_stored() || leaf.strides[schedule_.row_axis] != 1 ||
      !leaf.varies_along(schedule_.vector_axis) || rows == 1 || lanes < rows)
    return;
  const auto run = [&](int column, int length) {
    return builder_.load(leaf.pointer, leaf.dtype, length,
                         locate(leaf, {0, site.column + column}).offset, 1);
  };
  const bool is_dense = leaf.strides[schedule_.vector_axis] == rows;
  std::vector<Term> vectors;
  if (std::has_single_bit<unsigned>(rows) && lanes % rows == 0) {
    for (int column = 0; column < lanes; column += lanes / rows) {
      Term vector = run(column, is_dense ? lanes : rows);
      while (vector.lanes() < lanes)
        vector = builder_.join(vector, run(column + vector.lanes() / rows, rows));
      vectors.push_back(vector);
    }
    for (int turned = 1; turned < rows; turned *= 2) {
      const std::vector<Term> before = vectors;
      for (int i = 0; i < rows / 2; ++i) {
        const auto [evens, odds] = evens_and_odds(before[2 * i], before[2 * i + 1]);
        vectors[i] = evens;
        vectors[rows / 2 + i] = odds;
      }
    }
  } else if (is_dense) {
    const Term all = run(0, rows * lanes);
    const Term turned = builder_.apply(Opcode::kInterleave, all.dtype(), {all}, lanes);
    for (int row = 0; row < rows; ++row)
      vectors.push_back(builder_.extract(turned, row * lanes, lanes));
  }
  for (int row = 0; row < ir::count(vectors); ++row)
    set(node, {row, site.column, lanes}, vectors[row]);
}

void Evaluator::store_rows(int target, const Site& site, const std::vector<Term>& rows) {
  const Node& leaf = nest_.nodes[target];
  const auto full = [&](Term row) { return with_lanes(row, site.lanes); };
  const Term all = builder_.interleave(ir::each(rows, full));
  builder_.store(leaf.pointer, all.lanes(), locate(leaf, site).offset, 1, all);
}

void Evaluator::store(int target, const Site& site, Term value) {
  const Node& leaf = nest_.nodes[target];
  const auto [offset, stride] = locate(leaf, site);
  builder_.store(leaf.pointer, site.lanes, offset, stride, value);
}

}  // namespace weft::backends::cpu
