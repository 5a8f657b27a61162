// From a key to new keys and to bits: the only code that knows the generators.
//
// A generator is a keyed hash of a counter, and a primitive like any other elementwise op. Element
// i of a draw depends only on the key and on i, so draws batch, fuse and split across threads with
// no rule of their own, and give the same bits however they are scheduled.
#pragma once

#include <weft/array.h>

#include <cstdint>

namespace weft::random {

/// What a hash is for. Philox has a counter word for it, so one key's uses never coincide.
/// Threefry has none to spare, and JAX's streams do without.
enum class Purpose : std::uint8_t { kDraw, kSplit, kFoldIn, kDrawMore };

/// Everything that derives from one key.
class Stream {
 public:
  /// Fails unless `key` is a single key.
  explicit Stream(const Operand& key);

  /// A key for each u64 counter.
  Array keys(const Array& counters, Purpose purpose) const;
  /// Uniform bits, as u32 or u64.
  Array draw(const Shape& shape, DType dtype) const;
  /// A second u32 for each element of a u32 draw, independent of the first.
  Array draw_more(const Shape& shape) const;

 private:
  Array threefry(const Array& counters) const;
  /// The hash's first two words, or its last two, as a u64.
  Array philox(const Array& counters, Purpose purpose, bool first_half) const;
  Array philox_draw(const Shape& shape, DType dtype, Purpose purpose) const;

  DType dtype_;
  Array words_;  // the key as a u64
};

/// Each element's row-major position, as u64.
Array counters(const Shape& shape);

}  // namespace weft::random
