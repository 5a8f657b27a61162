// Turns a C++ callable over trees into a function over flat lists of arrays, which is all that the
// compiled part of the library sees.
#pragma once

#include <weft/tree.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace weft::detail {

/// A call of a user's function, about to be traced.
class WEFT_API FlatCall {
 public:
  /// The lists below inherit the memory of this thread's last call, so that filling them again and
  /// again allocates nothing.
  FlatCall();
  FlatCall(const FlatCall&) = delete;
  FlatCall& operator=(const FlatCall&) = delete;
  virtual ~FlatCall();

  /// Runs the function with `leaves` in place of its arguments' leaves, and flattens the result.
  virtual Leaves call(const Leaves& leaves) = 0;
  /// A name for each leaf of the arguments, or each of another part; for messages only.
  std::vector<std::string> argument_paths() const { return paths_of(TreePart::kLeaf); }
  virtual std::vector<std::string> paths_of(TreePart part) const = 0;

  Leaves arguments;                      ///< The leaves of all the arguments.
  std::vector<std::size_t> leaf_counts;  ///< How many of them each argument has.
  Structure structure;                   ///< Of all the arguments.
  Leaves results;                        ///< Where jit leaves those of the result.
};

/// While it lives, the Arrays that this thread reads do not count as captured variables.
class WEFT_API NotCapturing {
 public:
  NotCapturing();
  NotCapturing(const NotCapturing&) = delete;
  NotCapturing& operator=(const NotCapturing&) = delete;
  ~NotCapturing();

 private:
  bool saved_;
};

template <class F, class... Args>
concept TakesMutableReferences =
    !std::is_invocable_v<F&, Args...> && std::is_invocable_v<F&, Args&...>;

/// What a user's function returns for these trees. Naming it reports the usual mistakes.
template <class F, class... Args>
struct CallOf {
  static_assert((RefuseBareNumbers<Args>::kOk && ...));
  static_assert(!TakesMutableReferences<F, Args...>,
                "a traced function cannot change its arguments: take const Array& or Array "
                "instead of Array&, and return the new value");
  static_assert(std::is_invocable_v<F&, Args...> || TakesMutableReferences<F, Args...>,
                "the function does not take these arguments: a number arrives as a weft::Array "
                "unless it is wrapped in weft::Static, and default arguments need a lambda");
  using Returned = std::remove_cvref_t<std::invoke_result_t<F&, Args...>>;
};

template <class F, class... Args>
using Returned = typename CallOf<F, Args...>::Returned;

template <class F, class Body>
class Transformed;

/// Whether the function under any transforms returns a C++ number, alone or first in a pair.
template <class F, class... Args>
constexpr bool returns_number() {
  using Plain = std::remove_cvref_t<std::unwrap_reference_t<F>>;
  if constexpr (kIsInstance<Plain, Transformed>) {
    return returns_number<typename Plain::Inner, Args...>();
  } else if constexpr (kIsInstance<Returned<F, Args...>, std::pair>) {
    return Number<typename Returned<F, Args...>::first_type>;
  } else {
    return Number<Returned<F, Args...>>;
  }
}

/// A function that is called for its effects alone, so that its result may be dropped.
template <class F, class... Args>
concept ReturnsNone = std::is_same_v<std::invoke_result_t<F&, AsTree<Args>...>, None>;

/// Holds references to the function and the arguments, so it must not outlive them.
template <class F, class... Args>
class TreeCall final : public FlatCall {
 public:
  using Result = AsTree<Returned<F, Args...>>;
  static constexpr bool kReturnsNumber = returns_number<F, Args...>();

  explicit TreeCall(F& f, const Args&... args) : f_(f), args_(args...) {
    leaf_counts.reserve(sizeof...(Args));
    (add_argument(args), ...);
  }

  Leaves call(const Leaves& leaves) override {
    [[maybe_unused]] const Array* next = leaves.data();
    const auto stand_ins = [&](const Args&... args) {
      const NotCapturing arguments_are_not_captures;
      // Braces, because they evaluate from left to right.
      return std::tuple<Args...>{rebuild(args, next)...};
    };
    const Result returned(std::apply(f_, std::apply(stand_ins, args_)));
    // A copy is kept, so that the function's locals in a container that it returns end here.
    const NotCapturing nor_is_the_result;
    return tree::leaves(result_.emplace(returned));
  }

  std::vector<std::string> paths_of([[maybe_unused]] TreePart part) const override {
    std::vector<std::string> paths;
    [[maybe_unused]] int position = 0;
    [[maybe_unused]] const auto add = [&](const auto& arg) {
      for (std::string& path : leaf_paths(arg, "argument " + std::to_string(position++), part)) {
        paths.push_back(std::move(path));
      }
    };
    std::apply([&](const Args&... args) { (add(args), ...); }, args_);
    return paths;
  }

  /// What the last `call` returned. Its leaves belong to that trace: use it only for its shape.
  const Result& traced_result() const { return result_.value(); }

  /// The function's result type, holding `leaves`.
  Result result(const Leaves& leaves) const {
    const Array* next = leaves.data();
    return rebuild(traced_result(), next);
  }

 private:
  void add_argument(const auto& arg) {
    const std::size_t before = arguments.size();
    flatten(arg, arguments, &structure);
    leaf_counts.push_back(arguments.size() - before);
  }

  F& f_;
  std::tuple<const Args&...> args_;
  std::optional<Result> result_;
};

/// What a transform returns: a callable that takes numbers or trees, and gives `body` a TreeCall of
/// `f` and the trees. Copies share `f`.
template <class F, class Body>
class [[nodiscard("a transform returns a function: call that")]] Transformed {
 public:
  using Inner = F;

  Transformed(F f, Body body) : f_(std::make_shared<F>(std::move(f))), body_(std::move(body)) {}

  template <class... Args>
  [[nodiscard(WEFT_KEEP_RESULT)]] auto operator()(const Args&... args) const {
    return run(as_tree(args)...);
  }
  template <class... Args>
    requires ReturnsNone<F, Args...>
  auto operator()(const Args&... args) const {
    return run(as_tree(args)...);
  }

 private:
  auto run(const auto&... trees) const {
    TreeCall call(*f_, trees...);
    return body_(call, trees...);
  }

  std::shared_ptr<F> f_;
  Body body_;
};

template <class F, class Body>
Transformed<F, Body> wrap(F f, Body body) {
  return {std::move(f), std::move(body)};
}

}  // namespace weft::detail
