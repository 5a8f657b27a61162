// Loops and branches that stay whole in a traced program.
//
// Each function given to these is called on stand-ins for its arguments, and may capture any Array
// in scope. Carries, operands and results are trees. A carry that starts as a C++ number takes the
// dtype that the step gives it, and the step is then called again with that; otherwise once.
#pragma once

#include <weft/detail/outline.h>
#include <weft/detail/progress.h>
#include <weft/function.h>

#include <cstdint>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace weft {

/// What reverse mode keeps of a scan: by default, all that each step's derivative needs. With
/// checkpoints it keeps some of the carries, and runs the steps between them again.
struct Checkpoint {
  enum class Kind : std::uint8_t { kNone, kAutomatic, kEvery, kWithin };

  Kind kind = Kind::kNone;
  std::int64_t amount = 0;

  /// About sqrt(T) carries for T steps.
  static constexpr Checkpoint automatic() { return {Kind::kAutomatic}; }
  /// One carry in every `steps` steps.
  static constexpr Checkpoint every(std::int64_t steps) { return {Kind::kEvery, steps}; }
  template <std::floating_point T>
  static Checkpoint every(T /*mistake*/) {
    detail::refuse_float<T>();
    return {};
  }
  /// As many levels of checkpoints as it takes for the compiled program's scratch to fit `bytes`.
  static constexpr Checkpoint within(std::int64_t bytes) { return {Kind::kWithin, bytes}; }
};

struct ScanOptions {
  /// The number of steps. Needed only when `xs` has no arrays.
  detail::OptionalInteger length = {};
  /// Runs from the last element to the first. Each y still lands at the position of its x.
  bool reverse = false;
  /// A hint that never changes a result. Loops are compiled whole, so no back end needs it.
  int unroll = 1;
  /// Trades time for memory in reverse mode, and changes nothing else.
  Checkpoint checkpoint = {};
  /// A callback every so many steps, such as `progress_bar()`.
  Progress progress = {};
};

struct WhileOptions {
  /// As for scan.
  Progress progress = {};
};

struct ForiOptions {
  /// As for scan. Both bounds must be C++ integers.
  Checkpoint checkpoint = {};
  /// As for scan.
  Progress progress = {};
};

struct AssociativeScanOptions {
  int axis = 0;
  /// Runs from the last element to the first.
  bool reverse = false;
};

namespace detail {

struct Branch {
  Function function;
  Outline result;
};

enum class Branching : std::uint8_t { kCond, kSwitch };

WEFT_API void check_carry_structure(const char* op, const Outline& in, const Outline& out,
                                    Location where);
WEFT_API Leaves run_scan(FlatCall& step, const Outline& carry, const Outline& xs,
                         const ScanOptions& options, Location where);
WEFT_API Leaves run_while(FlatCall& test, FlatCall& step, const Outline& carry,
                          const WhileOptions& options, Location where);
WEFT_API Leaves run_fori(const Operand& lower, const Operand& upper, FlatCall& step,
                         const Outline& carry, const ForiOptions& options);
WEFT_API Leaves run_associative_scan(FlatCall& combine, const Outline& carry, const Outline& xs,
                                     const AssociativeScanOptions& options, Location where);
WEFT_API Function trace_branch(Branching kind, FlatCall& branch, Location where);
WEFT_API Leaves run_branches(Branching kind, const Operand& selector,
                             const std::vector<Branch>& branches, const Leaves& operands);

/// What a step returned, as a carry that is known to have the structure of the one it was given.
template <class Carry, class Next>
Carry next_carry(const char* op, const Outline& given, const Next& returned, Location where) {
  static_assert(std::is_convertible_v<const Next&, Carry>,
                "the function must return a carry of the C++ type that it was given");
  Carry next = returned;
  check_carry_structure(op, given, outline(next, "carry"), where);
  return next;
}

/// `for_each` passes each branch in turn to its argument.
template <class Result, class ForEach, class... Operands>
Result choose(Branching kind, const Operand& selector, const ForEach& for_each,
              const Operands&... operands) {
  std::vector<Branch> branches;
  std::optional<Result> like;
  for_each([&](auto& branch) {
    TreeCall call(branch, operands...);
    static_assert(std::is_same_v<typename decltype(call)::Result, Result>,
                  "every branch must return the same C++ type");
    Function function = trace_branch(kind, call, selector.where());
    branches.push_back(
        {std::move(function), outline(like.emplace(call.traced_result()), "result")});
  });
  const Leaves results =
      run_branches(kind, selector, branches, tree::leaves(std::tie(operands...)));
  const Array* next = results.data();
  return rebuild(std::move(like).value(), next);
}

template <class F, class... Operands>
using BranchResult = AsTree<Returned<F, AsTree<Operands>...>>;

/// Whether `auto [carry, y] = x` can work, as far as C++ lets one ask.
template <class T>
constexpr bool is_pair_like() {
  if constexpr (requires { std::tuple_size<T>::value; }) {
    return std::tuple_size_v<T> == 2;
  } else if constexpr (std::is_aggregate_v<T>) {
    return count_fields<T>() == 2;
  } else {
    return std::is_class_v<T> && !std::is_same_v<T, Array> && !kIsInstance<T, std::vector>;
  }
}

template <class IfTrue, class IfFalse, class... Operands>
auto run_cond(const Operand& pred, IfTrue& if_true, IfFalse& if_false,
              const Operands&... operands) {
  const auto for_each = [&](const auto& add) {
    add(if_false);
    add(if_true);
  };
  return choose<BranchResult<IfTrue, Operands...>>(Branching::kCond, pred, for_each,
                                                   as_tree(operands)...);
}

}  // namespace detail

// A number becomes an Array by the copy into `first`, and a user's step may take its arguments by
// value. clang-tidy sees only the instantiations in which neither happens.
// NOLINTBEGIN(performance-unnecessary-copy-initialization,performance-unnecessary-value-param)

/// Runs `step(carry, x)`, which returns a pair {next carry, y}, for each x along axis 0 of `xs`.
/// Returns a pair of the last carry and the ys stacked along axis 0. `xs` and y may be `none`.
template <class Step, class Init, class Xs>
[[nodiscard(WEFT_KEEP_RESULT)]] auto scan(Step&& step, const Init& init, const Xs& xs,
                                          const ScanOptions& options = {},
                                          Location where = Location::here()) {
  using Carry = detail::AsTree<Init>;
  static_assert(detail::is_pair_like<detail::Returned<Step, Carry, Xs>>(),
                "a scan's step must return a pair of the next carry and an output: write "
                "return std::pair{carry, y}, with weft::none for no output");
  const Carry first = init;
  auto checked = [&](Carry carry, Xs x) {
    const detail::Outline given = detail::outline(carry, "carry");
    const auto [next, y] = step(std::move(carry), std::move(x));
    return std::pair{detail::next_carry<Carry>("scan", given, next, where), detail::as_tree(y)};
  };
  detail::TreeCall call(checked, first, xs);
  return call.result(detail::run_scan(call, detail::outline(first, "carry"),
                                      detail::outline(xs, "xs"), options, where));
}

/// Replaces the carry with `step(carry)` for as long as the scalar `test(carry)` is true.
template <class Test, class Step, class Init>
[[nodiscard(WEFT_KEEP_RESULT)]] detail::AsTree<Init> while_loop(Test&& test, Step&& step,
                                                                const Init& init,
                                                                const WhileOptions& options,
                                                                Location where = Location::here()) {
  using Carry = detail::AsTree<Init>;
  static_assert(!std::is_void_v<detail::Returned<Step, Carry>>, "the step must return the carry");
  const Carry first = init;
  auto checked = [&](Carry carry) {
    const detail::Outline given = detail::outline(carry, "carry");
    return detail::next_carry<Carry>("while_loop", given, step(std::move(carry)), where);
  };
  detail::TreeCall test_call(test, first);
  detail::TreeCall step_call(checked, first);
  return step_call.result(
      detail::run_while(test_call, step_call, detail::outline(first, "carry"), options, where));
}

template <class Test, class Step, class Init>
[[nodiscard(WEFT_KEEP_RESULT)]] detail::AsTree<Init> while_loop(Test&& test, Step&& step,
                                                                const Init& init,
                                                                Location where = Location::here()) {
  return while_loop(test, step, init, WhileOptions{}, where);
}

/// Replaces the carry with `step(i, carry)` for i from `lower` up to, but not including, `upper`.
/// It is a scan if both bounds are C++ integers, and a while loop if either is an Array.
template <class Step, class Init>
[[nodiscard(WEFT_KEEP_RESULT)]] detail::AsTree<Init> fori_loop(const Operand& lower,
                                                               const Operand& upper, Step&& step,
                                                               const Init& init,
                                                               const ForiOptions& options = {}) {
  using Carry = detail::AsTree<Init>;
  static_assert(!std::is_void_v<detail::Returned<Step, Array, Carry>>,
                "the step must return the carry");
  const Carry first = init;
  const Array counter;
  auto checked = [&](Array i, Carry carry) {
    const detail::Outline given = detail::outline(carry, "carry");
    return detail::next_carry<Carry>("fori_loop", given, step(std::move(i), std::move(carry)),
                                     lower.where());
  };
  detail::TreeCall call(checked, counter, first);
  return call.result(
      detail::run_fori(lower, upper, call, detail::outline(first, "carry"), options));
}

/// The running combinations of `xs` along an axis. `combine(so_far, next)` takes two single
/// elements, without that axis. It must be associative, as the order of evaluation is not fixed.
template <class Combine, class Xs>
[[nodiscard(WEFT_KEEP_RESULT)]] Xs associative_scan(Combine&& combine, const Xs& xs,
                                                    const AssociativeScanOptions& options = {},
                                                    Location where = Location::here()) {
  static_assert(!std::is_void_v<detail::Returned<Combine, Xs, Xs>>,
                "the function must return the combination");
  auto checked = [&](Xs so_far, Xs next) {
    const detail::Outline given = detail::outline(so_far, "carry");
    return detail::next_carry<Xs>("associative_scan", given,
                                  combine(std::move(so_far), std::move(next)), where);
  };
  detail::TreeCall call(checked, xs, xs);
  return call.result(detail::run_associative_scan(call, detail::outline(xs, "carry"),
                                                  detail::outline(xs, "xs"), options, where));
}

// NOLINTEND(performance-unnecessary-copy-initialization,performance-unnecessary-value-param)

/// `if_true(operands...)` if the scalar `pred` is not zero, and otherwise `if_false(operands...)`.
template <class IfTrue, class IfFalse, class... Operands>
[[nodiscard(WEFT_KEEP_RESULT)]] auto cond(const Operand& pred, IfTrue&& if_true, IfFalse&& if_false,
                                          const Operands&... operands) {
  return detail::run_cond(pred, if_true, if_false, operands...);
}

template <class IfTrue, class IfFalse, class... Operands>
  requires detail::ReturnsNone<IfTrue, Operands...>
None cond(const Operand& pred, IfTrue&& if_true, IfFalse&& if_false, const Operands&... operands) {
  return detail::run_cond(pred, if_true, if_false, operands...);
}

/// `branches[index](operands...)`, with the scalar `index` clamped into range. `branches` is a
/// container of callables, or a std::tuple of callables of different types.
template <class Branches, class... Operands>
// NOLINTNEXTLINE(readability-identifier-naming): `switch` is taken.
auto switch_(const Operand& index, Branches&& branches, const Operands&... operands) {
  if constexpr (requires { branches.begin(); }) {
    const auto for_each = [&](const auto& add) {
      for (auto& branch : branches) add(branch);
    };
    return detail::choose<detail::BranchResult<decltype(*branches.begin()), Operands...>>(
        detail::Branching::kSwitch, index, for_each, detail::as_tree(operands)...);
  } else {
    const auto for_each = [&](const auto& add) {
      std::apply([&](auto&... branch) { (add(branch), ...); }, branches);
    };
    return detail::choose<detail::BranchResult<decltype(std::get<0>(branches)), Operands...>>(
        detail::Branching::kSwitch, index, for_each, detail::as_tree(operands)...);
  }
}

}  // namespace weft
