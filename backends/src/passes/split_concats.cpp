// Padding and rolling are concatenations, and so is adding to a fixed window. Each would be a copy.
// Instead the elementwise work after them is done piece by piece, on the parts where they lie: the
// inside of a stencil is then one kernel over its shifted input, and its edges are small ones.
#include <algorithm>
#include <set>

#include <functional>
#include <optional>
#include "backends/src/machine/machine.h"
#include "backends/src/passes/chunks.h"
#include "backends/src/passes/passes.h"
#include "backends/src/passes/subgraphs.h"
#include "ir/src/analysis/holds.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/build.h"

namespace weft::backends {
namespace {

/// Those of a stencil in three dimensions.
constexpr std::int64_t kMaxPieces = 27;

/// For each axis, the places inside it where a piece starts. Empty for a value in one piece.
using Cuts = std::vector<std::set<std::int64_t>>;

struct Box {
  Shape starts, sizes;

  Box moved(const Shape& by, int sign) const {
    Box box = *this;
    for (int axis = 0; axis < ir::count(by); ++axis) box.starts[axis] += sign * by[axis];
    return box;
  }

  bool holds(const Shape& point) const {
    return std::ranges::all_of(ir::range(0, ir::count(point)), [&](int axis) {
      return point[axis] >= starts[axis] && point[axis] < starts[axis] + sizes[axis];
    });
  }
};

/// An input, and where its first element is among those of the result.
struct Part {
  Var var;
  Shape origin;
};

class Splitter {
 public:
  explicit Splitter(const Graph& graph, std::int64_t min_bytes)
      : graph_(graph),
        min_bytes_(min_bytes),
        definitions_(ir::definitions(graph)),
        uses_(ir::use_counts(graph)),
        cuts_(graph.types.size()),
        absorbed_(graph.types.size()),
        values_(graph.types.size()) {
    for (const Equation& equation : graph.equations) find_cuts(equation);
  }

  /// Whether it is computed in pieces, which are then joined.
  bool is_root(Var v) const {
    return !cuts_[v].empty() && computes(*definitions_[v]) && !absorbed_[v];
  }

  Arrays run(const Arrays& arguments,
             absl::FunctionRef<Arrays(const Equation&, const Arrays&)> rule) {
    std::ranges::copy(arguments, values_.begin());
    return ir::rewrite(graph_, arguments, [&](const Equation& equation, const Arrays& in) {
      const bool splits = !equation.outputs.empty() && is_root(equation.outputs[0]);
      Arrays out = splits ? Arrays{joined(equation.outputs[0], whole(equation.outputs[0]), 0)}
                          : rule(equation, in);
      for (int k = 0; k < ir::count(out); ++k) values_[equation.outputs[k]] = out[k];
      return out;
    });
  }

 private:
  static bool computes(const Equation& e) { return e.op == Op::kMap || e.op == Op::kScatter; }

  const Shape& shape(Var v) const { return graph_.types[v].shape; }
  Box whole(Var v) const { return {Shape(shape(v).size()), shape(v)}; }

  /// Where a scatter's only window starts, if that is a constant and it fits.
  std::optional<Shape> fixed_window(const Equation& scatter) const {
    const auto& attrs = scatter.as<ir::IndexAttrs>();
    Shape starts(attrs.sizes.size());
    for (int k = 0; k < ir::count(attrs.axes); ++k) {
      const Equation* index = definitions_[scatter.inputs[2 + k]];
      if (index == nullptr || index->op != Op::kConstant) return std::nullopt;
      const int axis = attrs.axes[k];
      starts[axis] =
          static_cast<std::int64_t>(ir::to_scalar(index->as<ir::ConstantAttrs>().value).integer);
      if (starts[axis] < 0 || starts[axis] > shape(scatter.inputs[0])[axis] - attrs.sizes[axis])
        return std::nullopt;
    }
    return starts;
  }

  /// None if the equation cannot be done in pieces.
  std::vector<Part> parts_of(const Equation& e) const {
    std::vector<Part> parts;
    Shape origin(shape(e.outputs[0]).size());
    if (e.op == Op::kMap || e.op == Op::kConcat) {
      for (const Var v : e.inputs) {
        parts.push_back({v, origin});
        if (const auto* along = std::get_if<ir::AxisAttrs>(&e.attrs))
          origin[along->axis] += shape(v)[along->axis];
      }
    } else if (e.op == Op::kSlice && e.as<ir::SliceAttrs>().steps == Shape(origin.size(), 1)) {
      parts = {{e.inputs[0], ir::each(e.as<ir::SliceAttrs>().starts, std::negate())}};
    } else if (const auto window = e.op == Op::kScatter ? fixed_window(e) : std::nullopt) {
      parts = {{e.inputs[0], origin}, {e.inputs[1], *window}};
    }
    return parts;
  }

  /// Whether its user may have it in pieces, without computing anything twice.
  bool is_open(Var v) const {
    return !cuts_[v].empty() && (!computes(*definitions_[v]) || uses_[v] == 1);
  }

  /// Whether it would move a large part of an array that is in memory already.
  bool is_copy(const Equation& e) const {
    const Type& type = graph_.types[e.outputs[0]];
    if (e.op == Op::kScatter) return 2 * graph_.types[e.inputs[1]].size() > type.size();
    return e.op == Op::kConcat &&
           type.shape[e.as<ir::AxisAttrs>().axis] >=
               std::min(min_bytes_, ir::kClearGain * kCpu.line_elements()) &&
           std::ranges::any_of(e.inputs, [&](Var v) {
             const Equation* source = definitions_[v];
             return 2 * graph_.types[v].size() >= type.size() &&
                    (source == nullptr || source->op == Op::kSlice || uses_[v] > 1);
           });
  }

  void find_cuts(const Equation& e) {
    if (e.outputs.size() != 1 || graph_.types[e.outputs[0]].bytes() < min_bytes_) return;
    const Shape& lengths = shape(e.outputs[0]);
    const std::vector<Part> parts = parts_of(e);
    if (!is_copy(e) &&
        std::ranges::none_of(parts, [&](const Part& part) { return is_open(part.var); }))
      return;
    Cuts cuts(lengths.size());
    std::int64_t pieces = 1;
    int depth = 0;
    for (int axis = 0; axis < ir::count(lengths); ++axis) {
      for (const auto& [v, origin] : parts) {
        std::set<std::int64_t> own = is_open(v) ? cuts_[v][axis] : std::set<std::int64_t>();
        own.insert({0, shape(v)[axis]});
        for (const std::int64_t cut : own) {
          if (cut + origin[axis] > 0 && cut + origin[axis] < lengths[axis])
            cuts[axis].insert(cut + origin[axis]);
        }
        if (is_open(v)) depth = std::max(depth, depths_[v] + 1);
      }
      pieces = std::min(pieces * (std::ssize(cuts[axis]) + 1), kMaxPieces + 1);
    }
    if (parts.empty() || pieces > kMaxPieces || depth > ir::kLongSearch / ir::kClearGain) return;
    for (const Part& part : parts) {
      // A view's other users may need it whole, so it takes in nothing that is computed.
      if (is_open(part.var) && computes(*definitions_[part.var]) && !computes(e)) return;
    }
    for (const Part& part : parts) absorbed_[part.var] = absorbed_[part.var] || is_open(part.var);
    cuts_[e.outputs[0]] = std::move(cuts);
    depths_[e.outputs[0]] = depth;
  }

  Array joined(Var v, Box box, int axis) {
    if (axis == ir::count(box.sizes)) return computed(*definitions_[v], box);
    Arrays pieces;
    std::set<std::int64_t> ends = cuts_[v][axis];
    ends.insert(shape(v)[axis]);
    for (const std::int64_t end : ends) {
      box.sizes[axis] = end - box.starts[axis];
      pieces.push_back(joined(v, box, axis + 1));
      box.starts[axis] = end;
    }
    return ir::concat(pieces, axis);
  }

  Array piece(const Part& part, const Box& around) {
    const Box box = around.moved(part.origin, -1);
    if (is_open(part.var) && absorbed_[part.var]) return computed(*definitions_[part.var], box);
    return ir::slice(values_[part.var], {box.starts, box.sizes, Shape(box.sizes.size(), 1)});
  }

  /// The box crosses no cut.
  Array computed(const Equation& e, const Box& box) {
    const ir::SiteOverride site({ir::name(e.op), e.where});
    Arrays pieces;
    for (const Part& part : parts_of(e)) {
      if (Box{part.origin, shape(part.var)}.holds(box.starts)) pieces.push_back(piece(part, box));
    }
    if (e.op == Op::kMap) return ir::bind_one(e, pieces);
    const bool adds = e.op == Op::kScatter && e.as<ir::IndexAttrs>().add && pieces.size() == 2;
    return adds ? ir::map(ScalarOp::kAdd, pieces) : pieces.back();
  }

  const Graph& graph_;
  std::int64_t min_bytes_;
  std::vector<const Equation*> definitions_;
  std::vector<int> uses_;
  std::vector<Cuts> cuts_;
  Mask absorbed_;  // its user has it in pieces
  std::vector<int> depths_ = std::vector<int>(graph_.types.size());
  Arrays values_;
};

/// A stencil cannot overwrite its input, so one step writes to new memory and the next writes back.
Arrays scan_in_pairs(const Primitive& loop, const Arrays& in) {
  const auto& attrs = loop.as<ir::ScanAttrs>();
  const int first_x = attrs.num_consts + attrs.num_carry;
  const auto run = [&](std::int64_t steps, const Arrays& state) {
    Arrays carry = ir::sublist(state, 0, attrs.num_carry);
    std::vector<Arrays> rows(loop.bodies[0]->results.size() - carry.size(), Arrays(steps));
    for (std::int64_t done = 0; done < steps; ++done) {
      const std::int64_t step = attrs.reverse ? steps - 1 - done : done;
      const Arrays xs = ir::each(ir::sublist(state, carry.size()), [&](const Array& x) {
        return ir::reshape(ir::slice_axis(x, 0, step, 1), ir::erased(x.shape(), 0));
      });
      const Arrays out = ir::inline_graph(
          *loop.bodies[0], ir::join(ir::sublist(in, 0, attrs.num_consts), carry, xs));
      carry = ir::sublist(out, 0, carry.size());
      for (int k = 0; k < ir::count(rows); ++k)
        rows[k][step] = ir::broadcast_axis(out[carry.size() + k], 0, 1);
    }
    return ir::join(carry, ir::each(rows, [](const Arrays& ys) { return ir::concat(ys, 0); }));
  };
  return ir::Chunks{attrs.length, 2, attrs.reverse}.scan(ir::sublist(in, attrs.num_consts, first_x),
                                                         ir::sublist(in, first_x), run);
}

bool carries_a_stencil(const Equation& loop, std::int64_t min_bytes) {
  if (loop.op != Op::kScan || has_bodies(*loop.bodies[0]) || !can_chunk(loop.bodies[0]->types))
    return false;
  const auto& attrs = loop.as<ir::ScanAttrs>();
  const Splitter splitter(*loop.bodies[0], min_bytes);
  return attrs.length >= ir::kClearGain &&
         std::ranges::any_of(ir::sublist(loop.bodies[0]->results, 0, attrs.num_carry),
                             [&](Var v) { return splitter.is_root(v); });
}

}  // namespace

GraphPtr split_concats(const GraphPtr& graph, std::int64_t min_bytes) {
  if (!ir::holds(*graph, Op::kConcat) && !ir::holds(*graph, Op::kScatter)) return graph;
  return ir::build_graph(graph->param_types(), [&](const Arrays& arguments) {
    return Splitter(*graph, min_bytes)
        .run(arguments, [&](const Equation& equation, const Arrays& in) {
          const Primitive split = with_bodies(
              equation, [&](const GraphPtr& body) { return split_concats(body, min_bytes); });
          return carries_a_stencil(equation, min_bytes) ? scan_in_pairs(split, in)
                                                        : ir::bind(split, in);
        });
  });
}

}  // namespace weft::backends
