#include "ir/src/control/carry.h"

#include <algorithm>
#include <utility>

#include "ir/src/analysis/holds.h"
#include "ir/src/ops/operands.h"

namespace weft::ir {
namespace {

/// Tracing a step again traces its inner loops again, which is exponential in their depth. If its
/// carries only settle to their default dtype, the first trace will do: it computes a few scalars
/// with more digits than they need, which costs nothing beside a loop. That is not so if a number
/// may have taken a half type, which an array would have raised instead.
bool can_keep_trace(const Graph& step) {
  const auto has_half_type = [](const Type& type) { return is_half(type.dtype); };
  return (holds(step, Op::kScan) || holds(step, Op::kWhile)) &&
         std::ranges::none_of(step.types, has_half_type);
}

/// The step, converting each parameter from the type that is given for it.
GraphPtr taking(const Traced& step, const Types& params) {
  return build_graph(join(types_of(step.captures), params), [&](const Arrays& in) {
    return inline_graph(*step.graph, each(range(0, count(in)), [&](int i) {
      return convert(in[i], step.graph->types[i].dtype);
    }));
  });
}

}  // namespace

Carry::Carry(detail::FlatCall& step, const detail::Outline& initial, Types params,
             const Arrays& before)
    : given_(initial), first_(count(before)), params_(std::move(params)) {
  check_devices(step);
  carry_ = each(initial.leaves, [](const Array& x) {
    return is_scalar_number(x) ? without_known_value(x) : settled(x);
  });
  for (bool again = true; again;) {
    Arrays next;
    step_ = trace_like(join(before, carry_), params_, [&](const Arrays& in) {
      next = call_user(step, in);
      Arrays outputs = next;
      for (int i = 0; i < count(carry_); ++i) {
        if (!is_number(next[i])) continue;
        const DType dtype = carry_[i].dtype();
        if (is_number(carry_[i])) {
          outputs[i] = convert(next[i], exact_dtype(dtype));
        } else if (adopts(next[i], dtype)) {
          next[i] = outputs[i] = cast(next[i], dtype);
        }
      }
      return outputs;
    });
    again = false;
    bool only_settles = true;
    for (int i = 0; i < count(carry_); ++i) {
      const DType before_step = carry_[i].dtype();
      if (!follow(i, next[i])) continue;
      again = true;
      only_settles = only_settles && !is_number(carry_[i]) && carry_[i].dtype() == before_step;
    }
    if (again && only_settles && can_keep_trace(*step_.graph)) {
      step_.graph = taking(step_, params_);
      break;
    }
  }
}

bool Carry::follow(int i, const Array& next) {
  const Array now = carry_[i];
  const Type in{now.dtype(), params_[first_ + i].shape};
  const DType traced = step_.graph->types[count(step_.captures) + first_ + i].dtype;
  const bool is_free = is_scalar_number(given_.leaves[i]) && next.rank() == 0;
  if (is_free && is_number(now) && is_number(next)) {
    const DType dtype = common_dtype(Arrays{now, next});
    if (dtype != now.dtype()) carry_[i] = as_number(convert(now, exact_dtype(dtype)), dtype);
    params_[first_ + i].dtype = exact_dtype(dtype);
    return dtype != now.dtype() || traced != exact_dtype(dtype);
  }
  const bool takes_dtype = is_free && !is_key(next.dtype()) &&
                           (is_number(now) ? adopts(given_.leaves[i], next.dtype())
                                           : promote(in.dtype, next.dtype()) == next.dtype());
  if (takes_dtype) {
    carry_[i] = cast(given_.leaves[i], next.dtype());
    params_[first_ + i].dtype = next.dtype();
    return traced != next.dtype();
  }
  if (next.type() != in) {
    fail("the carry changes type: ", given_.paths[i], " goes in as ", in, " and comes out as ",
         next.type(), ".\n  Return the same shape and dtype from every step.");
  }
  return false;
}

Arrays Carry::initial() const { return each(carry_, exact); }

Traced Carry::trace_on_carry(detail::FlatCall& call) const {
  return trace_like(carry_, types_of(initial()),
                    [&](const Arrays& in) { return call_user(call, in); });
}

Arrays Carry::finish(Arrays outputs) const {
  for (int i = 0; i < count(carry_); ++i) {
    if (is_number(carry_[i])) outputs[i] = as_number(outputs[i], carry_[i].dtype());
  }
  return outputs;
}

}  // namespace weft::ir
