// Checks for your own primitives and custom rules. They need no test framework: each returns a
// Report that is true if the check passed, and prints what went wrong if it did not.
//
//   CHECK(weft::testing::check_grads(f, std::tuple{x, y}));
//
// Each check takes a function over trees and one example of its arguments. It is deterministic.
// A mistake that would throw elsewhere, such as a missing rule, throws here too.
#pragma once

#include <weft/detail/flat_call.h>

#include <iosfwd>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

namespace weft::testing {

struct [[nodiscard]] Report {
  /// The configuration that failed and its first wrong element; empty if all is well.
  std::string failure;

  explicit operator bool() const { return failure.empty(); }
};

WEFT_API std::ostream& operator<<(std::ostream& out, const Report& report);

struct CheckOptions {
  /// As in `compare`. The default suits the precision of the dtypes.
  std::optional<double> tolerance = std::nullopt;
  /// For check_vmap, beside 0, 1 and 3. The default fills the widest vector and leaves some over.
  std::vector<int> batch_sizes = {19};
};

struct GradOptions {
  /// 1 checks the derivatives, 2 checks their derivatives too, and so on.
  int order = 2;
  /// Whether to check reverse mode as well as forward mode.
  bool reverse = true;
  /// Of the finite differences. The defaults suit f64, or f32 if `f` gives anything narrower.
  std::optional<double> step = std::nullopt;
  std::optional<double> tolerance = std::nullopt;
};

/// Types, integers, keys and non-finite values must be equal. Finite floats must be within
/// `tolerance * (1 + |want|)`; the default suits the dtype.
WEFT_API Report compare(const Array& got, const Array& want,
                        std::optional<double> tolerance = std::nullopt);

}  // namespace weft::testing

namespace weft::detail {

WEFT_API testing::Report run_check_vmap(FlatCall& call, const testing::CheckOptions& options,
                                        Location where);
WEFT_API testing::Report run_check_grads(FlatCall& call, const testing::GradOptions& options,
                                         Location where);
WEFT_API testing::Report run_check_backends(FlatCall& call, const testing::CheckOptions& options,
                                            Location where);

template <class Check, class F, class Args, class Options>
testing::Report run_check(Check check, F& f, const Args& args, const Options& options,
                          Location where) {
  const auto run = [&](const auto&... trees) {
    TreeCall call(f, trees...);
    return check(call, options, where);
  };
  return std::apply([&](const auto&... each) { return run(as_tree(each)...); }, args);
}

}  // namespace weft::detail

namespace weft::testing {

/// Compares vmap with a loop whose results are stacked: for each subset of the arrays batched, on
/// each axis, for 0, 1 and 3 examples, and nested. With more than four arrays, the subsets are each
/// one alone, all but each one, and all. The examples are variations on `args`: floats are scaled
/// by 0.5 to 1.5, integers grow by up to 3, and bools and keys change.
template <class F, class... Args>
Report check_vmap(F&& f, const std::tuple<Args...>& args, const CheckOptions& options = {},
                  Location where = Location::here()) {
  return detail::run_check(detail::run_check_vmap, f, args, options, where);
}

/// Compares forward mode with central differences along a random direction, and reverse mode with
/// forward mode through the adjoint identity, <u, J v> = <J* u, v>. Then it checks both derivatives
/// in the same way. Arguments are widened to f64 or c128 first. `f` must be smooth at `args`.
template <class F, class... Args>
Report check_grads(F&& f, const std::tuple<Args...>& args, const GradOptions& options = {},
                   Location where = Location::here()) {
  return detail::run_check(detail::run_check_grads, f, args, options, where);
}

/// Compares `f`, compiled for the arguments' device, with `f` run by the reference interpreter.
template <class F, class... Args>
Report check_backends(F&& f, const std::tuple<Args...>& args, const CheckOptions& options = {},
                      Location where = Location::here()) {
  return detail::run_check(detail::run_check_backends, f, args, options, where);
}

}  // namespace weft::testing
