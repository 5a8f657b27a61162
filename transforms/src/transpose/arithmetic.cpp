// The transposes of elementwise ops, sums and products.
#include "ir/src/trace/accumulation.h"
#include "transforms/src/transpose/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

Array conjugate(const Array& x) {
  return is_complex(x.dtype()) ? ir::map(ScalarOp::kConj, {x}) : x;
}

/// Whether the op's transpose only moves its cotangent, or changes its sign.
bool keeps_width(ScalarOp op) {
  return op == ScalarOp::kAdd || op == ScalarOp::kSub || op == ScalarOp::kNeg ||
         op == ScalarOp::kConj || op == ScalarOp::kSelect || op == ScalarOp::kStopGradient ||
         op == ScalarOp::kOpaque;
}

/// The linear operand of a product, which may have only one.
int linear_factor(const Inputs& in) {
  if (in.is_linear(0) && in.is_linear(1)) fail_nonlinear("a product of two tangents");
  return in.is_linear(0) ? 0 : 1;
}

/// One operand of a kDot, and which of its axes do what.
struct Factor {
  AxisList batch, contract, free;

  Factor(AxisList batch_axes, AxisList contract_axes, int rank)
      : batch(std::move(batch_axes)),
        contract(std::move(contract_axes)),
        free(other_axes(rank, join(batch, contract))) {}

  /// The axes of this operand that are contracted with `other`'s, in the order of those.
  AxisList contract_as_in(const Factor& other) const {
    AxisList sorted = other.contract;
    std::sort(sorted.begin(), sorted.end());
    return each(sorted, [&](int axis) { return contract[position(other.contract, axis)]; });
  }
};

}  // namespace

void transpose_map(const MapAttrs& attrs, const Inputs& in, Cotangent& output) {
  const Array sum = output.take();
  const Array ct = keeps_width(attrs.op) ? sum : convert(sum, accumulator(output.type().dtype));
  const auto zero = [&] { return filled(ct.type(), 0); };
  const auto factor = [&](int i) { return conjugate(accumulable(in.values[i])); };
  switch (attrs.op) {
    case ScalarOp::kNeg:
    case ScalarOp::kConj:
    case ScalarOp::kStopGradient:
    case ScalarOp::kOpaque: return in.add(0, ir::map(attrs.op, {ct}));
    case ScalarOp::kAdd: return in.add({ct, ct});
    case ScalarOp::kSub: return in.add({ct, ir::map(ScalarOp::kNeg, {ct})});
    case ScalarOp::kMul:
    case ScalarOp::kScale: {
      const int i = linear_factor(in);
      return in.add(i, ir::map(ScalarOp::kScale, {ct, factor(1 - i)}));
    }
    case ScalarOp::kDiv:
    case ScalarOp::kUnscale:
      if (in.is_linear(1)) break;
      return in.add(0, ir::map(ScalarOp::kUnscale, {ct, factor(1)}));
    case ScalarOp::kSelect:
      if (in.is_linear(0)) break;
      in.add(1, ir::map(attrs.op, {in.values[0], ct, zero()}));
      return in.add(2, ir::map(attrs.op, {in.values[0], zero(), ct}));
    case ScalarOp::kConvert:
      if (!is_inexact(attrs.to) || !is_inexact(in.type(0).dtype)) break;
      return in.add(0, convert(ct, accumulator(in.type(0).dtype)));
    case ScalarOp::kReal: return in.add(0, ir::map(ScalarOp::kComplex, {ct, zero()}));
    case ScalarOp::kImag: return in.add(0, ir::map(ScalarOp::kComplex, {zero(), ct}));
    case ScalarOp::kComplex:
      return in.add({ir::map(ScalarOp::kReal, {ct}), ir::map(ScalarOp::kImag, {ct})});
    case ScalarOp::kSign:
    case ScalarOp::kAbs:
    case ScalarOp::kFloor:
    case ScalarOp::kCeil:
    case ScalarOp::kRound:
    case ScalarOp::kSqrt:
    case ScalarOp::kRsqrt:
    case ScalarOp::kExp:
    case ScalarOp::kExpm1:
    case ScalarOp::kLog:
    case ScalarOp::kLog1p:
    case ScalarOp::kSin:
    case ScalarOp::kCos:
    case ScalarOp::kTan:
    case ScalarOp::kTanh:
    case ScalarOp::kSigmoid:
    case ScalarOp::kErf:
    case ScalarOp::kErfInv:
    case ScalarOp::kNot:
    case ScalarOp::kFloorDiv:
    case ScalarOp::kRemainder:
    case ScalarOp::kPow:
    case ScalarOp::kMax:
    case ScalarOp::kMin:
    case ScalarOp::kAtan2:
    case ScalarOp::kAnd:
    case ScalarOp::kOr:
    case ScalarOp::kXor:
    case ScalarOp::kShiftLeft:
    case ScalarOp::kShiftRight:
    case ScalarOp::kEqual:
    case ScalarOp::kNotEqual:
    case ScalarOp::kLess:
    case ScalarOp::kLessEqual:
    case ScalarOp::kBitcast:
    case ScalarOp::kThreefry:
    case ScalarOp::kPhiloxHigh:
    case ScalarOp::kPhiloxLow: break;
  }
  fail_nonlinear(info(attrs.op).name);
}

void transpose_reduce(const ReduceAttrs& attrs, const Inputs& in, const Array& ct) {
  if (attrs.op != ScalarOp::kAdd) fail_nonlinear(cat("a reduction with ", info(attrs.op).name));
  const Type& x = in.type(0);
  in.add(0, ir::broadcast(ct, x.shape, other_axes(x.rank(), attrs.axes)));
}

// The cotangent takes the linear operand's side, so that a matrix product needs no transposing.
void transpose_dot(const DotAttrs& attrs, const Inputs& in, const Array& ct) {
  const Factor lhs(attrs.lhs_batch, attrs.lhs_contract, in.type(0).rank());
  const Factor rhs(attrs.rhs_batch, attrs.rhs_contract, in.type(1).rank());
  const AxisList ct_batch = range(0, count(lhs.batch));
  const int first_of_rhs = count(lhs.batch) + count(lhs.free);
  const int side = linear_factor(in);
  const Factor& own = side == 0 ? lhs : rhs;
  const Factor& other = side == 0 ? rhs : lhs;
  const AxisList summed =
      side == 0 ? range(first_of_rhs, ct.rank()) : range(count(lhs.batch), first_of_rhs);
  // The product is f32 for half types, as more may be added to it. A GPU is fastest if its factors
  // were only widened, so the cotangent is rounded to bf16. It might leave the range of f16.
  const DType dtype = in.type(side).dtype;
  const Array given = accumulable(convert(ct, dtype == f16 ? f32 : dtype));
  const Array known = accumulable(conjugate(in.values[1 - side]));
  // The operands go in the order that leaves the factor's last axis last.
  const int last = in.type(side).rank() - 1;
  const bool free_last = contains(own.batch, last) ? side == 1 : contains(own.free, last);
  const Array product =
      free_last
          ? ir::dot(known, given, {other.batch, ct_batch, other.free, summed, /*zero_wins=*/true})
          : ir::dot(given, known, {ct_batch, other.batch, summed, other.free, /*zero_wins=*/true});
  const AxisList axes = free_last ? join(own.batch, own.contract_as_in(other), own.free)
                                  : join(own.batch, own.free, own.contract_as_in(other));
  in.add(side, ir::transpose(product, inverse_permutation(axes)));
}

}  // namespace weft::transforms
