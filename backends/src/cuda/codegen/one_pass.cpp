#include "backends/src/cuda/codegen/one_pass.h"

#include <algorithm>
#include <optional>

#include "backends/src/plan/steps.h"

namespace weft::backends::cuda {
namespace {

using Kind = Expr::Kind;

/// A nest with its arguments.
struct Bound {
  const Launch& launch;
  const FlatNest& nest;

  const Node& operator[](int node) const { return nest.nodes[node]; }
  bool applies(int node, ScalarOp op) const {
    return nest.nodes[node].kind == Kind::kApply && nest.nodes[node].op == op;
  }
  bool reduces_once(ScalarOp op) const {
    return nest.shape.empty() && nest.reductions.size() == 1 && reduction().op == op &&
           reduction().dtype == f32 && reduction().args.size() == 1;
  }
  const Node& reduction() const { return nest.nodes[nest.reductions[0]]; }
};

bool is_same(const Bound& a, int i, const Bound& b, int j) {
  const Node &x = a[i], &y = b[j];
  return x.kind == y.kind && x.dtype == y.dtype && x.op == y.op && x.constant == y.constant &&
         x.reduced_strides == y.reduced_strides &&
         (x.kind != Kind::kLoad ||
          a.launch.arguments[x.pointer] == b.launch.arguments[y.pointer]) &&
         std::ranges::equal(x.args, y.args, [&](int p, int q) { return is_same(a, p, b, q); });
}

/// The exponential that a term is, wherever it is not zero.
std::optional<int> exponential_of(const Bound& sum, int term) {
  if (sum.applies(term, ScalarOp::kExp)) return term;
  if (!sum.applies(term, ScalarOp::kSelect)) return std::nullopt;
  for (const int side : {1, 2}) {
    const Node& other = sum[sum[term].args[3 - side]];
    if (other.kind == Kind::kLiteral && other.constant == 0)
      return exponential_of(sum, sum[term].args[side]);
  }
  return std::nullopt;
}

/// The node of `sum` that is x - peak, if that is all that it does with what `max` stores.
std::optional<int> shifted_term(const Bound& max, const Bound& sum) {
  if (!max.reduces_once(ScalarOp::kMax) || !sum.reduces_once(ScalarOp::kAdd) ||
      max.reduction().extents != sum.reduction().extents || max.nest.stores.size() != 1 ||
      max.nest.stores[0].value != max.nest.reductions[0]) {
    return std::nullopt;
  }
  const std::optional<int> exponential = exponential_of(sum, sum.reduction().args[0]);
  if (!exponential || !sum.applies(sum[*exponential].args[0], ScalarOp::kSub)) return std::nullopt;
  const int shifted = sum[*exponential].args[0], peak = sum[shifted].args[1];
  const Node& stored = max[max.nest.stores[0].target];
  const Address& place = max.launch.arguments[stored.pointer];
  const auto uses = [&](int node) {
    return std::ranges::count_if(sum.nest.nodes,
                                 [&](const Node& x) { return ir::contains(x.args, node); });
  };
  const auto touches = [&](const Node& x) {
    return x.kind == Kind::kLoad && sum.launch.arguments[x.pointer].buffer == place.buffer &&
           (x.reduction >= 0 || ir::contains(sum.launch.written, x.pointer));
  };
  const bool fits =
      stored.is_stored() && sum[peak].is_stored() && sum[peak].constant == stored.constant &&
      sum.launch.arguments[sum[peak].pointer] == place && !sum[peak].varies_innermost &&
      std::ranges::count_if(sum.nest.nodes, touches) == 1 && uses(peak) == 1 &&
      uses(shifted) == 1 && uses(*exponential) == 1 &&
      is_same(max, max.reduction().args[0], sum, sum[shifted].args[0]);
  return fits ? std::optional(shifted) : std::nullopt;
}

}  // namespace

void find_peaks_in_passing(Block& block, std::vector<FlatNest>& nests, std::int64_t min_terms) {
  for (int i = ir::count(block) - 1; i >= 0; --i) {
    for (Block* inner : blocks_of(block[i])) find_peaks_in_passing(*inner, nests, min_terms);
    auto* sum = std::get_if<Launch>(&block[i].action);
    const auto* max = i > 0 ? std::get_if<Launch>(&block[i - 1].action) : nullptr;
    if (sum == nullptr || max == nullptr) continue;
    const std::optional<int> shifted =
        shifted_term({*max, nests[max->kernel]}, {*sum, nests[sum->kernel]});
    if (!shifted) continue;
    FlatNest joined = nests[sum->kernel];
    if (product(joined.nodes[joined.reductions[0]].extents) < min_terms) continue;
    joined.shifted = *shifted;
    sum->written.push_back(joined.nodes[joined.nodes[*shifted].args[1]].pointer);
    sum->kernel = ir::count(nests);
    nests.push_back(std::move(joined));
    block.erase(block.begin() + --i);
  }
}

}  // namespace weft::backends::cuda
