#include "rng/src/stream.h"

#include "ir/src/ops/ops.h"

#include <algorithm>

#include "ir/src/ops/operands.h"

namespace weft::random {

using ir::ScalarOp;

Array counters(const Shape& shape) {
  const Type type{u64, shape};
  ir::check_size(type);
  return type.size() == 1 ? ir::filled(type, 0) : ir::reshape(ir::iota(u64, type.size()), shape);
}

Stream::Stream(const Operand& key) : dtype_(ir::type_of(key).dtype) {
  const Type type = ir::type_of(key);
  if (!ir::is_key(dtype_)) {
    ir::fail("the first argument must be a key, not ", type, ".\n  Make one with random::key.");
  }
  if (type.rank() != 0) {
    ir::fail("takes one key, not ", type, ".\n  Index the keys, or vmap over them.");
  }
  words_ = ir::bitcast(key.array(), u64);
}

Array Stream::keys(const Array& counters, Purpose purpose) const {
  return ir::bitcast(
      dtype_ == DType::kKey ? threefry(counters) : philox(counters, purpose, /*first_half=*/true),
      dtype_);
}

Array Stream::draw(const Shape& shape, DType dtype) const {
  if (dtype_ == DType::kPhiloxKey) return philox_draw(shape, dtype, Purpose::kDraw);
  const Array hash = threefry(counters(shape));
  return dtype == u64 ? hash : ir::convert(hash >> 32, u32) ^ ir::convert(hash, u32);
}

// Either word of a Threefry hash is independent of the xor of both.
Array Stream::draw_more(const Shape& shape) const {
  if (dtype_ == DType::kPhiloxKey) return philox_draw(shape, u32, Purpose::kDrawMore);
  return ir::convert(threefry(counters(shape)), u32);
}

Array Stream::threefry(const Array& counters) const {
  return ir::map(ScalarOp::kThreefry, {ir::broadcast(words_, counters.shape(), {}), counters});
}

Array Stream::philox(const Array& counters, Purpose purpose, bool first_half) const {
  return ir::map(first_half ? ScalarOp::kPhiloxHigh : ScalarOp::kPhiloxLow,
                 {ir::broadcast(words_, counters.shape(), {}), counters,
                  ir::filled(counters.type(), static_cast<int>(purpose))});
}

// Fills a table with a row for each hash and a column for each of its pieces, and reads that in
// row-major order. A draw that one hash covers gets only the columns it needs.
Array Stream::philox_draw(const Shape& shape, DType dtype, Purpose purpose) const {
  ir::check_size({dtype, shape});
  const std::int64_t size = Type{dtype, shape}.size();
  const std::int64_t per_half = dtype == u64 ? 1 : 2;
  const std::int64_t columns = std::clamp<std::int64_t>(size, 1, 2 * per_half);
  // If the last axis holds whole hashes, the others stay as they are, and can be tiled.
  Shape hashes{(size + columns - 1) / columns};
  if (!shape.empty() && shape.back() % columns == 0) {
    hashes = shape;
    hashes.back() /= columns;
  }
  const Shape table = ir::join(hashes, Shape{columns});
  const Array rows = counters(hashes);
  const auto half = [&](bool first) {
    return ir::broadcast(philox(rows, purpose, first), table, ir::range(0, ir::count(hashes)));
  };
  const Array column = ir::iota(u32, table, ir::count(hashes));
  Array pieces = half(true);
  if (columns > per_half) pieces = where(column < per_half, pieces, half(false));
  if (dtype == u32) pieces = ir::convert(where((column & 1) == 0, pieces >> 32, pieces), u32);
  if (pieces.size() != size) pieces = ir::slice_axis(ravel(pieces), 0, 0, size);
  return ir::reshape(pieces, shape);
}

}  // namespace weft::random
