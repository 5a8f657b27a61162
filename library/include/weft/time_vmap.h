// Whether vmap pays for your function: its time beside that of the loops it replaces.
//
//   std::cout << weft::time_vmap(predict, std::tuple{weights, inputs}, {.in_axes = {none, 0}});
#pragma once

#include <weft/vmap.h>

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

namespace weft {

/// Median seconds for the whole batch, in each form.
struct VmapTimes {
  std::int64_t batch_size = 0;
  double vmap = 0;                ///< `jit(vmap(f))`.
  double loop = 0;                ///< A C++ loop over `jit(f)`, with nothing sliced or stacked.
  double scan = 0;                ///< A jitted scan over the examples.
  std::optional<double> by_hand;  ///< The function that you batched yourself, jitted.
};

struct TimeVmapOptions {
  /// As for vmap. Each result has the batch at axis 0.
  std::vector<MappedAxis> in_axes = {0};
  /// How long to spend timing each form. It is called at least seven times, however long that is.
  double seconds = 0.1;
  /// How closely the forms must agree, as in `testing::compare`.
  std::optional<double> tolerance = std::nullopt;
};

/// A table with a row for each form.
WEFT_API std::string to_string(const VmapTimes& times);
WEFT_API std::ostream& operator<<(std::ostream& out, const VmapTimes& times);

namespace detail {
WEFT_API VmapTimes run_time_vmap(FlatCall& example, FlatCall* by_hand,
                                 const TimeVmapOptions& options, Location where);
}

/// Compiles `f`, a function of one example, in each form, and times them in turns on `args`, which
/// hold the batch. Throws if their results differ.
template <class F, class... Args>
VmapTimes time_vmap(F&& f, const std::tuple<Args...>& args, const TimeVmapOptions& options = {},
                    Location where = Location::here()) {
  const auto run = [&](const auto&... trees) {
    detail::TreeCall example(f, trees...);
    return detail::run_time_vmap(example, nullptr, options, where);
  };
  return std::apply([&](const auto&... each) { return run(detail::as_tree(each)...); }, args);
}

/// The same, and also `by_hand`, which takes the whole of `args`.
template <class F, class ByHand, class... Args>
VmapTimes time_vmap(F&& f, ByHand&& by_hand, const std::tuple<Args...>& args,
                    const TimeVmapOptions& options = {}, Location where = Location::here()) {
  const auto run = [&](const auto&... trees) {
    detail::TreeCall example(f, trees...);
    detail::TreeCall whole(by_hand, trees...);
    return detail::run_time_vmap(example, &whole, options, where);
  };
  return std::apply([&](const auto&... each) { return run(detail::as_tree(each)...); }, args);
}

}  // namespace weft
