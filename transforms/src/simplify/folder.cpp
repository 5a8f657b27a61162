#include "transforms/src/simplify/folder.h"

#include <utility>

#include "ir/src/analysis/holds.h"
#include "ir/src/core/origin.h"
#include "ir/src/core/thresholds.h"

namespace weft::transforms {

using namespace ir;

namespace {

Fingerprint key_of(const Primitive& primitive, const Arrays& inputs) {
  Vars operands = each(inputs, var_of);
  if (primitive.is(ScalarOp::kAdd) || primitive.is(ScalarOp::kMul) ||
      primitive.is(ScalarOp::kScale)) {
    std::sort(operands.begin(), operands.end());
  }
  Fingerprint key;
  key.mix(primitive);
  key.mix(operands);
  // Merged with the user's read, one made for idle lanes would have `checked` blame their indices.
  const Origin* origin = call_site().origin;
  key.mix(primitive.op == Op::kGather && origin != nullptr && origin->role == Role::kIdleWrite);
  return key;
}

Shape part_ends(const Primitive& primitive, const Arrays& inputs) {
  if (primitive.op != Op::kConcat) return {};
  std::int64_t end = 0;
  const int axis = primitive.as<AxisAttrs>().axis;
  return each(inputs, [&](const Array& part) { return end += part.shape()[axis]; });
}

}  // namespace

bool must_repeat(const Primitive& primitive) {
  return primitive.is(ScalarOp::kOpaque) || holds_effects(primitive) || holds_pullback(primitive);
}

Arrays Folder::emit(const Primitive& primitive, const Arrays& inputs) {
  if (must_repeat(primitive)) return fold(primitive, inputs);
  const Fingerprint key = key_of(primitive, inputs);
  if (const auto earlier = emitted_.find(key); earlier != emitted_.end()) return earlier->second;
  Arrays outputs = fold(primitive, inputs);
  emitted_[key] = outputs;
  return outputs;
}

Arrays Folder::emit(const Graph& graph, const Arrays& arguments) {
  return rewrite(graph, arguments,
                 [&](const Equation& equation, const Arrays& in) { return emit(equation, in); });
}

Arrays Folder::fold(const Primitive& p, const Arrays& in) {
  const auto or_keep = [&](Replacement better) {
    return Arrays{better ? *std::move(better) : record(p, in)};
  };
  switch (p.op) {
    case Op::kConstant:
    case Op::kIota: return {record(p, in)};
    case Op::kMap: return or_keep(fold_map(*this, p, in));
    case Op::kBroadcast: return or_keep(fold_broadcast(*this, p.as<BroadcastAttrs>(), in[0]));
    case Op::kReshape: return or_keep(fold_reshape(*this, p.as<ReshapeAttrs>().shape, in[0]));
    case Op::kTranspose: return or_keep(fold_transpose(*this, p.as<TransposeAttrs>().axes, in[0]));
    case Op::kSlice: return or_keep(fold_slice(*this, p.as<SliceAttrs>(), in[0]));
    case Op::kConcat: return or_keep(fold_concat(*this, p.as<AxisAttrs>().axis, in));
    case Op::kGather: return or_keep(fold_gather(*this, p, in));
    case Op::kScatter: return or_keep(fold_scatter(*this, p.as<IndexAttrs>(), in));
    case Op::kDot: return or_keep(fold_dot(*this, p.as<DotAttrs>(), in));
    case Op::kScan: return fold_scan(*this, p, in);
    case Op::kWhile: return fold_while(*this, p, in);
    case Op::kCond: return fold_cond(*this, p, in);
    case Op::kCall: return fold_call(p, in);
    case Op::kRemat: return fold_remat(*this, p, in);
    case Op::kAssociativeScan:
    case Op::kComposite:
    case Op::kCustom: return fold_inside(p, in);
    case Op::kReduce:
    case Op::kArgsort:
    case Op::kCollective:
    case Op::kSelf:
    case Op::kEffect:
    case Op::kExtension: return ir::bind(p, in);
  }
  unreachable("op");
}

Array Folder::record(const Primitive& primitive, const Arrays& inputs) {
  Array output = bind_one(primitive, inputs);
  definitions_.push_back({primitive, inputs, part_ends(primitive, inputs)});
  definition_of_[var_of(output)] = &definitions_.back();
  return output;
}

Array Folder::constant(const Literal& value) {
  return emit({Op::kConstant, ConstantAttrs{value}}, {})[0];
}

Array Folder::broadcast(const Array& x, const Shape& shape, const AxisList& axes) {
  return emit({Op::kBroadcast, BroadcastAttrs{shape, axes}}, {x})[0];
}

Array Folder::reshape(const Array& x, const Shape& shape) {
  return emit({Op::kReshape, ReshapeAttrs{shape}}, {x})[0];
}

Array Folder::transpose(const Array& x, const AxisList& axes) {
  return emit({Op::kTranspose, TransposeAttrs{axes}}, {x})[0];
}

Array Folder::slice(const Array& x, const SliceAttrs& attrs) {
  if (slice_depth_ == kShortSearch) return record({Op::kSlice, attrs}, {x});
  ++slice_depth_;
  Array result = emit({Op::kSlice, attrs}, {x})[0];
  --slice_depth_;
  return result;
}

Array Folder::zeros(const Type& type) {
  return broadcast(constant({type.dtype, 0}), type.shape, {});
}

const Definition* Folder::made_by(Op op, const Array& x) const {
  const auto found = definition_of_.find(var_of(x));
  return found != definition_of_.end() && found->second->op == op ? found->second : nullptr;
}

std::optional<Literal> Folder::uniform_value(const Array& x) const {
  const Definition* repeated = made_by(Op::kBroadcast, x);
  const Definition* scalar = made_by(Op::kConstant, repeated != nullptr ? repeated->inputs[0] : x);
  if (scalar == nullptr) return std::nullopt;
  return scalar->as<ConstantAttrs>().value;
}

Array Folder::sink(const Array& x) const {
  for (const Op op : {Op::kConstant, Op::kIota, Op::kBroadcast}) {
    if (const Definition* made = made_by(op, x)) {
      return bind_one(*made, each(made->inputs, [&](const Array& input) { return sink(input); }));
    }
  }
  return x;
}

}  // namespace weft::transforms
