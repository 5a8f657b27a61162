#include <weft/ops.h>
#include <weft/random.h>

#include "ir/src/trace/build.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft::test {
namespace {

using random::Generator;
using Word = std::uint64_t;

Word hash(ir::ScalarOp op, const std::vector<Word>& operands) {
  return ir::map(op, unstack(array(operands))).item<Word>();
}

/// The four words of Philox for a counter and a purpose.
std::vector<std::uint32_t> philox(Word key, Word counter, Word purpose) {
  std::vector<std::uint32_t> words;
  for (const ir::ScalarOp op : {ir::ScalarOp::kPhiloxHigh, ir::ScalarOp::kPhiloxLow}) {
    const Word half = hash(op, {key, counter, purpose});
    words.push_back(static_cast<std::uint32_t>(half >> 32));
    words.push_back(static_cast<std::uint32_t>(half));
  }
  return words;
}

TEST_CASE("Threefry-2x32-20 gives Random123's known answers") {
  const auto threefry = [](Word key, Word counter) {
    return hash(ir::ScalarOp::kThreefry, {key, counter});
  };
  CHECK(threefry(0, 0) == 0x6b200159'99ba4efe);
  CHECK(threefry(UINT64_MAX, UINT64_MAX) == 0x1cb996fc'bb002be7);
  CHECK(threefry(0x13198a2e'03707344, 0x243f6a88'85a308d3) == 0xc4923a9c'483df7a0);
}

TEST_CASE("Philox-4x32-10 gives Random123's known answers") {
  using Words = std::vector<std::uint32_t>;
  CHECK(philox(0, 0, 0) == Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  CHECK(philox(UINT64_MAX, UINT64_MAX, UINT64_MAX) ==
        Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
  CHECK(philox(0xa4093822'299f31d0, 0x243f6a88'85a308d3, 0x13198a2e'03707344) ==
        Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1});
}

TEST_CASE("Philox's element i is word i % 4 of hash i / 4") {
  const Array key = random::key(9, Generator::kPhilox);
  const Array words = array(ir::join(philox(9, 0, 0), philox(9, 1, 0), philox(9, 2, 0)));
  const Array pairs = astype(words[Slice{0, 12, 2}], u64) << 32 | words[Slice{1, 12, 2}];
  for (int size = 0; size <= 6; ++size) {
    CHECK(close(random::bits(key, {size}), words[Slice{0, size}]));
    CHECK(close(random::bits(key, {size}, u64), pairs[Slice{0, size}]));
  }
  CHECK(close(random::bits(key, {2, 3, 2}), words.reshape({2, 3, 2})));
}

TEST_CASE("Philox keeps splits and fold-ins apart from draws") {
  const Array key = random::key(9, Generator::kPhilox);
  CHECK(close(random::key_data(random::split(key)[1]), array(philox(9, 1, 1))[Slice{0, 2}]));
  CHECK(close(random::key_data(random::fold_in(key, 1)), array(philox(9, 1, 2))[Slice{0, 2}]));
}

TEST_CASE("keys survive a trip through their words") {
  for (const Generator generator : {Generator::kThreefry, Generator::kPhilox}) {
    const Array keys = random::split(random::key(1, generator), {2, 3});
    CHECK(close(random::wrap_key_data(random::key_data(keys), generator), keys));
  }
}

// The values below are from JAX 0.10.2, with 64-bit types enabled.

TEST_CASE("Threefry's keys and bits are JAX's") {
  const Array key = random::key(42);
  CHECK(close(random::key_data(random::split(key)),
              array({1832780943U, 270669613U, 64467757U, 2916123636U}, {2, 2})));
  CHECK(close(random::key_data(random::fold_in(key, 7)), array({2547012911U, 1371500959U})));
  CHECK(close(random::key_data(random::key(-1)), array({UINT32_MAX, UINT32_MAX})));
  CHECK(close(random::key_data(random::key(full({}, -1))), array({0U, UINT32_MAX})));
  CHECK(close(random::bits(key, {3}, u8), array<std::uint8_t>({162, 217, 249})));
  CHECK(close(random::bits(key, {3}), array({2098992034U, 2919706841U, 2646866425U})));
  CHECK(close(random::bits(key, {2}, u64), array<Word>({7871734211187709741, 276886910877598708})));
}

TEST_CASE("Threefry's samples are JAX's") {
  const Array key = random::key(42);
  CHECK(close(random::uniform(key, {2}), array({0.48870957F, 0.6797972F}), 0));
  CHECK(
      close(random::uniform(key, {2}, f64), array({0.4267275666499091, 0.015010069515314584}), 0));
  CHECK(close(random::normal(key, {2}), array({-0.028304616F, 0.46713185F})));
  CHECK(close(random::normal(key, {2}, f64), array({-0.1847117452819116, -2.169824560397754}),
              1e-12));
  CHECK(close(random::normal(key, {}, c64), complex(0.05368746, 0.42833984)));
  CHECK(close(random::truncated_normal(key, -1, 2, {2}), array({0.14770006F, 0.5684449F})));
  CHECK(close(random::exponential(key, {2}), array({0.6708175F, 1.1388006F})));
  CHECK(close(random::gumbel(key, {2}), array({0.3340934F, 0.95201945F})));
  CHECK(close(random::bernoulli(key, 0.6, {4}), array({true, false, false, true})));
  CHECK(close(random::categorical(key, zeros({4, 5})), array({1, 4, 2, 0})));
  CHECK(close(random::permutation(key, 6), array({4, 2, 5, 3, 0, 1})));
  CHECK(close(random::permutation(key, 2000)[Slice{0, 4}], array({1474, 815, 539, 874})));
  for (const DType dtype : {u8, i32, u32}) {
    CHECK(close(random::randint(key, {4}, 3, 200, dtype), array({107, 88, 158, 60}).astype(dtype)));
  }
  for (const DType dtype : {i64, u64}) {
    CHECK(close(random::randint(key, {4}, 3, 200, dtype), array({97, 100, 22, 98}).astype(dtype)));
  }
}

}  // namespace
}  // namespace weft::test
