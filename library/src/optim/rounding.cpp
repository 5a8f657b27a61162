#include "library/src/optim/rounding.h"

#include <weft/ops.h>

#include "ir/src/ops/float_format.h"
#include "ir/src/ops/operands.h"

namespace weft::library {

using namespace ir;

namespace {

/// Uniform in [0, 1], as f32.
Array noise(const Shape& shape, const Array& step, std::uint64_t leaf) {
  // The top bit keeps these keys apart from those of small seeds, which drew the weights.
  const Array key = (convert(step, u64) << 32 | leaf) ^ (std::uint64_t{1} << 63);
  const Array positions = ir::reshape(iota(u64, Type{u64, shape}.size()), shape);
  const Array hash = ir::map(ScalarOp::kThreefry, {stretch(key, shape), positions});
  return convert(convert(hash >> 33, i32), f32) * 0x1p-31;
}

}  // namespace

Array unbiased_sum(const Array& x, const Array& change, const Array& step, std::uint64_t leaf) {
  const FloatFormat format(x.dtype());
  const Array wide = convert(x, f32);
  const Array total = wide + change;
  const Array nearest = convert(total, x.dtype());
  // The second term is what f32 itself rounded away, which can be all of a weight's decay.
  const Array excess = (total - nearest) + ((wide - total) + change);
  const Array spacing = maximum(binade(total), format.smallest_normal()) * format.epsilon();
  const Array other = convert(nearest + sign(excess) * spacing, x.dtype());
  const Array moves = noise(x.shape(), step, leaf) < abs(excess) / spacing;
  return where(moves && isfinite(other), other, nearest);
}

}  // namespace weft::library
