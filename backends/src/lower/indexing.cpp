// Gathers and scatters: loads and stores at a computed offset. See Note [Gather and scatter].
//
// The offset is always clamped into the operand. A window that must be dropped is then a select,
// of zero for a gather and of the old contents for a scatter, so there is no branch.
#include "backends/src/lower/rules.h"
#include "backends/src/passes/expand.h"

namespace weft::backends {
namespace {

/// A scalar index this cheap is computed again by each kernel that uses it.
constexpr int kMaxInlinedIndexCost = 12;

/// A window this large shares the cost of loading its offset among enough elements.
constexpr std::int64_t kMinTabulatedWindow = ir::kClearGain * kCpu.line_elements();

/// Formulas over the windows' axes.
struct Windows {
  ExprPtr elements;
  ExprPtr fits;  // null if every window is to be used
};

void prepare_indices(Frame& frame, const Vars& indices) {
  for (const Var v : indices) {
    const Expr& index = *frame[v].expr;
    if (index.reduces || index.cost > kMaxInlinedIndexCost) frame.stored(v);
  }
}

Windows locate(const Frame& frame, const ir::IndexAttrs& attrs, const Shape& operand,
               const View& memory, const Vars& indices, const Shape& windows) {
  const int index_rank = frame.type(indices[0]).rank();
  ExprPtr offset;
  ExprPtr fits;
  for (int k = 0; k < ir::count(indices); ++k) {
    const int axis = attrs.axes[k];
    const ExprPtr wanted = converted(
        move_axes(frame[indices[k]].expr, ir::range(0, index_rank), ir::count(windows)), i64);
    const ExprPtr start = apply(ScalarOp::kMin, i64,
                                {apply(ScalarOp::kMax, i64, {wanted, literal(i64, 0)}),
                                 literal(i64, operand[axis] - attrs.sizes[axis])});
    const ExprPtr step = apply(ScalarOp::kMul, i64, {start, literal(i64, memory.strides[axis])});
    const ExprPtr inside = apply(ScalarOp::kEqual, boolean, {start, wanted});
    offset = offset ? apply(ScalarOp::kAdd, i64, {offset, step}) : step;
    fits = fits ? apply(ScalarOp::kAnd, boolean, {fits, inside}) : inside;
  }

  View view = memory;
  view.strides =
      ir::join(Shape(index_rank),
               ir::pick(memory.strides, ir::other_axes(ir::count(operand), attrs.operand_batch)));
  for (int k = 0; k < ir::count(attrs.index_batch); ++k) {
    view.strides[attrs.index_batch[k]] = memory.strides[attrs.operand_batch[k]];
  }
  for (int axis = 0; axis < ir::count(windows); ++axis) {
    if (windows[axis] == 1) view.strides[axis] = 0;
  }
  return {load(view, offset), attrs.drop ? fits : nullptr};
}

/// The same load, with its offsets worked out once and kept in a table.
ExprPtr tabulated(PlanBuilder& plan, const ExprPtr& elements, const Shape& positions, int rank) {
  const Type table{i64, ir::join(positions, Shape(rank - positions.size(), 1))};
  const ExprPtr offsets = load(plan.allocate(table));
  plan.emit_hoisted(table.shape, {offsets, elements->args[0]});
  return load(elements->view, offsets);
}

ExprPtr if_it_fits(const Windows& windows, const ExprPtr& value, const ExprPtr& otherwise) {
  if (!windows.fits) return value;
  return apply(ScalarOp::kSelect, value->dtype, {windows.fits, value, otherwise});
}

}  // namespace

void lower_gather(Frame& frame, const Equation& equation) {
  const Var operand = equation.inputs[0];
  const Vars indices = ir::sublist(equation.inputs, 1);
  const Type& type = frame.type(equation.outputs[0]);
  prepare_indices(frame, indices);
  const View memory = frame.indexable(operand);
  Windows windows = locate(frame, equation.as<ir::IndexAttrs>(), frame.type(operand).shape, memory,
                           indices, type.shape);
  // Windows that overlap stay where they are, so each element's address is found many times.
  const Type& positions = frame.type(indices[0]);
  if (type.size() > frame.type(operand).size() &&
      type.size() >= kMinTabulatedWindow * positions.size()) {
    windows.elements = tabulated(frame.plan(), windows.elements, positions.shape, type.rank());
  }
  frame.define(equation.outputs[0],
               {if_it_fits(windows, windows.elements, literal(ir::Literal{type.dtype}))});
}

void lower_scatter(Frame& frame, const Equation& equation) {
  const auto& attrs = equation.as<ir::IndexAttrs>();
  const Var operand = equation.inputs[0];
  const Var update = equation.inputs[1];
  const Vars indices = ir::sublist(equation.inputs, 2);
  const Type& type = frame.type(update);
  if (type.size() == 0) return frame.define(equation.outputs[0], frame[operand]);

  const Mask serial = serial_axes(attrs, type.shape, frame.plan().machine().threads_per_worker > 1);
  // Points that run one at a time would deny a product its register tile.
  if (frame[update].expr->reduces && ir::contains(serial, true)) frame.stored(update);
  prepare_indices(frame, indices);

  const View memory = frame.define_as_update(equation.outputs[0], operand);
  const Windows windows =
      locate(frame, attrs, frame.type(operand).shape, memory, indices, type.shape);
  // Even among unique windows, one that is dropped writes back what it found.
  ir::IndexAttrs colliding = attrs;
  colliding.unique = false;
  ExprPtr value = frame[update].expr;
  if (attrs.add) value = apply(ScalarOp::kAdd, type.dtype, {windows.elements, value});
  frame.plan().emit(type.shape, {windows.elements, if_it_fits(windows, value, windows.elements)},
                    serial, serial_axes(colliding, type.shape, /*has_threads=*/true));
}

}  // namespace weft::backends
