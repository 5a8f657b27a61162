// The closed set of primitives, and what parameterises each.
//
// Each attribute struct lists its fields in `visit`, which drives hashing, printing and parsing. So
// it passes the members themselves. Stored text leaves out a field that has its default value: a
// field's name and default must never change, and a new field's default must mean what was before.
#pragma once

#include <weft/type.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <utility>
#include "ir/src/core/dtype.h"
#include "ir/src/core/scalar_op.h"

namespace weft::ir {

struct Graph;
using GraphPtr = std::shared_ptr<const Graph>;
using Types = std::vector<Type>;
using AxisList = std::vector<int>;

enum class Op : std::uint8_t {
  kConstant,         // ConstantAttrs
  kIota,             // IotaAttrs
  kMap,              // MapAttrs
  kBroadcast,        // BroadcastAttrs
  kReshape,          // ReshapeAttrs
  kTranspose,        // TransposeAttrs
  kSlice,            // SliceAttrs
  kConcat,           // AxisAttrs
  kReduce,           // ReduceAttrs
  kDot,              // DotAttrs
  kArgsort,          // AxisAttrs; i32, ascending, stable, NaN last, -0 equal to +0
  kGather,           // IndexAttrs
  kScatter,          // IndexAttrs
  kCollective,       // CollectiveAttrs
  kScan,             // ScanAttrs
  kWhile,            // WhileAttrs
  kCond,             // (i32 index, operands...); runs bodies[clamp(index)](operands...)
  kAssociativeScan,  // AssociativeScanAttrs
  kCall,             // runs bodies[0](inputs...)
  kComposite,        // CompositeAttrs
  kRemat,            // as kCall, but reverse mode recomputes its inside instead of saving it
  kCustom,           // CustomAttrs
  kSelf,             // SelfAttrs
  kEffect,           // EffectAttrs
  kExtension,        // ExtensionAttrs
};

inline constexpr int kOpCount = static_cast<int>(Op::kExtension) + 1;

const char* name(Op op);

struct NoAttrs {
  void visit(auto&& /*field*/) const {}
};

/// A scalar. Larger constants are captured, and arrive as arguments.
struct ConstantAttrs {
  Literal value;

  void visit(auto&& field) const { field("value", value); }
};

/// 0, 1, ..., size - 1, in i32, u32, i64 or u64.
struct IotaAttrs {
  DType dtype = i32;
  std::int64_t size = 0;

  void visit(auto&& field) const {
    field("dtype", dtype);
    field("size", size);
  }
};

/// An elementwise op.
///
/// Note [Labels]
///
/// A kOpaque with one of the last three fields set is a label. It passes through every transform
/// as the identity that it is, to be found by a later one, and is gone before lowering.
struct MapAttrs {
  ScalarOp op{};
  DType to = boolean;  // read by kConvert and kBitcast only

  std::string name;         // given by the user, for a remat policy to refer to
  bool saved = false;       // the nearest remat around it saves its operand
  std::int64_t budget = 0;  // its operand chooses a loop's schedule; see Note [Budgets]

  bool is_label() const { return !name.empty() || saved || budget > 0; }

  void visit(auto&& field) const {
    field("op", op);
    field("to", to);
    field("name", name);
    field("saved", saved);
    field("budget", budget);
  }
};

/// Adds axes. Operand axis i is result axis `axes[i]`, of the same length; `axes` ascends.
struct BroadcastAttrs {
  Shape shape;
  AxisList axes;

  void visit(auto&& field) const {
    field("shape", shape);
    field("axes", axes);
  }
};

struct ReshapeAttrs {
  Shape shape;

  void visit(auto&& field) const { field("shape", shape); }
};

/// Result axis i is operand axis `axes[i]`.
struct TransposeAttrs {
  AxisList axes;

  void visit(auto&& field) const { field("axes", axes); }
};

/// result[i] = operand[starts + steps * i], for i below `sizes`. A negative step flips.
struct SliceAttrs {
  Shape starts, sizes, steps;

  void visit(auto&& field) const {
    field("starts", starts);
    field("sizes", sizes);
    field("steps", steps);
  }
};

struct AxisAttrs {
  int axis = 0;

  void visit(auto&& field) const { field("axis", axis); }
};

/// Removes `axes` (ascending) with kAdd, kMul, kMax or kMin, in the operand's dtype. An empty
/// reduction gives the op's identity. Half types accumulate in f32, here and in kDot.
///
/// Note [Any lane]
///
/// vmap asks whether any lane of a mask is set only to skip work that changes nothing in the idle
/// ones, and says so with `any_lane`. So in a while loop whose test is that question, and whose
/// carries all have the lanes, any set of lanes may run by itself and stop when it is done.
struct ReduceAttrs {
  ScalarOp op{};
  AxisList axes;
  bool any_lane = false;  // see Note [Any lane]

  void visit(auto&& field) const {
    field("op", op);
    field("axes", axes);
    field("any_lane", any_lane);
  }
};

/// A sum of products. The result's axes are the batch axes, then the rest of the left operand's,
/// then the rest of the right's. Complex operands are not conjugated.
///
/// Note [Zero wins]
///
/// A value that a `where`, a mask or an idle lane discards may be NaN, and then meets a weight or a
/// derivative of zero. So each term of such a product is a kScale, in which the zero wins. That
/// differs from a plain product only where the plain one is NaN, so back ends compute the plain
/// one, and go over a NaN again with care.
struct DotAttrs {
  AxisList lhs_batch, rhs_batch, lhs_contract, rhs_contract;
  bool zero_wins = false;  // for inexact operands only

  void visit(auto&& field) const {
    field("lhs_batch", lhs_batch);
    field("rhs_batch", rhs_batch);
    field("lhs_contract", lhs_contract);
    field("rhs_contract", rhs_contract);
    field("zero_wins", zero_wins);
  }
};

/// Note [Gather and scatter]
///
///   gather(operand, indices...) -> windows
///   scatter(operand, windows, indices...) -> the operand, updated
///
/// There is one index array (i32 or i64) for each of `axes`, at least one, and all have the same
/// shape I. Each position in I selects a window of the operand, of shape `sizes`:
///   - on `axes[k]` it starts at `indices[k]`; negative indices do not wrap;
///   - on `operand_batch[k]` it is the one element at the position's coordinate `index_batch[k]`;
///   - on every other axis it is the whole axis.
/// `windows` has the shape I followed by `sizes` without the `operand_batch` axes.
/// A window that does not fit is moved until it does; or, with `drop`, a gather reads zeros for
/// all of it and a scatter skips all of it. A scatter takes its windows in row-major order of I.
/// One that adds keeps its sums as Note [Accumulators] says.
struct IndexAttrs {
  AxisList axes;
  Shape sizes;  // one for each operand axis; 1 on the batch axes
  AxisList operand_batch, index_batch;
  bool drop = false;
  bool add = false;     // a scatter adds to the operand instead of overwriting it
  bool unique = false;  // a promise that no two of the windows that fit overlap
  bool once = false;    // and that no other step of the scan around it has these elements

  /// How many windows may land on one element, given the shape I.
  std::int64_t rivals(const Shape& positions) const;

  void visit(auto&& field) const {
    field("axes", axes);
    field("sizes", sizes);
    field("operand_batch", operand_batch);
    field("index_batch", index_batch);
    field("drop", drop);
    field("add", add);
    field("unique", unique);
    field("once", once);
  }
};

/// Says which named axis is meant; see Note [Named axes]. Empty text means none.
struct AxisName {
  std::string text;
  int hides = 0;  // how many axes around this one have the same text
  int ranks = 0;  // if its lanes are processes, the number of their Transport; see Note [Ranks]

  bool operator==(const AxisName&) const = default;
};

/// Joins the `size` lanes of a named axis. kSum, kMax and kMin reduce their operand over the lanes,
/// and kGather stacks it along a new first axis. kIndex takes none: it is the lane's i32 number.
/// kScatter and kAllToAll take a row for each lane, and give it the sum or the stack of its rows.
/// kPermute gives lane i the operand of lane `sources[i]`, or zeros for -1.
struct CollectiveAttrs {
  enum class Kind : std::uint8_t {
    kSum,
    kMax,
    kMin,
    kGather,
    kIndex,
    kScatter,
    kAllToAll,
    kPermute
  };

  Kind kind = Kind::kSum;
  AxisName axis;
  std::int64_t size = 0;
  AxisList sources;
  bool ordered =
      false;  // set by a back end: it is a message, and keeps its place as an effect does

  bool takes_rows() const { return kind == Kind::kScatter || kind == Kind::kAllToAll; }
  void visit(auto&& field) const {
    field("kind", kind);
    field("axis", axis.text);
    field("hides", axis.hides);
    field("size", size);
    field("sources", sources);
    field("ranks", axis.ranks);
    field("ordered", ordered);
  }
};

const char* name(CollectiveAttrs::Kind kind);

/// How reverse mode should checkpoint a scan; nothing else reads it. At most one field is set.
struct Checkpointing {
  bool automatic = false;
  std::int64_t steps = 0;
  std::int64_t bytes = 0;

  bool is_on() const { return automatic || steps > 0 || bytes > 0; }
};

/// (consts..., carry..., xs...) -> (carry..., ys...). bodies[0] has the same signature for one
/// step; xs and ys are stacked along axis 0.
struct ScanAttrs {
  std::int64_t length = 0;
  int num_consts = 0;
  int num_carry = 0;
  bool reverse = false;
  bool parallel = false;  // set by lowering: there is no carry, and steps should run concurrently
  Checkpointing checkpoint;

  void visit(auto&& field) const {
    field("length", length);
    field("num_consts", num_consts);
    field("num_carry", num_carry);
    field("reverse", reverse);
    field("parallel", parallel);
    field("checkpoint", checkpoint.automatic);
    field("checkpoint_steps", checkpoint.steps);
    field("checkpoint_bytes", checkpoint.bytes);
  }
};

/// (consts..., carry...) -> (carry...). The test, bodies[0], and the step, bodies[1], both take
/// all the inputs.
struct WhileAttrs {
  int num_consts = 0;

  void visit(auto&& field) const { field("num_consts", num_consts); }
};

/// (consts..., xs...) -> the running combinations along axis 0. bodies[0] takes (consts...,
/// so far..., next...), each without that axis. With `reverse` it runs from the last element.
struct AssociativeScanAttrs {
  int num_consts = 0;
  bool reverse = false;

  void visit(auto&& field) const {
    field("num_consts", num_consts);
    field("reverse", reverse);
  }
};

/// Note [Composites]
///
/// A call with a name. Its body defines it, so it needs no rules: a transform uses the body, and
/// the name is lost. Where the name survives, a back end may put a better kernel in its place.
///
/// Further leading axes on every operand and result are batch axes, and an attribute counts axes
/// from the end. So the name survives a vmap of all the operands.
///
/// One that `recomputes` keeps its name under every vmap, with an axis of length 1 on what the
/// examples share, and in reverse mode, which saves only its operands. Its pullback is a composite
/// too: NAME_pullback takes the operands and then the results' cotangents, and gives the cotangents
/// of some operands, whose numbers follow the attributes. Cotangents are f32 at least.
struct CompositeAttrs {
  static constexpr const char* kPullback = "_pullback";

  std::string name;
  Shape attributes;
  bool recomputes = false;

  bool is_pullback() const { return name.ends_with(kPullback); }
  void visit(auto&& field) const {
    field("name", name);
    field("attributes", attributes);
    field("recomputes", recomputes);
  }
};

/// Note [Custom rules]
///
/// bodies[0] takes all the inputs, (consts..., args...), and computes the outputs. The other bodies
/// are rules, which only differentiation reads: every other pass must leave them, and the
/// equation's signature, as they are.
///
///   kJvp        bodies[1]: (consts..., args..., tangents...) -> (outputs..., tangents...)
///   kVjp        bodies[1]: (consts..., args...) -> (outputs..., residuals...)
///               bodies[2]: (consts..., residuals..., cotangents...) -> the args' cotangents
///   kBatched    bodies[1] is the function for one example, and bodies[0] is its vmap over `size`
///               examples at `in_axes`, with every output batched on axis 0. Its derivative is the
///               vmap of the derivative of bodies[1]. Batching a recursive rule at once would
///               never end. An input before those in `in_axes` is the mask of active examples.
///   kTranspose  A map that is linear in the args and known only by its transpose,
///               bodies[1]: (consts..., cotangents...) -> the args' cotangents. It lives between
///               the stages of reverse mode and is never run; bodies[0] just gives the types.
///   kLinear     bodies[0] is linear in the args, and bodies[1] is its adjoint, so the transpose is
///               the same equation with the two exchanged. If it is a solver, bodies[2] is the map
///               that it inverts and bodies[3] the adjoint of that; the derivative with respect to
///               the consts then comes from those, and otherwise from bodies[0].
///
/// A rule that calls its own function holds a kSelf, which means the nearest kJvp or kVjp around
/// it that has the same `level`, with that equation's consts. Differentiation substitutes it when
/// it takes the rule out, so a kSelf never reaches a back end.
struct CustomAttrs {
  enum class Kind : std::uint8_t { kJvp, kVjp, kBatched, kTranspose, kLinear };

  Kind kind = Kind::kJvp;
  int num_consts = 0;
  int level = 0;  // how many functions' rules were being traced around this one's
  std::int64_t size = 0;
  AxisList in_axes;  // -1 for an input that the examples share
  AxisName axis;     // which a kBatched binds in bodies[1]

  void visit(auto&& field) const {
    field("kind", kind);
    field("num_consts", num_consts);
    field("level", level);
    field("size", size);
    field("in_axes", in_axes);
    field("axis", axis.text);
    field("hides", axis.hides);
  }
};

const char* name(CustomAttrs::Kind kind);

/// (anchor, args...) -> results; see Note [Custom rules]. The anchor is any value of the rule's
/// trace. Capturing it tells an inner jit that what it traced means nothing outside that rule.
struct SelfAttrs {
  int level = 0;
  Types results;

  void visit(auto&& field) const {
    field("level", level);
    field("results", results);
  }
};

/// Note [Effects]
///
///   effect(when, operands...) -> nothing
///
/// It happens once for each element of the bool `when` that is set. That is a scalar, but for an
/// axis for each vmap around it. Each operand begins with the same axes, or with 1 where the lanes
/// share it.
///
/// Nothing uses an effect, so it and every equation that runs one (`has_effects`) stay by other
/// means: `finish` and pruning keep them, and no pass merges them, moves them out of a loop or past
/// each other, or tiles them. Whatever computes a value for a second time takes it from a graph
/// that has been through `without_effects`.
///
/// A callback's first operand is a u64 that stands for its C++ function (effects.h). The function
/// is thus an argument, as a captured array is: programs that differ in nothing else share their
/// code, and no cache keeps it alive.
struct EffectAttrs {
  enum class Kind : std::uint8_t { kPrint, kAssertion, kCallback };

  Kind kind = Kind::kPrint;
  std::string format;  // of a print or an assertion; see debug/format.h
  // An assertion's line is part of what it does, so unlike an equation's it is hashed and stored.
  std::string file;
  int line = 0;

  /// The first input that is printed, or given to the callback.
  int first_operand() const { return kind == Kind::kCallback ? 2 : 1; }

  void visit(auto&& field) const {
    field("kind", kind);
    field("format", format);
    field("file", file);
    field("line", line);
  }
};

const char* name(EffectAttrs::Kind kind);

/// A primitive defined outside the library, as the IR and the back ends see it.
class Extension {
 public:
  Extension();
  Extension(const Extension&) = delete;
  Extension& operator=(const Extension&) = delete;
  virtual ~Extension() = default;

  virtual const char* name() const = 0;
  virtual Types infer(const Types& inputs) const = 0;
  /// Runs the host kernel on row-major buffers that do not overlap the outputs. May throw.
  virtual void run(const Types& input_types, std::span<const void* const> inputs,
                   const Types& output_types, std::span<void* const> outputs) const = 0;

  /// Unique within the process.
  std::uint64_t id() const { return id_; }

 private:
  std::uint64_t id_;
};

using ExtensionPtr = std::shared_ptr<const Extension>;

struct ExtensionAttrs {
  ExtensionPtr extension;

  void visit(auto&& field) const { field("primitive", extension); }
};

using Attrs =
    std::variant<NoAttrs, ConstantAttrs, IotaAttrs, MapAttrs, BroadcastAttrs, ReshapeAttrs,
                 TransposeAttrs, SliceAttrs, AxisAttrs, ReduceAttrs, DotAttrs, IndexAttrs,
                 CollectiveAttrs, ScanAttrs, WhileAttrs, AssociativeScanAttrs, CompositeAttrs,
                 CustomAttrs, SelfAttrs, EffectAttrs, ExtensionAttrs>;

/// An op with everything but its operands.
struct Primitive {
  Op op{};
  Attrs attrs;
  std::vector<GraphPtr> bodies;

  template <class A>
  const A& as() const {
    return std::get<A>(attrs);
  }
  bool is_call() const { return op == Op::kCall || op == Op::kComposite; }
  /// A call or a remat, like this one, of another function.
  Primitive around(GraphPtr body) const {
    return {is_call() ? Op::kCall : op, {}, {std::move(body)}};
  }
  bool is(ScalarOp scalar) const { return op == Op::kMap && as<MapAttrs>().op == scalar; }
};

/// The shape rule: checks the inputs, and gives the outputs' types.
Types infer(const Primitive& primitive, const Types& inputs);

/// Fails unless the lengths are not negative and the array's size in bytes fits in 63 bits.
void check_size(const Type& type);

/// What kReduce gives for no elements.
Literal identity_of(ScalarOp reduction, DType dtype);

/// The type with a new leading axis, and without its leading axis.
Type stacked(const Type& type, std::int64_t length);
Type unstacked(const Type& type);

/// The op with which a collective reduces, which is kAdd for those that do not.
ScalarOp reduction_of(CollectiveAttrs::Kind kind);

}  // namespace weft::ir
