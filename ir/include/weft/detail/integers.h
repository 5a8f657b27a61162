// C++ turns a float into an integer without a word. Where weft takes an axis, a length, a count or
// an index, these make that a compile error.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <type_traits>

namespace weft::detail {

/// For a static_assert that fails only if its template is used.
template <class... T>
inline constexpr bool kNever = false;

/// `auto`, so that it is instantiated at once and its error is the first.
template <class T>
constexpr auto refuse_float() {
  static_assert(!std::floating_point<T>,
                "an axis, a length, a count or an index must be an integer: round the number "
                "yourself, as with std::lround");
}

/// A std::optional<std::int64_t> that takes no float.
struct OptionalInteger : std::optional<std::int64_t> {
  OptionalInteger() = default;
  template <std::convertible_to<std::optional<std::int64_t>> T>
  constexpr OptionalInteger(T value) : std::optional<std::int64_t>(value) {
    refuse_float<T>();
  }

  template <std::same_as<OptionalInteger> T>
  friend constexpr bool operator==(const T& a, const T& b) {
    return a.has_value() == b.has_value() && a.value_or(0) == b.value_or(0);
  }
};

template <class T>
concept FloatOrBool = std::floating_point<T> || std::same_as<T, bool>;

}  // namespace weft::detail

/// Adds the overload that a float or a bool selects, if it follows parameters of the given types.
#define WEFT_INTEGER_AFTER(function, ...)                                                \
  template <::weft::detail::FloatOrBool T, class... Rest>                                \
  auto function(__VA_ARGS__ __VA_OPT__(, ) T, const Rest&... /*rest*/) {                 \
    static_assert(!std::same_as<T, bool>, "this is an axis or a count, and not a flag"); \
    ::weft::detail::refuse_float<T>();                                                   \
    return ::weft::Array();                                                              \
  }
