// A step that joins several weights has one gradient for them all, and adds a slice of it to each
// weight's sum. The loop keeps the sum whole instead, so that tiling and fission find the product.
#include <map>

#include "backends/src/passes/more_carries.h"
#include "backends/src/passes/passes.h"
#include "backends/src/passes/subgraphs.h"
#include "ir/src/trace/build.h"

namespace weft::backends {
namespace {

/// A carry that nothing else reads, to which each step adds a slice.
struct SlicedSum {
  int carry;
  ir::SliceAttrs slice;
};

/// By the value that is sliced, and the dtype of the sums.
using Wholes = std::map<std::pair<Var, DType>, std::vector<SlicedSum>>;

Wholes find_wholes(const Graph& step, const ir::ScanAttrs& scan) {
  const std::vector<const Equation*> definitions = ir::definitions(step);
  const std::vector<int> uses = ir::use_counts(step);
  const auto only_use = [&](Var v) { return uses[v] == 1 ? definitions[v] : nullptr; };
  Wholes wholes;
  for (int i = 0; i < scan.num_carry; ++i) {
    const Var sum = scan.num_consts + i;
    const Equation* add = only_use(step.results[i]);
    if (uses[sum] != 1 || add == nullptr || !add->is(ScalarOp::kAdd)) continue;
    const int side = ir::position(add->inputs, sum);
    const Equation* term = side < 0 ? nullptr : only_use(add->inputs[1 - side]);
    if (term != nullptr && widens(step, *term)) term = only_use(term->inputs[0]);
    if (term == nullptr || term->op != Op::kSlice || ir::is_half(step.types[sum].dtype)) continue;
    wholes[{term->inputs[0], step.types[sum].dtype}].push_back({i, term->as<ir::SliceAttrs>()});
  }
  std::erase_if(wholes, [&](const auto& entry) {
    const Var whole = entry.first.first;
    std::int64_t elements = 0;
    for (const SlicedSum& sum : entry.second) elements += product(sum.slice.sizes);
    return whole < step.num_params || ir::count(entry.second) != uses[whole] ||
           elements < step.types[whole].size();
  });
  return wholes;
}

Arrays scan_with_whole_sums(const Primitive& loop, const Arrays& in) {
  const Graph& step = *loop.bodies[0];
  const Wholes wholes = find_wholes(step, loop.as<ir::ScanAttrs>());
  MoreCarries more{.frozen = Mask(step.results.size())};
  for (const auto& [whole, sums] : wholes) {
    more.types.push_back({whole.second, step.types[whole.first].shape});
    more.sources.push_back(whole.first);
    for (const SlicedSum& sum : sums) more.frozen[sum.carry] = true;
  }
  const Arrays all = bind_carrying(loop, in, more, [](const Array& total, const Array& term) {
    return ir::map(ScalarOp::kAdd, {total, ir::convert(term, total.dtype())});
  });
  Arrays out = ir::sublist(all, wholes.size());
  for (auto total = all.begin(); const auto& [whole, sums] : wholes) {
    for (const auto& [carry, slice] : sums)
      out[carry] = ir::map(ScalarOp::kAdd, {out[carry], ir::slice(*total, slice)});
    ++total;
  }
  return out;
}

}  // namespace

GraphPtr join_sliced_sums(const GraphPtr& graph) {
  const auto has_some = [](const Graph& /*around*/, const Equation& e) {
    return e.op == Op::kScan && !find_wholes(*e.bodies[0], e.as<ir::ScanAttrs>()).empty();
  };
  return replace_if(graph, has_some, scan_with_whole_sums);
}

}  // namespace weft::backends
