#include "backends/src/lower/align_carries.h"

#include "ir/src/ops/ops.h"

#include <optional>
#include <vector>

#include "backends/src/lower/expr.h"
#include "ir/src/analysis/holds.h"
#include "ir/src/analysis/sources.h"
#include "ir/src/core/memo.h"
#include "ir/src/trace/build.h"
#include "transforms/src/carries/views.h"

namespace weft::backends {
namespace {

using ir::Rearrangement;
using transforms::Viewed;

/// Whether some elements that are one step apart along an axis of `to` are in two rows of `from`.
bool merges_axes(const Shape& from, const Shape& to) {
  // In a padded array no two axes lie together.
  const Type padded{u8, ir::each(from, [](std::int64_t n) { return n > 1 ? n + 1 : n; })};
  return !ir::contains(from, 0) && reshaped(load(dense_view(padded, 0)), from, to) == nullptr;
}

/// For each parameter, whether a reshape at any depth merges axes of it or of an update of it.
Mask merged_params(const Graph& graph) {
  return ir::memoize("merged_params", graph, [&] {
    const ir::Sources source = ir::var_sources(graph);
    Mask merged(graph.num_params);
    const auto flag = [&](Var v) {
      if (source[v].param >= 0) merged[source[v].param] = true;
    };
    for (const Equation& e : graph.equations) {
      if (e.op == Op::kReshape &&
          merges_axes(graph.types[e.inputs[0]].shape, e.as<ir::ReshapeAttrs>().shape)) {
        flag(e.inputs[0]);
      }
      const Vars operands = ir::sublist(e.inputs, e.op == Op::kCond ? 1 : 0);
      for (const GraphPtr& body : e.bodies) {
        for (const Var v : ir::filter(operands, merged_params(*body))) flag(v);
      }
    }
    return merged;
  });
}

/// Whether strides can describe the view of a row-major base.
bool is_strided(const Viewed& x) {
  Type type = x.base.type();
  ExprPtr memory = load(dense_view(type, 0));
  for (const Primitive& view : x.view.views()) {
    const Type next = ir::infer(view, {type})[0];
    if (view.op == Op::kReshape) {
      memory = reshaped(memory, type.shape, next.shape);
    } else if (view.op == Op::kSlice) {
      memory = sliced(memory, view.as<ir::SliceAttrs>());
    } else {
      memory = move_axes(memory, ir::inverse_permutation(view.as<ir::TransposeAttrs>().axes),
                         next.rank());
    }
    if (!memory) return false;
    type = next;
  }
  return true;
}

/// Takes coordinates in the result of a rearrangement to those in its operand.
Arrays pull_back(const Primitive& view, const Shape& operand, Arrays at) {
  if (view.op == Op::kTranspose) {
    return ir::pick(at, ir::inverse_permutation(view.as<ir::TransposeAttrs>().axes));
  }
  if (view.op == Op::kSlice) {
    const auto& slice = view.as<ir::SliceAttrs>();
    for (int k = 0; k < ir::count(at); ++k) at[k] = slice.starts[k] + slice.steps[k] * at[k];
    return at;
  }
  const Shape& result = view.as<ir::ReshapeAttrs>().shape;
  Array flat = at[0];
  for (int k = 1; k < ir::count(at); ++k) flat = flat * result[k] + at[k];
  at.resize(operand.size());
  for (int k = ir::count(at) - 1; k > 0; --k) {
    const Array length = ir::filled(flat.type(), operand[k]);
    at[k] = ir::map(ScalarOp::kRemainder, {flat, length});
    flat = ir::map(ScalarOp::kFloorDiv, {flat, length});
  }
  at[0] = flat;
  return at;
}

/// The elements of some windows of a view, as windows of one element of its base.
struct Elements {
  Arrays at;
  ir::IndexAttrs attrs;

  Elements(const Viewed& x, const Shape& shape, const ir::IndexAttrs& windows,
           const Arrays& indices, const Shape& whole) {
    const int index_rank = indices[0].rank();
    const AxisList in_window = ir::other_axes(ir::count(shape), windows.operand_batch);
    at = ir::each(ir::range(0, ir::count(shape)), [&](int axis) {
      const int pair = ir::position(windows.operand_batch, axis);
      return ir::iota(
          i64, whole,
          pair >= 0 ? windows.index_batch[pair] : index_rank + ir::position(in_window, axis));
    });
    Array fits = ir::filled({boolean, whole}, true);
    for (int k = 0; k < ir::count(indices); ++k) {
      const int axis = windows.axes[k];
      const Array wanted =
          ir::broadcast(ir::convert(indices[k], i64), whole, ir::range(0, index_rank));
      const Array start = minimum(maximum(wanted, 0), shape[axis] - windows.sizes[axis]);
      at[axis] = at[axis] + start;
      fits = fits && start == wanted;
    }
    const std::vector<Primitive> views = x.view.views();
    Types operands = {x.base.type()};
    for (const Primitive& view : views) operands.push_back(ir::infer(view, {operands.back()})[0]);
    for (int k = ir::count(views) - 1; k >= 0; --k) at = pull_back(views[k], operands[k].shape, at);
    if (windows.drop) at[0] = where(fits, at[0], -1);
    attrs = {.axes = ir::range(0, x.base.rank()),
             .sizes = Shape(x.base.rank(), 1),
             .drop = windows.drop,
             .add = windows.add,
             .unique = windows.unique || ir::count(windows.index_batch) == index_rank};
  }
};

GraphPtr aligned(const GraphPtr& graph, const Mask& carried);

/// Rewrites one body. It follows the carries, each as a view of a base that is row-major.
class Aligner {
 public:
  Aligner(const Graph& graph, const Mask& carried, const Arrays& params)
      : graph_(graph), followed_(graph.types.size()) {
    for (const Var v : ir::filter(ir::range(0, graph.num_params), carried)) {
      followed_[v] = Viewed{params[v]};
    }
  }

  Arrays apply(const Equation& e, const Arrays& in) {
    if (e.op == Op::kComposite) return ir::bind(e, in);
    if (!e.bodies.empty()) return enter_bodies(e, in);
    if (in.empty() || !followed_[e.inputs[0]] || e.outputs.size() != 1) return ir::bind(e, in);
    const Viewed& x = *followed_[e.inputs[0]];
    if (e.op == Op::kGather) return {gather(e, x, in)};
    const ir::Source source = ir::output_sources(graph_, e)[0];
    if (source.param < 0 || x.view.is_long()) return ir::bind(e, in);
    if (e.op == Op::kScatter) return {follow(e.outputs[0], scatter(e, x, in))};
    const Array base = source.is_written() ? ir::bind_one(e, {x.base}) : x.base;
    return {follow(e.outputs[0], {base, x.view.then(source.view)})};
  }

 private:
  Array follow(Var v, const Viewed& x) {
    followed_[v] = x;
    return x.value();
  }

  static bool goes_by_elements(const Viewed& x, const Type& windows) {
    return windows.size() > 0 && ir::is_thin(windows.size(), x.base.size()) && !is_strided(x);
  }

  Array gather(const Equation& e, const Viewed& x, const Arrays& in) const {
    const Type& windows = graph_.types[e.outputs[0]];
    if (!goes_by_elements(x, windows)) return ir::bind_one(e, in);
    const Elements elements(x, in[0].shape(), e.as<ir::IndexAttrs>(), ir::sublist(in, 1),
                            windows.shape);
    return ir::reshape(ir::gather(x.base, elements.at, elements.attrs), windows.shape);
  }

  static Viewed scatter(const Equation& e, const Viewed& x, const Arrays& in) {
    if (!goes_by_elements(x, in[1].type())) return Viewed::behind(ir::bind_one(e, in), x.view);
    const Elements elements(x, in[0].shape(), e.as<ir::IndexAttrs>(), ir::sublist(in, 2),
                            in[1].shape());
    const Array values = ir::reshape(in[1], ir::join(in[1].shape(), elements.attrs.sizes));
    return {ir::scatter(x.base, values, elements.at, elements.attrs), x.view};
  }

  /// How each input goes into the equation's bodies: as a base to follow, or else as it is.
  std::vector<std::optional<Viewed>> entries(const Equation& e, const Arrays& in,
                                             const ir::Sources& source) const {
    auto entries = ir::pick(followed_, e.inputs);
    if (e.op == Op::kCond) {
      entries[0].reset();
      return entries;
    }
    const std::vector<int> carry = ir::carried_inputs(e);
    if (e.op == Op::kScan) {
      const auto& scan = e.as<ir::ScanAttrs>();
      for (const int x : ir::range(scan.num_consts + scan.num_carry, ir::count(in)))
        entries[x].reset();
    }
    for (int i = 0; i < ir::count(carry); ++i) {
      const int k = carry[i];
      const auto merges = [&](const GraphPtr& body) -> bool { return merged_params(*body)[k]; };
      if (!source[i].is_written()) {
        entries[k].reset();
      } else if (!entries[k] && std::ranges::any_of(e.bodies, merges)) {
        const Primitive unravel{Op::kReshape, ir::ReshapeAttrs{in[k].shape()}};
        entries[k] = Viewed::behind(in[k], Rearrangement::of(unravel, {in[k].size()}).value());
      }
    }
    return entries;
  }

  Arrays enter_bodies(const Equation& e, Arrays in) {
    const ir::Sources source = ir::output_sources(graph_, e);
    const auto entry = entries(e, in, source);
    const int first = e.op == Op::kCond ? 1 : 0;
    const auto view_of = [&](int k) {
      return k >= 0 && entry[k] ? entry[k]->view : Rearrangement();
    };
    Mask carried;
    for (int k = first; k < ir::count(in); ++k) {
      carried.push_back(entry[k].has_value());
      if (entry[k]) in[k] = entry[k]->base;
    }
    Primitive primitive{e.op, e.attrs};
    for (const GraphPtr& body : e.bodies) {
      Types params = body->param_types();
      for (const int p : ir::filter(ir::range(0, body->num_params), carried)) {
        params[p] = in[first + p].type();
      }
      const bool is_test = e.op == Op::kWhile && primitive.bodies.empty();
      const GraphPtr on_bases = ir::build_graph(params, [&](Arrays values) {
        for (int p = 0; p < ir::count(values); ++p) {
          values[p] = Viewed{values[p], view_of(first + p)}.value();
        }
        values = ir::inline_graph(*body, values);
        for (int i = 0; i < ir::count(values) && !is_test; ++i) {
          values[i] = Viewed::behind(values[i], view_of(source[i].param)).base;
        }
        return values;
      });
      primitive.bodies.push_back(aligned(on_bases, carried));
    }
    Arrays out = ir::bind(std::move(primitive), in);
    for (int i = 0; i < ir::count(out); ++i) {
      const int k = source[i].param;
      if (k >= 0 && entry[k]) out[i] = follow(e.outputs[i], {out[i], entry[k]->view});
    }
    return out;
  }

  const Graph& graph_;
  std::vector<std::optional<Viewed>> followed_;
};

GraphPtr aligned(const GraphPtr& graph, const Mask& carried) {
  if (!ir::contains(carried, true) && !ir::holds(*graph, Op::kScatter)) return graph;
  const auto compute = [&] {
    return ir::build_graph(graph->param_types(), [&](const Arrays& params) {
      Aligner aligner(*graph, carried, params);
      return ir::rewrite(*graph, params,
                         [&](const Equation& e, const Arrays& in) { return aligner.apply(e, in); });
    });
  };
  return ir::memoize("align_carries", *graph, compute, carried);
}

}  // namespace

GraphPtr align_carries(const GraphPtr& graph) {
  if (!ir::holds(*graph, Op::kScan) && !ir::holds(*graph, Op::kWhile)) return graph;
  return aligned(transforms::sink_views(graph), Mask(graph->num_params));
}

}  // namespace weft::backends
