// Which calls the kernels take, and in what form.

#include <bit>
#include <cmath>

#include "backends/src/cuda/codegen/attention/attention.h"
#include "backends/src/passes/subgraphs.h"
#include "ir/src/ops/ops.h"
#include "ir/src/ops/scaling.h"
#include "ir/src/trace/build.h"

namespace weft::backends::cuda {
namespace {

/// With fewer, most of each warp's tile is empty and few blocks have work. The composite's body
/// then spreads the keys over the card, as decoding needs.
constexpr std::int64_t kMinQueries = 16;
/// With more, a thread's sums do not fit its registers.
constexpr std::int64_t kMaxDepth = 128;
/// Positions, offsets and blocks are counted in 32 bits.
constexpr std::int64_t kMaxRows = 1 << 29;

bool broadcasts_to(const Shape& shape, const Shape& whole) {
  return shape.size() <= whole.size() &&
         std::ranges::all_of(ir::range(0, ir::count(shape)),
                             [&](int i) { return shape[i] == 1 || shape[i] == whole[i]; });
}

bool fit_together(const Type& query, const Type& key, const Type& value) {
  const int t = query.rank() - 3, h = t + 1, d = t + 2;
  if (t < 0 || key.rank() != query.rank() || value.rank() != query.rank()) return false;
  const auto is_small = [&](const Type& x) {
    return x.dtype == query.dtype && x.size() > 0 && x.shape[d] <= kMaxDepth &&
           x.size() / x.shape[d] <= kMaxRows;
  };
  return ir::is_half(query.dtype) && is_small(query) && is_small(key) && is_small(value) &&
         query.shape[t] >= kMinQueries && query.shape[d] == key.shape[d] &&
         query.shape[h] % key.shape[h] == 0 &&
         ir::erased(key.shape, d) == ir::erased(value.shape, d) &&
         broadcasts_to(ir::sublist(key.shape, 0, t), query.shape);
}

/// The leading axes along which heads share no value.
AxisList examples_of(const Array& value) {
  AxisList examples = ir::range(0, value.rank() - 3);
  std::erase_if(examples, [&](int axis) { return value.shape(axis) == 1; });
  return examples;
}

/// A power of two for each example, that takes its cotangent to where neither it nor the scores'
/// cotangents, which are at most twice a sum of its products with values, leave the range of f16.
Array gain_for_f16(const Array& cotangent, const Array& value) {
  const AxisList examples = examples_of(value);
  const auto unit = [&](const Array& x, double least) {
    const Array size = where(isfinite(x), abs(ir::convert(x, f32)), 0);
    return ir::unit_for(
        maximum(ir::reduce(ScalarOp::kMax, size, ir::other_axes(x.rank(), examples)), least));
  };
  const auto depth = static_cast<double>(std::bit_ceil<std::uint64_t>(value.shape(-1)));
  return 0x1p12 / depth / unit(value, 1) / unit(cotangent, 0x1p-100);
}

Arrays narrowed(const Primitive& pullback, Arrays in) {
  ir::CompositeAttrs attrs = pullback.as<ir::CompositeAttrs>();
  const AttentionCall call(attrs.attributes);
  const DType dtype = in[0].dtype();
  const Array gain = dtype == f16 ? gain_for_f16(in.back(), in[2]) : Array();
  const auto gains = [&](const Array& x) {
    return ir::broadcast(gain, x.shape(), examples_of(in[2]));
  };
  if (dtype == f16) in.back() = in.back() * gains(in.back());
  in.back() = ir::convert(in.back(), dtype);
  attrs.attributes.resize(AttentionCall::kAttributes);
  const Arrays all = ir::composite(attrs, in, [&](Arrays args) {
    args.back() = ir::convert(args.back(), f32);
    const Arrays given = ir::inline_graph(*pullback.bodies[0], args);
    return ir::each(ir::range(0, 3), [&](int operand) {
      const int k = ir::position(call.wanted, operand);
      const Array& x = k >= 0 ? given[k] : args[operand];  // which nothing then reads
      return ir::convert(x, dtype == f16 ? f32 : dtype);
    });
  });
  return ir::each(ir::pick(all, call.wanted), [&](const Array& x) {
    return dtype == f16 ? x / gains(x) : ir::convert(x, f32);
  });
}

}  // namespace

AttentionCall::AttentionCall(const Shape& attributes)
    : causal(attributes[0] != 0),
      scale(std::bit_cast<double>(attributes[4])),
      wanted(attributes.begin() + kAttributes, attributes.end()) {
  if (attributes[1] != 0) offset = cotangent++;
  if (attributes[2] != 0) mask = cotangent++;
  if (attributes[3] != 0) bias = cotangent++;
}

bool has_attention_kernels(const Primitive& composite) {
  const auto& attrs = composite.as<ir::CompositeAttrs>();
  const Graph& body = *composite.bodies[0];
  if ((attrs.name != "attention" && attrs.name != "attention_pullback") || body.has_effects ||
      attrs.attributes.size() < AttentionCall::kAttributes) {
    return false;
  }
  const AttentionCall call(attrs.attributes);
  const Types in = body.param_types();
  if (ir::count(in) != call.cotangent + (attrs.is_pullback() ? 1 : 0) ||
      !fit_together(in[0], in[1], in[2]) || !std::isfinite(static_cast<float>(2 * call.scale))) {
    return false;
  }
  const int t = in[0].rank() - 3;
  const Shape batch = ir::sublist(in[0].shape, 0, t);
  const Shape pairs = ir::join(batch, Shape{in[0].shape[t + 1], in[0].shape[t], in[1].shape[t]});
  const auto covers_pairs = [&](int k, DType dtype) {
    return k < 0 ||
           (in[k].dtype == dtype && in[k].rank() == t + 3 && broadcasts_to(in[k].shape, pairs));
  };
  if (!covers_pairs(call.mask, boolean) || !covers_pairs(call.bias, f32) ||
      (call.offset >= 0 &&
       (in[call.offset].dtype != i32 || !broadcasts_to(in[call.offset].shape, batch)))) {
    return false;
  }
  Type out = in[0];
  out.shape.back() = in[2].shape.back();
  if (!attrs.is_pullback()) return body.result_types() == Types{out};
  const auto wide = [](const Type& type) { return Type{f32, type.shape}; };
  return in.back() == wide(out) &&
         std::ranges::all_of(call.wanted, [](int k) { return k >= 0 && k < 3; }) &&
         body.result_types() == ir::each(ir::pick(in, call.wanted), wide);
}

GraphPtr narrow_attention_pullbacks(const GraphPtr& graph) {
  return replace_op(graph, Op::kComposite, [](const Primitive& p, const Arrays& in) {
    return p.as<ir::CompositeAttrs>().is_pullback() ? narrowed(p, in) : ir::bind(p, in);
  });
}

}  // namespace weft::backends::cuda
