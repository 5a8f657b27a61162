// Transforms and control flow. A case's functions take and give flat lists, which are trees too.
#include <weft/weft.h>

#include <stdexcept>

#include "evaluate.h"

namespace weft::conformance {
namespace {

/// The first `count` arrays, and the rest.
std::pair<Arrays, Arrays> cut(const Arrays& list, std::size_t count) {
  if (count > list.size()) throw std::runtime_error("too few values");
  const auto middle = list.begin() + static_cast<std::ptrdiff_t>(count);
  return {{list.begin(), middle}, {middle, list.end()}};
}

Arrays join(Arrays first, const Arrays& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<MappedAxis> mapped_axes(const std::vector<Term>& terms) {
  std::vector<MappedAxis> axes;
  axes.reserve(terms.size());
  for (const Term& term : terms) {
    axes.push_back(term.is<std::monostate>() ? MappedAxis(none)
                                             : static_cast<int>(term.as<std::int64_t>()));
  }
  return axes;
}

Arrays run_vmap(const Call& c) {
  return vmap(c.function(), {.in_axes = mapped_axes(c.list("in_axes")),
                             .out_axes = mapped_axes(c.list("out_axes"))})(c.arrays());
}

Arrays run_jvp(const Call& c) {
  const Closure f = c.function();
  const auto [primals, tangents] = cut(c.arrays(), f.body->params.size());
  const auto [results, derivatives] = jvp(f, primals, tangents);
  return join(results, derivatives);
}

Arrays run_vjp(const Call& c) {
  const Closure f = c.function();
  const auto [primals, cotangents] = cut(c.arrays(), f.body->params.size());
  const auto [results, pullback] = vjp(f, primals);
  return join(results, pullback(cotangents));
}

/// The operands that `argnums` lists.
Arrays varied_operands(const Call& c) {
  Arrays varied;
  for (const std::int64_t i : c.shape("argnums")) varied.push_back(c[i].array());
  return varied;
}

/// The function's first result, given the varied operands and all the operands.
auto objective(const Call& c) {
  return [f = c.function(), argnums = c.shape("argnums")](const Arrays& varied, Arrays all) {
    for (std::size_t k = 0; k < argnums.size(); ++k) all.at(argnums[k]) = varied[k];
    return f(all).at(0);
  };
}

Arrays run_grad(const Call& c) { return grad(objective(c))(varied_operands(c), c.arrays()); }

Arrays run_value_and_grad(const Call& c) {
  const auto [value, grads] = value_and_grad(objective(c))(varied_operands(c), c.arrays());
  return join({value}, grads);
}

auto of_one_array(const Call& c) {
  return [f = c.function()](const Array& x) { return f({x}); };
}

Arrays run_custom_jvp(const Call& c) {
  const Closure f = c.function();
  const auto rule = [&](const Arrays& primals, const Arrays& tangents) {
    return cut(c.function("jvp")(primals, tangents), f.body->results.size());
  };
  return custom_jvp(f, rule)(c.arrays());
}

Arrays run_custom_vjp(const Call& c) {
  const Closure f = c.function();
  const auto forward = [&](const Arrays& primals) {
    return cut(c.function("fwd")(primals), f.body->results.size());
  };
  return custom_vjp(f, forward, c.function("bwd"))(c.arrays());
}

Arrays run_scan(const Call& c) {
  const std::size_t num_carry = c.integer("num_carry");
  const auto step = [&](const Arrays& carry, const Arrays& x) {
    return cut(c.function()(carry, x), num_carry);
  };
  const auto [init, xs] = cut(c.arrays(), num_carry);
  const int unroll = c.has("unroll") ? static_cast<int>(c.integer("unroll")) : 1;
  const auto [carry, ys] = scan(step, init, xs, {c.integer("length"), c.flag("reverse"), unroll});
  return join(carry, ys);
}

Arrays run_associative_scan(const Call& c) {
  return associative_scan(c.function(), c.arrays(), {c.required_axis(), c.flag("reverse")});
}

Arrays run_cond(const Call& c) {
  return cond(c[0], c.function("if_true"), c.function("if_false"), c.arrays(1));
}

Arrays run_switch(const Call& c) {
  std::vector<Closure> branches;
  for (const Term& term : c.list("branches")) branches.push_back(c.function(term));
  return switch_(c[0], branches, c.arrays(1));
}

/// `at_most` is there only because JAX cannot differentiate a loop without a bound.
Arrays run_while_loop(const Call& c) {
  const auto test = [&](const Arrays& carry) { return c.function("test")(carry).at(0); };
  return while_loop(test, c.function(), c.arrays());
}

Arrays run_fori_loop(const Call& c) {
  const auto step = [&](const Array& i, const Arrays& carry) { return c.function()({i}, carry); };
  return fori_loop(c.integer("lower"), c.integer("upper"), step, c.arrays());
}

Arrays run_top_k(const Call& c) {
  const auto [values, positions] = top_k(c[0], c.integer("k"));
  return {values, positions};
}

}  // namespace

const OpTable<Arrays>& ops_with_many_results() {
  static const OpTable<Arrays> kOps = {
      {"jit", [](const Call& c) { return jit(c.function())(c.arrays()); }},
      {"vmap", run_vmap},
      {"remat", [](const Call& c) { return remat(c.function())(c.arrays()); }},
      {"jvp", run_jvp},
      {"vjp", run_vjp},
      {"grad", run_grad},
      {"value_and_grad", run_value_and_grad},
      {"jacfwd", [](const Call& c) { return jacfwd(of_one_array(c))(c[0].array()); }},
      {"jacrev", [](const Call& c) { return jacrev(of_one_array(c))(c[0].array()); }},
      {"hessian", [](const Call& c) { return hessian(of_one_array(c))(c[0].array()); }},
      {"custom_jvp", run_custom_jvp},
      {"custom_vjp", run_custom_vjp},
      {"scan", run_scan},
      {"associative_scan", run_associative_scan},
      {"cond", run_cond},
      {"switch", run_switch},
      {"while_loop", run_while_loop},
      {"fori_loop", run_fori_loop},
      {"top_k", run_top_k},
  };
  return kOps;
}

}  // namespace weft::conformance
