#include "ir/src/text/literals.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>

#include "ir/src/array/placement.h"
#include "ir/src/core/diagnostics.h"

namespace weft::ir {
namespace {

constexpr std::string_view kHexPrefix = "0x";
constexpr std::int64_t kElementsPerLine = 8;

template <class... Format>
std::string digits_of(auto number, Format... format) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number, format...).ptr};
}

template <class T, class... Format>
std::optional<T> number_in(std::string_view text, Format... format) {
  T number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, format...);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return number;
}

std::string hex(std::uint64_t bits) { return cat(kHexPrefix, digits_of(bits, 16)); }

/// Nothing if the word is not a value of the dtype, which is not complex.
std::optional<std::uint64_t> bits_in(std::string_view word, DType dtype) {
  if (dtype == boolean) {
    return word == "true" ? 1 : word == "false" ? std::optional<std::uint64_t>(0) : std::nullopt;
  }
  const int unused_bits = 64 - 8 * byte_width(dtype);
  const bool is_hex = word.starts_with(kHexPrefix);
  if (is_hex || is(dtype, kUnsignedKind) || is_key(dtype)) {
    const auto bits = number_in<std::uint64_t>(word.substr(is_hex ? 2 : 0), is_hex ? 16 : 10);
    return bits && std::countl_zero(*bits) >= unused_bits ? bits : std::nullopt;
  }
  const auto bits_of = [&](const auto& number) {
    return number ? std::optional(make_literal(dtype, *number).bits) : std::nullopt;
  };
  if (dtype == i8) return bits_of(number_in<std::int8_t>(word));
  if (dtype == i16) return bits_of(number_in<std::int16_t>(word));
  if (dtype == i32) return bits_of(number_in<std::int32_t>(word));
  if (dtype == i64) return bits_of(number_in<std::int64_t>(word));
  return dtype == f64 ? bits_of(number_in<double>(word)) : bits_of(number_in<float>(word));
}

std::string text_of_float(const Literal& literal) {
  const double x = to_scalar(literal).real;
  const std::string text = literal.dtype == f64 ? digits_of(x) : digits_of(static_cast<float>(x));
  // Digits lose a NaN's payload, and a subnormal if the caller has set the CPU to flush them.
  const bool is_ordinary = std::abs(x) >= std::numeric_limits<float>::min();
  return is_ordinary || bits_in(text, literal.dtype) == literal.bits ? text : hex(literal.bits);
}

}  // namespace

std::string text_of(const Literal& literal) {
  const DType dtype = literal.dtype;
  const std::uint64_t bits = literal.bits;
  if (dtype == boolean) return bits != 0 ? "true" : "false";
  if (is_key(dtype)) return hex(bits);
  if (is_float(dtype)) return text_of_float(literal);
  if (is_complex(dtype)) {
    const auto [real, imag] = parts_of(literal);
    return cat("(", text_of_float(real), ",", text_of_float(imag), ")");
  }
  return is(dtype, kSignedKind) ? cat(static_cast<std::int64_t>(to_scalar(literal).integer))
                                : cat(bits);
}

std::string text_of_elements(const Array& x) {
  const Array on_host = moved_to(nullptr, x);
  const std::byte* data = data_of(on_host);
  const DType dtype = x.dtype();
  const std::int64_t size = x.size();
  std::string text = "[";
  for (std::int64_t i = 0; i < size; ++i) {
    const bool starts_line = size > kElementsPerLine && i % kElementsPerLine == 0;
    if (i > 0) text += starts_line ? "," : ", ";
    if (starts_line) text += "\n    ";
    text += text_of(load_literal(dtype, data, i));
  }
  return text += ']';
}

std::string in_quotes(const std::string& text) { return cat("\"", absl::CEscape(text), "\""); }

DType parse_dtype(Scanner& in) {
  const std::string_view word = in.word("a dtype");
  for (int i = 0; i < kDTypeCount; ++i) {
    if (word == to_string(static_cast<DType>(i))) return static_cast<DType>(i);
  }
  in.reject_last("a dtype");
}

Type parse_type(Scanner& in) {
  const std::size_t start = in.offset();
  Type type{parse_dtype(in), {}};
  in.list('[', ']', [&] { type.shape.push_back(in.integer<std::int64_t>("a length")); });
  in.blame(start);
  check_size(type);
  return type;
}

Literal parse_literal(Scanner& in, DType dtype) {
  if (is_complex(dtype)) {
    in.expect('(');
    const Literal real = parse_literal(in, real_part(dtype));
    in.expect(',');
    const Literal imag = parse_literal(in, real_part(dtype));
    in.expect(')');
    return complex_literal(real, imag);
  }
  const std::optional<std::uint64_t> bits = bits_in(in.word("a value"), dtype);
  if (!bits) in.reject_last(cat("a value of ", dtype));
  return {dtype, *bits};
}

Array parse_elements(Scanner& in, const Type& type) {
  const int width = byte_width(type.dtype);
  std::string bytes;  // grows with the text, since the type may claim any size
  in.list('[', ']', [&] {
    bytes.resize(bytes.size() + width);
    store_literal(parse_literal(in, type.dtype), &bytes[bytes.size() - width]);
  });
  if (std::ssize(bytes) != type.bytes()) {
    fail(type, " has ", type.size(), " elements, but ", bytes.size() / width, " are listed.");
  }
  Array x = allocate(type);
  std::ranges::copy(bytes, reinterpret_cast<char*>(data_of(x)));
  return x;
}

}  // namespace weft::ir
