// Remat policies and the list of saved values: what is saved, and that nothing else changes.
#include <weft/weft.h>

#include <algorithm>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"
#include "transforms/src/simplify/simplify.h"

namespace weft::test {
namespace {

using Names = std::vector<std::string>;

constexpr int kSineLine = __LINE__ + 5;

/// Of (x, weights).
Arrays layer(const Arrays& in) {
  const Array hidden = named(tanh(matmul(in[0], in[1])), "hidden");
  const Array wave = sin(hidden);
  return {exp(wave * random::uniform(random::key(3), wave.shape(), f64))};
}

Arrays looped(const Arrays& in) {
  const auto step = [&](const Array& /*i*/, const Array& x) { return layer({x, in[1]})[0]; };
  return {fori_loop(0, 5, step, in[0])};
}

Arrays branched(const Arrays& in) {
  const Flat twice = [](const Arrays& x) { return layer({layer(x)[0], x[1]}); };
  return cond(sum(in[0]) > 0, Flat(looped), twice, in);
}

Arrays with_rule(const Arrays& in) {
  const auto rule = [](const Arrays& x, const Arrays& dx) { return jvp(Flat(layer), x, dx); };
  return custom_jvp(Flat(layer), rule)(in);
}

Arrays inputs() { return random_arrays({{f64, {3}}, {f64, {3, 3}}}, 1); }

std::function<Array(const Arrays&)> loss_of(const Flat& f) {
  return [f](const Arrays& in) { return sum(f(in)[0]); };
}

Flat gradient(const Flat& f) { return grad(loss_of(f)); }

/// Each saved value as "op type", sorted.
Names saved_by(const Flat& f) {
  Names names = ir::each(saved_values(loss_of(f))(inputs()).values,
                         [](const Intermediate& v) { return v.op + " " + to_string(v.type); });
  std::ranges::sort(names);
  return names;
}

int products_in(const Flat& f) {
  const ir::GraphPtr graph = transforms::simplify(transforms::inline_calls(graph_of(f, inputs())));
  return ir::count(find_all(*graph, ir::Op::kDot));
}

TEST_CASE("every policy gives the plain derivatives, random draws included") {
  const BackendScope scope(Backend::kInterpreter);
  const RematPolicy everything = [](const Intermediate& /*value*/) { return true; };
  const Arrays in = inputs();
  const auto all_ways = [&](const Flat& f) {
    const Arrays batch = {stack({in[0], -in[0]}), in[1]};
    return ir::join(f(in), gradient(f)(in), gradient(gradient(f))(in),
                    Flat(vmap(gradient(f), {.in_axes = {0, none}}))(batch),
                    gradient(vmap(f, {.in_axes = {0, none}}))(batch), vjp(f, in).second(f(in)));
  };
  for (const Flat& f : {Flat(layer), Flat(looped), Flat(branched), Flat(with_rule)}) {
    const Arrays want = all_ways(f);
    for (const RematPolicy& policy : {save_products(), save_named({"hidden"}), everything}) {
      CHECK(close(all_ways(remat(f, policy)), want, 1e-12));
    }
  }
}

TEST_CASE("a policy saves what it chooses and nothing else") {
  CHECK(saved_by(remat(Flat(layer), save_nothing())).empty());
  CHECK(saved_by(remat(Flat(layer), save_products())) == Names{"dot f64[3]"});
  CHECK(saved_by(remat(Flat(layer), save_named({"hidden"}))) == Names{"tanh f64[3]"});
  CHECK(saved_by(remat(Flat(layer), save_named({"other"}))).empty());
  const RematPolicy by_line = [](const Intermediate& v) {
    return v.where.line == kSineLine && v.operands == std::vector<Type>{{f64, {3}}};
  };
  CHECK(saved_by(remat(Flat(layer), by_line)) == Names{"sin f64[3]"});
}

TEST_CASE("a policy reaches into scans, calls, branches and rules") {
  const auto saved = [](const Flat& f) { return saved_by(remat(f, save_products())); };
  CHECK(saved(looped) == Names{"dot f64[5,3]"});
  CHECK(saved(jit(Flat(looped))) == Names{"dot f64[5,3]"});
  CHECK(saved(branched) == Names{"dot f64[3]", "dot f64[3]", "dot f64[5,3]"});
  CHECK(saved(with_rule) == Names{"dot f64[3]"});
  for (const Flat& f : {Flat(layer), Flat(looped)}) {
    const auto with_value = [](const Flat& g) -> Flat {
      return [g](const Arrays& in) {
        const auto [y, pullback] = vjp(g, in);
        return pullback(y);
      };
    };
    CHECK(products_in(with_value(remat(f, save_products()))) == products_in(with_value(f)));
    CHECK(products_in(with_value(remat(f))) == products_in(with_value(f)) + 1);
  }
}

TEST_CASE("a policy speaks for its own remat only") {
  CHECK(saved_by(remat(Flat(remat(Flat(layer), save_products())))).empty());
  CHECK(saved_by(remat(Flat(remat(Flat(layer))), save_products())).empty());
}

TEST_CASE("the list of saved values gives names, sizes and lines, the largest first") {
  const Flat f = [](const Arrays& in) {
    return Arrays{exp(remat(Flat(looped), save_named({"hidden"}))(in)[0])};
  };
  const SavedValues saved = saved_values(loss_of(f))(inputs());
  REQUIRE(saved.values.size() == 2);
  CHECK(saved.values[0].name == "hidden");
  CHECK(saved.values[0].where.line == kSineLine - 1);
  CHECK(saved.bytes() == (5 * 3 + 3) * 8);
  CHECK_THAT(to_string(saved),
             WEFT_CONTAINS("120 B  f64[5,3]  tanh \"hidden\"  remat_policy_test"));
  CHECK(to_string(SavedValues{}) == "saves 0 values, 0 B\n");
}

TEST_CASE("two values are saved in place of the three that are cheap to make from them") {
  const auto f = [](const Array& x) {
    const Array a = sin(stop_gradient(x));
    const Array b = tanh(stop_gradient(x));
    return sum(x * (a + b)) + sum(x * (a - b)) + sum(x * (a * b));
  };
  CHECK(saved_values(f)(ones({1000})).bytes() == 2 * 4000);
}

TEST_CASE("names and policies leave nothing in the compiled program") {
  const Flat labelled = remat(Flat(looped), save_products());
  const ir::GraphPtr graph = transforms::inline_calls(graph_of(labelled, inputs()));
  CHECK(find_all(*graph, ir::ScalarOp::kOpaque).empty());
}

TEST_CASE("an empty name or policy is an error") {
  CHECK_THROWS_WITH(named(ones({2}), ""), WEFT_CONTAINS("named: the name"));
  CHECK_THROWS_WITH(remat(Flat(layer), RematPolicy())(inputs()), WEFT_CONTAINS("save_nothing"));
}

}  // namespace
}  // namespace weft::test
