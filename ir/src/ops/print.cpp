// NumPy's `str` of an array, with its default options.
//
// The elements that will be shown are formatted together, because they share a notation and a
// width. They are then laid out in nested brackets.
#include <weft/ops/print.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <ostream>

#include "ir/src/ops/operands.h"

namespace weft {
namespace {

using Texts = std::vector<std::string>;

constexpr int kPrecision = 8;
constexpr std::size_t kLineWidth = 75;
constexpr std::int64_t kLargestShownWhole = 1000;
constexpr std::int64_t kEdgeItems = 3;

std::string digits(double x, std::chars_format format, int precision) {
  std::array<char, 64> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), x, format, precision).ptr};
}

/// A finite float's shortest decimal that reads back as the same element of `dtype`.
struct Shortest {
  Shortest(double x, DType dtype) {
    std::string text;
    for (double parsed = NAN; ir::make_literal(dtype, parsed) != ir::make_literal(dtype, x);) {
      text = digits(x, std::chars_format::scientific, ++precision);
      std::from_chars(text.data(), text.data() + text.size(), parsed);
      value = parsed;
    }
    exponent = std::stoi(text.substr(text.find('e') + 1));
  }

  int decimals() const { return std::max(precision - exponent, 0); }

  double value = 0;
  int precision = -1;  // digits after the first
  int exponent = 0;
};

std::string special(double x) { return std::isnan(x) ? "nan" : x < 0 ? "-inf" : "inf"; }

std::size_t end_of_digits(const std::string& text) { return std::min(text.find('e'), text.size()); }

std::string with_point(std::string text) {
  if (text.find('.') == std::string::npos) text.insert(end_of_digits(text), ".");
  return text;
}

std::string without_last_zeros(std::string text) {
  const std::size_t end = end_of_digits(text);
  const std::size_t last = text.find_last_not_of('0', end - 1);
  return text.erase(last + 1, end - last - 1);
}

/// From this magnitude on, a dtype has too few digits to write all of the whole part.
double positional_limit(DType dtype) {
  return ir::is_half(dtype) ? 1e3 : dtype == f32 ? 1e6 : 1e16;
}

bool needs_exponents(const std::vector<double>& values, DType dtype) {
  double smallest = INFINITY;
  double largest = 0;
  for (const double x : values) {
    if (x == 0) continue;
    smallest = std::min(smallest, Shortest(std::fabs(x), dtype).value);
    largest = std::max(largest, Shortest(std::fabs(x), dtype).value);
  }
  return largest >= std::min(positional_limit(dtype), 1e8) || smallest < 1e-4 ||
         largest / smallest > 1000;
}

void align_right(Texts& texts, std::size_t width = 0) {
  for (const std::string& text : texts) width = std::max(width, text.size());
  for (std::string& text : texts) text.insert(0, width - text.size(), ' ');
}

/// How many characters follow the mark, or 0 if there is none.
std::size_t length_after(const std::string& text, char mark) {
  const std::size_t at = text.find(mark);
  return at == std::string::npos ? 0 : text.size() - at - 1;
}

/// One notation for a set of finite floats: it gives each the same width after the point.
class Notation {
 public:
  Notation(const std::vector<double>& values, DType dtype)
      : dtype_(dtype), scientific_(needs_exponents(values, dtype)) {
    for (const double x : values) {
      const std::string text = briefest(x);
      decimals_ = std::max(decimals_, length_after(text.substr(0, text.find('e')), '.'));
      exponent_width_ = std::max(exponent_width_, length_after(text, 'e'));
    }
  }

  std::string format(double x) const {
    if (!scientific_) {
      std::string text = briefest(x);
      return text.append(decimals_ - length_after(text, '.'), ' ');
    }
    std::string text =
        with_point(digits(x, std::chars_format::scientific, static_cast<int>(decimals_)));
    return text.insert(text.find('e') + 2, exponent_width_ - length_after(text, 'e'), '0');
  }

 private:
  std::string briefest(double x) const {
    const Shortest shortest(x, dtype_);
    const auto format = scientific_ ? std::chars_format::scientific : std::chars_format::fixed;
    const int wanted = scientific_ ? shortest.precision : shortest.decimals();
    return without_last_zeros(with_point(digits(x, format, std::min(wanted, kPrecision))));
  }

  DType dtype_;
  bool scientific_;
  std::size_t decimals_ = 0;
  std::size_t exponent_width_ = 0;  // with its sign
};

Texts format_floats(const std::vector<double>& values, DType dtype, bool with_sign = false) {
  std::vector<double> finite = values;
  std::erase_if(finite, [](double x) { return !std::isfinite(x); });
  const Notation notation(finite, dtype);
  Texts texts = ir::each(values, [&](double x) {
    const std::string sign = with_sign && (std::isnan(x) || !std::signbit(x)) ? "+" : "";
    return sign + (std::isfinite(x) ? notation.format(x) : special(x));
  });
  align_right(texts);
  return texts;
}

/// A float on its own keeps all its digits, as in Python.
std::string format_lone_float(double x, DType dtype, int least_decimals) {
  if (!std::isfinite(x)) return special(x);
  const Shortest shortest(x, dtype);
  if (x != 0 && (std::fabs(x) < 1e-4 || std::fabs(x) >= positional_limit(dtype))) {
    return digits(x, std::chars_format::scientific, shortest.precision);
  }
  return digits(x, std::chars_format::fixed, std::max(shortest.decimals(), least_decimals));
}

std::string format_lone(const ir::Literal& element) {
  const detail::Scalar x = ir::to_scalar(element);
  if (element.dtype == boolean) return x.integer != 0 ? "True" : "False";
  if (ir::is_integer(element.dtype)) return ir::integer_text(x);
  if (ir::is_float(element.dtype)) return format_lone_float(x.real, element.dtype, 1);
  if (ir::is_key(element.dtype)) {
    return ir::cat(element.dtype, "(", x.integer >> 32, ",", x.integer & UINT32_MAX, ")");
  }
  const DType part = ir::real_part(element.dtype);
  std::string imag = format_lone_float(x.imag, part, 0) + "j";
  if (x.real == 0 && !std::signbit(x.real)) return imag;
  return ir::cat("(", format_lone_float(x.real, part, 0), imag[0] == '-' ? "" : "+", imag, ")");
}

Texts format_together(const std::vector<ir::Literal>& elements, DType dtype) {
  if (!ir::is_inexact(dtype)) {
    Texts texts = ir::each(elements, format_lone);
    align_right(texts, dtype == boolean ? std::strlen("False") : 0);
    return texts;
  }
  const auto part = [&](double detail::Scalar::* member) {
    return ir::each(elements, [&](const ir::Literal& x) { return ir::to_scalar(x).*member; });
  };
  Texts texts = format_floats(part(&detail::Scalar::real), ir::real_part(dtype));
  if (!ir::is_complex(dtype)) return texts;
  Texts imags =
      format_floats(part(&detail::Scalar::imag), ir::real_part(dtype), /*with_sign=*/true);
  for (std::size_t i = 0; i < texts.size(); ++i) {
    texts[i] += imags[i].insert(imags[i].find_last_not_of(' ') + 1, "j");
  }
  return texts;
}

/// Which elements are shown, and the brackets and line breaks between them.
class Layout {
 public:
  explicit Layout(const Type& type)
      : shape_(type.shape), brief_(type.size() > kLargestShownWhole) {}

  /// The row-major positions of the elements shown.
  std::vector<std::int64_t> positions() const {
    std::vector<std::int64_t> found{0};
    for (int axis = 0; axis < ir::count(shape_); ++axis) {
      std::vector<std::int64_t> inner;
      for (const std::int64_t outer : found) {
        for (const std::int64_t i : shown(axis)) {
          if (i != kGap) inner.push_back(outer * shape_[axis] + i);
        }
      }
      found = std::move(inner);
    }
    return found;
  }

  /// Writes the block at `axis`, consuming its elements from `next`.
  void write(std::string& out, int axis, Texts::const_iterator& next) const {
    const int inner_axes = ir::count(shape_) - axis - 1;
    out += '[';
    for (const std::int64_t i : shown(axis)) {
      if (inner_axes == 0) {
        write_word(out, i == kGap ? "..." : *next++, i == 0);
        continue;
      }
      if (i != 0) out.append(inner_axes, '\n').append(axis + 1, ' ');
      if (i == kGap) {
        out += "...";
      } else {
        write(out, axis + 1, next);
      }
    }
    out += ']';
  }

 private:
  static constexpr std::int64_t kGap = -1;

  std::vector<std::int64_t> shown(int axis) const {
    const std::int64_t length = shape_[axis];
    std::vector<std::int64_t> items;
    for (std::int64_t i = 0; i < length; ++i) {
      if (brief_ && i == kEdgeItems && length > 2 * kEdgeItems) {
        items.push_back(kGap);
        i = length - kEdgeItems;
      }
      items.push_back(i);
    }
    return items;
  }

  void write_word(std::string& out, const std::string& word, bool first) const {
    const std::size_t line = out.size() - (out.rfind('\n') + 1);
    // Room is kept for all the closing brackets.
    if (!first && line + 1 + word.size() + shape_.size() > kLineWidth) {
      out.erase(out.find_last_not_of(' ') + 1).append("\n").append(shape_.size(), ' ');
    } else if (!first) {
      out += ' ';
    }
    out += word;
  }

  Shape shape_;
  bool brief_;
};

ir::Literal element_at(const Array& x, std::int64_t position) {
  return ir::load_literal(x.dtype(), ir::data_of(x), position);
}

}  // namespace

std::string to_string(const Array& x) {
  const ir::OpScope scope("to_string", {});
  if (!ir::has_value(x)) return "Array()";
  if (!ir::is_concrete(x)) return ir::cat("Traced<", x.type(), ">");
  if (x.size() == 0) return "[]";
  if (x.rank() == 0) return format_lone(element_at(x, 0));
  const Layout layout(x.type());
  const Texts texts = format_together(
      ir::each(layout.positions(), [&](std::int64_t i) { return element_at(x, i); }), x.dtype());
  std::string out;
  auto next = texts.begin();
  layout.write(out, 0, next);
  return out;
}

std::ostream& operator<<(std::ostream& out, const Array& x) { return out << to_string(x); }

}  // namespace weft
