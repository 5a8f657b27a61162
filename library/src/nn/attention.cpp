// Queries are taken a block at a time, and a derivative recomputes each block's weights instead of
// saving them. Memory is then linear in the length of the sequence, under every transform and on
// every device, while each block is still large enough for a matrix product at full speed.
#include <weft/ops.h>

#include <algorithm>
#include <cmath>

#include "ir/src/ops/einsum.h"
#include "ir/src/ops/operands.h"

namespace weft {
namespace {

using ir::Arrays;

constexpr std::int64_t kBlockQueries = 256;
/// Four save three eighths of the work; each is more code to compile.
constexpr std::int64_t kCausalBands = 4;

void check_attention(const Type& query, const Type& key, const Type& value) {
  const auto from_end = [](const Type& type, int i) { return type.shape[type.rank() - i]; };
  if (query.rank() < 3 || key.rank() < 3 || value.rank() < 3 ||
      from_end(query, 1) != from_end(key, 1) || from_end(key, 3) != from_end(value, 3)) {
    ir::fail("the query ", query, ", key ", key, " and value ", value, " do not fit together.\n",
             "  They must be [..., t, heads, d], [..., s, heads, d] and [..., s, heads, e].");
  }
}

struct Attention {
  Array key, value;
  DType dtype;
  bool causal;

  /// `times` are the queries' places in their sequence.
  Array at_once(const Array& query, const Array& times) const {
    const auto widen = [&](const Array& x) { return ir::convert(x, ir::widened(dtype)); };
    Array scores = einsum("...thd,...shd->...hts", widen(query), widen(key)) *
                   (1 / std::sqrt(query.shape(-1)));
    if (causal) {
      const Shape pairs{query.shape(-3), key.shape(-3)};
      scores =
          where(ir::iota(i32, pairs, 1) <= ir::broadcast(times, pairs, {0}), scores, -INFINITY);
    }
    return ir::convert(ir::einsum("...hts,...shd->...thd", {softmax(scores), widen(value)},
                                  /*zero_wins=*/causal),
                       dtype);
  }

  Arrays recomputed(const Array& query, const Array& times) const {
    const ir::Traced block =
        ir::trace({}, [&](const Arrays& /*none*/) { return Arrays{at_once(query, times)}; });
    return ir::bind({ir::Op::kRemat, {}, {block.graph}}, block.captures);
  }

  /// A causal mask hides the keys after a query, so each band of queries is given fewer of them.
  Array in_bands(const Array& query, const Array& times) const {
    const std::int64_t length = times.size();
    const std::int64_t blocks = (length - 1) / kBlockQueries + 1;
    const std::int64_t band = ((blocks - 1) / (causal ? kCausalBands : 1) + 1) * kBlockQueries;
    const auto during = [](const Array& x, std::int64_t begin, std::int64_t end) {
      return ir::slice_axis(x, x.rank() - 3, begin, std::min(end, x.shape(-3)) - begin);
    };
    Arrays parts;
    for (std::int64_t begin = 0; begin < length; begin += band) {
      const std::int64_t end = std::min(begin + band, length);
      const Attention visible =
          causal ? Attention{during(key, 0, end), during(value, 0, end), dtype, true} : *this;
      parts = ir::join(parts, visible.in_blocks(during(query, begin, end),
                                                ir::slice_axis(times, 0, begin, end - begin)));
    }
    return ir::concat(parts, parts[0].rank() - 3);
  }

  /// The results of the whole blocks, and of what is left.
  Arrays in_blocks(const Array& query, const Array& times) const {
    if (times.size() <= kBlockQueries) return recomputed(query, times);
    const int axis = query.rank() - 3;
    const std::int64_t blocks = times.size() / kBlockQueries;
    const std::int64_t covered = blocks * kBlockQueries;
    const auto split = [&](const Array& x, int along) {
      Shape shape = ir::inserted(x.shape(), along, blocks);
      shape[along + 1] = kBlockQueries;
      return ir::move_axis(ir::reshape(ir::slice_axis(x, along, 0, covered), shape), along, 0);
    };
    const Array stacked = ir::scan(blocks, {}, {split(query, axis), split(times, 0)},
                                   [&](const Arrays& in) { return recomputed(in[0], in[1]); })[0];
    const int time = stacked.rank() - 4;
    Shape shape = ir::erased(stacked.shape(), 0);
    shape[time] = covered;
    const Array joined = ir::reshape(ir::move_axis(stacked, 0, time), shape);
    const std::int64_t left = times.size() - covered;
    if (left == 0) return {joined};
    const Arrays last = recomputed(ir::slice_axis(query, axis, covered, left),
                                   ir::slice_axis(times, 0, covered, left));
    return {joined, last[0]};
  }
};

}  // namespace

Array attention(const Operand& query, const Operand& key, const Operand& value, bool causal) {
  const ir::OpScope scope("attention", query.where());
  const DType dtype = ir::real_float(ir::common_dtype({query, key, value}));
  const Array q = ir::cast(query, dtype);
  const Attention over{ir::cast(key, dtype), ir::cast(value, dtype), dtype, causal};
  check_attention(q.type(), over.key.type(), over.value.type());
  const Array times = ir::iota(i32, q.shape(-3));
  const bool is_long = times.size() > kBlockQueries && over.key.shape(-3) > kBlockQueries;
  return is_long ? over.in_bands(q, times) : over.at_once(q, times);
}

}  // namespace weft
