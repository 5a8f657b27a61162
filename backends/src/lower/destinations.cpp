// The part of Frame that finds where a value will end up. See Note [Updating in place].
//
// The search follows a value forwards through whatever keeps its elements in place: reshapes,
// transposes, in-place updates and concatenations. Each destination is handed out at most once.
#include <algorithm>

#include "backends/src/lower/frame.h"
#include "backends/src/lower/library_products.h"

namespace weft::backends {
namespace {

/// A carry smaller than this stays in its worker's own scratch, off its neighbours' cache lines.
constexpr std::int64_t kMinSharedCarryBytes = kCpu.near_bytes / kCpu.cache_ways;

}  // namespace

/// Whether a carry is better off in a buffer of its own, at the price of one copy after the loop.
bool Frame::keeps_carry_private(Var v) const {
  return swaps_last_axes(type(v)) ||
         (plan_.in_parallel_loop() && type(v).bytes() < kMinSharedCarryBytes);
}

std::optional<View> Frame::claim(const std::optional<Offer>& offer, const Request& request) {
  if (!offer || (request.content && reads_across(request.content, offer->view))) {
    return std::nullopt;
  }
  if (offer->index >= 0) {
    (offer->concat < 0 ? claimed_ : reservations_.at(offer->concat).claimed)[offer->index] = true;
  }
  return offer->view;
}

std::optional<View> Frame::claim_destination(Var v, const Request& request) {
  return claim(find_destination(v, request), request);
}

std::optional<Frame::Offer> Frame::find_destination(Var v, Request request) {
  if (!plan_.options().reuse_buffers || request.hops > ir::kLongSearch || type(v).size() == 0) {
    return std::nullopt;
  }
  const Uses& uses = uses_[v];
  for (const int slot : uses.slots) {
    if (std::optional<Offer> offer = offer_result(slot, request)) return offer;
  }
  // The last users come first, as only they can update it in place. Further on, one path is
  // followed, but for concatenations, where a path ends.
  const bool is_first_hop = request.hops++ == 0;
  for (int i = 1; i <= std::min(ir::count(uses.equations), ir::kLongSearch); ++i) {
    const Equation& user = *order_[uses.equations[uses.equations.size() - i]];
    if (i > (is_first_hop ? ir::kShortSearch : 1) && user.op != Op::kConcat) continue;
    if (&user == current_ || user.outputs.empty() || values_[user.outputs[0]].expr) continue;
    if (std::optional<Offer> offer = offer_through(user, v, request)) return offer;
  }
  return std::nullopt;
}

std::optional<Frame::Offer> Frame::offer_result(int slot, const Request& request) {
  if (claimed_[slot] || !plan_.options().reuse_buffers) return std::nullopt;
  for (const Var reader : live_readers(destinations_[slot].base.buffer)) {
    if (reader != request.moving) return std::nullopt;
  }
  return Offer{destinations_[slot], slot};
}

std::optional<Frame::Offer> Frame::offer_through(const Equation& user, Var v, Request request) {
  if (user.op == Op::kConcat) return offer_part(user, v, request);
  if (const Var updated = updated_from(user, v); updated >= 0) {
    if (user.op != Op::kScatter && keeps_carry_private(v)) return std::nullopt;
    request.whole |= user.op != Op::kScatter;
    return find_destination(updated, request);
  }
  if (user.op != Op::kReshape && user.op != Op::kTranspose) {
    const std::optional<View> factor = allocate_as_factor(*this, v, user);
    return factor ? std::optional(Offer{*factor}) : std::nullopt;
  }
  const Var result = user.outputs[0];
  const bool scrambled =
      user.op == Op::kReshape && request.transposed && type(result).rank() < type(v).rank();
  request.transposed |= user.op == Op::kTranspose;
  std::optional<Offer> offer = find_destination(result, request);
  // Axes that are moved together and then merged must be together in memory, or be copied.
  if (!offer && scrambled) offer = Offer{plan_.allocate(type(result))};
  if (!offer) return std::nullopt;
  const ExprPtr there = load(offer->view);
  const ExprPtr here = user.op == Op::kReshape
                           ? reshaped(there, type(result).shape, type(v).shape)
                           : move_axes(there, user.as<ir::TransposeAttrs>().axes, type(v).rank());
  if (!here) return std::nullopt;
  offer->view = here->view;
  return offer;
}

std::optional<Frame::Offer> Frame::offer_part(const Equation& concat, Var v,
                                              const Request& request) {
  if (request.whole) return std::nullopt;
  const Reservation& reserved = reservation(concat, request.hops);
  const int part = ir::position(concat.inputs, v);
  if (reserved.claimed[part]) return std::nullopt;
  return Offer{reserved.parts[part], part, concat.outputs[0]};
}

Frame::Reservation Frame::reserve(const Equation& concat, const std::optional<View>& destination) {
  const Type& whole = type(concat.outputs[0]);
  const View view = destination ? *destination : plan_.allocate_for_vectors(whole);
  const int axis = concat.as<ir::AxisAttrs>().axis;
  ir::SliceAttrs slice{Shape(whole.rank(), 0), {}, Shape(whole.rank(), 1)};
  std::vector<View> parts;
  for (const Var part : concat.inputs) {
    slice.sizes = type(part).shape;
    parts.push_back(sliced(load(view), slice)->view);
    slice.starts[axis] += slice.sizes[axis];
  }
  return {view, parts, Mask(parts.size())};
}

Frame::Reservation& Frame::reservation(const Equation& concat, int hops) {
  const Var v = concat.outputs[0];
  if (!reservations_.contains(v)) {
    Reservation made = reserve(concat, claim_destination(v, {.hops = hops}));
    reservations_.emplace(v, std::move(made));
  }
  return reservations_.at(v);
}

void Frame::define_concat(const Equation& equation) {
  Reservation reserved = reservation(equation, 0);
  for (int i = 0; i < ir::count(equation.inputs); ++i) {
    // Something else ended up in a part's place, and may still be needed.
    if (reserved.claimed[i] && !holds(reserved.parts[i], equation.inputs[i])) {
      reserved = reserve(equation, std::nullopt);
    }
  }
  for (int i = 0; i < ir::count(equation.inputs); ++i) {
    const Var part = equation.inputs[i];
    if (holds(reserved.parts[i], part)) continue;
    if (values_[part].expr->is_stored()) plan_.note_copy(type(part).bytes());
    write(reserved.parts[i], part);
  }
  define(equation.outputs[0], {load(reserved.view), true});
}

void Frame::place_results(Var v) {
  for (const int slot : uses_[v].slots) {
    if (holds(destinations_[slot], v)) continue;
    // Small matrices are computed a lane each. Turning them afterwards beats storing lane by lane.
    if (values_[v].expr->reduces && type(v).rank() > 2 && swaps_last_axes(type(v)) &&
        destinations_[slot].strides.back() == 1)
      evict(v);
    const ExprPtr x = values_[v].expr;
    const bool moves = !x->is_stored() && compact_type(v) == type(v);
    const Request request{x, moves ? v : -1};
    const std::optional<View> view = claim(offer_result(slot, request), request);
    if (!view) continue;
    write(*view, v);
    if (moves) {
      define(v, {load(*view), true});
    } else {
      if (x->is_stored()) plan_.note_copy(type(v).bytes());
      written_[slot] = true;
      --uses_[v].left;
    }
  }
}

}  // namespace weft::backends
