// Differentiation. Everything here takes callables over trees, or a traced Function, and nests in
// any order with itself and the other transforms.
//
// A tangent or cotangent has the type of its value. Those of integer, bool and key leaves are
// ignored on the way in, and zero on the way out. For complex values, reverse mode gives the
// adjoint, so a gradient points uphill. The gradient of a C++ number is f64 if the result is.
#pragma once

#include <weft/detail/derivatives.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>

namespace weft {

/// Says that `f` returns a pair: the scalar to differentiate, and a tree to hand back as it is.
struct WithAux {};
inline constexpr WithAux with_aux;  // NOLINT(readability-identifier-naming)

/// The gradient of an `f` whose result is one real scalar, with respect to its first argument.
/// `grad<1>(f)` chooses another argument, and `grad<0, 2>(f)` returns a tuple of gradients.
template <std::size_t kArgnum = 0, std::size_t... kMore, class F>
auto grad(F f, Location where = Location::here()) {
  return detail::wrap_gradient<kArgnum, kMore...>(
      std::move(f), {}, where, [](auto&, const auto&, auto grads) { return grads; });
}

/// As `grad`, and returns std::pair{gradient, aux}.
template <std::size_t kArgnum = 0, std::size_t... kMore, class F>
auto grad(F f, WithAux /*tag*/, Location where = Location::here()) {
  return detail::wrap_gradient<kArgnum, kMore...>(
      std::move(f), {.with_aux = true}, where, [](auto& call, const auto& results, auto grads) {
        auto [value, aux] = call.result(results);
        return std::pair{std::move(grads), std::move(aux)};
      });
}

/// As `grad`, and returns std::pair{f's result, gradient}.
template <std::size_t kArgnum = 0, std::size_t... kMore, class F>
auto value_and_grad(F f, Location where = Location::here()) {
  return detail::wrap_gradient<kArgnum, kMore...>(std::move(f), {.with_value = true}, where,
                                                  detail::PairWithResult{});
}

/// As `value_and_grad`: f's result is then the pair of the value and the auxiliary output.
template <std::size_t kArgnum = 0, std::size_t... kMore, class F>
auto value_and_grad(F f, WithAux /*tag*/, Location where = Location::here()) {
  return detail::wrap_gradient<kArgnum, kMore...>(
      std::move(f), {.with_value = true, .with_aux = true}, where, detail::PairWithResult{});
}

/// std::pair{f(x...), its derivative along the tangents}, for a tuple of arguments.
template <class F, class... Primals, class... Tangents>
[[nodiscard]] auto jvp(F&& f, const std::tuple<Primals...>& primals,
                       const std::tuple<Tangents...>& tangents, Location where = Location::here()) {
  const detail::Leaves along = std::apply(detail::leaves_of<Tangents...>, tangents);
  const auto run = [&](auto& call, const auto&...) {
    const auto [results, derivatives] = detail::push_forward(call, along, where);
    return std::pair{call.result(results), call.result(derivatives)};
  };
  return std::apply(detail::wrap_differentiated(std::ref(f), run), primals);
}

/// The same for a function of one argument.
template <class F, class Primal, class Tangent>
[[nodiscard]] auto jvp(F&& f, const Primal& primal, const Tangent& tangent,
                       Location where = Location::here()) {
  return weft::jvp(f, std::tuple<Primal>(primal), std::tuple<Tangent>(tangent), where);
}

/// std::pair{f(args...), derivative}. `derivative(tangents...)` gives what `jvp` would, without
/// running `f` again.
template <class F, class... Args>
[[nodiscard]] auto linearize(F&& f, const Args&... args) {
  return detail::wrap_differentiated(std::ref(f), [](auto& call, const auto&...) {
    const detail::LinearMap map(call, detail::LinearMap::Direction::kForward);
    const auto result = call.result(map.results());
    return std::pair{result,
                     [map, result](const Args&... tangents, Location where = Location::here()) {
                       return detail::holding(result, map(detail::leaves_of(tangents...), where));
                     }};
  })(args...);
}

/// std::pair{f(args...), pullback}. `pullback(cotangent)` takes a tree like the result, and gives
/// the argument's cotangent, or a tuple of them if there are several.
template <class F, class... Args>
[[nodiscard]] auto vjp(F&& f, const Args&... args) {
  return detail::wrap_differentiated(std::ref(f), [](auto& call, const auto&... trees) {
    const detail::LinearMap map(call, detail::LinearMap::Direction::kBackward);
    const auto pullback = [map, like = detail::bundle(trees...)](
                              const auto& cotangent, Location where = Location::here()) {
      return detail::holding(like, map(detail::leaves_of(cotangent), where));
    };
    return std::pair{call.result(map.results()), pullback};
  })(args...);
}

struct JacobianOptions {
  /// Computes at most this many columns or rows at a time, so that working memory follows it.
  detail::OptionalInteger chunk_size = {};
};

/// The Jacobian with respect to one real argument, a column at a time. A block's shape is a result
/// leaf's followed by an argument leaf's. The blocks come in the result's tree if the argument is
/// an Array; else in the argument's tree if the result is an Array; else in a std::vector of the
/// argument's trees, one for each leaf of the result.
template <std::size_t kArgnum = 0, class F>
auto jacfwd(F f, JacobianOptions options, Location where = Location::here()) {
  return detail::wrap_jacobian<kArgnum>(std::move(f), detail::LinearMap::Direction::kForward,
                                        options.chunk_size, where);
}
template <std::size_t kArgnum = 0, class F>
auto jacfwd(F f, Location where = Location::here()) {
  return weft::jacfwd<kArgnum>(std::move(f), JacobianOptions{}, where);
}

/// The same for a real result, a row at a time: cheaper when the result is the smaller.
template <std::size_t kArgnum = 0, class F>
auto jacrev(F f, JacobianOptions options, Location where = Location::here()) {
  return detail::wrap_jacobian<kArgnum>(std::move(f), detail::LinearMap::Direction::kBackward,
                                        options.chunk_size, where);
}
template <std::size_t kArgnum = 0, class F>
auto jacrev(F f, Location where = Location::here()) {
  return weft::jacrev<kArgnum>(std::move(f), JacobianOptions{}, where);
}

/// jacfwd(jacrev(f)), each with the options.
template <std::size_t kArgnum = 0, class F>
auto hessian(F f, JacobianOptions options, Location where = Location::here()) {
  return weft::jacfwd<kArgnum>(weft::jacrev<kArgnum>(std::move(f), options, where), options, where);
}
template <std::size_t kArgnum = 0, class F>
auto hessian(F f, Location where = Location::here()) {
  return weft::hessian<kArgnum>(std::move(f), JacobianOptions{}, where);
}

/// `f`, whose intermediate values reverse mode computes again instead of keeping them.
template <class F>
auto remat(F f, Location where = Location::here()) {
  return detail::wrap(std::move(f), [where](auto& call, const auto&...) {
    return call.result(detail::call_with_remat(call, where));
  });
}

/// `f` with its own derivative: `rule(args..., tangents...)` returns std::pair{result, tangent},
/// and must be linear in the tangents. It may call the function that is being defined.
template <class F, class Rule>
auto custom_jvp(F f, Rule rule, Location where = Location::here()) {
  const auto parts = std::make_shared<const std::pair<F, Rule>>(std::move(f), std::move(rule));
  return detail::wrap(std::cref(parts->first), [parts, where](auto& call, const auto&... trees) {
    const auto flat_rule = [&](const detail::Leaves& primals, const detail::Leaves& tangents) {
      const std::tuple<std::remove_cvref_t<decltype(trees)>...> like(trees...);
      const auto [result, tangent] = std::apply(
          parts->second,
          std::tuple_cat(detail::holding(like, primals), detail::holding(like, tangents)));
      return std::pair{detail::leaves_of(result), detail::leaves_of(tangent)};
    };
    const detail::CustomIdentity identity = {detail::identity_of(parts->first),
                                             detail::identity_of(parts->second)};
    return call.result(detail::call_with_jvp(call, identity, flat_rule, where));
  });
}

/// `f` with its own pullback. `forward(args...)` returns std::pair{result, residuals}, and
/// `backward(residuals, cotangent)` returns the argument's cotangent, or a tuple of them. Both may
/// call the function that is being defined. Forward mode uses the transpose of `backward`.
template <class F, class Forward, class Backward>
auto custom_vjp(F f, Forward forward, Backward backward, Location where = Location::here()) {
  const auto parts = std::make_shared<const std::tuple<F, Forward, Backward>>(
      std::move(f), std::move(forward), std::move(backward));
  return detail::wrap(std::cref(std::get<0>(*parts)), [parts, where](auto& call,
                                                                     const auto&... trees) {
    const std::tuple<std::remove_cvref_t<decltype(trees)>...> like(trees...);
    using Pair = decltype(std::apply(std::get<1>(*parts), like));
    std::optional<detail::AsTree<std::tuple_element_t<1, Pair>>> saved;
    const auto flat_forward = [&](const detail::Leaves& primals, const detail::Leaves&) {
      const auto [result, residuals] =
          std::apply(std::get<1>(*parts), detail::holding(like, primals));
      return std::pair{detail::leaves_of(result), detail::leaves_of(saved.emplace(residuals))};
    };
    const auto flat_backward = [&](const detail::Leaves& residuals, const detail::Leaves& cts) {
      const auto pulled =
          std::get<2>(*parts)(detail::holding(saved.value(), residuals), call.result(cts));
      return std::pair{detail::leaves_of(pulled), detail::Leaves{}};
    };
    const auto identity = std::apply(
        [](const auto&... part) { return detail::CustomIdentity{detail::identity_of(part)...}; },
        *parts);
    return call.result(detail::call_with_vjp(call, identity, flat_forward, flat_backward, where));
  });
}

}  // namespace weft
