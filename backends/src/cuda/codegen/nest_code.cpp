#include "backends/src/cuda/codegen/nest_code.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "backends/src/kernel/builder.h"
#include "backends/src/kernel/scalar_code.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/accumulation.h"

namespace weft::backends::cuda {
namespace {

using Kind = Expr::Kind;
using Terms = std::vector<Term>;

/// NVRTC issues several trips' loads at once only where no test or exit lies between them. So a
/// loop too long to be unrolled whole runs a multiple of this many trips, and then the rest.
constexpr std::int64_t kTripsAtOnce = kCard.chains;
constexpr std::int64_t kMaxUnrolledTrips = 2 * kTripsAtOnce;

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

/// The nodes' values at one point. It must not outlive the block of code that it was made in.
class Point {
 public:
  Point(KernelBuilder& builder, const FlatNest& nest, int vector, const Shape& alignments,
        Terms coordinates)
      : builder_(builder),
        nest_(nest),
        vector_(vector),
        alignments_(alignments),
        coordinates_(std::move(coordinates)) {}

  /// The same point, inside a reduction.
  Point at_term(const Terms& term) const {
    return {builder_, nest_, vector_, alignments_, ir::join(coordinates_, term)};
  }

  void set(int node, Term value) { values_[{node, 0}] = value; }

  Term value(int node, int lane = 0) {
    if (!nest_.nodes[node].varies_along(ir::count(nest_.shape) - 1)) lane = 0;
    if (const auto known = values_.find({node, lane}); known != values_.end()) return known->second;
    const Term result = compute(node, lane);
    return values_[{node, lane}] = result;
  }

  Term offset(const Node& leaf, int lane = 0) {
    const Shape strides = ir::join(leaf.strides, leaf.reduced_strides);
    const Shape lengths =
        leaf.reduction < 0
            ? nest_.shape
            : ir::join(nest_.shape, nest_.nodes[nest_.reductions[leaf.reduction]].extents);
    std::int64_t reach = std::abs(leaf.constant);
    for (int axis = 0; axis < ir::count(strides); ++axis) {
      reach += std::abs(strides[axis]) * lengths[axis];
    }
    const DType dtype = reach <= INT32_MAX ? i32 : i64;
    Term sum = builder_.literal(dtype, leaf.constant + (lane > 0 ? lane * leaf.strides.back() : 0));
    for (int axis = 0; axis < ir::count(strides); ++axis) {
      if (strides[axis] != 0) sum = sum + cast(coordinates_[axis], dtype) * strides[axis];
    }
    return leaf.args.empty() ? sum : cast(sum, i64) + value(leaf.args[0], lane);
  }

 private:
  Term compute(int number, int lane) {
    const Node& node = nest_.nodes[number];
    switch (node.kind) {
      case Kind::kLiteral:
        return builder_.literal({node.dtype, static_cast<std::uint64_t>(node.constant)});
      case Kind::kIndex: return cast(offset(node, lane), node.dtype);
      case Kind::kLoad: {
        if (!is_vector_access(node, vector_, alignments_)) {
          return builder_.load(node.pointer, node.dtype, 1, offset(node, lane), 1);
        }
        const Term all = builder_.load(node.pointer, node.dtype, vector_, offset(node), 1);
        for (int i = 0; i < vector_; ++i) values_[{number, i}] = builder_.extract(all, i, 1);
        return values_[{number, lane}];
      }
      case Kind::kApply: {
        const Terms args = ir::each(node.args, [&](int arg) { return value(arg, lane); });
        return emit_scalar_op(node.op, args, nest_.nodes[node.args.back()].dtype, node.dtype);
      }
      case Kind::kReduce: break;
    }
    ir::unreachable("reductions are emitted before their uses");
  }

  KernelBuilder& builder_;
  const FlatNest& nest_;
  int vector_;
  const Shape& alignments_;
  Terms coordinates_;
  absl::flat_hash_map<std::pair<int, int>, Term> values_;
};

class NestEmitter {
 public:
  NestEmitter(const FlatNest& nest, const Team& team, const Mapping& mapping,
              const Shape& alignments)
      : nest_(nest),
        team_(team),
        mapping_(mapping),
        alignments_(alignments),
        slots_(team.threads / mapping.members),
        thread_(team.threads > 1 ? builder_.emit({Opcode::kThread, u32})
                                 : builder_.literal(u32, 0)),
        member_(mapping.members_adjacent ? thread_ % mapping.members : thread_ / slots_) {}

  std::vector<Instruction> run() {
    const DType dtype = counter_dtype(mapping_.points * mapping_.vector);
    if (team_.is_grid) {
      emit_round(cast(builder_.emit({Opcode::kTask}), dtype));
    } else {
      repeat(mapping_.rounds, dtype, [&](Term round) { emit_round(round); });
    }
    return builder_.finish();
  }

 private:
  void repeat(std::int64_t trips, DType dtype, absl::FunctionRef<void(Term)> body) {
    if (trips == 1) body(builder_.literal(dtype, 0));
    if (trips > 1) builder_.loop(builder_.literal(dtype, trips), body);
  }

  /// Runs `body` if `number` is below `count`, which it always is if `step` divides that.
  void if_below(Term number, std::int64_t count, std::int64_t step,
                absl::FunctionRef<void()> body) {
    if (count % step == 0) return body();
    builder_.when(number < count, body);
  }

  void emit_round(Term round) {
    const Term slot = mapping_.members_adjacent ? thread_ / mapping_.members : thread_ % slots_;
    const Term number = round * slots_ + cast(slot, round.dtype());
    const Terms coordinates = locate(number);
    if (!nest_.mends) return emit_point(number, coordinates);
    if_below(number, mapping_.points, slots_, [&] {
      const int target = nest_.stores[0].target;
      const Term old = point_at(coordinates).value(target);
      const Term is_nan = emit_scalar_op(ir::ScalarOp::kNotEqual, std::array{old, old},
                                         nest_.nodes[target].dtype, boolean);
      builder_.when_rarely(is_nan, [&] { emit_point(number, coordinates); });
    });
  }

  void emit_point(Term number, const Terms& coordinates) {
    const Terms totals = ir::each(
        nest_.reductions, [&](int node) { return reduce(nest_.nodes[node], number, coordinates); });
    const auto finish = [&] { emit_stores(coordinates, totals); };
    if_below(number, mapping_.points, slots_,
             [&] { mapping_.members > 1 ? builder_.when(member_ == 0, finish) : finish(); });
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

  Point point_at(const Terms& coordinates) {
    return {builder_, nest_, mapping_.vector, alignments_, coordinates};
  }

  static Term combine(const Node& reduction, Term a, Term b) {
    if (a.dtype() == f64 && reduction.dtype == f32) return a + b;
    return emit_scalar_op(reduction.op, std::array{a, b}, reduction.dtype, reduction.dtype);
  }

  static Term accumulate(const Node& reduction, Point& term, Term so_far) {
    const Term x = cast(term.value(reduction.args[0]), so_far.dtype());
    if (reduction.args.size() == 1) return combine(reduction, so_far, x);
    const Term y = cast(term.value(reduction.args[1]), so_far.dtype());
    return add_product(so_far, x, y, reduction.zero_wins);
  }

  /// Only member 0 is sure to get the whole result.
  Term reduce(const Node& node, Term number, const Terms& coordinates) {
    const std::int64_t terms = product(node.extents);
    const std::int64_t trips = ceil_div(terms, mapping_.members);
    const DType dtype =
        node.op == ir::ScalarOp::kAdd ? ir::accumulator(node.dtype, trips) : node.dtype;
    const Term total = builder_.variable(builder_.literal(ir::identity_of(node.op, dtype)), 1);
    const auto add_terms = [&](std::int64_t first, std::int64_t end) {
      repeat(ceil_div(end - first, mapping_.members), counter_dtype(terms), [&](Term trip) {
        const Term term = trip * mapping_.members + cast(member_, trip.dtype()) + first;
        if_below(term, end, mapping_.members, [&] {
          Point point = point_at(coordinates).at_term(unravel(term, node.extents));
          builder_.write(total, accumulate(node, point, builder_.read(total)));
        });
      });
    };
    const std::int64_t bulk =
        trips > kMaxUnrolledTrips ? terms - terms % (kTripsAtOnce * mapping_.members) : 0;
    if_below(number, mapping_.points, slots_, [&] {
      add_terms(0, bulk);
      add_terms(bulk, terms);
    });
    return cast(join_members(node, builder_.read(total)), register_dtype(node.dtype));
  }

  /// Members in one warp meet by shuffles, and the rest through shared memory, in a fixed order.
  Term join_members(const Node& node, Term value) {
    const int nearest = mapping_.members_adjacent ? 1 : slots_;
    const int span = nearest * mapping_.members;
    int apart = nearest;
    for (; apart < std::min(span, kWarpThreads); apart *= 2) {
      value = combine(node, value, builder_.apply(Opcode::kShuffle, value.dtype(), {value}, apart));
    }
    if (apart == span) return value;

    const int exchange = ir::count(nest_.may_alias);
    const Term total = builder_.variable(value, 1);
    builder_.store(exchange, 1, thread_, 1, value);
    builder_.emit({Opcode::kBarrier});
    builder_.when(member_ == 0, [&] {
      repeat(span / apart - 1, u32, [&](Term i) {
        const Term other = builder_.load(exchange, value.dtype(), 1, thread_ + (i + 1) * apart, 1);
        builder_.write(total, combine(node, builder_.read(total), other));
      });
    });
    builder_.emit({Opcode::kBarrier});
    return builder_.read(total);
  }

  void emit_stores(Terms coordinates, const Terms& totals) {
    const Shape in_order = ir::filter(nest_.shape, nest_.serial);
    repeat(product(in_order), counter_dtype(product(in_order)), [&](Term step) {
      std::ranges::copy(unravel(step, in_order), coordinates.begin());
      Point point = point_at(coordinates);
      for (int r = 0; r < ir::count(totals); ++r) point.set(nest_.reductions[r], totals[r]);
      const FlatNest::Store& first = nest_.stores[0];
      if (!keeps_unless(first)) return store_all(point, nest_.stores);
      const std::vector<int>& choice = nest_.nodes[first.value].args;
      builder_.when(point.value(choice[0]), [&] { store_all(point, {{first.target, choice[1]}}); });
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

  void store_all(Point& point, const std::vector<FlatNest::Store>& stores) {
    const auto offset_and_value = [&](const FlatNest::Store& store) {
      Term all = point.value(store.value);
      for (int lane = 1; lane < mapping_.vector; ++lane) {
        all = builder_.join(all, point.value(store.value, lane));
      }
      return std::pair(point.offset(nest_.nodes[store.target]), all);
    };
    const auto prepared = ir::each(stores, offset_and_value);
    for (int i = 0; i < ir::count(stores); ++i) {
      const auto& [offset, value] = prepared[i];
      builder_.store(nest_.nodes[stores[i].target].pointer, mapping_.vector, offset, 1, value);
    }
  }

  const FlatNest& nest_;
  const Team& team_;
  const Mapping& mapping_;
  const Shape& alignments_;
  int slots_;  // points in a round
  KernelBuilder builder_{true};
  Term thread_, member_;
};

}  // namespace

std::vector<Instruction> nest_code(const FlatNest& nest, const Team& team, const Mapping& mapping,
                                   const Shape& alignments) {
  return NestEmitter(nest, team, mapping, alignments).run();
}

bool uses_exchange(const std::vector<Instruction>& code) {
  return std::ranges::find(code, Opcode::kBarrier, &Instruction::opcode) != code.end();
}

std::string exchange_declaration(const Team& team) {
  return ir::cat("__shared__ __align__(16) u8 exchange[", team.threads * sizeof(double), "];");
}

}  // namespace weft::backends::cuda
