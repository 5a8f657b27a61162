// Operators, with Python's meanings: `/` is true division and `%` has the divisor's sign.
// `&&` and `||` work on each element, so both sides are evaluated.
#pragma once

#include <weft/ops/elementwise.h>

namespace weft {

inline Array operator-(const Operand& x) { return negative(x); }
inline Array operator~(const Operand& x) { return bitwise_not(x); }
inline Array operator!(const Operand& x) { return logical_not(x); }

inline Array operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Array operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
inline Array operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
inline Array operator/(const Operand& a, const Operand& b) { return divide(a, b); }
inline Array operator%(const Operand& a, const Operand& b) { return remainder(a, b); }
inline Array operator&(const Operand& a, const Operand& b) { return bitwise_and(a, b); }
inline Array operator|(const Operand& a, const Operand& b) { return bitwise_or(a, b); }
inline Array operator^(const Operand& a, const Operand& b) { return bitwise_xor(a, b); }
inline Array operator<<(const Operand& a, const Operand& b) { return left_shift(a, b); }
inline Array operator>>(const Operand& a, const Operand& b) { return right_shift(a, b); }

inline Array operator==(const Operand& a, const Operand& b) { return equal(a, b); }
inline Array operator!=(const Operand& a, const Operand& b) { return not_equal(a, b); }
inline Array operator<(const Operand& a, const Operand& b) { return less(a, b); }
inline Array operator<=(const Operand& a, const Operand& b) { return less_equal(a, b); }
inline Array operator>(const Operand& a, const Operand& b) { return greater(a, b); }
inline Array operator>=(const Operand& a, const Operand& b) { return greater_equal(a, b); }
inline Array operator&&(const Operand& a, const Operand& b) { return logical_and(a, b); }
inline Array operator||(const Operand& a, const Operand& b) { return logical_or(a, b); }

/// `a += b` is `a = a + b`: it rebinds the handle, and other handles keep the old value.
inline Array& operator+=(Array& a, const Operand& b) { return a = add({a, b.where()}, b); }
inline Array& operator-=(Array& a, const Operand& b) { return a = subtract({a, b.where()}, b); }
inline Array& operator*=(Array& a, const Operand& b) { return a = multiply({a, b.where()}, b); }
inline Array& operator/=(Array& a, const Operand& b) { return a = divide({a, b.where()}, b); }
inline Array& operator%=(Array& a, const Operand& b) { return a = remainder({a, b.where()}, b); }
inline Array& operator&=(Array& a, const Operand& b) { return a = bitwise_and({a, b.where()}, b); }
inline Array& operator|=(Array& a, const Operand& b) { return a = bitwise_or({a, b.where()}, b); }
inline Array& operator^=(Array& a, const Operand& b) { return a = bitwise_xor({a, b.where()}, b); }
inline Array& operator<<=(Array& a, const Operand& b) { return a = left_shift({a, b.where()}, b); }
inline Array& operator>>=(Array& a, const Operand& b) { return a = right_shift({a, b.where()}, b); }

#define WEFT_REFUSE_TEMPORARY(op)                                                    \
  template <class T = void>                                                          \
  void operator op(Array&& /*temporary*/, const Operand& /*value*/) {                \
    static_assert(detail::kNever<T>,                                                 \
                  "x[i] " #op                                                        \
                  " v would assign to a temporary, and leave x as it is: write "     \
                  "x = add_at(x, {i}, v) to add, or x = set_at(x, {i}, new_value)"); \
  }
// clang-format off
WEFT_REFUSE_TEMPORARY(+=) WEFT_REFUSE_TEMPORARY(-=) WEFT_REFUSE_TEMPORARY(*=)
WEFT_REFUSE_TEMPORARY(/=) WEFT_REFUSE_TEMPORARY(%=) WEFT_REFUSE_TEMPORARY(&=)
WEFT_REFUSE_TEMPORARY(|=) WEFT_REFUSE_TEMPORARY(^=) WEFT_REFUSE_TEMPORARY(<<=)
WEFT_REFUSE_TEMPORARY(>>=)
#undef WEFT_REFUSE_TEMPORARY
// clang-format on

}  // namespace weft
