// Moving trees between devices, and waiting for them.
#pragma once

#include <weft/device.h>
#include <weft/tree.h>

namespace weft {

namespace detail {
WEFT_API Array move_array(const Array& x, Device device, Location where);
WEFT_API void wait_for(const Leaves& leaves, Location where);
}  // namespace detail

/// `tree` with every array on `device`. Those that are there already are shared, not copied.
template <class T>
[[nodiscard(WEFT_KEEP_RESULT)]] detail::AsTree<T> to_device(const T& tree, Device device,
                                                            Location where = Location::here()) {
  return tree::map([&](const Array& x) { return detail::move_array(x, device, where); },
                   detail::as_tree(tree));
}

/// Returns `tree` once its arrays have been computed. Only timing needs this: reading waits anyway.
template <class T>
T block_until_ready(T tree, Location where = Location::here()) {
  detail::wait_for(tree::leaves(tree), where);
  return tree;
}

inline detail::DroppableArray block_until_ready(Array x, Location where = Location::here()) {
  detail::wait_for({x}, where);
  return {std::move(x)};
}

}  // namespace weft
