// The elements are cut into chunks, and each chunk is scanned by itself. The chunks' totals are
// scanned in the same way, and then every element is combined with the total of the chunks before
// its own. That is twice the work of a sequential scan, in a number of steps that is logarithmic.
#include "backends/src/passes/chunks.h"
#include "backends/src/passes/expand.h"
#include "backends/src/passes/subgraphs.h"
#include "ir/src/analysis/subgraph.h"
#include "ir/src/trace/accumulation.h"
#include "ir/src/trace/build.h"
#include "transforms/src/batch/batch.h"
#include "transforms/src/linearize/linearize.h"
#include "transforms/src/simplify/simplify.h"
#include "transforms/src/transpose/transpose.h"

namespace weft::backends {
namespace {

/// The combining function for `size` pairs at once, along a new first axis.
GraphPtr for_many(const GraphPtr& combine, int num_consts, std::int64_t size) {
  const transforms::Batched batched =
      transforms::batch(combine, size,
                        ir::join(transforms::BatchAxes(num_consts, transforms::kShared),
                                 transforms::BatchAxes(combine->num_params - num_consts, 0)));
  return ir::build_graph(batched.graph->param_types(), [&](const Arrays& arguments) {
    return with_batch_first(ir::inline_graph(*batched.graph, arguments), batched.out_axes, size);
  });
}

Arrays rows(const Arrays& xs, std::int64_t start, std::int64_t count, std::int64_t step = 1) {
  return ir::each(xs, [&](const Array& x) { return ir::slice_axis(x, 0, start, count, step); });
}

Arrays row(const Arrays& xs, std::int64_t at) {
  return ir::each(rows(xs, at, 1),
                  [](const Array& x) { return ir::reshape(x, ir::erased(x.shape(), 0)); });
}

class ChunkedScan {
 public:
  ChunkedScan(GraphPtr combine, Arrays consts, const SerialLimits& limits)
      : combine_(std::move(combine)), consts_(std::move(consts)), limits_(limits) {}

  bool is_worthwhile(const Arrays& xs) const {
    const std::int64_t length = xs[0].shape()[0];
    const auto is_narrow = [&](const Array& x) { return x.size() / length < limits_.many_threads; };
    return length > limits_.elements && std::ranges::all_of(xs, is_narrow) &&
           can_chunk(ir::join(combine_->types, ir::types_of(xs)));
  }

  Arrays run(const Arrays& xs) const {
    if (!is_worthwhile(xs)) return in_order(xs);
    const std::int64_t total = xs[0].shape()[0];
    const std::int64_t length = even_chunk(total, std::max<std::int64_t>(limits_.elements / 2, 2));
    const std::int64_t chunks = ceil_div(total, length);
    const ir::Chunks cut{chunks * length, length};
    // The last chunk is filled up with any elements, whose results are not used.
    const Arrays columns = ir::each(xs, [&](const Array& x) {
      const Array filler = ir::slice_axis(x, 0, 0, chunks * length - total);
      const Array whole = chunks * length > total ? ir::concat({x, filler}, 0) : x;
      return ir::move_axis(cut.split(whole), 0, 1);
    });
    const Arrays local = scan_chunks(columns, chunks);
    const Arrays totals = row(local, length - 1);
    // Nothing is before the first chunk, which is given its own total and then ignores it.
    const Arrays before = ir::each(run(rows(totals, 0, chunks - 1)), [&](const Array& x) {
      return ir::broadcast_axis(ir::concat({ir::slice_axis(x, 0, 0, 1), x}, 0), 0, length);
    });
    const int num_consts = ir::count(consts_);
    const Arrays whole = combine_unless(
        is_first(chunks), 1, for_many(for_many(combine_, num_consts, chunks), num_consts, length),
        before, local);
    return rows(ir::each(whole, [&](const Array& x) { return cut.join(ir::move_axis(x, 1, 0)); }),
                0, total);
  }

 private:
  Arrays in_order(const Arrays& xs) const {
    const ir::AssociativeScanAttrs attrs{ir::count(consts_)};
    return ir::bind({Op::kAssociativeScan, attrs, {combine_}}, ir::join(consts_, xs));
  }

  /// `next` where `flags` is set, and elsewhere its combination with `so_far`. The flags are one
  /// scalar, or lie along `axis`. Choosing fuses, where a concatenation would copy.
  Arrays combine_unless(const Array& flags, int axis, const GraphPtr& combine, const Arrays& so_far,
                        const Arrays& next) const {
    Arrays results = ir::inline_graph(*combine, ir::join(consts_, so_far, next));
    for (int k = 0; k < ir::count(next); ++k) {
      const Array chosen = ir::broadcast(flags, next[k].shape(), AxisList(flags.rank(), axis));
      results[k] = ir::map(ScalarOp::kSelect, {chosen, next[k], results[k]});
    }
    return results;
  }

  /// The arrays have the place within a chunk first, and then the chunk.
  Arrays scan_chunks(const Arrays& columns, std::int64_t chunks) const {
    const std::int64_t length = columns[0].shape()[0];
    const std::size_t size = columns.size();
    const GraphPtr combine = for_many(combine_, ir::count(consts_), chunks);
    const auto step = [&](const Arrays& in) {
      const Arrays carry = combine_unless(in.back(), 0, combine, ir::sublist(in, 0, size),
                                          ir::sublist(in, size, 2 * size));
      return ir::join(carry, carry);
    };

    return ir::sublist(
        ir::scan(length, row(columns, 0), ir::join(columns, Arrays{is_first(length)}), step), size);
  }

  GraphPtr combine_;
  Arrays consts_;
  const SerialLimits& limits_;
};

}  // namespace

GraphPtr chunk_associative_scans(const GraphPtr& graph, const SerialLimits& limits) {
  return replace_op(graph, Op::kAssociativeScan, [&](const Primitive& scan, const Arrays& in) {
    const auto& attrs = scan.as<ir::AssociativeScanAttrs>();
    const Arrays wide = ir::each(in, [](const Array& x) { return ir::accumulable(x); });
    const Arrays xs = ir::sublist(wide, attrs.num_consts);
    const ChunkedScan chunked(ir::accumulating(scan.bodies[0], 1),
                              ir::sublist(wide, 0, attrs.num_consts), limits);
    if (!chunked.is_worthwhile(xs)) return ir::bind(scan, in);
    const std::int64_t length = xs[0].shape()[0];
    Arrays ys = attrs.reverse
                    ? rows(chunked.run(rows(xs, length - 1, length, -1)), length - 1, length, -1)
                    : chunked.run(xs);
    for (int k = 0; k < ir::count(ys); ++k)
      ys[k] = ir::convert(ys[k], in[attrs.num_consts + k].dtype());
    return ys;
  });
}

GraphPtr chunk_associative_pullbacks(const GraphPtr& graph, const SerialLimits& limits) {
  return replace_op(graph, Op::kComposite, [&](const Primitive& call, const Arrays& in) {
    const auto& attrs = call.as<ir::CompositeAttrs>();
    const Graph& body = *call.bodies[0];
    // It may come from stored text.
    const int first = ir::count(attrs.attributes), num_cts = ir::count(body.results) - first;
    const int end = ir::count(in) - num_cts;
    if (attrs.name != transforms::kAssociativePullback || num_cts <= 0 || end <= first)
      return ir::bind(call, in);
    const GraphPtr scan = transforms::inline_calls(
        ir::subgraph(body, ir::range(0, body.num_params), ir::sublist(body.results, first)));
    const GraphPtr chunked = chunk_associative_scans(scan, limits);
    if (chunked->fingerprint == scan->fingerprint) return ir::bind(call, in);
    const Mask wrt = ir::each(ir::range(0, body.num_params),
                              [&](int i) { return ir::contains(attrs.attributes, i - first); });
    Arrays out = ir::bind(call, in);
    const Arrays pulled = transforms::wide_pullback(chunked, in, wrt, ir::sublist(in, end));
    if (ir::count(pulled) != first) return out;
    for (int k = 0; k < first; ++k) out[k] = ir::convert(pulled[k], out[k].dtype());
    return out;
  });
}

}  // namespace weft::backends
