// Model-predictive control of a quadrotor: one iteration of iLQR at each tick, starting from the
// plan of the tick before. This program only stores the controller, for weft-compile.

#include <weft/weft.h>

#include <cmath>
#include <iostream>
#include <utility>

namespace {

namespace wf = weft;
using wf::Array;
using wf::f64;
using wf::matmul;
using wf::transpose;

// The state is the position, the velocity, roll, pitch and yaw, and the body's rates. A control is
// the thrust of each rotor, less its share of the weight. fly.c has the same vehicle.
constexpr int kStates = 12, kControls = 4, kHorizon = 25;
constexpr double kStep = 0.04;
constexpr double kMass = 1, kGravity = 9.81, kArm = 0.2, kDrag = 0.02;
constexpr double kInertia = 0.01, kYawInertia = 0.02;
constexpr double kEffort = 0.1, kFinalWeight = 10;

Array weights() { return wf::array({10., 10., 10., 1., 1., 1., 1., 1., 2., .05, .05, .05}); }

Array rates(const Array& x, const Array& u) {
  const Array sr = wf::sin(x[6]), cr = wf::cos(x[6]), sp = wf::sin(x[7]), cp = wf::cos(x[7]);
  const Array sy = wf::sin(x[8]), cy = wf::cos(x[8]), p = x[9], q = x[10], r = x[11];
  const Array lift = kGravity + (u[0] + u[1] + u[2] + u[3]) / kMass;
  const Array turn = (q * sr + r * cr) / cp;
  constexpr double kCoupling = (kYawInertia - kInertia) / kInertia;
  return wf::stack({x[3], x[4], x[5],  //
                    lift * (cr * sp * cy + sr * sy), lift * (cr * sp * sy - sr * cy),
                    lift * cr * cp - kGravity, p + turn * sp, q * cr - r * sr, turn,  //
                    kArm / kInertia * (u[1] - u[3]) - kCoupling * q * r,
                    kArm / kInertia * (u[2] - u[0]) + kCoupling * p * r,
                    kDrag / kYawInertia * (u[0] - u[1] + u[2] - u[3])});
}

/// The midpoint rule.
Array advance(const Array& x, const Array& u) {
  return x + kStep * rates(x + kStep / 2 * rates(x, u), u);
}

/// At each step of the horizon.
struct Plan {
  Array states, controls;
};

/// The change of control that is best, and how that depends on the state.
struct Gains {
  Array offset, feedback;
};

/// The gradient and the Hessian of the cost to go.
struct Outlook {
  Array slope, curvature;
};

Gains improve(const Plan& plan, const Array& last, const Array& goal) {
  const auto linearise = [](const Array& x, const Array& u) {
    const auto joint = [](const Array& z) {
      return advance(z[wf::Slice{0, kStates}], z[wf::Slice{kStates}]);
    };
    return wf::jacfwd(joint)(wf::concatenate({x, u}));
  };
  const auto back = [&](const Outlook& later, const std::pair<Plan, Array>& here) {
    const auto& [at, jacobian] = here;
    const Array costs = wf::concatenate({weights(), wf::full({kControls}, kEffort, f64)});
    const Array g =
        costs * wf::concatenate({at.states - goal, at.controls}) + matmul(later.slope, jacobian);
    const Array h =
        wf::diag(costs) + matmul(transpose(jacobian), matmul(later.curvature, jacobian));
    const wf::Slice xs{0, kStates}, us{kStates};
    const Array factor = wf::linalg::cholesky(h[{us, us}]);
    const Gains gains{-wf::linalg::cho_solve(factor, g[us]),
                      -wf::linalg::cho_solve(factor, h[{us, xs}])};
    return std::pair{Outlook{g[xs] + matmul(gains.offset, h[{us, xs}]),
                             h[{xs, xs}] + matmul(h[{xs, us}], gains.feedback)},
                     gains};
  };
  const Outlook end{kFinalWeight * weights() * (last - goal), wf::diag(kFinalWeight * weights())};
  const Array jacobians = wf::vmap(linearise)(plan.states, plan.controls);
  return wf::scan(back, end, std::pair{plan, jacobians}, {.reverse = true}).second;
}

/// The cost and the controls of going `share` of the way that the gains say.
std::pair<Array, Array> attempt(const Plan& plan, const Gains& gains, const Array& goal,
                                const Array& share) {
  const auto step = [&](const Array& x, const std::pair<Plan, Gains>& here) {
    const auto& [at, own] = here;
    const Array u = at.controls + share * own.offset + matmul(own.feedback, x - at.states);
    return std::pair{advance(x, u), Plan{x, u}};
  };
  const auto [last, tried] = wf::scan(step, plan.states[0], std::pair{plan, gains});
  return {wf::sum(weights() * wf::square(tried.states - goal)) +
              kEffort * wf::sum(wf::square(tried.controls)) +
              kFinalWeight * wf::sum(weights() * wf::square(last - goal)),
          tried.controls};
}

/// The better controls for the whole horizon. The first of them is for now.
Array control(const Array& state, const Array& goal, const Array& controls) {
  wf::assert_that(wf::abs(state[7]) < 1.5, "the pitch is too steep for Euler angles");
  const auto roll_out = [](const Array& x, const Array& u) { return std::pair{advance(x, u), x}; };
  const auto [last, states] = wf::scan(roll_out, state, controls);
  const Plan plan{states, controls};
  const Gains gains = improve(plan, last, goal);
  const auto [costs, tried] = wf::vmap([&](const Array& share) {
    return attempt(plan, gains, goal, share);
  })(wf::array({1.0, 0.5, 0.1, 0.0}));
  return tried[wf::argmin(wf::where(wf::isnan(costs), INFINITY, costs))];
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "Usage: weft-mpc-controller FILE.weft\n";
    return 2;
  }
  try {
    const Array state = wf::zeros({kStates}, f64);
    wf::save_function(argv[1],
                      wf::trace(control, state, state, wf::zeros({kHorizon, kControls}, f64)));
  } catch (const wf::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
