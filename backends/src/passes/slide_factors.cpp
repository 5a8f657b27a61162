// The transpose of a product with sliding windows, such as a convolution, multiplies a signal by
// each tap of a kernel and scatters the results, each at its tap's shift:
//
//   result[p] = sum over taps t of (signal * kernel[t])[p - shift[t]]
//
// Shifting the signal instead makes that one product with windows again, and stores nothing for
// each tap. The signal is padded with zeros, which is exact only in a product where zero wins.
#include <algorithm>
#include <optional>

#include "backends/src/passes/passes.h"
#include "backends/src/passes/subgraphs.h"
#include "ir/src/analysis/holds.h"
#include "ir/src/analysis/rearrangement.h"
#include "ir/src/trace/build.h"

namespace weft::backends {
namespace {

/// The padding may add this share to the terms.
constexpr double kMaxGrowth = 1.5;

/// Of a product's result. An axis of a view of it is a run of these, none of length 1.
using Runs = std::vector<AxisList>;

std::optional<Runs> regrouped(const Runs& runs, const Shape& lengths, const Shape& shape) {
  AxisList all;
  for (const AxisList& run : runs) all = ir::join(all, run);
  Runs result(shape.size());
  auto next = all.begin();
  for (int axis = 0; axis < ir::count(shape); ++axis) {
    std::int64_t length = 1;
    for (; length < shape[axis]; length *= lengths[*next++]) result[axis].push_back(*next);
    if (length != shape[axis]) return std::nullopt;
  }
  return result;
}

/// A scatter of a view of a product.
class Match {
 public:
  static std::optional<Match> of(const Graph& graph, const Definitions& definitions,
                                 const Equation& scatter) {
    const auto& attrs = scatter.as<ir::IndexAttrs>();
    if (!attrs.add || attrs.drop || !attrs.operand_batch.empty() ||
        graph.types[scatter.inputs[1]].size() == 0)
      return std::nullopt;
    std::vector<const Equation*> views;
    const Equation* dot = definitions[scatter.inputs[1]];
    while (dot != nullptr && (dot->op == Op::kReshape || dot->op == Op::kTranspose) &&
           ir::count(views) < ir::kShortSearch) {
      views.insert(views.begin(), dot);
      dot = definitions[dot->inputs[0]];
    }
    if (dot == nullptr || dot->op != Op::kDot || !dot->as<ir::DotAttrs>().zero_wins)
      return std::nullopt;
    const Shape& lengths = graph.types[dot->outputs[0]].shape;
    std::optional<Runs> runs = regrouped({ir::long_axes(lengths)}, lengths, lengths);
    for (const Equation* view : views) {
      if (!runs) break;
      runs = view->op == Op::kTranspose
                 ? ir::pick(*runs, view->as<ir::TransposeAttrs>().axes)
                 : regrouped(*runs, lengths, graph.types[view->outputs[0]].shape);
    }
    if (!runs) return std::nullopt;
    for (const int side : {0, 1}) {
      if (Match match(graph, scatter, *dot, *runs, side); match.is_sliding()) return match;
    }
    return std::nullopt;
  }

  /// Whether it should compute a part of the scatter's result that has this shape.
  bool pays_for(const Shape& sizes) const {
    double growth = 1;
    for (int axis = 0; axis < ir::count(sizes); ++axis) {
      if (slack(axis) == 0 && sizes[axis] != window()[axis]) return false;
      growth *= static_cast<double>(sizes[axis]) / static_cast<double>(window()[axis]);
    }
    return growth <= kMaxGrowth;
  }

  /// What the scatter adds to that part.
  Array compute(const Arrays& values, const ir::SliceAttrs& part) const {
    const Array windows = slid_signal(values, part);
    const AxisList taps = ir::range(0, ir::count(taps_));
    const auto after_taps = [&](const AxisList& axes) {
      return ir::each(axes, [&](int axis) { return axis + ir::count(taps); });
    };
    const AxisList kernel_taps = ir::each(taps_, [&](int axis) { return kernel_.axis_for(axis); });
    const Array sums = ir::dot(
        windows, values[kernel_.var],
        {after_taps(signal_.batch), kernel_.batch, ir::join(taps, after_taps(signal_.summed)),
         ir::join(kernel_taps, kernel_.summed), /*zero_wins=*/true});

    AxisList made = ir::join(ir::range(0, ir::count(signal_.batch)), signal_.made, kernel_.made);
    std::erase_if(made, [&](int axis) { return ir::contains(taps_, axis); });
    AxisList order;
    for (const AxisList& run : window_) {
      for (const int axis : run) order.push_back(ir::position(made, axis));
    }
    order = ir::join(order, ir::other_axes(sums.rank(), order));
    return ir::reshape(ir::transpose(sums, order), part.sizes);
  }

 private:
  struct Factor {
    Var var;
    AxisList batch, summed, free;
    AxisList made;  // the axes of the product that the free ones become

    Factor(const Graph& graph, const Equation& dot, int side) : var(dot.inputs[side]) {
      const auto& attrs = dot.as<ir::DotAttrs>();
      batch = side == 0 ? attrs.lhs_batch : attrs.rhs_batch;
      summed = side == 0 ? attrs.lhs_contract : attrs.rhs_contract;
      free = ir::other_axes(graph.types[var].rank(), ir::join(batch, summed));
      const int first =
          side == 0 ? ir::count(batch) : graph.types[dot.outputs[0]].rank() - ir::count(free);
      made = ir::range(first, first + ir::count(free));
    }

    int axis_for(int of_product) const { return free[ir::position(made, of_product)]; }
  };

  Match(const Graph& graph, const Equation& scatter, const Equation& dot, const Runs& runs,
        int side)
      : graph_(&graph),
        scatter_(&scatter),
        signal_(graph, dot, side),
        kernel_(graph, dot, 1 - side),
        window_(ir::sublist(runs, runs.size() - window().size())) {
    for (const AxisList& run : ir::sublist(runs, 0, runs.size() - window_.size()))
      taps_ = ir::join(taps_, run);
  }

  const Shape& window() const { return scatter_->as<ir::IndexAttrs>().sizes; }
  std::int64_t slack(int axis) const {
    return graph_->types[scatter_->inputs[0]].shape[axis] - window()[axis];
  }

  /// Whether only the kernel differs between taps, and only the signal along the shifts.
  bool is_sliding() const {
    const AxisList& axes = scatter_->as<ir::IndexAttrs>().axes;
    const auto slides = [&](int axis) { return slack(axis) > 0; };
    const auto is_signals = [&](int axis) {
      return !slides(axis) ||
             (window_[axis].size() == 1 && ir::contains(signal_.made, window_[axis][0]));
    };
    return !taps_.empty() && std::ranges::any_of(axes, slides) &&
           std::ranges::all_of(axes, is_signals) &&
           std::ranges::all_of(taps_, [&](int axis) { return ir::contains(kernel_.made, axis); });
  }

  /// [taps..., the signal's axes...], with what each tap would have moved to each place in `part`.
  Array slid_signal(const Arrays& values, const ir::SliceAttrs& part) const {
    const Shape taps = ir::each(
        taps_, [&](int axis) { return values[kernel_.var].shape()[kernel_.axis_for(axis)]; });
    const AxisList& axes = scatter_->as<ir::IndexAttrs>().axes;
    Array signal = values[signal_.var];
    ir::IndexAttrs attrs{.sizes = signal.shape()};
    Arrays starts(signal.rank());
    for (int k = 0; k < ir::count(axes); ++k) {
      const int axis = axes[k];
      if (slack(axis) == 0) continue;
      const int own = signal_.axis_for(window_[axis][0]);
      signal = zero_extended(signal, own, part.starts[axis] - slack(axis),
                             part.starts[axis] + part.sizes[axis]);
      attrs.axes.push_back(own);
      attrs.sizes[own] = part.sizes[axis];
      // The gather clamps the other way.
      const Array shift = ir::convert(ir::reshape(values[scatter_->inputs[2 + k]], taps), i64);
      starts[own] =
          ir::map(ScalarOp::kSub, {ir::filled(shift.type(), slack(axis)),
                                   ir::map(ScalarOp::kMax, {shift, ir::filled(shift.type(), 0)})});
    }
    std::ranges::sort(attrs.axes);
    return ir::gather(signal, ir::pick(starts, attrs.axes), attrs);
  }

  /// From `begin` to `end` along an axis, which reach into it and may reach beyond it.
  static Array zero_extended(const Array& x, int axis, std::int64_t begin, std::int64_t end) {
    const std::int64_t first = std::max<std::int64_t>(begin, 0),
                       last = std::min(end, x.shape()[axis]);
    const auto zeros = [&](std::int64_t length) {
      Type type = x.type();
      type.shape[axis] = length;
      return ir::filled(type, 0);
    };
    return ir::concat(
        {zeros(first - begin), ir::slice_axis(x, axis, first, last - first), zeros(end - last)},
        axis);
  }

  const Graph* graph_;
  const Equation* scatter_;
  Factor signal_, kernel_;
  Runs window_;
  AxisList taps_;
};

/// Of a scatter, or of a slice of it, which spares the edges that a padded input would drop.
Remake match_scatter(const Graph& graph, const Definitions& definitions, const Equation& e) {
  const Equation* scatter = e.op == Op::kSlice ? definitions[e.inputs[0]] : &e;
  if (e.op == Op::kSlice && scatter != nullptr && scatter->op == Op::kReshape)
    scatter = definitions[scatter->inputs[0]];
  if (scatter == nullptr || scatter->op != Op::kScatter) return nullptr;
  const std::optional<Match> match = Match::of(graph, definitions, *scatter);
  if (!match) return nullptr;

  const Shape& whole = graph.types[scatter->outputs[0]].shape;
  ir::SliceAttrs part{Shape(whole.size(), 0), whole, Shape(whole.size(), 1)};
  if (e.op == Op::kSlice) {
    const auto& [starts, sizes, steps] = e.as<ir::SliceAttrs>();
    const Shape& sliced = graph.types[e.inputs[0]].shape;
    const AxisList from = ir::long_axes(sliced), to = ir::long_axes(whole);
    if (ir::pick(sliced, from) != ir::pick(whole, to) || steps != Shape(steps.size(), 1) ||
        product(sizes) == 0)
      return nullptr;
    for (int i = 0; i < ir::count(to); ++i) {
      part.starts[to[i]] = starts[from[i]];
      part.sizes[to[i]] = sizes[from[i]];
    }
  }
  if (!match->pays_for(part.sizes)) return nullptr;
  const Var operand = scatter->inputs[0];
  return [=, match = *match, adds = !is_zero(definitions, operand),
          shape = graph.types[e.outputs[0]].shape](const Arrays& values) {
    const Array sums = match.compute(values, part);
    return ir::reshape(
        adds ? ir::map(ScalarOp::kAdd, {ir::slice(values[operand], part), sums}) : sums, shape);
  };
}

}  // namespace

GraphPtr slide_factors(const GraphPtr& graph) {
  return ir::holds(*graph, Op::kScatter) ? replace_matches(graph, match_scatter) : graph;
}

}  // namespace weft::backends
