#include "backends/src/cuda/codegen/nest_code.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "backends/src/kernel/scalar_code.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/accumulation.h"

namespace weft::backends::cuda {
namespace {

using Kind = Expr::Kind;

/// NVRTC issues several trips' loads at once only where no test or exit lies between them. So a
/// loop too long to be unrolled whole takes a multiple of this many terms, and then the rest.
constexpr std::int64_t kTermsAtOnce = kCard.chains;
constexpr std::int64_t kMaxUnrolledTerms = 2 * kTermsAtOnce;

/// A GPU divides and multiplies 32-bit integers several times faster. The margin is a block.
DType counter_dtype(std::int64_t count) { return count < INT32_MAX / 2 ? u32 : i64; }

/// The row-major coordinates of element `number` of `lengths`.
Terms unravel(Term number, const Shape& lengths) {
  Terms coordinates(lengths.size());
  for (int axis = ir::count(lengths) - 1; axis >= 0; --axis) {
    coordinates[axis] = axis > 0 ? number % lengths[axis] : number;
    number = number / lengths[axis];
  }
  return coordinates;
}

class NestEmitter {
 public:
  NestEmitter(const FlatNest& nest, const Team& team, const Mapping& mapping, const Access& access)
      : nest_(nest),
        team_(team),
        mapping_(mapping),
        access_(access),
        in_round_(team.threads / mapping.members),
        thread_(team.threads > 1 ? builder_.emit({Opcode::kThread, u32})
                                 : builder_.literal(u32, 0)),
        member_(mapping.members_adjacent ? thread_ % mapping.members : thread_ / in_round_) {}

  std::vector<Instruction> run() {
    if (mapping_.across >= 0) {
      mend_square();
    } else {
      for_points([&](const Visit& at) { nest_.mends ? mend(at) : emit_point(at); });
    }
    return builder_.finish();
  }

  std::vector<Instruction> hold(const std::vector<int>& loads) {
    const auto hold_those_in = [&](int reduction, Point& point) {
      for (const int node : loads) {
        if (nest_.nodes[node].reduction == reduction) point.hold(node);
      }
    };
    for_points([&](const Visit& at) {
      if_inside(at, [&] {
        Point point = point_at(at.place);
        hold_those_in(-1, point);
        for (const Node& node : ir::pick(nest_.nodes, nest_.reductions)) {
          if (holds_in(node.reduction))
            for_terms(node, at, [&](Point& term) { hold_those_in(node.reduction, term); });
        }
      });
    });
    return builder_.finish();
  }

 private:
  /// A point that this thread takes, unless `inside` is given and is false.
  struct Visit {
    Point::Place place;
    std::optional<Term> inside;
  };

  /// `body` is also told the trip's number if it is `unrolled`, as slots must be constants.
  void repeat(std::int64_t trips, DType dtype, bool unrolled,
              absl::FunctionRef<void(Term, std::int64_t)> body) {
    if (trips > 1 && !unrolled)
      return builder_.loop(builder_.literal(dtype, trips), [&](Term trip) { body(trip, 0); });
    for (std::int64_t trip = 0; trip < trips; ++trip) body(builder_.literal(dtype, trip), trip);
  }

  bool holds_in(int reduction) const {
    return std::ranges::any_of(access_.held, [&](const auto& held) {
      return nest_.nodes[held.first].reduction == reduction;
    });
  }

  void if_inside(const Visit& at, absl::FunctionRef<void()> body) {
    at.inside ? builder_.when(*at.inside, body) : body();
  }

  void for_points(absl::FunctionRef<void(const Visit&)> body) {
    const std::int64_t covered = mapping_.points * mapping_.vector;
    const DType dtype = counter_dtype(covered);
    const Term slot =
        cast(mapping_.members_adjacent ? thread_ / mapping_.members : thread_ % in_round_, dtype);
    const auto take = [&](Term round, std::int64_t known_round) {
      const Term number = round * in_round_ + slot;
      body({{locate(number), mapping_.vector, known_round * mapping_.vector},
            mapping_.points % in_round_ != 0 ? std::optional(number < mapping_.points)
                                             : std::nullopt});
    };
    const Term first =
        team_.is_grid ? cast(builder_.emit({Opcode::kTask}), dtype) * in_round_ + slot : slot;
    if (team_.is_grid) {
      take(cast(builder_.emit({Opcode::kTask}), dtype), 0);
    } else {
      repeat(mapping_.rounds, dtype, !access_.held.empty(), take);
    }
    if (mapping_.vector > 1 && nest_.shape.size() == 1 && covered < nest_.shape[0]) {
      body({{{first + covered}, 1, mapping_.rounds * mapping_.vector},
            first < nest_.shape[0] - covered});
    }
  }

  void emit_point(const Visit& at) {
    const Terms totals =
        ir::each(nest_.reductions, [&](int node) { return reduce(nest_.nodes[node], at); });
    const auto finish = [&] { emit_stores(at.place, totals); };
    if_inside(at, [&] { mapping_.members > 1 ? builder_.when(member_ == 0, finish) : finish(); });
  }

  Term old_value(const Point::Place& place) {
    const int target = nest_.stores[0].target;
    const DType dtype = nest_.nodes[target].dtype;
    return emit_scalar_op(ir::ScalarOp::kConvert, std::array{point_at(place).value(target)}, dtype,
                          ir::accumulator(dtype));
  }

  void mend(const Visit& at) {
    if_inside(at, [&] {
      const Term old = old_value(at.place);
      builder_.when_rarely(old != old, [&] { emit_point({at.place}); });
    });
  }

  /// Each thread looks at one element of the diagonal, and then, if need be, goes down its column.
  void mend_square() {
    const DType dtype = counter_dtype(product(nest_.shape));
    const Terms corner = locate(cast(builder_.emit({Opcode::kTask}), dtype));
    const int last = ir::count(corner) - 1, across = mapping_.across;
    Terms witness = corner;
    for (const int axis : {across, last}) {
      const Term own = corner[axis] + cast(thread_, dtype);
      witness[axis] = choose(own < nest_.shape[axis], own, nest_.shape[axis] - 1);
    }
    const Term old = old_value({witness});
    builder_.when_rarely(builder_.apply(Opcode::kBarrier, boolean, {old - old != 0}), [&] {
      repeat(team_.threads, dtype, false, [&](Term row, std::int64_t) {
        Terms own = corner;
        own[across] = corner[across] + row;
        own[last] = corner[last] + cast(thread_, dtype);
        mend({{own}, (own[across] < nest_.shape[across]) & (own[last] < nest_.shape[last])});
      });
    });
  }

  /// With 0 on the serial axes.
  Terms locate(Term number) {
    const Term zero = builder_.literal(number.dtype(), 0);
    Terms coordinates(nest_.shape.size(), zero);
    for (const Digit& digit : mapping_.digits) {
      const Term count = &digit == &mapping_.digits.back() ? number : number % digit.radix;
      coordinates[digit.axis] = coordinates[digit.axis] + count * digit.step;
      number = number / digit.radix;
    }
    return coordinates;
  }

  Point point_at(Point::Place place) { return {builder_, nest_, access_, std::move(place)}; }

  static Term combine(const Node& reduction, Term a, Term b) {
    if (a.dtype() == f64 && reduction.dtype == f32) return a + b;
    return emit_scalar_op(reduction.op, std::array{a, b}, reduction.dtype, reduction.dtype);
  }

  static Term accumulate(const Node& reduction, Point& term, Term so_far) {
    for (int lane = 0; lane < term.vector(); ++lane) {
      const Term x = cast(term.value(reduction.args.front(), lane), so_far.dtype());
      const Term y = cast(term.value(reduction.args.back(), lane), so_far.dtype());
      so_far = reduction.args.size() == 1 ? combine(reduction, so_far, x)
                                          : add_product(so_far, x, y, reduction.zero_wins);
    }
    return so_far;
  }

  /// This member's share of them.
  void for_terms(const Node& node, const Visit& at, absl::FunctionRef<void(Point&)> body) {
    const int vector = mapping_.term_vectors[node.reduction], members = mapping_.members;
    const std::int64_t terms = product(node.extents), vectors = terms / vector;
    const DType dtype = counter_dtype(terms);
    const bool unrolled = holds_in(node.reduction);
    const std::int64_t first_slot =
        at.place.slot * (slots_of(nest_, mapping_, node) / mapping_.rounds);
    // `count` runs of `lanes` terms, from term `first`.
    const auto take = [&](std::int64_t first, std::int64_t count, int lanes, std::int64_t slot) {
      repeat(ceil_div(count, members), dtype, unrolled, [&](Term trip, std::int64_t known_trip) {
        const Term run = trip * members + cast(member_, dtype);
        const auto visit = [&] {
          Point point =
              point_at({ir::join(at.place.coordinates, unravel(run * lanes + first, node.extents)),
                        lanes, first_slot + slot + known_trip * lanes});
          body(point);
        };
        count % members == 0 ? visit() : builder_.when(run < count, visit);
      });
    };
    const bool is_long = !unrolled && terms > kMaxUnrolledTerms * members;
    const std::int64_t bulk = is_long ? vectors - vectors % (kTermsAtOnce / vector * members) : 0;
    take(0, bulk, vector, 0);
    take(bulk * vector, vectors - bulk, vector, 0);
    take(vectors * vector, terms % vector, 1, ceil_div(vectors, members) * vector);
  }

  /// Only member 0 is sure to get the whole result.
  Term reduce(const Node& node, const Visit& at) {
    if (nest_.shifted >= 0) return sum_exponentials(node, at);
    const std::int64_t chain = ceil_div(product(node.extents), mapping_.members);
    const DType dtype =
        node.op == ir::ScalarOp::kAdd ? ir::accumulator(node.dtype, chain) : node.dtype;
    const Term total = builder_.variable(builder_.literal(ir::identity_of(node.op, dtype)), 1);
    if_inside(at, [&] {
      for_terms(node, at, [&](Point& term) {
        builder_.write(total, accumulate(node, term, builder_.read(total)));
      });
    });
    const auto both = [&](Term a, Term b) { return combine(node, a, b); };
    return cast(join_members(builder_.read(total), both), register_dtype(node.dtype));
  }

  /// See Note [One pass]. A peak and its sum travel between threads as one number.
  Term sum_exponentials(const Node& node, const Visit& at) {
    const auto apply = [](ScalarOp op, const Terms& x, DType from = f32, DType to = f32) {
      return emit_scalar_op(op, x, from, to);
    };
    const auto rescaled = [&](Term total, Term from, Term to) {
      return choose(from == to, total, total * apply(ScalarOp::kExp, {from - to}));
    };
    const int x = nest_.nodes[nest_.shifted].args[0],
              peak_node = nest_.nodes[nest_.shifted].args[1];
    const Term peak = builder_.variable(builder_.literal(f32, -INFINITY), 1);
    const Term total = builder_.variable(builder_.literal(f32, 0), 1);
    if_inside(at, [&] {
      for_terms(node, at, [&](Point& term) {
        const Term before = builder_.read(peak);
        Term after = before;
        for (int lane = 0; lane < term.vector(); ++lane)
          after = apply(ScalarOp::kMax, {after, term.value(x, lane)});
        term.set(peak_node, choose(after == -INFINITY, 0, after));
        builder_.write(total,
                       accumulate(node, term, rescaled(builder_.read(total), before, after)));
        builder_.write(peak, after);
      });
    });
    const auto pair = [&](Term a, Term b) { return apply(ScalarOp::kComplex, {a, b}, f32, c64); };
    const auto peak_of = [&](Term both) { return apply(ScalarOp::kReal, {both}, c64); };
    const auto total_of = [&](Term both) { return apply(ScalarOp::kImag, {both}, c64); };
    const Term all =
        join_members(pair(builder_.read(peak), builder_.read(total)), [&](Term a, Term b) {
          const Term higher = apply(ScalarOp::kMax, {peak_of(a), peak_of(b)});
          return pair(higher, rescaled(total_of(a), peak_of(a), higher) +
                                  rescaled(total_of(b), peak_of(b), higher));
        });
    const Node& place = nest_.nodes[peak_node];
    builder_.when(thread_ == 0, [&] {
      builder_.store(place.pointer, 1, builder_.literal(i32, place.constant), 1, peak_of(all));
    });
    return choose(peak_of(all) == -INFINITY, NAN, total_of(all));
  }

  /// Members in one warp meet by shuffles, and the rest through shared memory, in a fixed order.
  Term join_members(Term value, absl::FunctionRef<Term(Term, Term)> both) {
    const int nearest = mapping_.members_adjacent ? 1 : in_round_;
    const int span = nearest * mapping_.members;
    int apart = nearest;
    for (; apart < std::min(span, kWarpThreads); apart *= 2) {
      value = both(value, builder_.apply(Opcode::kShuffle, value.dtype(), {value}, apart));
    }
    if (apart == span) return value;

    const int exchange = ir::count(nest_.may_alias);
    const Term total = builder_.variable(value, 1);
    builder_.store(exchange, 1, thread_, 1, value);
    builder_.emit({Opcode::kBarrier});
    builder_.when(member_ == 0, [&] {
      repeat(span / apart - 1, u32, false, [&](Term i, std::int64_t) {
        const Term other = builder_.load(exchange, value.dtype(), 1, thread_ + (i + 1) * apart, 1);
        builder_.write(total, both(builder_.read(total), other));
      });
    });
    builder_.emit({Opcode::kBarrier});
    return builder_.read(total);
  }

  void emit_stores(Point::Place place, const Terms& totals) {
    const Shape in_order = ir::filter(nest_.shape, nest_.serial);
    repeat(
        product(in_order), counter_dtype(product(in_order)), false, [&](Term step, std::int64_t) {
          std::ranges::copy(unravel(step, in_order), place.coordinates.begin());
          Point point = point_at(place);
          for (int r = 0; r < ir::count(totals); ++r) point.set(nest_.reductions[r], totals[r]);
          const FlatNest::Store& first = nest_.stores[0];
          if (!keeps_unless(first)) return point.store(nest_.stores);
          const std::vector<int>& choice = nest_.nodes[first.value].args;
          builder_.when(point.value(choice[0]), [&] { point.store({{first.target, choice[1]}}); });
        });
  }

  /// Whether it is a scatter that writes the old contents back if some condition fails. Another
  /// thread may be writing that element, so this one must not.
  bool keeps_unless(const FlatNest::Store& store) const {
    const Node& value = nest_.nodes[store.value];
    return nest_.stores.size() == 1 && !nest_.nodes[store.target].args.empty() &&
           value.kind == Kind::kApply && value.op == ir::ScalarOp::kSelect &&
           value.args[2] == store.target;
  }

  const FlatNest& nest_;
  const Team& team_;
  const Mapping& mapping_;
  const Access& access_;
  int in_round_;  // how many points a round has
  KernelBuilder builder_{/*has_fma=*/true, /*converts_halves=*/true};
  Term thread_, member_;
};

}  // namespace

std::vector<Instruction> nest_code(const FlatNest& nest, const Team& team, const Mapping& mapping,
                                   const Access& access) {
  return NestEmitter(nest, team, mapping, access).run();
}

std::vector<Instruction> holding_code(const FlatNest& nest, const Team& team,
                                      const Mapping& mapping, const Access& access,
                                      const std::vector<int>& loads) {
  return NestEmitter(nest, team, mapping, access).hold(loads);
}

bool uses_exchange(const std::vector<Instruction>& code) {
  return std::ranges::any_of(
      code, [](const Instruction& in) { return in.opcode == Opcode::kBarrier && in.args[0] < 0; });
}

std::string exchange_declaration(const Team& team) {
  return ir::cat("__shared__ __align__(16) u8 exchange[", team.threads * sizeof(double), "];");
}

}  // namespace weft::backends::cuda
