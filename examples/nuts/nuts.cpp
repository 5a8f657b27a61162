#include "nuts.h"

#include <cmath>
#include <utility>

namespace nuts {
namespace {

namespace wf = weft;
using wf::Array;
using wf::f64;
using wf::where;

constexpr int kMaxDepth = 10;
constexpr double kTargetAcceptance = 0.9;

struct Point {
  Array position, momentum, log_density, slope;

  Array log_weight() const { return log_density - 0.5 * wf::vecdot(momentum, momentum); }
};

/// A run of points. Weights are relative to that of the point that the draw started from.
struct Path {
  Point end;
  Array chosen, log_weight, momentum_sum, points, acceptance_sum, has_turned, has_diverged;
};

template <class T>
T either(const Array& condition, const T& a, const T& b) {
  return wf::tree::map([&](const Array& x, const Array& y) { return where(condition, x, y); }, a,
                       b);
}

Array turns_back(const Array& first, const Array& last, const Array& momentum_sum) {
  return wf::vecdot(first, momentum_sum) <= 0 || wf::vecdot(last, momentum_sum) <= 0;
}

/// `a` and then `b`, whose choice is taken with probability exp(log_chance).
Path joined(const Path& a, const Path& b, const Array& key, const Array& log_chance) {
  return {b.end,
          where(wf::log(wf::random::uniform(key, {}, f64)) < log_chance, b.chosen, a.chosen),
          wf::logaddexp(a.log_weight, b.log_weight),
          a.momentum_sum + b.momentum_sum,
          a.points + b.points,
          a.acceptance_sum + b.acceptance_sum,
          b.has_turned,
          b.has_diverged};
}

struct Draw {
  const LogDensity& density;
  Array origin_weight;

  Path only(const Point& at) const {
    const Array gain = at.log_weight() - origin_weight;
    const Array is_lost = !(gain > -1000);
    return {at,          at.position, where(is_lost, -1000, gain),
            at.momentum, 1,           where(is_lost, 0, wf::exp(wf::minimum(gain, 0))),
            false,       is_lost};
  }

  Point leapfrog(const Point& from, const Array& step) const {
    const Array halfway = from.momentum + 0.5 * step * from.slope;
    const Array position = from.position + step * halfway;
    const auto [value, slope] = wf::value_and_grad(density)(position);
    return {position, halfway + 0.5 * step * slope, value, slope};
  }

  /// Up to `count` more points. It stops if any aligned run of 2, 4, 8, ... of them turns back.
  Path extension(const Point& from, const Array& step, const Array& count, const Array& key) const {
    struct State {
      Path path;
      Array firsts, sums;  ///< Of the momenta in the current run of each length.
    };
    const Array lengths = 2 << wf::arange(kMaxDepth - 1);
    const auto goes_on = [&](const State& s) {
      return s.path.points < count && !s.path.has_turned && !s.path.has_diverged;
    };
    const auto advance = [&](const State& s) {
      const Path next = only(leapfrog(s.path.end, step));
      const Array share = next.log_weight - wf::logaddexp(s.path.log_weight, next.log_weight);
      Path path = joined(s.path, next, wf::random::fold_in(key, s.path.points), share);
      const Array begins = wf::expand_dims((s.path.points & (lengths - 1)) == 0, 1);
      const Array firsts = where(begins, next.end.momentum, s.firsts);
      const Array sums = where(begins, 0, s.sums) + next.end.momentum;
      path.has_turned = wf::any((path.points & (lengths - 1)) == 0 &&
                                turns_back(firsts, next.end.momentum, sums));
      return State{path, firsts, sums};
    };
    const Array zero = wf::zeros({}, f64);
    const Path empty{from, from.position, zero - INFINITY, 0 * from.momentum,
                     0,    zero,          false,           false};
    const Array runs = wf::zeros({kMaxDepth - 1, from.position.size()}, f64);
    return wf::while_loop(goes_on, advance, State{empty, runs, runs}).path;
  }

  /// Doubles the path, forwards or backwards in time, until it turns back.
  Path whole(const Point& origin, const Array& step, const Array& key) const {
    struct State {
      Path path;
      Point earliest, latest;
    };
    const auto goes_on = [](const State& s) {
      return s.path.points < (1 << kMaxDepth) && !s.path.has_turned && !s.path.has_diverged;
    };
    const auto twice = [&](const State& s) {
      const Array keys = wf::random::split(wf::random::fold_in(key, s.path.points), 3);
      const Array forwards = wf::random::bernoulli(keys[0], 0.5);
      const Path more = extension(either(forwards, s.latest, s.earliest),
                                  where(forwards, step, -step), s.path.points, keys[1]);
      const Array is_void = more.has_turned || more.has_diverged;
      State next{joined(s.path, more, keys[2],
                        where(is_void, -INFINITY, more.log_weight - s.path.log_weight)),
                 either(forwards, s.earliest, more.end), either(forwards, more.end, s.latest)};
      next.path.has_turned =
          more.has_turned ||
          turns_back(next.earliest.momentum, next.latest.momentum, next.path.momentum_sum);
      return next;
    };
    return wf::while_loop(goes_on, twice, State{only(origin), origin, origin}).path;
  }
};

}  // namespace

Chain sample(const LogDensity& log_density, const Array& key, const Array& start, int count) {
  using State = std::pair<Array, Array>;
  const auto step = [&](const State& state, const Array& i) {
    const auto& [position, log_step] = state;
    const Array keys = wf::random::split(wf::random::fold_in(key, i));
    const auto [value, slope] = wf::value_and_grad(log_density)(position);
    const Point origin{position, wf::random::normal(keys[0], start.shape(), f64), value, slope};
    const Path path =
        Draw{log_density, origin.log_weight()}.whole(origin, wf::exp(log_step), keys[1]);
    // Robbins and Monro's rule. The origin is not a proposal.
    const Array excess = (path.acceptance_sum - 1) / (path.points - 1) - kTargetAcceptance;
    const Array tuned = log_step + where(i < count, excess * wf::pow(i + 1.0, -0.6), 0);
    return std::pair{State{path.chosen, tuned}, Chain{path.chosen, path.has_diverged}};
  };
  const Chain all =
      wf::scan(step, State{start, wf::full({}, -1, f64)}, wf::arange(2 * count)).second;
  return {all.draws[wf::Slice{count}], wf::sum(all.divergences[wf::Slice{count}])};
}

}  // namespace nuts
