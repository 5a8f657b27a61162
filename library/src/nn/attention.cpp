// Queries are taken a block at a time, and a derivative recomputes each block's weights instead of
// saving them. Memory is then linear in the length of the sequence, under every transform and on
// every device, while each block is still large enough for a matrix product at full speed.
#include <weft/ops.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/src/ops/einsum.h"
#include "ir/src/ops/operands.h"
#include "ir/src/trace/chunks.h"
#include "library/src/nn/recomputed.h"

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

/// A mask or a bias, as [..., heads, queries, keys]. Any of those may have length 1.
Array over_pairs(const char* what, const Array& given, const Shape& pairs) {
  if (ir::broadcast_shapes(given.shape(), pairs) != pairs) {
    ir::fail("the ", what, " ", given.type(), " does not broadcast to ", pairs,
             ", which is [..., heads, queries, keys].");
  }
  return ir::reshape(given, ir::join(Shape(pairs.size() - given.rank(), 1), given.shape()));
}

/// Entries `begin` to `end` of an axis that is counted from the last, unless it is broadcast.
Array during(const Array& x, int axis, std::int64_t begin, std::int64_t end) {
  if (!ir::has_value(x) || x.shape(axis) == 1) return x;
  return ir::slice_axis(x, x.rank() + axis, begin, std::min(end, x.shape(axis)) - begin);
}

struct Attention {
  Array query, key, value;
  /// These may be empty. The first has the last key that each query sees.
  Array last_keys, mask, bias;
  double scale;
  bool may_see_nothing;

  Array at_once() const {
    const auto widen = [&](const Array& x) { return ir::convert(x, ir::widened(query.dtype())); };
    Array scores = einsum("...thd,...shd->...hts", widen(query), widen(key)) * scale;
    if (ir::has_value(bias)) scores = where(bias == -INFINITY, -INFINITY, scores + bias);
    if (ir::has_value(mask)) scores = where(mask, scores, -INFINITY);
    if (ir::has_value(last_keys)) {
      const Shape pairs{query.shape(-3), key.shape(-3)};
      scores =
          where(ir::iota(i32, pairs, 1) <= ir::broadcast(last_keys, pairs, {0}), scores, -INFINITY);
    }
    Array weights;
    if (may_see_nothing) {
      const Array is_hidden = stop_gradient(scores) == -INFINITY;
      const Array is_blind = all(is_hidden, -1, /*keepdims=*/true);
      weights = where(is_hidden, 0, softmax(where(is_blind, 0, scores)));
    } else {
      weights = softmax(scores);
    }
    const bool hides = may_see_nothing || ir::has_value(last_keys);
    return ir::convert(ir::einsum("...hts,...shd->...thd", {weights, widen(value)}, hides),
                       query.dtype());
  }

  Array recomputed() const {
    return nn::recomputed([&] { return at_once(); });
  }

  /// With `f(x, axis)` in place of each array that has an axis of queries.
  Attention for_queries(absl::FunctionRef<Array(const Array&, int)> f) const {
    Attention part = *this;
    part.query = f(query, query.rank() - 3);
    if (ir::has_value(last_keys)) part.last_keys = f(last_keys, 0);
    for (Array* x : {&part.mask, &part.bias}) {
      if (ir::has_value(*x) && x->shape(-2) > 1) *x = f(*x, x->rank() - 2);
    }
    return part;
  }

  /// If query t sees no key after t, each band of queries is given fewer of them.
  Array in_bands() const {
    const std::int64_t length = query.shape(-3);
    const std::int64_t band =
        ir::ceil_div(ir::ceil_div(length, kBlockQueries), kCausalBands) * kBlockQueries;
    Arrays parts;
    for (std::int64_t begin = 0; begin < length; begin += band) {
      const std::int64_t end = std::min(begin + band, length);
      Attention part = for_queries(
          [&](const Array& x, int axis) { return ir::slice_axis(x, axis, begin, end - begin); });
      for (Array* x : {&part.key, &part.value}) *x = during(*x, -3, 0, end);
      for (Array* x : {&part.mask, &part.bias}) *x = during(*x, -1, 0, end);
      parts.push_back(part.in_blocks());
    }
    return ir::concat(parts, parts[0].rank() - 3);
  }

  Array in_blocks() const {
    if (query.shape(-3) <= kBlockQueries) return recomputed();
    const ir::Chunks blocks{query.shape(-3), kBlockQueries};
    Arrays stacks;
    for_queries(
        [&](const Array& x, int axis) { return stacks.emplace_back(blocks.split(x, axis)); });
    const Array most = ir::scan(blocks.count, {}, stacks, [&](const Arrays& in) {
      auto next = in.begin();
      return Arrays{
          for_queries([&](const Array& /*x*/, int /*axis*/) { return *next++; }).recomputed()};
    })[0];
    const auto rest = [&](const Array& x, int axis) { return blocks.rest_of(x, axis); };
    return blocks.join(most, blocks.rest() > 0 ? for_queries(rest).recomputed() : Array(),
                       most.rank() - 4);
  }

  Array run(bool is_triangular) const {
    if (std::min(query.shape(-3), key.shape(-3)) <= kBlockQueries) return at_once();
    return is_triangular ? in_bands() : in_blocks();
  }

  /// Each group of heads is one more example, whose key and value have one head.
  Array run_in_groups(std::int64_t groups, bool is_triangular) const {
    const auto grouped = [&](const Array& x, int from_end) {
      if (!ir::has_value(x)) return x;
      const int axis = x.rank() - from_end;
      const std::int64_t count = x.shape(axis) == 1 ? 1 : groups;
      Shape shape = ir::inserted(x.shape(), axis, count);
      shape[axis + 1] /= count;
      return ir::move_axis(ir::reshape(x, shape), axis, x.rank() - 3);
    };
    const Attention each{
        grouped(query, 2), grouped(key, 2), grouped(value, 2), last_keys, grouped(mask, 3),
        grouped(bias, 3),  scale,           may_see_nothing};
    const Array y = each.run(is_triangular);
    const int heads = y.rank() - 3;
    Shape shape = ir::erased(y.shape(), heads - 1);
    shape[heads] *= groups;
    return ir::reshape(ir::move_axis(y, heads - 1, heads), shape);
  }
};

/// [..., heads, queries, keys]
Shape shape_of_scores(const Arrays& operands) {
  Shape batch;
  for (const Array& x : operands) {
    const auto both = ir::broadcast_shapes(batch, ir::sublist(x.shape(), 0, x.rank() - 3));
    if (!both) ir::fail("the leading axes of ", ir::types_of(operands), " do not broadcast.");
    batch = *both;
  }
  const std::int64_t heads =
      std::max({operands[0].shape(-2), operands[1].shape(-2), operands[2].shape(-2)});
  return ir::join(batch, Shape{heads, operands[0].shape(-3), operands[1].shape(-3)});
}

/// How many heads the key and the value have, if that is neither one nor as many as the query has.
std::optional<std::int64_t> count_groups(const Arrays& operands) {
  const std::int64_t heads = operands[0].shape(-2);
  const std::int64_t groups = std::max(operands[1].shape(-2), operands[2].shape(-2));
  if (heads == 1 || groups == 1 || groups == heads) return std::nullopt;
  const std::int64_t fewer = std::min(operands[1].shape(-2), operands[2].shape(-2));
  if (groups == 0 || heads % groups != 0 || (fewer != 1 && fewer != groups)) {
    ir::fail("the heads of ", ir::types_of(operands), " do not fit together.\n",
             "  The key and the value must have one number of them, which divides the query's.");
  }
  return groups;
}

Array checked_offset(const Array& offset, bool causal) {
  if (!causal) ir::fail("an offset moves the causal mask, so it needs `.causal = true`.");
  if (offset.rank() != 0 || !ir::is_integer(offset.dtype())) {
    ir::fail("the offset must be a scalar integer, not ", offset.type(), ".\n",
             "  For one in each example, use vmap.");
  }
  // A float saturates, and no sequence is so long.
  return ir::convert(clip(ir::cast(offset, f64), -0x1p30, 0x1p30), i32);
}

}  // namespace

Array attention(const Operand& query, const Operand& key, const Operand& value,
                const AttentionOptions& options) {
  const ir::OpScope scope("attention", query.where());
  const DType dtype = ir::real_float(ir::common_dtype({query, key, value}));
  Arrays operands = {ir::cast(query, dtype), ir::cast(key, dtype), ir::cast(value, dtype)};
  check_attention(operands[0].type(), operands[1].type(), operands[2].type());
  const std::optional<std::int64_t> groups = count_groups(operands);
  const Shape pairs = shape_of_scores(operands);
  const auto& [causal, offset, mask, bias, given_scale] = options;
  if (offset) operands.push_back(checked_offset(*offset, causal));
  if (mask) {
    if (mask->dtype() != boolean) {
      ir::fail("the mask must be bool, not ", mask->dtype(),
               ".\n  To add numbers to the scores, pass them as the bias.");
    }
    operands.push_back(over_pairs("mask", ir::cast(*mask, boolean), pairs));
  }
  if (bias) {
    if (!ir::is_float(bias->dtype()) && !ir::is_integer(bias->dtype())) {
      ir::fail("the bias must be real numbers, not ", bias->dtype(),
               ".\n  To hide keys, pass a mask.");
    }
    operands.push_back(over_pairs("bias", ir::cast(*bias, ir::widened(dtype)), pairs));
  }
  const double scale =
      given_scale.value_or(1 / std::sqrt(std::max<std::int64_t>(operands[0].shape(-1), 1)));
  const Shape attributes{causal ? 1 : 0, offset ? 1 : 0, mask ? 1 : 0, bias ? 1 : 0,
                         std::bit_cast<std::int64_t>(scale)};
  return ir::composite(
      {"attention", attributes, /*recomputes=*/ir::is_half(dtype)}, operands,
      [&](const Arrays& in) {
        auto next = in.begin() + 3;
        Array last_keys = options.causal ? ir::iota(i32, in[0].shape(-3)) : Array();
        if (options.offset) last_keys += *next++;
        const Attention all{in[0],
                            in[1],
                            in[2],
                            last_keys,
                            options.mask ? *next++ : Array(),
                            options.bias ? *next : Array(),
                            scale,
                            in.size() > 3};
        const bool is_triangular = options.causal && !options.offset;
        return Arrays{groups ? all.run_in_groups(*groups, is_triangular) : all.run(is_triangular)};
      })[0];
}

Array attention(const Operand& query, const Operand& key, const Operand& value, bool causal) {
  return attention(query, key, value, {.causal = causal});
}

}  // namespace weft
