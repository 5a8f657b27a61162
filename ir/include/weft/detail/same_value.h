// When two static values may share a trace. `==` is not the test: 0.0 and -0.0 give different
// programs, and NaN gives the same one each time.
#pragma once

#include <weft/api.h>

#include <array>
#include <cstddef>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

namespace weft::detail {

/// For two objects that are their bytes, and may hold floats anywhere. `equal` is what `==` says.
WEFT_API bool same_bytes(const void* a, const void* b, std::size_t size, bool equal);

/// A standard container whose equal values are in the same order, other than a string.
template <class T>
concept Sequence = requires(const T& x) {
  typename T::allocator_type;
  x.size();
  x.begin();
} && !requires { typename T::hasher; } && !requires { typename T::traits_type; };

template <class T>
bool same_value(const T& a, const T& b) {
  if constexpr (std::is_floating_point_v<T>) {
    return a == b ? __builtin_signbit(a) == __builtin_signbit(b)
                  : __builtin_isnan(a) && __builtin_isnan(b);
  } else if constexpr (Sequence<T>) {
    if (a.size() != b.size()) return false;
    auto other = b.begin();
    for (const auto& element : a) {
      if (!same_value<typename T::value_type>(element, *other++)) return false;
    }
    return true;
  } else if constexpr (requires {
                         requires std::tuple_size<T>::value > 0;
                         std::get<0>(a);
                       }) {
    return [&]<std::size_t... kIndices>(std::index_sequence<kIndices...>) {
      return (same_value(std::get<kIndices>(a), std::get<kIndices>(b)) && ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else if constexpr (requires {
                         requires std::is_same_v<T, std::optional<typename T::value_type>>;
                       }) {
    return a && b ? same_value(*a, *b) : !a && !b;
  } else if constexpr (std::is_trivially_copyable_v<T> && !std::is_scalar_v<T>) {
    return same_bytes(__builtin_addressof(a), __builtin_addressof(b), sizeof(T), a == b);
  } else {
    return a == b;
  }
}

}  // namespace weft::detail
