// Calling a jitted function so that its results are computed in the caller's memory.
#pragma once

#include <weft/device.h>
#include <weft/jit.h>

#include <cstdint>
#include <utility>
#include <vector>

namespace weft {

/// Room for one result: `size` row-major elements.
struct Destination {
  Destination(DType dtype, void* data, std::int64_t size, Device device = Device::cpu())
      : dtype(dtype), data(data), size(size), device(device) {}
  /// A span, or a container that already has the right size.
  template <detail::Numbers R>
  Destination(
      R&& values)  // NOLINT(bugprone-forwarding-reference-overload): R has data() and size()
      : Destination(detail::dtype_of<detail::ElementOf<R>>(), values.data(),
                    static_cast<std::int64_t>(values.size())) {}

  DType dtype;
  void* data;
  std::int64_t size;
  Device device;
};

namespace detail {
WEFT_API void call_into(const Program& program, Leaves arguments,
                        const std::vector<Destination>& destinations);
}

/// Calls `f`, with a destination for each leaf of its result, and returns once they are written.
/// Kernels write there directly, unless the memory is on another device, is misaligned or is also
/// an input, or the result takes over a donated argument. Such a result is copied there.
template <class F, class... Args>
void call_into(const Jitted<F>& f, const std::vector<Destination>& destinations,
               const Args&... args) {
  detail::Leaves arguments;
  (detail::flatten(detail::as_tree(args), arguments), ...);
  detail::call_into(f.compile(args...), std::move(arguments), destinations);
}

}  // namespace weft
