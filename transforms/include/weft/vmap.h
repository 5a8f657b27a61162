// vmap: turns a function of one example into a function of a batch of them.
#pragma once

#include <weft/detail/flat_call.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace weft {

/// Where the batch is in an array: an axis, counted from the end if negative, or `none`.
struct MappedAxis {
  MappedAxis(int axis) : axis(axis) {}
  MappedAxis(None /*shared*/) {}
  template <std::floating_point T>
  MappedAxis(T /*mistake*/) {
    detail::refuse_float<T>();
  }

  std::optional<int> axis;
};

struct VmapOptions {
  /// An entry for each argument, or for each array in them, or one for all. An argument at `none`
  /// is given whole to every example.
  std::vector<MappedAxis> in_axes = {0};
  /// An entry for each element of a returned tuple or pair, or for each array returned, or one for
  /// all. A result at `none` must be the same for every example, and is returned once.
  std::vector<MappedAxis> out_axes = {0};
  /// The number of examples. Needed only when no argument is mapped.
  detail::OptionalInteger axis_size = {};
  /// Lets the examples meet, through the ops of <weft/collectives.h>.
  std::string axis_name = {};
  /// Runs at most this many examples at a time, so that working memory follows it and not the
  /// batch. Reverse mode then computes each chunk a second time.
  detail::OptionalInteger chunk_size = {};
};

namespace detail {

/// What vmap needs to know of a result, once the function has been traced.
class WEFT_API MappedResult {
 public:
  MappedResult() = default;
  MappedResult(const MappedResult&) = delete;
  MappedResult& operator=(const MappedResult&) = delete;
  virtual ~MappedResult() = default;

  /// How many leaves each element of a tuple or pair has; empty for any other result.
  virtual std::vector<std::size_t> leaf_counts() const = 0;
  virtual std::vector<std::string> paths() const = 0;
};

template <class Call>
class MappedResultOf final : public MappedResult {
 public:
  explicit MappedResultOf(const Call& call) : call_(call) {}

  std::vector<std::size_t> leaf_counts() const override {
    if constexpr (kIsInstance<typename Call::Result, std::tuple> ||
                  kIsInstance<typename Call::Result, std::pair>) {
      const auto sizes = [](const auto&... parts) {
        return std::vector<std::size_t>{tree::leaves(parts).size()...};
      };
      return std::apply(sizes, call_.traced_result());
    } else {
      return {};
    }
  }

  std::vector<std::string> paths() const override {
    return leaf_paths(call_.traced_result(), "result");
  }

 private:
  const Call& call_;
};

WEFT_API Leaves run_vmap(FlatCall& call, const MappedResult& result, const VmapOptions& options,
                         Location where);

}  // namespace detail

/// A function that gives what `f` gives for each slice of its arguments, stacked. It calls `f`
/// once, loops over the batch only if given a chunk size, and does not copy what the examples
/// share.
template <class F>
auto vmap(F f, VmapOptions options = {}, Location where = Location::here()) {
  return detail::wrap(
      std::move(f), [options = std::move(options), where](auto& call, const auto&...) {
        return call.result(detail::run_vmap(call, detail::MappedResultOf(call), options, where));
      });
}

}  // namespace weft
