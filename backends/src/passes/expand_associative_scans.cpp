// Combining from left to right does half the work of a tree and reads memory once, in order. Its
// one weakness is that a long chain drifts, so the carry is an accumulator; see Note
// [Accumulators].
#include <algorithm>
#include <optional>

#include "backends/src/machine/machine.h"
#include "backends/src/passes/chunks.h"
#include "backends/src/passes/expand.h"
#include "backends/src/passes/subgraphs.h"
#include "ir/src/trace/accumulation.h"
#include "ir/src/trace/build.h"

namespace weft::backends {
namespace {

/// For each array being scanned, the op that combines it, if that is one op of its own two values
/// and has an identity.
using Ops = std::vector<std::optional<ScalarOp>>;

Ops ops_of(const Graph& combine, int num_consts) {
  const auto definitions = ir::definitions(combine);
  const int size = ir::count(combine.results);
  return ir::each(ir::range(0, size), [&](int k) -> std::optional<ScalarOp> {
    const Equation* equation = definitions[combine.results[k]];
    const Vars own_values = {num_consts + k, num_consts + size + k};
    if (equation == nullptr || ir::is_complex(combine.types[combine.results[k]].dtype) ||
        !std::ranges::is_permutation(equation->inputs, own_values)) {
      return std::nullopt;
    }
    for (const ScalarOp op : {ScalarOp::kAdd, ScalarOp::kMul, ScalarOp::kMax, ScalarOp::kMin}) {
      if (equation->is(op)) return op;
    }
    return std::nullopt;
  });
}

/// The length of chain to choose accumulators for. Extremes round nothing, and plain sums cost
/// little more in f64.
std::int64_t chain_of(const Ops& ops, std::int64_t length) {
  const auto is_extreme = [](auto op) { return op == ScalarOp::kMax || op == ScalarOp::kMin; };
  if (std::ranges::all_of(ops, is_extreme)) return 1;
  return std::ranges::all_of(ops, [](auto op) { return op == ScalarOp::kAdd; }) ? INT64_MAX
                                                                                : length;
}

/// Only -0 leaves every float as it is when added: +0 would turn -0 into +0.
Array identity(ScalarOp op, const Type& type) {
  const ir::Literal value = op == ScalarOp::kAdd && ir::is_float(type.dtype)
                                ? ir::make_literal(type.dtype, -0.0)
                                : ir::identity_of(op, type.dtype);
  return ir::broadcast(ir::constant(value), type.shape, {});
}

/// A line's worth of chunks stays in the second level of cache, turned and as it is.
constexpr std::int64_t kChunkLength = kCpu.far_terms() / 4;

class SequentialScan {
 public:
  SequentialScan(const Primitive& scan, const Arrays& inputs)
      : attrs_(scan.as<ir::AssociativeScanAttrs>()),
        consts_(ir::sublist(inputs, 0, attrs_.num_consts)),
        xs_(ir::sublist(inputs, attrs_.num_consts)),
        ops_(ops_of(*scan.bodies[0], attrs_.num_consts)),
        chain_(chain_of(ops_, xs_[0].shape()[0])),
        combine_(ir::accumulating(scan.bodies[0], chain_)) {}

  Arrays run() const {
    if (xs_[0].shape()[0] <= 1) return xs_;
    Arrays identities;
    for (int k = 0; k < ir::count(ops_); ++k) {
      const std::optional<ScalarOp>& op = ops_[k];
      if (!op) return run_from_first_element();
      identities.push_back(identity(*op, combine_->types[combine_->results[k]]));
    }
    return is_long_and_narrow() ? run_in_chunks(identities[0])
                                : running_combinations(identities, xs_);
  }

 private:
  bool is_long_and_narrow() const {
    const Array& x = xs_[0];
    return xs_.size() == 1 && ops_[0] != ScalarOp::kMul && !attrs_.reverse &&
           can_chunk({x.type()}) && x.shape()[0] >= kCpu.workers * kChunkLength &&
           x.size() / x.shape()[0] < kCpu.lanes && x.size() < INT64_MAX / ir::byte_width(f64);
  }

  /// The chunks' totals give each its start, and then they all run side by side.
  Arrays run_in_chunks(const Array& identity) const {
    const ScalarOp op = *ops_[0];
    const auto scan = [&](const Array& start, const Array& x, bool is_exclusive) {
      return ir::scan(x.shape()[0], {start}, {x}, [&](const Arrays& in) {
        const Array next = ir::map(op, {in[0], ir::accumulable(in[1], chain_)});
        return Arrays{next, ir::convert(is_exclusive ? in[0] : next, x.dtype())};
      });
    };
    const ir::Chunks chunks{xs_[0].shape()[0], even_chunk(xs_[0].shape()[0], kChunkLength)};
    const Array rows = chunks.split(xs_[0]);
    const Arrays starts = scan(identity, ir::reduce(op, ir::accumulable(rows, chain_), {1}), true);
    const Array most = ir::move_axis(scan(starts[1], ir::move_axis(rows, 1, 0), false)[1], 0, 1);
    return {chunks.join(
        most, chunks.rest() > 0 ? scan(starts[0], chunks.rest_of(xs_[0]), false)[1] : Array())};
  }

  /// Costs a concatenation, which a start from the identities does not.
  Arrays run_from_first_element() const {
    const std::int64_t others = xs_[0].shape()[0] - 1;
    Arrays firsts, carry, rest;
    for (const Array& x : xs_) {
      firsts.push_back(ir::slice_axis(x, 0, attrs_.reverse ? others : 0, 1));
      rest.push_back(ir::slice_axis(x, 0, attrs_.reverse ? 0 : 1, others));
      carry.push_back(
          ir::accumulable(ir::reshape(firsts.back(), ir::erased(x.shape(), 0)), chain_));
    }
    const Arrays ys = running_combinations(carry, rest);
    return ir::each(ir::range(0, ir::count(ys)), [&](int k) {
      return ir::concat(attrs_.reverse ? Arrays{ys[k], firsts[k]} : Arrays{firsts[k], ys[k]}, 0);
    });
  }

  Arrays running_combinations(const Arrays& start, const Arrays& xs) const {
    const auto widen = [&](const Array& x) { return ir::accumulable(x, chain_); };
    const auto step = [&](const Arrays& in) {
      Arrays out = ir::inline_graph(*combine_, ir::each(ir::join(consts_, in), widen));
      for (int k = 0; k < ir::count(xs); ++k) out.push_back(ir::convert(out[k], xs[k].dtype()));
      return out;
    };
    return ir::sublist(ir::scan(xs[0].shape()[0], start, xs, step, attrs_.reverse), xs.size());
  }

  ir::AssociativeScanAttrs attrs_;
  Arrays consts_;
  Arrays xs_;
  Ops ops_;
  std::int64_t chain_;
  GraphPtr combine_;
};

}  // namespace

GraphPtr expand_associative_scans(const GraphPtr& graph) {
  return replace_op(graph, Op::kAssociativeScan, [](const Primitive& scan, const Arrays& in) {
    return SequentialScan(scan, in).run();
  });
}

}  // namespace weft::backends
