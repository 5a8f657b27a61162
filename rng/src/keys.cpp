#include <weft/random.h>
#include "ir/src/ops/ops.h"

#include "ir/src/ops/operands.h"
#include "rng/src/stream.h"

namespace weft::random {
namespace {

using ir::OpScope;

DType key_dtype(Generator generator) {
  switch (generator) {
    case Generator::kThreefry: return DType::kKey;
    case Generator::kPhilox: return DType::kPhiloxKey;
  }
  ir::fail("there is no generator ", static_cast<int>(generator), ".");
}

/// An integer's two words. As in JAX, a number has 64 bits, and an i32 array has the high word 0.
Array as_words(const Operand& integer, const char* what) {
  const DType dtype = ir::type_of(integer).dtype;
  if (!ir::is_integer(dtype)) ir::fail(what, " must be an integer, not ", dtype, ".");
  if (const auto& number = integer.number()) return ir::constant(u64, *number);
  const bool one_word = dtype != i64 && dtype != u64 && !ir::is_number(integer);
  return ir::convert(one_word ? ir::convert(integer.array(), u32) : integer.array(), u64);
}

}  // namespace

Array key(const Operand& seed, Generator generator) {
  const OpScope scope("random::key", seed.where());
  return ir::bitcast(as_words(seed, "the seed"), key_dtype(generator));
}

Array key_data(const Operand& keys) {
  const OpScope scope("random::key_data", keys.where());
  const Array source = keys.array();
  if (!ir::is_key(source.dtype())) ir::fail("takes keys, not ", source.type(), ".");
  const Array words = ir::bitcast(source, u64);
  return stack({ir::convert(words >> 32, u32), ir::convert(words, u32)}, -1);
}

Array wrap_key_data(const Operand& words, Generator generator) {
  const OpScope scope("random::wrap_key_data", words.where());
  const Array source = words.array();
  if (source.dtype() != u32 || source.rank() == 0 || source.shape().back() != 2) {
    ir::fail("a key's words are u32[...,2], not ", source.type(), ".");
  }
  const auto word = [&](int i) { return ir::convert(source[{ellipsis, i}], u64); };
  const Array high = word(0) << 32;
  return ir::bitcast(high | word(1), key_dtype(generator));
}

Array split(const Operand& key, std::int64_t count) { return split(key, Shape{count}); }

Array split(const Operand& key, const Shape& shape) {
  const OpScope scope("random::split", key.where());
  return Stream(key).keys(counters(shape), Purpose::kSplit);
}

Array fold_in(const Operand& key, const Operand& data) {
  const OpScope scope("random::fold_in", key.where());
  return Stream(key).keys(as_words(data, "the data"), Purpose::kFoldIn);
}

}  // namespace weft::random
