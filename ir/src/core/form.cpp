#include "ir/src/core/form.h"

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"

namespace weft::ir {

Form form_of(Op op) {
  constexpr auto kExactly = [](int n) { return Form::Count{n, n}; };
  constexpr auto kAtLeast = [](int n) { return Form::Count{n}; };
  switch (op) {
    case Op::kConstant: return {ConstantAttrs{}, kExactly(0)};
    case Op::kIota: return {IotaAttrs{}, kExactly(0)};
    case Op::kMap: return {MapAttrs{}, kAtLeast(1)};
    case Op::kBroadcast: return {BroadcastAttrs{}, kExactly(1)};
    case Op::kReshape: return {ReshapeAttrs{}, kExactly(1)};
    case Op::kTranspose: return {TransposeAttrs{}, kExactly(1)};
    case Op::kSlice: return {SliceAttrs{}, kExactly(1)};
    case Op::kConcat: return {AxisAttrs{}, kAtLeast(1)};
    case Op::kReduce: return {ReduceAttrs{}, kExactly(1)};
    case Op::kDot: return {DotAttrs{}, kExactly(2)};
    case Op::kArgsort: return {AxisAttrs{}, kExactly(1)};
    case Op::kGather: return {IndexAttrs{}, kAtLeast(2)};
    case Op::kScatter: return {IndexAttrs{}, kAtLeast(3)};
    case Op::kCollective: return {CollectiveAttrs{}, {0, 1}};
    case Op::kScan: return {ScanAttrs{}, kAtLeast(0), kExactly(1)};
    case Op::kWhile: return {WhileAttrs{}, kAtLeast(0), kExactly(2)};
    case Op::kCond: return {NoAttrs{}, kAtLeast(1), kAtLeast(1)};
    case Op::kAssociativeScan: return {AssociativeScanAttrs{}, kAtLeast(1), kExactly(1)};
    case Op::kCall:
    case Op::kRemat: return {NoAttrs{}, kAtLeast(0), kExactly(1)};
    case Op::kComposite: return {CompositeAttrs{}, kAtLeast(1), kExactly(1)};
    case Op::kCustom: return {CustomAttrs{}, kAtLeast(0), {2, 4}};
    case Op::kSelf: return {SelfAttrs{}, kAtLeast(1)};
    case Op::kEffect: return {EffectAttrs{}, kAtLeast(1)};
    case Op::kExtension: return {ExtensionAttrs{}, kAtLeast(0)};
  }
  unreachable("op");
}

void check_form(const Primitive& primitive, int num_operands) {
  const Form form = form_of(primitive.op);
  check_count("the number of operands", num_operands, form.operands);
  check_count("the number of bodies", count(primitive.bodies), form.bodies);
}

void check_count(const char* what, int given, Form::Count allowed) {
  const auto [least, most] = allowed;
  if (given >= least && given <= most) return;
  fail(what, " is ", given, ", but must be ",
       least == most                ? cat(least)
       : most == Form::Count{}.most ? cat("at least ", least)
                                    : cat("from ", least, " to ", most),
       ".");
}

}  // namespace weft::ir
