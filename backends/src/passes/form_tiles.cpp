// Tiling: the one mechanism behind fusing through reductions, blocking products, and threads.
//
// A region that keeps the entries of some dimension apart is run for a few entries at a time, from
// its first op to its last, so that what passes between the ops stays in cache. A vmapped loop,
// with the batch inside and time outside, comes out the other way round: each thread runs a tile of
// the batch to the end, and threads never meet. A tile that is still large is tiled again.
//
// Tiles are chosen by shape alone, and sums across them are joined in a fixed order, so no result
// depends on the number of threads.
#include <algorithm>

#include "backends/src/machine/work.h"
#include "backends/src/passes/chunks.h"
#include "backends/src/passes/passes.h"
#include "backends/src/passes/regions.h"
#include "backends/src/passes/subgraphs.h"
#include "backends/src/passes/tile.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/accumulation.h"
#include "ir/src/trace/build.h"

namespace weft::backends {
namespace {

Arrays inline_tiled(const Graph& graph, const Arrays& arguments, const Surroundings& around,
                    const TilePolicy& policy);

/// A scan that has no carry, and whose trips may run concurrently.
Arrays map_rows(const Arrays& xs, ir::ArrayFn f, bool parallel) {
  const ir::Traced body = ir::trace(ir::each(ir::types_of(xs), ir::unstacked), f);
  const ir::ScanAttrs attrs{
      .length = xs[0].shape()[0], .num_consts = ir::count(body.captures), .parallel = parallel};
  return ir::bind({Op::kScan, attrs, {body.graph}}, ir::join(body.captures, xs));
}

class TiledRegion {
 public:
  TiledRegion(const Region& region, Arrays inputs, bool in_parallel, const TilePolicy& policy)
      : region_(region),
        inputs_(std::move(inputs)),
        in_parallel_(in_parallel),
        policy_(policy),
        dimensions_(region.graph),
        tile_(dimensions_, dimensions_.of(dimensions_.root(), region.anchor, region.anchor_axis)),
        total_(region.graph.types[region.anchor].shape[region.anchor_axis]),
        partial_(ir::each(region.graph.results, [&](Var v) { return tile_.is_partial(v); })),
        tiles_(total_ / region.length) {
    for (Var v = 0; v < region.graph.num_params; ++v) {
      if (tile_.axis(v) >= 0) cut_.push_back(v);
    }
    std::int64_t partial_bytes = 0;
    for (const Type& type : ir::filter(region.graph.result_types(), partial_)) {
      partial_bytes += type.bytes();
    }
    arranged_ = policy.arrange({.length = region.length,
                                .in_parallel = in_parallel,
                                .has_bodies = has_bodies(region.graph),
                                .has_only_sums = !ir::contains(partial_, false),
                                .partial_bytes = partial_bytes,
                                .work = work(region.graph)});
    groups_ = partial_bytes == 0 ? tiles_ : count_groups(partial_bytes);
    parallel_ = arranged_.is_parallel && groups_ > 1;
    tiles_ = tiles_ / groups_ * groups_;
  }

  Arrays run() const {
    const ir::Chunks tiles{.total = total_, .length = region_.length, .count = tiles_};
    Arrays xs = {is_first(tiles_)};
    for (const Var v : cut_) xs.push_back(tiles.split(inputs_[v], tile_.axis(v)));
    Arrays outputs = groups_ == tiles_ ? run_each(xs) : run_grouped(xs);

    Arrays rest(outputs.size());
    if (tiles.rest() > 0) {
      const auto last = [&](Var v) { return tiles.rest_of(inputs_[v], tile_.axis(v)); };
      rest = run_tile(ir::join(Arrays{ir::constant(boolean, false)}, ir::each(cut_, last)),
                      tiles.rest(), arranged_.rest_is_apart);
    }
    for (int k = 0; k < ir::count(outputs); ++k) {
      const Type& type = region_.graph.types[region_.graph.results[k]];
      const int axis = tile_.axis(region_.graph.results[k]);
      Array& out = outputs[k];
      if (axis >= 0) {
        out = tiles.join(out, rest[k], axis);
      } else if (partial_[k]) {
        out = ir::convert(ir::reduce(ScalarOp::kAdd, out, {0}), type.dtype);
        if (tiles.rest() > 0) out = ir::map(ScalarOp::kAdd, {out, rest[k]});
      } else {
        out = ir::reshape(ir::slice_axis(out, 0, 0, 1), type.shape);
      }
    }
    return outputs;
  }

 private:
  std::int64_t count_groups(std::int64_t partial_bytes) const {
    const std::int64_t most =
        std::min({tiles_, arranged_.most_groups, arranged_.most_grouped_bytes / partial_bytes});
    // With one group the kernels inside are threaded instead, and there is one copy of the sums.
    if (most < std::min<std::int64_t>(tiles_, ir::kClearGain)) return 1;
    return even_chunk(tiles_, most);
  }

  /// `slices` are the flag that marks the first tile, and then the cut inputs.
  Arrays run_tile(const Arrays& slices, std::int64_t length, bool is_apart = false) const {
    Arrays arguments = inputs_;
    Surroundings around{Mask(inputs_.size(), true), in_parallel_ || (parallel_ && !is_apart)};
    for (int i = 0; i < ir::count(cut_); ++i) {
      arguments[cut_[i]] = slices[i + 1];
      around.resident[cut_[i]] = false;
    }
    if (!arranged_.cuts_tiles && !is_apart) return tile_.apply(length, arguments, slices[0]);
    arguments.push_back(slices[0]);
    const GraphPtr graph = ir::build_graph(ir::types_of(arguments), [&](const Arrays& args) {
      return tile_.apply(length, ir::sublist(args, 0, inputs_.size()), args.back());
    });
    return inline_tiled(*graph, arguments, around, policy_);
  }

  Arrays run_each(const Arrays& xs) const {
    return map_rows(
        xs, [&](const Arrays& slices) { return run_tile(slices, region_.length); }, parallel_);
  }

  /// A group's tiles run one after another, adding to its own sums.
  Arrays run_group(const Arrays& xs) const {
    const std::int64_t tiles = xs[0].shape()[0];
    const Arrays zeros =
        ir::each(ir::filter(region_.graph.result_types(), partial_), [&](const Type& type) {
          return ir::filled({ir::accumulator(type.dtype, tiles), type.shape}, 0);
        });
    const Arrays results = ir::scan(tiles, zeros, xs, [&](const Arrays& args) {
      const Arrays values = run_tile(ir::sublist(args, zeros.size()), region_.length);
      Arrays sums = ir::filter(values, partial_);
      for (int i = 0; i < ir::count(sums); ++i) {
        sums[i] = ir::map(ScalarOp::kAdd, {args[i], ir::convert(sums[i], args[i].dtype())});
      }
      return ir::join(sums, ir::filter(values, partial_, false));
    });
    auto sum = results.begin();
    auto stack = results.begin() + ir::count(zeros);
    return ir::each(partial_, [&](bool is_partial) { return is_partial ? *sum++ : *stack++; });
  }

  /// As `run_each`, but a partial sum has a row for each group instead of each tile.
  Arrays run_grouped(const Arrays& xs) const {
    const ir::Chunks groups{tiles_, tiles_ / groups_};
    Arrays outputs = groups_ == 1
                         ? run_group(xs)
                         : map_rows(
                               ir::each(xs, [&](const Array& x) { return groups.split(x); }),
                               [&](const Arrays& group) { return run_group(group); }, parallel_);
    for (int k = 0; k < ir::count(outputs); ++k) {
      if (partial_[k] && groups_ == 1) outputs[k] = ir::broadcast_axis(outputs[k], 0, 1);
      if (!partial_[k] && groups_ > 1) outputs[k] = groups.join(outputs[k]);
    }
    return outputs;
  }

  const Region& region_;
  Arrays inputs_;
  bool in_parallel_;
  const TilePolicy& policy_;
  Dimensions dimensions_;
  Tile tile_;
  std::int64_t total_;
  Mask partial_;  // for each result
  std::int64_t tiles_;
  std::int64_t groups_ = 1;
  Vars cut_;  // the parameters that have the dimension
  bool parallel_ = false;
  Arrangement arranged_;
};

Primitive tile_bodies(const Equation& equation, bool in_parallel, const TilePolicy& policy) {
  if (!policy.enters_bodies(in_parallel)) return equation;
  Surroundings around{{}, in_parallel, is_loop(equation)};
  if (equation.op == Op::kScan) {
    around.resident.assign(equation.as<ir::ScanAttrs>().num_consts, true);
  }
  if (equation.op == Op::kWhile) {
    around.resident.assign(equation.as<ir::WhileAttrs>().num_consts, true);
  }
  return with_bodies(equation, [&](const GraphPtr& body) {
    return ir::build_graph(body->param_types(), [&](const Arrays& args) {
      return inline_tiled(*body, args, around, policy);
    });
  });
}

Arrays inline_tiled(const Graph& graph, const Arrays& arguments, const Surroundings& around,
                    const TilePolicy& policy) {
  Arrays values = arguments;
  values.resize(graph.types.size());
  for (const auto& [equation, region] : find_regions(graph, around, policy)) {
    const ir::SiteOverride site(
        {"jit", region ? region->graph.equations.back().where : equation->where});
    const Arrays outputs =
        region ? TiledRegion(*region, ir::pick(values, region->inputs), around.in_parallel, policy)
                     .run()
               : ir::bind(tile_bodies(*equation, around.in_parallel, policy),
                          ir::pick(values, equation->inputs));
    const Vars& vars = region ? region->outputs : equation->outputs;
    for (int k = 0; k < ir::count(vars); ++k) values[vars[k]] = outputs[k];
  }
  return ir::pick(values, graph.results);
}

}  // namespace

GraphPtr form_tiles(const GraphPtr& graph, const TilePolicy& policy) {
  return ir::build_graph(graph->param_types(), [&](const Arrays& arguments) {
    return inline_tiled(*graph, arguments, {}, policy);
  });
}

}  // namespace weft::backends
