// The compiled side of <weft/autodiff.h>, over flat lists of arrays.
#pragma once

#include <weft/detail/flat_call.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace weft::transforms {
class Linearization;
}

namespace weft::detail {

struct GradOptions {
  bool with_value = false;
  bool with_aux = false;
};

/// The result's leaves, unless neither option wants them, and the chosen arguments' gradients.
WEFT_API std::pair<Leaves, Leaves> gradient(FlatCall& call, const std::vector<std::size_t>& argnums,
                                            GradOptions options, Location where);

/// The result's leaves, and their tangents.
WEFT_API std::pair<Leaves, Leaves> push_forward(FlatCall& call, const Leaves& tangents,
                                                Location where);

/// A function's derivative at a point, or the transpose of that.
class WEFT_API LinearMap {
 public:
  enum class Direction : std::uint8_t { kForward, kBackward };

  LinearMap(FlatCall& call, Direction direction);

  /// What the function returns at the point.
  const Leaves& results() const;
  Leaves operator()(const Leaves& leaves, Location where) const;

 private:
  Direction direction_;
  std::vector<Type> argument_types_;  // as the user sees them
  std::shared_ptr<const transforms::Linearization> at_;
};

/// A block for each leaf of the result and, within that, each leaf of the argument.
WEFT_API Leaves jacobian(FlatCall& call, std::size_t argnum, LinearMap::Direction direction,
                         std::optional<std::int64_t> chunk_size, Location where);

WEFT_API Leaves call_with_remat(FlatCall& call, Location where);

/// Equal for two calls of one function with one set of rules.
using CustomIdentity = std::array<const void*, 3>;
/// Takes the values that a rule is given, in two groups, and gives what it returns, in two groups.
using FlatRule = std::function<std::pair<Leaves, Leaves>(const Leaves&, const Leaves&)>;

/// rule: (arguments, tangents) -> (result, tangents).
WEFT_API Leaves call_with_jvp(FlatCall& call, const CustomIdentity& identity, const FlatRule& rule,
                              Location where);
/// forward: (arguments, {}) -> (result, residuals).
/// backward: (residuals, cotangents) -> (the arguments' cotangents, {}).
WEFT_API Leaves call_with_vjp(FlatCall& call, const CustomIdentity& identity,
                              const FlatRule& forward, const FlatRule& backward, Location where);

/// Callables without state are the same wherever they are made; the rest only where they are.
template <class F>
const void* identity_of(const F& f) {
  if constexpr (std::is_pointer_v<F>) {
    return reinterpret_cast<const void*>(f);
  } else if constexpr (std::is_empty_v<F>) {
    static char of_type = 0;
    return &of_type;
  } else {
    return &f;
  }
}

/// A copy of `like` that holds `leaves`.
template <class T>
T holding(const T& like, const Leaves& leaves) {
  const Array* next = leaves.data();
  return rebuild(like, next);
}

/// One tree as it is, and any other number of them as a tuple.
template <class... Trees>
auto bundle(const Trees&... trees) {
  if constexpr (sizeof...(Trees) == 1) {
    return (trees, ...);
  } else {
    return std::tuple{trees...};
  }
}

template <class... Args>
Leaves leaves_of(const Args&... args) {
  Leaves leaves;
  (flatten(as_tree(args), leaves), ...);
  return leaves;
}

/// As `wrap`, for a transform through which a derivative must pass.
template <class F, class Body>
auto wrap_differentiated(F f, Body body) {
  return wrap(std::move(f), [body = std::move(body)]<class Call>(Call& call, const auto&... trees) {
    static_assert(!Call::kReturnsNumber,
                  "the function returns a C++ number, whose derivative is always zero: return the "
                  "Array, and call item on the result outside");
    return body(call, trees...);
  });
}

template <std::size_t... kArgnums>
constexpr bool ascending() {
  std::size_t least = 0;
  return ((kArgnums >= std::exchange(least, kArgnums + 1)) && ...);
}

/// Differentiates `f`, and returns its result (if kept) and the gradients through `finish`.
template <std::size_t... kArgnums, class F, class Finish>
auto wrap_gradient(F f, GradOptions options, Location where, Finish finish) {
  static_assert(ascending<kArgnums...>(), "list the arguments in ascending order");
  return wrap_differentiated(std::move(f), [=](auto& call, const auto&... trees) {
    static_assert(((kArgnums < sizeof...(trees)) && ...), "the call has no such argument");
    const auto leaves = gradient(call, {kArgnums...}, options, where);
    const auto arguments = std::tie(trees...);
    return finish(call, leaves.first,
                  holding(bundle(std::get<kArgnums>(arguments)...), leaves.second));
  });
}

struct PairWithResult {
  auto operator()(const auto& call, const Leaves& results, auto grads) const {
    return std::pair{call.result(results), std::move(grads)};
  }
};

template <std::size_t kArgnum, class F>
auto wrap_jacobian(F f, LinearMap::Direction direction, std::optional<std::int64_t> chunk_size,
                   Location where) {
  return wrap_differentiated(std::move(f), [=](auto& call, const auto&... trees) {
    static_assert(kArgnum < sizeof...(trees), "the call has no such argument");
    const Leaves blocks = jacobian(call, kArgnum, direction, chunk_size, where);
    const auto& argument = std::get<kArgnum>(std::tie(trees...));
    if constexpr (std::is_same_v<decltype(argument), const Array&>) {
      return call.result(blocks);
    } else if constexpr (std::is_same_v<decltype(call.traced_result()), const Array&>) {
      return holding(argument, blocks);
    } else {
      using Rows = std::vector<std::remove_cvref_t<decltype(argument)>>;
      return holding(Rows(tree::leaves(call.traced_result()).size(), argument), blocks);
    }
  });
}

}  // namespace weft::detail
