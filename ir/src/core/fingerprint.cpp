#include <llvm/Support/xxhash.h>

#include <array>

#include "ir/src/core/graph.h"

namespace weft::ir {
namespace {

Fingerprint hash_of(const void* data, std::size_t bytes) {
  const auto [low, high] = llvm::xxh3_128bits({static_cast<const std::uint8_t*>(data), bytes});
  return {low, high};
}

}  // namespace

void Fingerprint::mix(std::uint64_t word) {
  const std::array words{low, high, word};
  *this = hash_of(words.data(), sizeof words);
}

void Fingerprint::mix(std::string_view bytes) { mix(hash_of(bytes.data(), bytes.size())); }

void Fingerprint::mix(const Fingerprint& other) {
  const std::array both{*this, other};
  *this = hash_of(both.data(), sizeof both);
}

}  // namespace weft::ir
