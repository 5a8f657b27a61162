#include "ir/src/control/carry.h"

#include <utility>

#include "ir/src/ops/operands.h"

namespace weft::ir {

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
    for (int i = 0; i < count(carry_); ++i) again = follow(i, next[i]) || again;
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
