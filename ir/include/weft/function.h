#pragma once

#include <weft/array.h>
#include <weft/detail/flat_call.h>

#include <iosfwd>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace weft {

namespace ir {
struct Traced;
}

namespace detail {

/// The leaves of a call's first argument. Converting it also notes the caller's line.
struct LocatedLeaves {
  template <class T>
  LocatedLeaves(const T& tree, Location where = Location::here()) : where(where) {
    flatten(as_tree(tree), leaves);
  }

  Leaves leaves;
  Location where;
};

}  // namespace detail

/// A traced program, as a value. Calling it runs the program, or adds it to the trace in progress,
/// so every transform takes a Function as it takes any other callable.
class WEFT_API Function {
 public:
  /// Traces a flattened call. Users call `trace`.
  explicit Function(detail::FlatCall& call);

  /// Takes trees whose leaves, in order, have the traced types, or are numbers. Returns the
  /// result's leaves.
  template <class... Rest>
  [[nodiscard(WEFT_KEEP_RESULT)]] std::vector<Array> operator()(detail::LocatedLeaves first,
                                                                const Rest&... rest) const {
    detail::Leaves leaves = std::move(first.leaves);
    (detail::flatten(detail::as_tree(rest), leaves), ...);
    return call(leaves, first.where);
  }
  std::vector<Array> operator()() const { return call({}, {}); }

  std::vector<Type> argument_types() const;
  std::vector<Type> result_types() const;

 private:
  friend struct ir::Traced;

  explicit Function(std::shared_ptr<const ir::Traced> traced) : traced_(std::move(traced)) {}

  std::vector<Array> call(const detail::Leaves& leaves, Location where) const;

  std::shared_ptr<const ir::Traced> traced_;
};

/// Records what `f` does with arguments of these types, without computing anything. The result
/// keeps the values that `f` captures now.
template <class F, class... Args>
Function trace(F&& f, const Args&... args) {
  return [&](const auto&... trees) {
    detail::TreeCall call(f, trees...);
    return Function(call);
  }(detail::as_tree(args)...);
}

/// The IR as text.
WEFT_API std::string to_string(const Function& function);
WEFT_API std::ostream& operator<<(std::ostream& out, const Function& function);

}  // namespace weft
