// Choosing what reverse mode saves, and seeing what it will.
#pragma once

#include <weft/autodiff.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <utility>
#include <vector>

namespace weft {

/// `x`, under a name that a remat policy can refer to and that `saved_values` shows.
WEFT_API Array named(const Array& x, const std::string& name, Location where = Location::here());

/// A value that a function computes on the way to its result.
struct Intermediate {
  std::string op;              ///< As the IR prints it: "dot", "tanh", "reduce", "scan"...
  Type type;                   ///< Of the value.
  std::vector<Type> operands;  ///< The types of what it is computed from.
  std::string name;            ///< From `named`, or empty.
  Location where;              ///< The line that computes it.
};

/// Says whether a remat should save a value, if the backward pass needs it, or compute it again.
using RematPolicy = std::function<bool(const Intermediate&)>;

/// What `remat` does without a policy.
WEFT_API RematPolicy save_nothing();
/// Saves the results of matmul, einsum and the other products.
WEFT_API RematPolicy save_products();
/// Saves the values that `named` gave one of these names.
WEFT_API RematPolicy save_named(std::vector<std::string> names);

/// What the forward pass leaves for the backward pass. Inside a loop, a type covers all the steps.
struct WEFT_API SavedValues {
  std::vector<Intermediate> values;  ///< The largest first. Arguments are not among them.

  /// The size of them all.
  std::int64_t bytes() const;
};

/// A table of the values, with their sizes and source lines.
WEFT_API std::string to_string(const SavedValues& saved);
WEFT_API std::ostream& operator<<(std::ostream& out, const SavedValues& saved);

namespace detail {

WEFT_API Leaves call_with_remat(FlatCall& call, const RematPolicy& policy, Location where);
WEFT_API SavedValues list_saved(FlatCall& call, const std::vector<std::size_t>& argnums,
                                Location where);

}  // namespace detail

/// As `remat(f)`, but saves the values that `policy` chooses, also in the scans and calls of `f`.
template <class F>
auto remat(F f, RematPolicy policy, Location where = Location::here()) {
  return detail::wrap(std::move(f),
                      [policy = std::move(policy), where](auto& call, const auto&...) {
                        return call.result(detail::call_with_remat(call, policy, where));
                      });
}

/// Called like `grad<kArgnum, kMore...>(f)`, returns the SavedValues of that and runs nothing.
template <std::size_t kArgnum = 0, std::size_t... kMore, class F>
auto saved_values(F f, Location where = Location::here()) {
  return detail::wrap_differentiated(std::move(f), [where](auto& call, const auto&... trees) {
    static_assert(kArgnum < sizeof...(trees) && ((kMore < sizeof...(trees)) && ...),
                  "the call has no such argument");
    return detail::list_saved(call, {kArgnum, kMore...}, where);
  });
}

}  // namespace weft
