// The type of each primitive's outputs. Public ops word their own errors for the common mistakes;
// these checks catch the rest, and are the verifier's authority. They are also all that stands
// between parsed text and generated code, so they take no attribute on trust.
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/form.h"
#include "ir/src/core/format.h"
#include "ir/src/core/graph.h"
#include "ir/src/core/limits.h"

namespace weft::ir {
namespace {

void check_axes(const AxisList& axes, const Type& of) {
  Mask seen(of.rank());
  for (const int axis : axes) {
    if (axis < 0 || axis >= of.rank()) fail("axis ", axis, " is out of range for ", of, ".");
    if (seen[axis]) fail("axis ", axis, " appears twice in ", axes, ".");
    seen[axis] = true;
  }
}

void check_kind(const Type& type, Kinds kinds) {
  if (!is(type.dtype, kinds)) fail("not defined for ", type, ".\n  Convert it with astype.");
}

void check_same(const char* what, const Types& wanted, const Types& given) {
  if (wanted != given) fail(what, " should be ", wanted, ", not ", given, ".");
}

void check_not_negative(const char* what, std::int64_t number) {
  if (number < 0) fail(what, " is ", number, ", but must not be negative.");
}

void check_one_for_each_axis(const char* what, const Shape& list, const Type& of) {
  if (count(list) != of.rank())
    fail(what, " ", list, " must have one entry for each axis of ", of, ".");
}

Type infer_map(const MapAttrs& attrs, const Types& in) {
  check_count("the number of operands", count(in), {info(attrs.op).arity, info(attrs.op).arity});
  check_not_negative("budget", attrs.budget);
  for (const Type& type : in) {
    if (type.shape != in[0].shape) fail("the shapes of ", in[0], " and ", type, " differ.");
  }
  const auto dtypes = each(in, [](const Type& type) { return type.dtype; });
  const DType dtype = result_dtype(attrs.op, dtypes, attrs.to);
  if (attrs.is_label() && attrs.op != ScalarOp::kOpaque) fail("only an opaque can be a label.");
  if (attrs.budget > 0 && in[0] != Type{i32, {}}) fail("a budget cannot label ", in[0], ".");
  return {dtype, in[0].shape};
}

Type infer_broadcast(const BroadcastAttrs& attrs, const Type& x) {
  Type result{x.dtype, attrs.shape};
  check_axes(attrs.axes, result);
  if (!std::is_sorted(attrs.axes.begin(), attrs.axes.end()) ||
      pick(attrs.shape, attrs.axes) != x.shape) {
    fail("cannot broadcast ", x, " to ", attrs.shape, " along axes ", attrs.axes, ".");
  }
  return result;
}

Type infer_reshape(const ReshapeAttrs& attrs, const Type& x) {
  Type result{x.dtype, attrs.shape};
  check_size(result);
  if (result.size() != x.size()) fail("cannot reshape ", x, " to ", attrs.shape, ".");
  return result;
}

Type infer_slice(const SliceAttrs& attrs, const Type& x) {
  check_one_for_each_axis("starts", attrs.starts, x);
  check_one_for_each_axis("sizes", attrs.sizes, x);
  check_one_for_each_axis("steps", attrs.steps, x);
  for (int i = 0; i < x.rank(); ++i) {
    check_not_negative("a size", attrs.sizes[i]);
    if (attrs.steps[i] == 0) fail("the step on axis ", i, " is 0.");
    if (attrs.sizes[i] == 0) continue;
    std::int64_t last = 0;
    if (__builtin_mul_overflow(attrs.sizes[i] - 1, attrs.steps[i], &last) ||
        __builtin_add_overflow(attrs.starts[i], last, &last)) {
      fail("the slice in steps of ", attrs.steps[i], " leaves axis ", i, " of ", x, ".");
    }
    if (std::min(attrs.starts[i], last) < 0 || std::max(attrs.starts[i], last) >= x.shape[i]) {
      fail("the slice from ", attrs.starts[i], " to ", last, " leaves axis ", i, " of ", x, ".");
    }
  }
  return {x.dtype, attrs.sizes};
}

Type infer_concat(int axis, const Types& in) {
  Type result = in.at(0);
  check_axes({axis}, result);
  result.shape[axis] = 0;
  for (const Type& part : in) {
    if (part.dtype != result.dtype || part.rank() != result.rank() ||
        erased(part.shape, axis) != erased(result.shape, axis)) {
      fail("cannot join ", in[0], " and ", part, " along axis ", axis,
           ".\n  The other axes must match.");
    }
    if (__builtin_add_overflow(result.shape[axis], part.shape[axis], &result.shape[axis])) {
      fail("the joined array has too many elements to address.");
    }
  }
  return result;
}

Type infer_reduce(const ReduceAttrs& attrs, const Type& x) {
  if (attrs.op != ScalarOp::kAdd && attrs.op != ScalarOp::kMul && attrs.op != ScalarOp::kMax &&
      attrs.op != ScalarOp::kMin) {
    fail("the op must be add, mul, max or min, not ", info(attrs.op).name, ".");
  }
  if (!std::ranges::is_sorted(attrs.axes)) fail("the axes ", attrs.axes, " must ascend.");
  check_axes(attrs.axes, x);
  check_kind(x, info(attrs.op).accepts);
  return {x.dtype, pick(x.shape, other_axes(x.rank(), attrs.axes))};
}

Type infer_dot(const DotAttrs& attrs, const Type& a, const Type& b) {
  const AxisList left = join(attrs.lhs_batch, attrs.lhs_contract);
  const AxisList right = join(attrs.rhs_batch, attrs.rhs_contract);
  check_axes(left, a);
  check_axes(right, b);
  check_kind(a, kNumberKinds);
  if (a.dtype != b.dtype || attrs.lhs_batch.size() != attrs.rhs_batch.size() ||
      pick(a.shape, left) != pick(b.shape, right)) {
    fail("axes ", left, " of ", a, " do not match axes ", right, " of ", b, ".");
  }
  return {a.dtype, join(pick(a.shape, attrs.lhs_batch), pick(a.shape, other_axes(a.rank(), left)),
                        pick(b.shape, other_axes(b.rank(), right)))};
}

Type infer_windows(const IndexAttrs& attrs, const Type& operand, const Types& indices) {
  check_count("the number of indices", count(indices), {count(attrs.axes), count(attrs.axes)});
  check_one_for_each_axis("sizes", attrs.sizes, operand);
  const Shape& positions = indices[0].shape;
  for (const Type& index : indices) {
    if (index.dtype != i32 && index.dtype != i64)
      fail("an index must be i32 or i64, not ", index, ".");
    if (index.shape != positions) fail("the shapes of ", indices[0], " and ", index, " differ.");
  }
  check_axes(join(attrs.axes, attrs.operand_batch), operand);
  check_axes(attrs.index_batch, indices[0]);
  if (pick(operand.shape, attrs.operand_batch) != pick(positions, attrs.index_batch)) {
    fail("axes ", attrs.operand_batch, " of ", operand, " do not match axes ", attrs.index_batch,
         " of ", indices[0], ".");
  }
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (!contains(attrs.axes, axis)) {
      const std::int64_t size = contains(attrs.operand_batch, axis) ? 1 : operand.shape[axis];
      if (attrs.sizes[axis] != size)
        fail("the window's size on axis ", axis, " must be ", size, ".");
    } else if (attrs.sizes[axis] < 0 || attrs.sizes[axis] > operand.shape[axis]) {
      fail("a window of ", attrs.sizes[axis], " does not fit axis ", axis, " of ", operand, ".");
    }
  }
  const AxisList kept = other_axes(operand.rank(), attrs.operand_batch);
  return {operand.dtype, join(positions, pick(attrs.sizes, kept))};
}

Type infer_scatter(const IndexAttrs& attrs, const Types& in) {
  check_same("the update", {infer_windows(attrs, in.at(0), sublist(in, 2))}, {in.at(1)});
  if (attrs.add) check_kind(in[0], kNumberKinds);
  return in[0];
}

Types steps_of(const Types& stacks, std::int64_t length) {
  return each(stacks, [&](const Type& type) {
    if (type.rank() == 0 || type.shape[0] != length)
      fail(type, " does not have ", length, " steps.");
    return unstacked(type);
  });
}

Types infer_scan(const ScanAttrs& attrs, const Graph& body, const Types& in) {
  check_not_negative("length", attrs.length);
  check_count("num_consts", attrs.num_consts, {0, count(in)});
  check_count("num_carry", attrs.num_carry,
              {0, std::min(count(in) - attrs.num_consts, count(body.results))});
  check_not_negative("checkpoint_steps", attrs.checkpoint.steps);
  check_not_negative("checkpoint_bytes", attrs.checkpoint.bytes);
  const int first_x = attrs.num_consts + attrs.num_carry;
  if (attrs.parallel && attrs.num_carry > 0) fail("a parallel scan cannot have a carry.");
  check_same("the step's arguments", body.param_types(),
             join(sublist(in, 0, first_x), steps_of(sublist(in, first_x), attrs.length)));
  Types out = body.result_types();
  check_same("the carry", sublist(in, attrs.num_consts, first_x), sublist(out, 0, attrs.num_carry));
  for (int i = attrs.num_carry; i < count(out); ++i) out[i] = stacked(out[i], attrs.length);
  return out;
}

void check_sources(const CollectiveAttrs& attrs) {
  const std::int64_t wanted = attrs.kind == CollectiveAttrs::Kind::kPermute ? attrs.size : 0;
  if (count(attrs.sources) != wanted) fail("there must be ", wanted, " sources.");
  Mask sends(attrs.sources.size());
  for (const int source : attrs.sources) {
    if (source == -1) continue;
    if (source < 0 || source >= attrs.size || sends[source])
      fail("the source ", source, " is no lane, or is named twice.");
    sends[source] = true;
  }
}

Type infer_collective(const CollectiveAttrs& attrs, const Types& in) {
  const int arity = attrs.kind == CollectiveAttrs::Kind::kIndex ? 0 : 1;
  check_count("the number of operands", count(in), {arity, arity});
  check_not_negative("size", attrs.size);
  check_not_negative("hides", attrs.axis.hides);
  if (attrs.axis.text.empty()) fail("the axis needs a name.");
  check_sources(attrs);
  if (attrs.takes_rows() && (in[0].rank() == 0 || in[0].shape[0] != attrs.size)) {
    fail("takes a row for each of the ", attrs.size, " lanes of \"", attrs.axis.text, "\", not ",
         in[0], ".\n  Reshape it, so that its first axis has that length.");
  }
  switch (attrs.kind) {
    using enum CollectiveAttrs::Kind;
    case kIndex: check_positions_fit(attrs.size, i32); return {i32, {}};
    case kGather: return stacked(in[0], attrs.size);
    case kAllToAll:
    case kPermute: return in[0];
    default: check_kind(in[0], info(reduction_of(attrs.kind)).accepts);
  }
  return attrs.takes_rows() ? unstacked(in[0]) : in[0];
}

Types infer_call(const Graph& body, const Types& in) {
  check_same("the arguments", body.param_types(), in);
  return body.result_types();
}

void check_rule(const Graph& rule, const Types& arguments, const Types& results) {
  check_same("a rule's arguments", arguments, rule.param_types());
  check_same("a rule's results", results, rule.result_types());
}

void check_example(const CustomAttrs& attrs, const Graph& example, const Types& in,
                   const Types& out) {
  check_not_negative("size", attrs.size);
  check_not_negative("hides", attrs.axis.hides);
  check_count("the number of operands", count(in),
              {count(attrs.in_axes), count(attrs.in_axes) + 1});
  const int first = count(in) - count(attrs.in_axes);
  if (first == 1) check_same("the mask", {{boolean, {attrs.size}}}, {in[0]});
  Types arguments = sublist(in, first);
  for (int i = 0; i < count(arguments); ++i) {
    const int axis = attrs.in_axes[i];
    if (axis == -1) continue;
    check_axes({axis}, arguments[i]);
    if (arguments[i].shape[axis] != attrs.size) {
      fail("axis ", axis, " of ", arguments[i], " does not have ", attrs.size, " examples.");
    }
    arguments[i].shape = erased(arguments[i].shape, axis);
  }
  check_rule(example, arguments, steps_of(out, attrs.size));
}

/// See Note [Custom rules] for the signatures.
Types infer_custom(const Primitive& custom, const Types& in) {
  using Kind = CustomAttrs::Kind;
  const auto& attrs = custom.as<CustomAttrs>();
  const bool is_solver = attrs.kind == Kind::kLinear && count(custom.bodies) > 2;
  const int num_bodies = is_solver ? 4 : attrs.kind == Kind::kVjp ? 3 : 2;
  check_count("the number of bodies", count(custom.bodies), {num_bodies, num_bodies});
  check_count("num_consts", attrs.num_consts, {0, count(in)});
  const bool binds_no_self = attrs.kind == Kind::kTranspose || attrs.kind == Kind::kLinear;
  check_count("level", attrs.level, {binds_no_self ? -1 : 0, binds_no_self ? -1 : kMaxBodyDepth});
  if (attrs.kind != Kind::kBatched && !attrs.axis.text.empty()) {
    fail("only a custom of kind batched can bind an axis.");
  }
  Types out = infer_call(*custom.bodies[0], in);
  const Types consts = sublist(in, 0, attrs.num_consts);
  const Types args = sublist(in, attrs.num_consts);
  const Graph& rule = *custom.bodies[1];
  switch (attrs.kind) {
    case Kind::kJvp: check_rule(rule, join(in, args), join(out, out)); break;
    case Kind::kVjp: {
      const Types residuals =
          sublist(rule.result_types(), std::min(out.size(), rule.results.size()));
      check_rule(rule, in, join(out, residuals));
      check_rule(*custom.bodies[2], join(consts, residuals, out), args);
      break;
    }
    case Kind::kBatched: check_example(attrs, rule, in, out); break;
    case Kind::kTranspose: check_rule(rule, join(consts, out), args); break;
    case Kind::kLinear:
      for (const Type& type : join(args, out)) {
        if (!is_inexact(type.dtype)) fail("a linear map takes and gives floats, not ", type, ".");
      }
      check_rule(rule, join(consts, out), args);
      if (!is_solver) break;
      check_rule(*custom.bodies[2], join(consts, out), args);
      check_rule(*custom.bodies[3], in, out);
      break;
  }
  return out;
}

Types infer_while(const Primitive& loop, const Types& in) {
  check_count("num_consts", loop.as<WhileAttrs>().num_consts, {0, count(in)});
  Types carry = sublist(in, loop.as<WhileAttrs>().num_consts);
  check_same("the test's result", {{boolean, {}}}, infer_call(*loop.bodies.at(0), in));
  check_same("the carry", carry, infer_call(*loop.bodies.at(1), in));
  return carry;
}

Types infer_cond(const Primitive& cond, const Types& in) {
  check_same("the index", {{i32, {}}}, {in.at(0)});
  Types out = cond.bodies.at(0)->result_types();
  for (const GraphPtr& branch : cond.bodies) {
    check_same("a branch's results", out, infer_call(*branch, sublist(in, 1)));
  }
  return out;
}

Types infer_associative_scan(const Primitive& scan, const Types& in) {
  const int num_consts = scan.as<AssociativeScanAttrs>().num_consts;
  check_count("num_consts", num_consts, {0, count(in) - 1});
  Types xs = sublist(in, num_consts);
  check_axes({0}, xs[0]);
  if (scan.bodies.at(0)->has_effects) {
    fail("the combining function prints, asserts, calls back or is checked, but how often it runs ",
         "is not fixed.\n  Use scan, put `checked` around the whole, or look at the results.");
  }
  const Types elements = steps_of(xs, xs[0].shape[0]);
  check_same("the combination", elements,
             infer_call(*scan.bodies.at(0), join(sublist(in, 0, num_consts), elements, elements)));
  return xs;
}

void check_effect(const EffectAttrs& attrs, const Types& in) {
  if (count(in) < attrs.first_operand()) fail("the effect has too few inputs.");
  const Type& when = in[0];
  if (when.dtype != boolean) fail("an effect's condition must be bool, not ", when, ".");
  for (const Type& operand : in) {
    for (int axis = 0; axis < when.rank(); ++axis) {
      if (axis >= operand.rank() ||
          (operand.shape[axis] != when.shape[axis] && operand.shape[axis] != 1)) {
        fail(operand, " does not have the lanes of ", when, ".");
      }
    }
  }
  if (attrs.kind == EffectAttrs::Kind::kCallback) {
    check_same("the callback", {{u64, Shape(when.rank(), 1)}}, {in[1]});
  } else {
    check_format(attrs.format, count(in) - 1);
  }
}

Types infer_unchecked(const Primitive& p, const Types& in) {
  switch (p.op) {
    case Op::kConstant: return {{p.as<ConstantAttrs>().value.dtype, {}}};
    case Op::kIota: {
      const auto& [dtype, size] = p.as<IotaAttrs>();
      if (!is_integer(dtype) || byte_width(dtype) < 4) fail("cannot count in ", dtype, ".");
      check_positions_fit(size, dtype);
      return {{dtype, {size}}};
    }
    case Op::kMap: return {infer_map(p.as<MapAttrs>(), in)};
    case Op::kBroadcast: return {infer_broadcast(p.as<BroadcastAttrs>(), in.at(0))};
    case Op::kReshape: return {infer_reshape(p.as<ReshapeAttrs>(), in.at(0))};
    case Op::kTranspose: {
      const AxisList& axes = p.as<TransposeAttrs>().axes;
      check_axes(axes, in.at(0));
      if (count(axes) != in[0].rank()) fail(axes, " is not an order of the axes of ", in[0], ".");
      return {{in[0].dtype, pick(in[0].shape, axes)}};
    }
    case Op::kSlice: return {infer_slice(p.as<SliceAttrs>(), in.at(0))};
    case Op::kConcat: return {infer_concat(p.as<AxisAttrs>().axis, in)};
    case Op::kReduce: return {infer_reduce(p.as<ReduceAttrs>(), in.at(0))};
    case Op::kDot: return {infer_dot(p.as<DotAttrs>(), in.at(0), in.at(1))};
    case Op::kArgsort:
      check_axes({p.as<AxisAttrs>().axis}, in.at(0));
      check_kind(in[0], kOrderedKinds);
      return {{i32, in[0].shape}};
    case Op::kGather: return {infer_windows(p.as<IndexAttrs>(), in.at(0), sublist(in, 1))};
    case Op::kScatter: return {infer_scatter(p.as<IndexAttrs>(), in)};
    case Op::kCollective: return {infer_collective(p.as<CollectiveAttrs>(), in)};
    case Op::kScan: return infer_scan(p.as<ScanAttrs>(), *p.bodies.at(0), in);
    case Op::kWhile: return infer_while(p, in);
    case Op::kCond: return infer_cond(p, in);
    case Op::kAssociativeScan: return infer_associative_scan(p, in);
    case Op::kCall:
    case Op::kComposite:
    case Op::kRemat: return infer_call(*p.bodies.at(0), in);
    case Op::kCustom: return infer_custom(p, in);
    case Op::kSelf:
      check_count("level", p.as<SelfAttrs>().level, {0, kMaxBodyDepth});
      return p.as<SelfAttrs>().results;
    case Op::kEffect: check_effect(p.as<EffectAttrs>(), in); return {};
    case Op::kExtension:
      if (p.as<ExtensionAttrs>().extension == nullptr) fail("the primitive is not named.");
      return p.as<ExtensionAttrs>().extension->infer(in);
  }
  unreachable("op");
}

}  // namespace

void check_size(const Type& type) {
  if (type.rank() > kMaxRank) fail("an array may have ", kMaxRank, " axes, not ", type.rank(), ".");
  std::int64_t bytes = byte_width(type.dtype);
  for (const std::int64_t length : type.shape) {
    if (length < 0) fail("the shape ", type.shape, " has a negative length.");
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(length, 1), &bytes)) {
      fail(type, " has too many elements to address.");
    }
  }
}

Types infer(const Primitive& primitive, const Types& inputs) {
  check_form(primitive, count(inputs));
  Types outputs = infer_unchecked(primitive, inputs);
  for (const Type& type : outputs) check_size(type);
  return outputs;
}

}  // namespace weft::ir
