// Each rule here differs from its function's true derivative, so a test fails if the rule is lost.
#include <weft/weft.h>

#include <functional>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft::test {
namespace {

using Unary = std::function<Array(const Array&)>;

Unary slope(const Unary& f) {
  return grad([f](const Array& x) { return sum(f(x)); });
}

Unary forward_slope(const Unary& f) {
  return [f](const Array& x) { return jvp(f, x, ones_like(x)).second; };
}

Unary mapped(const Unary& f) { return vmap(f); }

Unary scanned(const Unary& f) {
  return [f](const Array& x) {
    return fori_loop(
        0, 2, [&](const Array&, const Array& total) { return total + f(x) / 2; }, zeros_like(x));
  };
}

Unary looped(const Unary& f) {
  return [f](const Array& x) {
    return fori_loop(
        0, Array(2), [&](const Array&, const Array& total) { return total + f(x) / 2; },
        zeros_like(x));
  };
}

Unary branched(const Unary& f) {
  return [f](const Array& x) { return cond(min(x) < 100, f, [](const Array& y) { return y; }, x); };
}

Array plain_exp(const Array& x) { return exp(x); }

/// exp, but with the derivative 2 k f(x), where `around` is applied to that inner call of f.
Unary doubling_jvp(const Array& k, const std::function<Unary(const Unary&)>& around) {
  const auto self = std::make_shared<std::weak_ptr<Unary>>();
  const auto rule = [=](const Array& x, const Array& dx) {
    const Unary f = *self->lock();
    return std::pair{f(x), dx * 2 * k * around(f)(x)};
  };
  const auto f = std::make_shared<Unary>(custom_jvp(plain_exp, rule));
  *self = f;
  return [f](const Array& x) { return (*f)(x); };
}

/// The same with k = 1, as a pullback.
Array doubling_vjp(const Array& x) {
  return custom_vjp(
      plain_exp, [](const Array& at) { return std::pair{doubling_vjp(at), at}; },
      [](const Array& at, const Array& ct) { return ct * 2 * doubling_vjp(at); })(x);
}

Unary as_it_is(const Unary& f) { return f; }

TEST_CASE("a rule that calls its own function holds at every order under every transform") {
  const BackendScope backend(Backend::kInterpreter);
  const Array x = random_array({f64, {2, 3}}, 1, -1, 1);
  const std::vector<std::function<Unary(const Unary&)>> wrappers = {
      as_it_is,
      mapped,
      scanned,
      looped,
      [](const Unary& f) { return mapped(mapped(branched(f))); },
      [](const Unary& f) { return Unary(remat(f)); },
      [](const Unary& f) { return Unary(jit(f)); }};
  for (const Unary& custom : {doubling_jvp(1, as_it_is), Unary(doubling_vjp)}) {
    for (const auto& wrap : wrappers) {
      const Unary f = wrap(custom);
      CHECK(close(f(x), exp(x)));
      CHECK(close(slope(f)(x), 2 * exp(x)));
      CHECK(close(forward_slope(f)(x), 2 * exp(x)));
      CHECK(close(slope(slope(f))(x), 4 * exp(x)));
      CHECK(close(slope(wrap(forward_slope(custom)))(x), 4 * exp(x)));
    }
    CHECK(close(slope(forward_slope(slope(mapped(custom))))(x), 8 * exp(x)));
  }
}

TEST_CASE("a rule may call its own function from inside loops, branches and vmap") {
  const BackendScope backend(Backend::kInterpreter);
  const Array x = random_array({f64, {3}}, 2, -1, 1);
  const auto twice_over = [](const Unary& f) -> Unary {
    return [f](const Array& y) { return mapped(branched(f))(stack({y, y}))[1]; };
  };
  for (const auto& around : {scanned, looped, branched, +twice_over}) {
    const Unary f = doubling_jvp(1.5, around);
    CHECK(close(slope(slope(f))(x), 9 * exp(x)));
    CHECK(close(slope(slope(slope(mapped(f))))(x), 27 * exp(x)));
  }
}

TEST_CASE("what a custom function captures is differentiated through its body") {
  const BackendScope backend(Backend::kInterpreter);
  const auto loss = [](const Array& w, const Array& x) {
    const auto f = custom_vjp([&](const Array& y) { return w * y; },
                              [&](const Array& y) { return std::pair{w * y, none}; },
                              [&](None, const Array& ct) { return ct * w * 100; });
    return sum(vmap(f)(x));
  };
  const auto [dw, dx] = grad<0, 1>(loss)(3.0, array({1.0F, 4.0F}));
  CHECK(close(dw, 5.0F));
  CHECK(close(dx, array({300.0F, 300.0F})));
}

TEST_CASE("a pullback need not be linear, and sees each example by itself") {
  const BackendScope backend(Backend::kInterpreter);
  const auto clipped = custom_vjp(
      [](const Array& w, const Array& x) { return w * x; },
      [](const Array& w, const Array& x) { return std::pair{w * x, x}; },
      [](const Array& x, const Array& ct) { return std::tuple{clip(ct * x, -1, 1), ct / x}; });
  const auto loss = [&](const Array& w, const Array& xs) {
    const auto unless_zero = [&](const Array& x) {
      return cond(x != 0, [&] { return clipped(w, x); }, [&] { return x; });
    };
    return sum(vmap(unless_zero)(xs));
  };
  const auto [dw, dx] = grad<0, 1>(loss)(3.0, array({0.5F, 8.0F, 0.0F}));
  CHECK(close(dw, 1.5F));
  CHECK(close(dx, array({2.0F, 0.125F, 1.0F})));
}

TEST_CASE("a pullback is applied once for each call, even if the calls are the same") {
  const BackendScope backend(Backend::kInterpreter);
  const Unary f = jit(custom_vjp(
      plain_exp, [](const Array& x) { return std::pair{exp(x), none}; },
      [](None, const Array& ct) { return ct * ct; }));
  CHECK(close(slope([&](const Array& x) { return f(x) + f(x); })(1.0), 2.0F));
  CHECK(close(slope(scanned(f))(1.0), 0.5F));
}

Array endless(const Array& x) {
  const auto rule = [](const Array& at, const Array& dx) { return jvp(endless, at, dx); };
  return custom_jvp(plain_exp, rule)(x);
}

Array never_the_same(const Array& x) {
  const auto rule = [&](const Array&, const Array& dx) { return std::pair{never_the_same(x), dx}; };
  return custom_jvp(plain_exp, rule)(x);
}

TEST_CASE("a faulty rule is reported") {
  const BackendScope backend(Backend::kInterpreter);
  const auto with_tangent = [](const Unary& of) -> Unary {
    return custom_jvp(plain_exp,
                      [of](const Array& x, const Array& dx) { return std::pair{exp(x), of(dx)}; });
  };
  const auto says = [](const Unary& f, const char* text) {
    try {
      f(1.0);
    } catch (const Error& error) {
      UNSCOPED_INFO(error.what());
      return std::string(error.what()).find(text) != std::string::npos;
    }
    return false;
  };
  CHECK(says(with_tangent([](const Array&) { return ones({2}); }), "tangents of [f32[2]]"));
  CHECK(says(slope(with_tangent(plain_exp)), "exp depends on a tangent"));
  CHECK(says(slope(with_tangent([](const Array& dx) { return dx * dx; })), "two tangents"));
  CHECK(says(endless, "differentiates the function that it defines"));
  CHECK(says(never_the_same, "the same object"));
}

}  // namespace
}  // namespace weft::test
