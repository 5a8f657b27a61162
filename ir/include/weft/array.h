#pragma once

#include <weft/api.h>
#include <weft/detail/integers.h>
#include <weft/device.h>
#include <weft/error.h>
#include <weft/type.h>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

namespace weft {

namespace ir {
struct Value;
class CapturedVariables;
}  // namespace ir

class Index;
class Operand;

namespace detail {

/// std::complex, recognised without paying for <complex>.
template <class T>
concept ComplexNumber = std::floating_point<typename T::value_type> && requires(T z) {
  z.real();
  z.imag();
};

template <class T>
concept Number = std::is_arithmetic_v<T> || ComplexNumber<T>;

template <class R>
using ElementOf = std::remove_cvref_t<decltype(*std::declval<R&>().data())>;

/// Numbers side by side in memory: a std::span, std::array or std::vector of them, or the like.
template <class R>
concept Numbers = Number<ElementOf<R>> && requires(R& range) { range.size(); };

template <Number T>
constexpr DType dtype_of() {
  if constexpr (std::same_as<T, bool>) {
    return boolean;
  } else if constexpr (ComplexNumber<T>) {
    static_assert(sizeof(T) <= 16, "weft has no dtype for complex long double");
    return sizeof(T) == 8 ? c64 : c128;
  } else if constexpr (std::floating_point<T>) {
    static_assert(sizeof(T) <= 8, "weft has no dtype for long double");
    return sizeof(T) == 4 ? f32 : f64;
  } else if constexpr (sizeof(T) == 1) {
    return std::is_signed_v<T> ? i8 : u8;
  } else if constexpr (sizeof(T) == 2) {
    return std::is_signed_v<T> ? i16 : u16;
  } else if constexpr (sizeof(T) == 4) {
    return std::is_signed_v<T> ? i32 : u32;
  } else {
    static_assert(sizeof(T) == 8, "weft has no dtype for this C++ type");
    return std::is_signed_v<T> ? i64 : u64;
  }
}

/// A C++ number, held without loss until it is known which dtype it must take.
struct Scalar {
  enum class Kind : std::uint8_t { kBool, kSigned, kUnsigned, kFloat, kComplex };

  Kind kind = Kind::kSigned;
  DType dtype = i32;          // that it takes if no array decides
  std::uint64_t integer = 0;  // two's complement
  double real = 0;
  double imag = 0;

  Scalar() = default;
  template <Number T>
  Scalar(T x) {
    if constexpr (ComplexNumber<T>) {
      kind = Kind::kComplex;
      dtype = c64;
      real = x.real();
      imag = x.imag();
    } else if constexpr (std::floating_point<T>) {
      kind = Kind::kFloat;
      dtype = f32;
      real = static_cast<double>(x);
    } else {
      kind = std::same_as<T, bool> ? Kind::kBool
             : std::is_signed_v<T> ? Kind::kSigned
                                   : Kind::kUnsigned;
      dtype = dtype_of<T>();
      integer = static_cast<std::uint64_t>(x);  // NOLINT(*-signed-char-misuse): an i8 is a number
      real = static_cast<double>(x);
    }
  }
};

}  // namespace detail

// g++ 12 does not take WEFT_API's spelling of the visibility beside a standard attribute.
/// A cheap, immutable handle on an array: concrete data, or a value in a live trace.
class [[nodiscard(WEFT_KEEP_RESULT), gnu::visibility("default")]] Array {
 public:
  /// A handle on nothing, to be assigned later. Any other use throws.
  Array() = default;

  /// A scalar that keeps every digit until it meets an array, whose dtype it then takes. On its own
  /// a float is f32, a complex number is c64, and an integer has the dtype of its C++ type.
  template <detail::Number T>
  Array(T number, Location where = Location::here()) : Array(detail::Scalar(number), where) {}

  Array(const Array& other);
  Array(Array&& other) noexcept : value_(std::move(other.value_)) { other.note_change(); }
  Array& operator=(const Array& other) &;
  Array& operator=(Array&& other) & noexcept {
    if (captured_ && value_ != other.value_) note_assignment();
    other.note_change();
    value_ = std::move(other.value_);
    return *this;
  }
  ~Array() { note_change(); }

  template <class T = void>
  void operator=(const Operand& /*value*/) && {
    static_assert(detail::kNever<T>,
                  "x[i] = v would assign to a temporary, and leave x as it is: write "
                  "x = set_at(x, {i}, v)");
  }

  /// Copies `type.bytes()` bytes of row-major host memory.
  static Array from_bytes(const Type& type, const void* data, Location where = Location::here());

  const Type& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  /// The length of one axis; negative axes count from the end.
  std::int64_t shape(int axis, Location where = Location::here()) const;
  template <std::floating_point T>
  std::int64_t shape(T /*axis*/) const {
    detail::refuse_float<T>();
    return 0;
  }
  int rank() const { return type().rank(); }
  std::int64_t size() const { return type().size(); }
  /// Where the elements are. Throws inside a trace, which is not tied to a device.
  Device device(Location where = Location::here()) const;

  /// NumPy's indexing: `x[-1]`, `x[rows]`, `x[{Slice{1, 5}, newaxis, 0}]`. See <weft/ops.h>.
  Array operator[](const Index& index) const;
  Array operator[](std::initializer_list<Index> indices) const;
  Array operator[](const std::vector<Index>& indices) const;
#ifdef __cpp_multidimensional_subscript
  template <class... Rest>
  Array operator[](const Index& first, const Index& second, const Rest&... rest) const {
    return (*this)[{first, second, Index(rest)...}];
  }
#endif

  /// The free functions of the same names, for chaining.
  Array astype(DType dtype, Location where = Location::here()) const;
  Array reshape(const Shape& shape, Location where = Location::here()) const;

  /// The only element, converted to T. Throws if T is an integer type that cannot hold it, and
  /// inside a trace, where there is no value yet.
  template <detail::Number T>
  T item(Location where = Location::here()) const {
    T value{};
    read("item", detail::dtype_of<T>(), &value, 1, where);
    return value;
  }

  /// The elements in row-major order, converted to T.
  template <detail::Number T>
  std::vector<T> to_vector(Location where = Location::here()) const {
    using Stored = std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>;
    std::vector<Stored> values(static_cast<std::size_t>(size()));
    read("to_vector", detail::dtype_of<T>(), values.data(), size(), where);
    if constexpr (std::same_as<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

  /// As `to_vector`, into a span or a container that already has room for exactly that many.
  template <detail::Numbers R>
  void copy_to(R&& out, Location where = Location::here()) const {
    read("copy_to", detail::dtype_of<detail::ElementOf<R>>(), out.data(),
         static_cast<std::int64_t>(out.size()), where);
  }

 private:
  friend struct ir::Value;
  friend class ir::CapturedVariables;
  friend class Operand;

  Array(const detail::Scalar& number, Location where);
  void read(const char* op, DType dtype, void* out, std::int64_t count, Location where) const;

  void note_change() noexcept {
    if (captured_) end_capture();
  }
  void end_capture() noexcept;
  void note_assignment() noexcept;

  std::shared_ptr<ir::Value> value_;
  mutable bool captured_ = false;  // a trace of a jitted function has read this variable
};

/// An argument of an op: an Array, or a C++ number that will adopt the other operands' dtype.
/// The implicit conversion also records the caller's file and line, which an operator could not.
class WEFT_API Operand {
 public:
  Operand(Array array, Location where = Location::here())
      : array_(std::move(array)), where_(where) {}
  template <detail::Number T>
  Operand(T number, Location where = Location::here()) : number_(number), where_(where) {}

  /// The array, or the number as an Array.
  Array array() const { return number_ ? Array(*number_, where_) : array_; }
  const std::optional<detail::Scalar>& number() const { return number_; }
  Location where() const { return where_; }

 private:
  Array array_;
  std::optional<detail::Scalar> number_;
  Location where_;
};

namespace detail {

/// An Array that a caller need not keep: [[nodiscard]] is not inherited.
struct DroppableArray : Array {
  using Array::operator=;
};

template <class T>
concept AnyArray = std::is_same_v<T, Array> || std::is_base_of_v<DroppableArray, T>;

WEFT_API Array copy_elements(DType dtype, const void* data, std::size_t count,
                             const std::optional<Shape>& shape, Location where);

}  // namespace detail

/// Copies host values into an array of T's dtype: one axis, or row-major in the given shape.
template <detail::Number T>
Array array(const std::vector<T>& values, const std::optional<Shape>& shape = std::nullopt,
            Location where = Location::here()) {
  if constexpr (std::same_as<T, bool>) {
    const std::vector<std::uint8_t> bytes(values.begin(), values.end());
    return detail::copy_elements(boolean, bytes.data(), bytes.size(), shape, where);
  } else {
    return detail::copy_elements(detail::dtype_of<T>(), values.data(), values.size(), shape, where);
  }
}

template <detail::Number T>
Array array(const std::vector<T>& values, std::initializer_list<std::int64_t> shape,
            Location where = Location::here()) {
  return array(values, std::optional<Shape>(shape), where);
}

/// The same from a std::span, a std::array, or anything else with `data()` and `size()`.
template <detail::Numbers R>
Array array(const R& values, const std::optional<Shape>& shape = std::nullopt,
            Location where = Location::here()) {
  return detail::copy_elements(detail::dtype_of<detail::ElementOf<R>>(), values.data(),
                               values.size(), shape, where);
}

template <detail::Numbers R>
Array array(const R& values, std::initializer_list<std::int64_t> shape,
            Location where = Location::here()) {
  return array(values, std::optional<Shape>(shape), where);
}

template <detail::Number T>
Array array(std::initializer_list<T> values, Location where = Location::here()) {
  return array(std::vector<T>(values), std::nullopt, where);
}

template <detail::Number T>
Array array(std::initializer_list<T> values, const Shape& shape,
            Location where = Location::here()) {
  return array(std::vector<T>(values), std::optional<Shape>(shape), where);
}

}  // namespace weft
