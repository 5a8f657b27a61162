// The counter-based generators of Salmon, Moraes, Dror and Shaw, on 32-bit lanes.
#include "backends/src/kernel/scalar/exact.h"
#include "backends/src/kernel/scalar/idioms.h"

namespace weft::backends::scalar {
namespace {

Term first_word(Term pair) { return cast(pair >> 32, u32); }
Term second_word(Term pair) { return cast(pair, u32); }
Term pack(Term first, Term second) { return (cast(first, u64) << 32) | cast(second, u64); }

Term rotate_left(Term x, int count) {
  return x.builder->apply(Opcode::kRotateLeft, u32, {x, constant(x, count)});
}

}  // namespace

Term threefry(Term key, Term counter) {
  constexpr std::array<std::array<int, 4>, 2> kRotations = {{{13, 15, 26, 6}, {17, 29, 16, 24}}};
  constexpr std::uint32_t kParity = 0x1bd11bda;
  const std::array keys = {first_word(key), second_word(key),
                           first_word(key) ^ second_word(key) ^ kParity};
  Term a = first_word(counter) + keys[0];
  Term b = second_word(counter) + keys[1];
  for (int group = 1; group <= 5; ++group) {
    for (const int rotation : kRotations.at((group - 1) % 2)) {
      a = a + b;
      b = rotate_left(b, rotation) ^ a;
    }
    a = a + keys.at(group % 3);
    b = b + (keys.at((group + 1) % 3) + group);
  }
  return pack(a, b);
}

std::array<Term, 2> philox(Term key, Term counter_high, Term counter_low) {
  std::array keys = {first_word(key), second_word(key)};
  std::array words = {first_word(counter_high), second_word(counter_high), first_word(counter_low),
                      second_word(counter_low)};
  for (int round = 0; round < 10; ++round) {
    const Term p = cast(words[0], u64) * 0xd2511f53U;
    const Term q = cast(words[2], u64) * 0xcd9e8d57U;
    words = {first_word(q) ^ words[1] ^ keys[0], second_word(q), first_word(p) ^ words[3] ^ keys[1],
             second_word(p)};
    keys = {keys[0] + 0x9e3779b9U, keys[1] + 0xbb67ae85U};
  }
  return {pack(words[0], words[1]), pack(words[2], words[3])};
}

}  // namespace weft::backends::scalar
