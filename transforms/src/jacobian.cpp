#include "transforms/src/jacobian.h"

#include <weft/ops.h>

#include <utility>

#include "ir/src/diagnostics.h"
#include "transforms/src/batch.h"
#include "transforms/src/linearize.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// Applies the linear map `f` to each unit vector over all the elements of `types`. Result [i][j]
/// is its output j for the unit vectors of input i, with that input's shape in front.
std::vector<Arrays> apply_to_basis(const Types& types, ArrayFn f) {
  std::int64_t total = 0;
  for (const Type& type : types) total += type.size();
  const Traced column = ir::trace({{i64, {}}}, [&](const Arrays& hot) {
    std::int64_t start = 0;
    return f(each(types, [&](const Type& type) {
      const Array here =
          ir::iota(i64, type.size()) == hot[0] - std::exchange(start, start + type.size());
      return is_inexact(type.dtype) ? ir::reshape(convert(here, type.dtype), type.shape) : Array();
    }));
  });
  const Batched all =
      batch(column.graph, total, join(BatchAxes(column.captures.size(), kShared), BatchAxes{0}));
  const Arrays out = inline_graph(*all.graph, join(column.captures, Arrays{ir::iota(i64, total)}));
  std::int64_t start = 0;
  return each(types, [&](const Type& type) {
    const std::int64_t first = std::exchange(start, start + type.size());
    return each(range(0, count(out)), [&](int j) {
      const int axis = all.out_axes[j];
      const Array rows =
          axis == kShared ? broadcast_axis(out[j], 0, total) : move_axis(out[j], axis, 0);
      return ir::reshape(slice_axis(rows, 0, first, type.size()),
                         join(type.shape, erased(rows.shape(), 0)));
    });
  });
}

}  // namespace

Arrays jacobian_by_columns(const GraphPtr& graph, const Arrays& in, const Mask& wrt) {
  const Types varied = filter(types_of(in), wrt);
  const Types results = graph->result_types();
  const auto columns = apply_to_basis(varied, [&](const Arrays& tangents) {
    const Duals out = call_jvp(Op::kCall, graph, {in, spread(tangents, wrt)}, Purpose::kRun);
    return materialize(out.tangents, results);
  });
  Arrays blocks;
  for (int j = 0; j < count(results); ++j) {
    for (int i = 0; i < count(varied); ++i) {
      const int rank = varied[i].rank();
      blocks.push_back(
          ir::transpose(columns[i][j], join(range(rank, columns[i][j].rank()), range(0, rank))));
    }
  }
  return blocks;
}

Arrays jacobian_by_rows(const GraphPtr& graph, const Arrays& in, const Mask& wrt) {
  const Types results = graph->result_types();
  for (const Type& type : results) {
    if (type.dtype != c64) continue;
    fail("the function returns ", type, ".\n  Return its real and imaginary parts, or use jacfwd.");
  }
  const Linearization at(graph, in, wrt, Purpose::kTranspose);
  Arrays blocks;
  for (const Arrays& row :
       apply_to_basis(results, [&](const Arrays& cts) { return at.pull_back(cts); })) {
    blocks.insert(blocks.end(), row.begin(), row.end());
  }
  return blocks;
}

}  // namespace weft::transforms
