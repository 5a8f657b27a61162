#include "ir/src/ops/positions.h"

#include "ir/src/ops/ops.h"

#include "ir/src/ops/operands.h"

namespace weft::ir {

std::int64_t resolve_position(const detail::Scalar& index, const Type& of, int axis) {
  using Kind = detail::Scalar::Kind;
  if (index.kind != Kind::kSigned && index.kind != Kind::kUnsigned) {
    fail("an index must be an integer.");
  }
  const auto length = static_cast<std::uint64_t>(of.shape[axis]);
  const std::uint64_t position = index.integer + (index.real < 0 ? length : 0);
  if (position >= length) {
    fail("index ", integer_text(index), " is out of range for axis ", axis, " of ", of, ".");
  }
  return static_cast<std::int64_t>(position);
}

Array wrap_positions(const Array& indices, std::int64_t length) {
  const DType dtype = indices.dtype();
  if (!is_integer(dtype)) {
    fail("indices must be integers, not ", indices.type(), ".\n  ",
         dtype == boolean ? "A mask would make the shape depend on the data; use where instead."
                          : "Convert them with astype.");
  }
  if (dtype == u64) return convert(minimum(indices, INT64_MAX), i64);
  const Array wide = convert(indices, promote(dtype, length > INT32_MAX ? i64 : i32));
  return is(dtype, kUnsignedKind) ? wide : where(wide < 0, wide + length, wide);
}

}  // namespace weft::ir
