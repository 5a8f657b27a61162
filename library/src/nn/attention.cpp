// Queries are taken a block at a time, and a derivative recomputes each block's weights instead of
// saving them. Memory is then linear in the length of the sequence, under every transform and on
// every device, while each block is still large enough for a matrix product at full speed.
#include <weft/ops.h>

#include <algorithm>
#include <cmath>

#include "ir/src/ops/einsum.h"
#include "ir/src/ops/operands.h"
#include "ir/src/trace/chunks.h"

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

  Array recomputed(const Array& query, const Array& times) const {
    const ir::Traced block =
        ir::trace({}, [&](const Arrays& /*none*/) { return Arrays{at_once(query, times)}; });
    return ir::bind({ir::Op::kRemat, {}, {block.graph}}, block.captures)[0];
  }

  /// A causal mask hides the keys after a query, so each band of queries is given fewer of them.
  Array in_bands(const Array& query, const Array& times) const {
    const std::int64_t length = times.size();
    const std::int64_t blocks = ir::ceil_div(length, kBlockQueries);
    const std::int64_t band = ir::ceil_div(blocks, causal ? kCausalBands : 1) * kBlockQueries;
    const auto during = [](const Array& x, std::int64_t begin, std::int64_t end) {
      return ir::slice_axis(x, x.rank() - 3, begin, std::min(end, x.shape(-3)) - begin);
    };
    Arrays parts;
    for (std::int64_t begin = 0; begin < length; begin += band) {
      const std::int64_t end = std::min(begin + band, length);
      const Attention visible =
          causal ? Attention{during(key, 0, end), during(value, 0, end), dtype, true} : *this;
      parts.push_back(visible.in_blocks(during(query, begin, end),
                                        ir::slice_axis(times, 0, begin, end - begin)));
    }
    return ir::concat(parts, parts[0].rank() - 3);
  }

  Array in_blocks(const Array& query, const Array& times) const {
    if (times.size() <= kBlockQueries) return recomputed(query, times);
    const int axis = query.rank() - 3;
    const ir::Chunks blocks{times.size(), kBlockQueries};
    const Array most =
        ir::scan(blocks.count, {}, {blocks.split(query, axis), blocks.split(times)},
                 [&](const Arrays& in) { return Arrays{recomputed(in[0], in[1])}; })[0];
    const Array last = blocks.rest() > 0
                           ? recomputed(blocks.rest_of(query, axis), blocks.rest_of(times))
                           : Array();
    return blocks.join(most, last, most.rank() - 4);
  }
};

}  // namespace

Array attention(const Operand& query, const Operand& key, const Operand& value, bool causal) {
  const ir::OpScope scope("attention", query.where());
  const DType dtype = ir::real_float(ir::common_dtype({query, key, value}));
  const Arrays operands = {ir::cast(query, dtype), ir::cast(key, dtype), ir::cast(value, dtype)};
  check_attention(operands[0].type(), operands[1].type(), operands[2].type());
  return ir::composite({"attention", {causal ? 1 : 0}}, operands, [&](const Arrays& in) {
    const Attention over{in[1], in[2], dtype, causal};
    const Array times = ir::iota(i32, in[0].shape(-3));
    const bool is_long = std::min(times.size(), over.key.shape(-3)) > kBlockQueries;
    return Arrays{is_long ? over.in_bands(in[0], times) : over.at_once(in[0], times)};
  })[0];
}

}  // namespace weft
