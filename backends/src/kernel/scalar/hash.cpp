// The counter-based generators of Salmon, Moraes, Dror and Shaw.
#include <array>
#include <numeric>
#include <vector>

#include "backends/src/kernel/scalar/exact.h"
#include "backends/src/kernel/scalar/idioms.h"

namespace weft::backends::scalar {
namespace {

Term first_word(Term pair) { return cast(pair >> 32, u32); }
Term second_word(Term pair) { return cast(pair, u32); }
Term pack(Term first, Term second) { return (cast(first, u64) << 32) | cast(second, u64); }

/// The two words of a counter. In a tile it is the tile's start, plus the loop's position, plus
/// each lane's number. Adding those as words spares vectors of twice the width, and their
/// registers.
std::array<Term, 2> words_of(Term counter) {
  KernelBuilder& builder = *counter.builder;
  const auto operand = [&](Term x, int k) { return Term{&builder, builder[x].args.at(k)}; };
  std::vector<Term> shared;
  Term own = counter;
  while (own.lanes() > 1 && builder[own].opcode == Opcode::kAdd) {
    const int side = operand(own, 0).lanes() == 1 ? 0 : 1;
    if (operand(own, side).lanes() > 1) break;
    shared.push_back(operand(own, side));
    own = operand(own, 1 - side);
  }
  // LLVM sees for itself that a loop's position alone carries nothing.
  if (shared.size() < 2) return {first_word(counter), second_word(counter)};
  const Term start = std::accumulate(shared.begin() + 1, shared.end(), shared[0]);
  const Term low = second_word(start) + second_word(own);
  const Term high = first_word(start) + first_word(own);
  return {choose(low < second_word(start), high + 1, high), low};
}

Term rotate_left(Term x, int count) {
  return x.builder->apply(Opcode::kRotateLeft, u32, {x, constant(x, count)});
}

}  // namespace

Term threefry(Term key, Term counter) {
  constexpr std::array<std::array<int, 4>, 2> kRotations = {{{13, 15, 26, 6}, {17, 29, 16, 24}}};
  constexpr std::uint32_t kParity = 0x1bd11bda;
  const std::array keys = {first_word(key), second_word(key),
                           first_word(key) ^ second_word(key) ^ kParity};
  const auto [high, low] = words_of(counter);
  Term a = high + keys[0];
  Term b = low + keys[1];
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
  // Each word is the low half of a 64-bit lane, whose high half is junk: that is the form in which
  // processors multiply 32 bits by 32, so the rounds need no shuffles.
  constexpr std::uint64_t kLow = 0xffffffff;
  std::array keys = {key >> 32, key};
  std::array words = {counter_high >> 32, counter_high, counter_low >> 32, counter_low};
  for (int round = 0; round < 10; ++round) {
    const Term p = (words[0] & kLow) * 0xd2511f53U;
    const Term q = (words[2] & kLow) * 0xcd9e8d57U;
    words = {(q >> 32) ^ (words[1] ^ keys[0]), q, (p >> 32) ^ (words[3] ^ keys[1]), p};
    keys = {keys[0] + 0x9e3779b9U, keys[1] + 0xbb67ae85U};
  }
  return {(words[0] << 32) | (words[1] & kLow), (words[2] << 32) | (words[3] & kLow)};
}

}  // namespace weft::backends::scalar
