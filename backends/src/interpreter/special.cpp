#include "backends/src/interpreter/special.h"

#include <bit>
#include <cmath>
#include <numbers>

namespace weft::backends::interpreter {
namespace {

std::uint32_t high(std::uint64_t words) { return static_cast<std::uint32_t>(words >> 32); }
std::uint32_t low(std::uint64_t words) { return static_cast<std::uint32_t>(words); }
std::uint64_t pack(std::uint32_t first, std::uint32_t second) {
  return std::uint64_t{first} << 32 | second;
}

}  // namespace

double erf_inv(double y) {
  const double target = std::fabs(y);
  if (!(target < 1)) return target == 1 ? y * INFINITY : NAN;
  // This guess is within 13% everywhere, and each of Halley's steps triples the correct digits.
  double x = std::sqrt(-std::log1p(-target * target)) * (target < 0.999 ? 0.9 : 0.95);
  for (int step = 0; step < 8; ++step) {
    // Near 1, erf has no digits left to compare, but erfc has.
    const double error = target < 0.5 ? std::erf(x) - target : (1 - target) - std::erfc(x);
    const double newton = error / (2 * std::numbers::inv_sqrtpi * std::exp(-x * x));
    x -= newton / (1 + x * newton);
    if (std::fabs(newton) <= 1e-8 * x) break;
  }
  return std::copysign(x, y);
}

std::uint64_t threefry(std::uint64_t key, std::uint64_t counter) {
  constexpr std::array kRotations = {13, 15, 26, 6, 17, 29, 16, 24};
  const std::array<std::uint32_t, 3> keys = {high(key), low(key),
                                             high(key) ^ low(key) ^ 0x1bd11bdaU};
  std::uint32_t a = high(counter) + keys[0];
  std::uint32_t b = low(counter) + keys[1];
  for (std::uint32_t round = 0; round < 20; ++round) {
    a += b;
    b = std::rotl(b, kRotations[round % 8]) ^ a;
    if (round % 4 == 3) {
      const std::uint32_t injection = round / 4 + 1;
      a += keys[injection % 3];
      b += keys[(injection + 1) % 3] + injection;
    }
  }
  return pack(a, b);
}

std::array<std::uint64_t, 2> philox(std::uint64_t key, std::uint64_t counter_high,
                                    std::uint64_t counter_low) {
  std::array<std::uint32_t, 4> x = {high(counter_high), low(counter_high), high(counter_low),
                                    low(counter_low)};
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint32_t key0 = high(key) + round * 0x9e3779b9U;
    const std::uint32_t key1 = low(key) + round * 0xbb67ae85U;
    const std::uint64_t p = std::uint64_t{0xd2511f53} * x[0];
    const std::uint64_t q = std::uint64_t{0xcd9e8d57} * x[2];
    x = {high(q) ^ x[1] ^ key0, low(q), high(p) ^ x[3] ^ key1, low(p)};
  }
  return {pack(x[0], x[1]), pack(x[2], x[3])};
}

}  // namespace weft::backends::interpreter
