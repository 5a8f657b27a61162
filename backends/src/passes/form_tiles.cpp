// A vmapped loop has the batch inside and time outside, so threads would have to meet at every
// step. Swapping the two lets each thread run a tile of the batch to the end, with its state in
// cache. Tiles are chosen by shape alone, and partial sums are joined in order, so no result
// depends on the number of threads.
#include <algorithm>
#include <bit>
#include <optional>

#include "backends/src/passes/chunks.h"
#include "backends/src/passes/passes.h"
#include "backends/src/passes/subgraphs.h"
#include "backends/src/passes/tile.h"
#include "ir/src/build.h"

namespace weft::backends {
namespace {

using ir::Arrays;
using ir::Equation;
using ir::Var;

/// About 30 microseconds of vector code.
constexpr double kMinTiledWork = 1e6;
/// Every tile reads all that is shared at every step, so that must stay in the second-level cache.
constexpr std::int64_t kMaxSharedBytes = 512 << 10;
/// A tile has enough rows for a product's register tile, and enough elements to fill a few vectors.
constexpr std::int64_t kMinTileRows = 4;
constexpr std::int64_t kMaxTileRows = 64;
constexpr std::int64_t kTileElements = 256;
constexpr std::int64_t kMinTileElements = 8;
constexpr std::int64_t kMaxPartialSums = 16;

/// The bytes that every tile would go through in each step.
std::int64_t shared_bytes(const ir::Graph& region, const Tile& tile) {
  const Equation& loop = region.equations[0];
  const ir::Graph& body = *loop.bodies.back();
  std::vector<int> whole_uses = ir::use_counts(body);
  for (const Equation& equation : body.equations) {
    if (equation.op == ir::Op::kGather) --whole_uses[equation.inputs[0]];
  }
  std::int64_t bytes = 0;
  for (Var v = 0; v < body.num_params; ++v) {
    if (tile.axis(loop.inputs[v]) < 0 && whole_uses[v] > 0) bytes += body.types[v].bytes();
  }
  return bytes;
}

/// How many entries each tile should have, or nothing if tiles would not pay.
std::optional<std::int64_t> tile_length(const ir::Graph& region, const Tile& tile,
                                        std::int64_t total) {
  if (total < 2 || !tile.is_valid() || shared_bytes(region, tile) > kMaxSharedBytes)
    return std::nullopt;
  const auto fill =
      static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(kTileElements / tile.widest_row()));
  std::int64_t length = std::clamp(fill, kMinTileRows, kMaxTileRows);
  const auto partial = [&](Var v) { return tile.is_partial(v); };
  if (std::any_of(region.results.begin(), region.results.end(), partial)) {
    length = std::max(length, (total + kMaxPartialSums - 1) / kMaxPartialSums);
  }
  length = even_chunk(total, std::min(length, total / 2));
  if (length * tile.widest_row() < kMinTileElements) return std::nullopt;
  return length;
}

Arrays run_in_tiles(const ir::Graph& region, const Tile& tile, std::int64_t total,
                    std::int64_t length, const Arrays& inputs) {
  const std::int64_t tiles = total / length;
  Arrays xs = {
      ir::map(ir::ScalarOp::kEqual, {ir::iota(i32, tiles), ir::filled({i32, {tiles}}, 0)})};
  for (Var v = 0; v < region.num_params; ++v) {
    if (tile.axis(v) >= 0) xs.push_back(split_chunks(inputs[v], tile.axis(v), tiles, length));
  }
  const ir::Traced body =
      ir::trace(ir::each(ir::types_of(xs), ir::unstacked), [&](const Arrays& slices) {
        Arrays arguments = inputs;
        int next = 1;
        for (Var v = 0; v < region.num_params; ++v) {
          if (tile.axis(v) >= 0) arguments[v] = slices[next++];
        }
        return tile.apply(length, arguments, slices[0]);
      });
  const ir::ScanAttrs attrs{
      .length = tiles, .num_consts = ir::count(body.captures), .parallel = true};
  Arrays outputs = ir::bind({ir::Op::kScan, attrs, {body.graph}}, ir::join(body.captures, xs));

  Arrays rest;
  if (const std::int64_t left = total % length; left > 0) {
    Arrays arguments = inputs;
    for (Var v = 0; v < region.num_params; ++v) {
      if (tile.axis(v) >= 0)
        arguments[v] = ir::slice_axis(inputs[v], tile.axis(v), total - left, left);
    }
    rest = tile.apply(left, arguments, ir::constant(boolean, false));
  }
  for (int k = 0; k < ir::count(outputs); ++k) {
    const Var v = region.results[k];
    Array& out = outputs[k];
    if (tile.axis(v) >= 0) {
      out = join_chunks(out, tile.axis(v));
      if (!rest.empty()) out = ir::concat({out, rest[k]}, tile.axis(v));
    } else if (tile.is_partial(v)) {
      out = ir::reduce(ir::ScalarOp::kAdd, out, {0});
      if (!rest.empty()) out = ir::map(ir::ScalarOp::kAdd, {out, rest[k]});
    } else {
      out = ir::reshape(ir::slice_axis(out, 0, 0, 1), region.types[v].shape);
    }
  }
  return outputs;
}

std::optional<Arrays> tile_loop(const Equation& loop, const Arrays& inputs) {
  const ir::GraphPtr region = ir::build_graph(
      ir::types_of(inputs), [&](const Arrays& args) { return ir::bind(loop, args); });
  const Dimensions dimensions(*region);
  std::vector<int> tried;
  for (const Var v : region->results) {
    const Type& type = region->types[v];
    for (int axis = 0; axis < type.rank() && type.size() > 0; ++axis) {
      const int dimension = dimensions.of(dimensions.root(), v, axis);
      if (ir::contains(tried, dimension)) continue;
      tried.push_back(dimension);
      const Tile tile(dimensions, dimension);
      if (const std::optional<std::int64_t> length = tile_length(*region, tile, type.shape[axis])) {
        return run_in_tiles(*region, tile, type.shape[axis], *length, inputs);
      }
    }
  }
  return std::nullopt;
}

}  // namespace

ir::GraphPtr form_tiles(const ir::GraphPtr& graph) {
  if (!has_bodies(*graph)) return graph;
  return ir::build_graph(graph->param_types(), [&](const Arrays& arguments) {
    return ir::rewrite(*graph, arguments, [&](const Equation& equation, const Arrays& inputs) {
      if (equation.bodies.empty() || work(*graph, equation) < kMinTiledWork)
        return ir::bind(equation, inputs);
      std::optional<Arrays> tiled =
          equation.op == ir::Op::kCond ? std::nullopt : tile_loop(equation, inputs);
      return tiled ? *std::move(tiled) : ir::bind(with_bodies(equation, form_tiles), inputs);
    });
  });
}

}  // namespace weft::backends
