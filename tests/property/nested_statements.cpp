// Statements with bodies: control flow and transforms, and the plain ways to spell each.
#include <weft/autodiff.h>
#include <weft/control.h>
#include <weft/jit.h>
#include <weft/ops.h>
#include <weft/random.h>
#include <weft/remat.h>
#include <weft/vmap.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "ir/src/trace/build.h"
#include "tests/property/statements.h"
#include "tests/support/programs.h"

namespace weft::test::property {
namespace {

using Pair = std::pair<Arrays, Arrays>;

/// A few values, often of one type so that they can change places.
Arrays any_operands(Scope& scope) {
  Arrays operands = {scope.percent(60) ? scope.any_array() : scope.any_value()};
  if (scope.percent(10)) operands[0] = scope.constant(operands[0].type());
  while (operands.size() < 4 && scope.percent(50)) {
    operands.push_back(scope.percent(50) ? scope.value(operands[0].type()) : scope.any_value());
  }
  return operands;
}

/// Values to differentiate by, among them weights for the body's layers to find.
Arrays rounded_operands(Scope& scope) {
  Arrays operands = {scope.any_array(scope.rounded())};
  const std::int64_t width = operands[0].shape(-1);
  while (operands.size() < 4 && scope.percent(60)) {
    const Type weights{scope.rounded(), {width, scope.percent(50) ? width : scope.any_length()}};
    const bool fits = weights.size() <= 4 * scope.menu().max_elements;
    operands.push_back(fits && scope.percent(60) ? scope.argument(weights)
                                                 : scope.value({weights.dtype, scope.any_shape()}));
  }
  return operands;
}

Arrays values_like(Scope& scope, const Arrays& like) {
  return ir::each(like, [&](const Array& x) { return scope.value(x.type()); });
}

Arrays results_like(Scope& scope, const Arrays& like) {
  const std::vector<int> order = scope.permutation(ir::count(like));
  const Arrays results =
      ir::each(ir::pick(like, order), [&](const Array& x) { return scope.result(x.type()); });
  return ir::pick(results, ir::inverse_permutation(order));
}

/// An array of `count` values along `axis`, all different.
Array any_stack(Scope& scope, int axis, std::int64_t count) {
  const Type element =
      scope.percent(50) ? scope.any_value().type() : Type{scope.any_dtype(), scope.any_shape()};
  const Type type{element.dtype,
                  ir::inserted(element.shape, std::min(axis, element.rank()), count)};
  if (ir::is_key(type.dtype) || scope.percent(50)) return scope.argument(type);
  const Array x = scope.value(type);
  return scope.percent(30) ? x : scope.tamed(x + scope.argument(type));
}

Flat any_function(Scope& scope, std::int64_t repeats = 1) {
  return [inner = scope.nested(repeats)](const Arrays& x) { return inner.run(x).results(); };
}

Flat rounded_function(Scope& scope, bool closed = false) {
  return [inner = scope.nested(1, closed)](const Arrays& x) {
    Scope body = inner.run(x);
    Arrays results = body.results();
    std::erase_if(results, [&](const Array& y) { return y.dtype() != body.rounded(); });
    if (results.empty()) results.push_back(body.any_array(body.rounded()));
    return results;
  };
}

Arrays entries(const Arrays& stacks, const std::vector<int>& axes, std::int64_t i) {
  return ir::each(ir::range(0, ir::count(stacks)), [&](int k) {
    return squeeze(ir::slice_axis(stacks[k], axes[k], i, 1), axes[k]);
  });
}

Arrays stacked(const std::vector<Arrays>& rows) {
  return ir::each(ir::range(0, ir::count(rows[0])), [&](int k) {
    return stack(ir::each(rows, [&](const Arrays& row) { return row[k]; }));
  });
}

using Step = std::function<Pair(const Arrays& carry, const Arrays& x)>;

Pair unrolled_scan(const Step& step, Arrays carry, const Arrays& xs, std::int64_t length,
                   bool reverse) {
  std::vector<Arrays> ys(length);
  for (std::int64_t trip = 0; trip < length; ++trip) {
    const std::int64_t i = reverse ? length - 1 - trip : trip;
    std::tie(carry, ys[i]) = step(carry, entries(xs, std::vector<int>(xs.size()), i));
  }
  return {carry, stacked(ys)};
}

/// The budget is out of reach. The interpreter then runs the leanest schedule, and compiled code
/// the fastest.
Checkpoint any_checkpoint(Scope& scope) {
  const auto checkpoint = scope.one_of<Checkpoint>({{},
                                                    {},
                                                    {},
                                                    Checkpoint::automatic(),
                                                    Checkpoint::every(scope.between(1, 4)),
                                                    Checkpoint::within(std::int64_t{1} << 50)});
  return scope.is_spelled(Spelling::kPlainCalls) ? Checkpoint{} : checkpoint;
}

RematPolicy any_policy(Scope& scope) {
  const RematPolicy at_random = [seed = scope.seed()](const Intermediate& value) {
    return Choices(seed + value.op.size() + value.type.size()).percent(50);
  };
  return scope.one_of<RematPolicy>(
      {save_nothing(), save_nothing(), save_products(), save_named({"next"}), at_random});
}

/// A carry that nothing else in the body affects: a counter, a key or a phase.
Array any_clock(Scope& scope) {
  const DType key = scope.percent(50) ? DType::kKey : DType::kPhiloxKey;
  return scope.value({scope.one_of<DType>({i32, i32, key, scope.rounded()}), {}});
}

Array ticked(const Array& clock) {
  if (ir::is_key(clock.dtype())) return random::split(clock)[0];
  return clock.dtype() == i32 ? clock + 1 : clock * 0.875 + 0.25;
}

/// A carry that sums values like `source` over the steps and over one of their axes, as a loss or
/// a weight's gradient does. Tiling and fission each take such a sum apart, unless it is misused.
struct Accumulator {
  Accumulator(Scope& scope, const Array& like) : source(like.type()) {
    if (!ir::is_integer(source.dtype)) source.dtype = scope.rounded();
    source.shape = ir::join(Shape(std::max(2 - source.rank(), 0), 1), source.shape);
    axis = scope.below(source.rank());
    Shape shape = ir::erased(source.shape, axis);
    of_products = shape.size() == 1 && shape[0] <= 40 && scope.percent(50);
    const Type type{source.dtype, of_products ? ir::join(shape, shape) : shape};
    start = scope.percent(30) ? zeros(type.shape, type.dtype) : scope.value(type);
  }

  Array term(Scope& body) const {
    const Array x = body.tamed(body.result(source));
    return of_products ? tensordot(x, body.result(source), {axis}, {axis})
                       : sum(x, axis).astype(x.dtype());
  }

  Array next(Scope& body, const Array& total) const {
    Array added = term(body);
    switch (body.below(12)) {
      case 0: return total + added + term(body);
      case 1: return total + added + body.value(total.type());
      case 2: return body.tamed(total * 3) + added;
      case 3: return added - flip(total);
      case 4: return added;
      case 5: {
        const auto add = [&](const Array& x) { return x + added; };
        const auto reset = [&](const Array&) { return start; };
        const Array chosen = body.value({boolean, {}});
        return body.percent(50) ? cond(chosen, add, reset, total)
                                : cond(chosen, add, std::identity{}, total);
      }
      default: break;
    }
    return total + added;
  }

  Type source;
  int axis = 0;
  bool of_products = false;
  Array start;
};

}  // namespace

Arrays scanned(Scope& scope) {
  const std::int64_t length = scope.affordable(scope.menu().steps);
  const bool reverse = scope.percent(35);
  const ScanOptions options{
      .length = length, .reverse = reverse, .checkpoint = any_checkpoint(scope)};
  const Arrays state = scope.percent(92) ? any_operands(scope) : Arrays{};
  Arrays clocks;
  while (clocks.size() < 2 && scope.percent(45)) clocks.push_back(any_clock(scope));
  std::optional<Accumulator> accumulator;
  if (!state.empty() && scope.percent(40)) accumulator.emplace(scope, state[0]);
  const Arrays sums = accumulator ? Arrays{accumulator->start} : Arrays{};
  Arrays xs = scope.percent(35) ? Arrays{arange(length)} : Arrays{};
  while (xs.size() < 3 && scope.percent(55)) xs.push_back(any_stack(scope, 0, length));

  const Step step = [&, inner = scope.nested(length)](const Arrays& carry, const Arrays& x) {
    const Arrays seen = ir::sublist(carry, sums.size());
    Scope body = inner.run(ir::join(x, seen));
    Arrays next = results_like(body, state);
    if (!next.empty() && body.percent(20)) next[0] = named(next[0], "next");
    Arrays ys = carry.empty() || body.percent(65) ? body.results() : Arrays{};
    const Arrays totals = accumulator ? Arrays{accumulator->next(body, carry[0])} : Arrays{};
    if (accumulator && body.percent(25)) ys.push_back(body.percent(50) ? carry[0] : totals[0]);
    const Arrays ticks = ir::each(ir::sublist(seen, 0, clocks.size()), ticked);
    return Pair{ir::join(totals, ticks, next), ys};
  };
  const Arrays init = ir::join(sums, clocks, state);
  const auto [carry, ys] = scope.is_spelled(Spelling::kUnrolledScans) && length > 0
                               ? unrolled_scan(step, init, xs, length, reverse)
                               : scan(step, init, xs, options);
  // Later statements prefer the last values.
  return ir::join(ir::sublist(carry, sums.size(), sums.size() + clocks.size()), ys,
                  ir::sublist(carry, sums.size() + clocks.size()),
                  ir::sublist(carry, 0, sums.size()));
}

Arrays repeated_while(Scope& scope) {
  const std::int64_t most = scope.affordable({2, 3, 5});
  const Array trips = remainder(scope.indices({}, most), most + 1);
  const Arrays init = any_operands(scope);
  const auto step = [inner = scope.nested(most)](const Array& i, const Arrays& carry) {
    Scope body = inner.run(ir::inserted(carry, 0, i));
    return results_like(body, carry);
  };
  if (scope.percent(70)) return fori_loop(0, trips, step, init);

  // The loop also stops on a sum over its carry, which no tile knows alone.
  const Accumulator tally(scope, scope.value({i32, init[0].shape()}));
  const auto test = [&](const Arrays& all) { return all[0] < trips && sum(all[1]) % 4 != 3; };
  const auto counted = [&, inner = scope.nested(most)](const Arrays& all) {
    const Arrays carry = step(all[0], ir::sublist(all, 2));
    Scope body = inner.run(carry);
    return ir::join(Arrays{all[0] + 1, tally.next(body, all[1])}, carry);
  };
  return while_loop(test, counted, ir::join(Arrays{Array(0), tally.start}, init));
}

Arrays branched(Scope& scope) {
  const int count = scope.percent(75) ? 2 : 3;
  const Array index = scope.indices({}, count);
  const Arrays operands = any_operands(scope);
  const Arrays like = scope.percent(70) ? operands : any_operands(scope);
  const auto branches = ir::each(ir::range(0, count), [&](int) -> Flat {
    if (ir::types_of(like) == ir::types_of(operands) && scope.percent(25)) {
      return [](const Arrays& x) { return x; };
    }
    return [&, inner = scope.nested()](const Arrays& x) {
      Scope body = inner.run(x);
      return results_like(body, like);
    };
  });
  return switch_(index, branches, operands);
}

Arrays scanned_associatively(Scope& scope) {
  const Array offsets = scope.any_array(scope.percent(60) ? scope.rounded() : i32);
  const Arrays maps = {scope.tamed(scope.value(offsets.type())), offsets};
  const AssociativeScanOptions options{scope.below(offsets.rank()), scope.percent(35)};
  const auto compose = [](const Arrays& f, const Arrays& g) {
    return Arrays{g[0] * f[0], g[0] * f[1] + g[1]};
  };
  if (!scope.is_spelled(Spelling::kUnrolledScans)) return associative_scan(compose, maps, options);

  const Step step = [&](const Arrays& f, const Arrays& g) {
    const Arrays both = compose(f, g);
    return Pair{both, both};
  };
  const Arrays xs = ir::each(maps, [&](const Array& x) { return moveaxis(x, options.axis, 0); });
  const Arrays identity = {ones_like(xs[0][0]), zeros_like(xs[0][0])};
  return ir::each(unrolled_scan(step, identity, xs, xs[0].shape(0), options.reverse).second,
                  [&](const Array& y) { return moveaxis(y, 0, options.axis); });
}

Arrays mapped(Scope& scope) {
  const std::int64_t size = scope.affordable(scope.menu().batches);
  Arrays batches;
  std::vector<int> axes;
  do {
    const int axis = scope.percent(75) ? 0 : scope.below(3);
    batches.push_back(any_stack(scope, axis, size));
    axes.push_back(std::min(axis, batches.back().rank() - 1));
  } while (batches.size() < 3 && scope.percent(45));
  if (scope.percent(50)) {
    batches.push_back(scope.argument({i32, {size}}));
    axes.push_back(0);
  }
  const Flat f = any_function(scope, size);
  VmapOptions options{.in_axes = {axes.begin(), axes.end()}};
  if (scope.percent(25)) options.chunk_size = 1 + scope.below(static_cast<int>(size / 2) + 1);
  if (!scope.is_spelled(Spelling::kLoopsForVmap) || size == 0) return vmap(f, options)(batches);
  return stacked(ir::each(ir::range(0, static_cast<int>(size)),
                          [&](int i) { return f(entries(batches, axes, i)); }));
}

Arrays pushed_forward(Scope& scope) {
  const Arrays x = rounded_operands(scope);
  const Arrays tangents = values_like(scope, x);
  const auto [y, dy] = jvp(rounded_function(scope), x, tangents);
  return scope.percent(50) ? dy : ir::join(y, dy);
}

Arrays pulled_back(Scope& scope) {
  const Arrays x = rounded_operands(scope);
  const Flat f = rounded_function(scope);
  if (scope.percent(50)) {
    const auto [y, pullback] = vjp(f, x);
    return ir::join(y, pullback(values_like(scope, y)));
  }
  const auto loss = [&](const Arrays& point) {
    Array total = zeros({}, scope.rounded());
    for (const Array& y : f(point)) total += sum(sin(y)) / std::max<std::int64_t>(y.size() / 8, 1);
    return total;
  };
  const auto [value, gradient] = value_and_grad(loss)(x);
  return ir::inserted(gradient, 0, value);
}

Arrays rematerialized(Scope& scope) {
  const Arrays x = any_operands(scope);
  const Flat f = any_function(scope);
  const RematPolicy policy = any_policy(scope);
  return scope.is_spelled(Spelling::kPlainCalls) ? f(x) : remat(f, policy)(x);
}

Arrays jitted(Scope& scope) {
  const Arrays x = any_operands(scope);
  const Flat f = any_function(scope);
  return scope.is_spelled(Spelling::kPlainCalls) ? f(x) : jit(f)(x);
}

Arrays with_custom_rule(Scope& scope) {
  const Arrays x = rounded_operands(scope);
  const Flat f = rounded_function(scope, /*closed=*/true);
  const bool forward_rule = scope.percent(50);
  if (scope.is_spelled(Spelling::kPlainCalls)) return f(x);
  if (forward_rule) {
    return custom_jvp(f, [f](const Arrays& at, const Arrays& dx) { return jvp(f, at, dx); })(x);
  }
  const auto forward = [f](const Arrays& at) { return Pair{f(at), at}; };
  const auto backward = [f](const Arrays& at, const Arrays& dy) { return vjp(f, at).second(dy); };
  return custom_vjp(f, forward, backward)(x);
}

}  // namespace weft::test::property
