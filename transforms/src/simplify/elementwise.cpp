// Folding rules for elementwise ops.
#include "ir/src/array/device.h"
#include "transforms/src/simplify/folder.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// op(x, value) is x for every real x, and so is op(value, x) if the op commutes.
struct Identity {
  ScalarOp op;
  Kinds kinds;
  double value;
  bool commutes;
};

// For floats it is -0 that adds nothing, since -0 + 0 is 0. As an integer it reads as 0.
constexpr Identity kIdentities[] = {  // NOLINT(modernize-avoid-c-arrays): the rows give the size.
    {ScalarOp::kAdd, kRealKinds, -0.0, true},
    {ScalarOp::kSub, kRealKinds, 0, false},
    {ScalarOp::kMul, kRealKinds, 1, true},
    {ScalarOp::kDiv, kFloatKind, 1, false},
    {ScalarOp::kAnd, kBoolKind, 1, true},
    {ScalarOp::kOr, kBitwiseKinds, 0, true},
    {ScalarOp::kXor, kBitwiseKinds, 0, true},
    {ScalarOp::kShiftLeft, kIntegerKinds, 0, false},
    {ScalarOp::kShiftRight, kIntegerKinds, 0, false}};

Replacement drop_identity(const Folder& folder, ScalarOp op, const Arrays& in) {
  for (const Identity& row : kIdentities) {
    if (row.op != op || !is(in[0].dtype(), row.kinds)) continue;
    const Literal identity = make_literal(in[0].dtype(), row.value);
    if (folder.uniform_value(in[1]) == identity) return in[0];
    if (row.commutes && folder.uniform_value(in[0]) == identity) return in[1];
  }
  return std::nullopt;
}

Replacement decide_select(const Folder& folder, const Arrays& in) {
  if (const auto condition = folder.uniform_value(in[0])) return in[condition->bits != 0 ? 1 : 2];
  if (var_of(in[1]) == var_of(in[2])) return in[1];
  return std::nullopt;
}

/// Whether converting to `via` and back gives every value of `from` again.
bool survives(DType from, DType via) {
  if (from == boolean) return true;
  if (is_integer(from)) return is_integer(via) && byte_width(via) >= byte_width(from);
  return is_float(from) && is_float(via) && byte_width(via) > byte_width(from);
}

/// An op that undoes the one that made its operand.
Replacement cancel(const Folder& folder, const MapAttrs& attrs, const Array& x) {
  const Definition* inner = folder.made_by(Op::kMap, x);
  if (inner == nullptr || !inner->is(attrs.op)) return std::nullopt;
  const Array& source = inner->inputs[0];
  const DType from = source.dtype();
  const bool undoes =
      attrs.op == ScalarOp::kNeg || attrs.op == ScalarOp::kNot || attrs.op == ScalarOp::kConj ||
      (attrs.op == ScalarOp::kConvert && attrs.to == from && survives(from, x.dtype())) ||
      // A bitcast has derivative zero, which cancelling a pair of them would lose.
      (attrs.op == ScalarOp::kBitcast && attrs.to == from && !is_inexact(from));
  return undoes ? Replacement(source) : std::nullopt;
}

/// Arithmetic on scalar constants, if every back end would agree on its bits.
Replacement evaluate(Folder& folder, const Primitive& map, const Arrays& in) {
  const ScalarOp op = map.as<MapAttrs>().op;
  if (!info(op).exact || op == ScalarOp::kOpaque) return std::nullopt;
  for (const Array& x : in) {
    if (folder.made_by(Op::kConstant, x) == nullptr || is_complex(x.dtype())) return std::nullopt;
  }
  const Arrays operands = each(in, [&](const Array& x) {
    return Array::from_bytes(x.type(),
                             &folder.made_by(Op::kConstant, x)->as<ConstantAttrs>().value.bits);
  });
  const Array result = engine.run_now(map, operands, infer(map, types_of(in)))[0];
  return folder.constant(load_literal(result.dtype(), data_of(result)));
}

/// If every operand repeats along some axis, computes the result once and repeats that.
Replacement map_before_broadcast(Folder& folder, const Primitive& map, const Arrays& in) {
  const Shape& shape = in[0].shape();
  Mask varies(shape.size());
  const auto broadcasts =
      each(in, [&](const Array& x) { return folder.made_by(Op::kBroadcast, x); });
  for (const Definition* broadcast : broadcasts) {
    if (broadcast == nullptr) return std::nullopt;
    for (const int axis : broadcast->as<BroadcastAttrs>().axes) varies[axis] = true;
  }
  const AxisList axes = filter(range(0, count(shape)), varies);
  if (axes.size() == shape.size()) return std::nullopt;
  const Arrays operands = each(broadcasts, [&](const Definition* broadcast) {
    const AxisList own =
        each(broadcast->as<BroadcastAttrs>().axes, [&](int axis) { return position(axes, axis); });
    return folder.broadcast(broadcast->inputs[0], pick(shape, axes), own);
  });
  return folder.broadcast(folder.emit(map, operands)[0], shape, axes);
}

}  // namespace

Replacement fold_map(Folder& folder, const Primitive& map, const Arrays& in) {
  const auto& attrs = map.as<MapAttrs>();
  Replacement better = count(in) == 1                  ? cancel(folder, attrs, in[0])
                       : count(in) == 2                ? drop_identity(folder, attrs.op, in)
                       : attrs.op == ScalarOp::kSelect ? decide_select(folder, in)
                                                       : std::nullopt;
  if (!better) better = evaluate(folder, map, in);
  if (!better) better = map_before_broadcast(folder, map, in);
  return better;
}

}  // namespace weft::transforms
