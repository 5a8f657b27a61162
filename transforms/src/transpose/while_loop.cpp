// The transpose of a while loop, which has saved nothing but its inputs.
//
// The transposed steps need the known carry of each trip, from the last to the first, and shapes
// are static. So the trips are counted, and then replayed from a fixed number of checkpoints.
//
// To reach trip t, the replay keeps a checkpoint at each trip whose number is t with some of its
// low bits cleared. For t = 0b1011 those are 0, 0b1000, 0b1010 and 0b1011. No two of them have the
// same lowest set bit, so that bit names the slot. Once trip t is transposed, the checkpoint at t
// less its lowest bit is still there, and is the nearest one below t - 1. Over T trips this replays
// about T log2(T) / 2 steps.
//
// It is all one flat loop that either replays a step or transposes one. Under vmap, nested loops
// would make every example wait for each other's long replays. And being an ordinary while loop,
// the result can be differentiated again.
#include "ir/src/ops/ops.h"

#include "ir/src/analysis/subgraph.h"
#include "ir/src/control/bind.h"
#include "ir/src/core/origin.h"
#include "transforms/src/carries/feedback.h"
#include "transforms/src/transpose/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// The last slot holds trip 0, and the one before it serves every multiple of kSpan. A longer loop
/// goes back to trip 0 once in each span, which adds less than the logarithm does up to about 100
/// million trips.
constexpr int kSlots = 24;
constexpr std::int64_t kSpan = std::int64_t{1} << (kSlots - 2);

/// The lowest set bit of a trip's number, or kSpan if that is lower.
Array lowest_bit(const Array& trip) {
  const Array capped = trip | kSpan;
  return capped & -capped;
}

/// log2 of the lowest bit, read from the exponent that it has as a float.
Array slot_of(const Array& trip) {
  return (ir::bitcast(convert(lowest_bit(trip), f32), i32) >> 23) - 127;
}

IndexAttrs one_slot(const Array& slots) {
  return {.axes = {0}, .sizes = stacked(unstacked(slots.type()), 1).shape, .drop = true};
}

Array load(const Array& slots, const Array& slot) {
  return ir::reshape(ir::gather(slots, {slot}, one_slot(slots)), erased(slots.shape(), 0));
}

/// Does nothing if `slot` is out of range.
Array store(const Array& slots, const Array& slot, const Array& value) {
  const OriginScope origin(Role::kOwnIndex);
  return ir::scatter(slots, broadcast_axis(value, 0, 1), {slot}, one_slot(slots));
}

struct State {
  Array remaining;     // how many trips are still to be transposed
  Array trip;          // the one whose carry is `known`
  Arrays known;        // the part of the carry that is not linear
  Arrays checkpoints;  // kSlots of each of those
  Arrays cotangents;   // see carried_cotangents

  Arrays flat() const { return join(Arrays{remaining, trip}, known, checkpoints, cotangents); }

  static State from(const Arrays& flat, std::size_t num_known) {
    return {flat[0], flat[1], sublist(flat, 2, 2 + num_known),
            sublist(flat, 2 + num_known, 2 + 2 * num_known), sublist(flat, 2 + 2 * num_known)};
  }
};

class Replay {
 public:
  Replay(const Primitive& loop, const Inputs& in, const Arrays& cts)
      : step_(loop.bodies[1]), num_consts_(loop.as<WhileAttrs>().num_consts) {
    const Mask linear = reach({step_, count(cts), {num_consts_}}, in.linear(),
                              [](const Equation& /*any*/) { return true; });
    consts_ = sublist(in.values, 0, num_consts_);
    is_known_ = each(sublist(linear, num_consts_), std::logical_not());
    const Vars params = filter(range(0, step_->num_params), linear, false);
    known_test_ = subgraph(*loop.bodies[0], params, loop.bodies[0]->results);
    known_step_ = subgraph(*step_, params, filter(step_->results, is_known_));
    carried_ = carried_cotangents(loop, linear, in.part(0, num_consts_), cts);
  }

  const Passed& carried() const { return carried_; }

  /// Takes the carried cotangents from after the last trip to before the first.
  Arrays run(const Arrays& init, const Arrays& cotangents) const {
    const Arrays known = filter(init, is_known_);
    const Arrays checkpoints =
        each(known, [](const Array& x) { return broadcast_axis(x, 0, kSlots); });
    const State start{count_trips(known), constant(i64, 0), known, checkpoints, cotangents};
    const auto test = [](const Arrays& flat) { return Arrays{flat[0] > 0}; };
    const auto step = [&](const Arrays& flat) {
      const State state = State::from(flat, known.size());
      const Traced forward = ir::trace({}, [&](const Arrays&) { return replay(state).flat(); });
      const Traced back = ir::trace({}, [&](const Arrays&) { return retreat(state).flat(); });
      return bind_cond(convert(state.trip == state.remaining - 1, i32), {forward, back}, {});
    };
    return State::from(bind_while(test, step, start.flat()), known.size()).cotangents;
  }

 private:
  Arrays apply(const GraphPtr& graph, const Arrays& known) const {
    return inline_graph(*graph, join(compact(consts_), known));
  }

  Array count_trips(const Arrays& known) const {
    const auto test = [&](const Arrays& state) { return apply(known_test_, sublist(state, 1)); };
    const auto step = [&](const Arrays& state) {
      return inserted(apply(known_step_, sublist(state, 1)), 0, state[0] + 1);
    };
    return bind_while(test, step, inserted(known, 0, constant(i64, 0)))[0];
  }

  /// Takes one step towards the last trip that remains.
  State replay(State state) const {
    state.known = apply(known_step_, state.known);
    state.trip = state.trip + 1;
    const Array keep = state.remaining - state.trip <= lowest_bit(state.trip);
    const Array slot = where(keep, slot_of(state.trip), kSlots);
    for (int i = 0; i < count(state.known); ++i) {
      state.checkpoints[i] = store(state.checkpoints[i], slot, state.known[i]);
    }
    return state;
  }

  /// Transposes the last trip that remains, and goes back to the checkpoint before it.
  State retreat(State state) const {
    const Arrays carried = spread(state.cotangents, carried_.flags);
    const Pullback pullback{step_, join(consts_, spread(state.known, is_known_)),
                            join(sublist(carried, 0, num_consts_), Arrays(is_known_.size())),
                            sublist(carried, num_consts_)};
    state.cotangents = carried_.pack(pullback.run_inline());
    state.remaining = state.trip;
    const Array bit = lowest_bit(state.trip);
    state.trip = where(bit < kSpan, state.trip - bit, 0);
    const Array slot = where(state.trip == 0, kSlots - 1, slot_of(state.trip));
    state.known = each(state.checkpoints, [&](const Array& slots) { return load(slots, slot); });
    return state;
  }

  GraphPtr step_, known_test_, known_step_;
  int num_consts_;
  Arrays consts_;
  Mask is_known_;
  Passed carried_;
};

}  // namespace

void transpose_while(const Primitive& loop, const Inputs& in, const Arrays& cts) {
  const int num_consts = loop.as<WhileAttrs>().num_consts;
  const Replay replay(loop, in, cts);
  const Arrays last = join(in.part(0, num_consts).take_sums(replay.carried().flags), cts);
  const Arrays first = replay.run(sublist(in.values, num_consts), replay.carried().pack(last));
  in.add(spread(first, replay.carried().flags));
}

}  // namespace weft::transforms
