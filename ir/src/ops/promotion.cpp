#include "ir/src/ops/promotion.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "ir/src/ops/operands.h"

namespace weft::ir {
namespace {

/// A number raises an array's dtype only from a lower tier.
enum class Tier : std::uint8_t { kBool, kInteger, kFloat, kComplex };

Tier tier_of(DType dtype) {
  if (dtype == boolean) return Tier::kBool;
  if (is_integer(dtype)) return Tier::kInteger;
  return is_float(dtype) ? Tier::kFloat : Tier::kComplex;
}

DType promote_integers(DType a, DType b) {
  if (kind_of(a) == kind_of(b)) return byte_width(a) > byte_width(b) ? a : b;
  const auto [with_sign, without] = is(a, kSignedKind) ? std::pair{a, b} : std::pair{b, a};
  if (byte_width(with_sign) > byte_width(without)) return with_sign;
  return without == u8 ? i16 : without == u16 ? i32 : without == u32 ? i64 : f64;
}

/// As `promote`, but never a float.
DType wider_integer(DType a, DType b) {
  const DType both = promote(a, b);
  return is_integer(both) ? both : i64;
}

DType own_dtype(const Operand& x) { return x.number() ? x.number()->dtype : x.array().dtype(); }

/// For a number.
std::optional<bool> known_to_fit(const Operand& x, DType dtype) {
  if (const auto& literal = x.number()) return fits(*literal, dtype);
  return fits(*Value::number_of(x.array()), dtype);
}

/// The dtype in which an array meets a number.
DType meet(DType dtype, const Operand& number) {
  const DType own = own_dtype(number);
  if (is_key(dtype)) return promote(dtype, own);
  if (tier_of(own) > tier_of(dtype)) {
    if (is_integer(own)) return own;
    return is_complex(own) ? complex_of(at_least_float(dtype)) : at_least_float(dtype);
  }
  // A literal of 32 bits that does not fit is the op's to wrap or refuse. For a longer one, and for
  // data, the array makes room.
  if (!is_integer(dtype) || byte_width(dtype) == 8) return dtype;
  if (const auto& literal = number.number()) {
    return fits(*literal, i32) || fits(*literal, u32) ? dtype : wider_integer(dtype, own);
  }
  const bool fit = known_to_fit(number, dtype).value_or(byte_width(own) <= byte_width(dtype));
  return fit ? dtype : wider_integer(dtype, own);
}

/// Integers meet as in C++, in the widest type and unsigned at a tie, unless one may not fit that.
DType among_integers(Operands numbers) {
  const auto rank = [](DType dtype) {
    return dtype == boolean ? 0 : 2 * byte_width(dtype) + (is(dtype, kUnsignedKind) ? 1 : 0);
  };
  DType widest = boolean;
  for (const Operand& x : numbers) widest = std::ranges::max(widest, own_dtype(x), {}, rank);
  DType dtype = widest;
  for (const Operand& x : numbers) {
    const DType own = own_dtype(x);
    if (promote(widest, own) != widest && !known_to_fit(x, widest).value_or(false)) {
      dtype = wider_integer(dtype, own);
    }
  }
  return dtype;
}

DType among_numbers(Operands numbers) {
  Tier tier = Tier::kBool;
  DType part = f32;
  for (const Operand& x : numbers) {
    tier = std::max(tier, tier_of(own_dtype(x)));
    if (!x.number() && byte_width(real_part(own_dtype(x))) == 8) part = f64;
  }
  if (tier < Tier::kFloat) return among_integers(numbers);
  return tier == Tier::kComplex ? complex_of(part) : part;
}

}  // namespace

bool is_number(const Operand& x) { return x.number() || is_number(x.array()); }

DType promote(DType a, DType b) {
  if (a == b) return a;
  if (is_key(a) || is_key(b)) {
    fail("cannot combine ", a, " and ", b, ".\n  Read a key's words with random::key_data.");
  }
  if (is_complex(a) || is_complex(b)) return complex_of(promote(real_part(a), real_part(b)));
  if (tier_of(a) != tier_of(b)) return tier_of(a) > tier_of(b) ? a : b;
  if (is_integer(a)) return promote_integers(a, b);
  return a == f64 || b == f64 ? f64 : f32;
}

DType common_dtype(Operands operands) {
  std::optional<DType> dtype;
  for (const Operand& x : operands) {
    if (!is_number(x)) dtype = promote(dtype.value_or(own_dtype(x)), own_dtype(x));
  }
  if (!dtype) return among_numbers(operands);
  for (const Operand& x : operands) {
    if (is_number(x)) dtype = meet(*dtype, x);
  }
  return *dtype;
}

DType common_dtype(const Arrays& arrays) {
  if (arrays.empty()) fail("needs at least one array.");
  const std::vector<Operand> operands(arrays.begin(), arrays.end());
  return common_dtype(references_to(operands));
}

bool adopts(const Array& x, DType dtype) {
  return is_number(x) && !is_key(dtype) && meet(dtype, x) == dtype;
}

Arrays adopting(Arrays arrays, const std::vector<Type>& types) {
  for (int i = 0; i < std::min(count(arrays), count(types)); ++i) {
    if (adopts(arrays[i], types[i].dtype)) arrays[i] = cast(arrays[i], types[i].dtype);
  }
  return arrays;
}

DType at_least_integer(DType dtype) {
  require(dtype, kValueKinds);
  return dtype == boolean ? i32 : dtype;
}

DType at_least_float(DType dtype) {
  require(dtype, kValueKinds);
  if (is_inexact(dtype)) return dtype;
  return byte_width(dtype) == 8 ? f64 : f32;
}

DType real_float(DType dtype) {
  require(dtype, kOrderedKinds);
  return at_least_float(dtype);
}

DType total_dtype(DType dtype, std::int64_t terms) {
  require(dtype, kValueKinds);
  if (dtype == boolean) return terms > INT32_MAX ? i64 : i32;
  if (!is_integer(dtype) || byte_width(dtype) >= 4) return dtype;
  return is(dtype, kSignedKind) ? i32 : u32;
}

DType dtype_with_room(DType dtype, Operands operands) {
  if (!is_inexact(dtype) || dtype == exact_dtype(dtype)) return dtype;
  const auto strays = [&](const Operand& x) {
    // A count, such as the divisor of a masked mean, soon leaves the range of f16.
    if (!is_number(x))
      return dtype == f16 && is_integer(own_dtype(x)) && byte_width(own_dtype(x)) > 1;
    // Everyday numbers leave the range of f16, so one program must serve for all of them.
    if (dtype == f16 && !x.number()) return true;
    return !known_to_fit(x, dtype).value_or(true);
  };
  if (std::ranges::none_of(operands, strays)) return dtype;
  return dtype == f16 ? dtype_with_room(f32, operands) : exact_dtype(dtype);
}

void require(DType dtype, Kinds kinds) {
  if (is(dtype, kinds)) return;
  fail("not defined for ", dtype, ".\n  ",
       is_key(dtype) ? "Make keys with random::key, and read them with random::key_data."
                     : "Convert the operand with astype.");
}

}  // namespace weft::ir
