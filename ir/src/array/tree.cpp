#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <weft/tree.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "ir/src/core/diagnostics.h"

namespace weft::detail {

bool same_bytes(const void* a, const void* b, std::size_t size, bool equal) {
  if (std::memcmp(a, b, size) == 0) return true;
  // Equal values may differ in their padding. But the two zeros differ in the top bit of one word.
  constexpr std::uint32_t kSignBit = 0x80000000;
  for (std::size_t at = 0; equal && at + sizeof(kSignBit) <= size; at += sizeof(kSignBit)) {
    std::uint32_t x = 0;
    std::uint32_t y = 0;
    std::memcpy(&x, static_cast<const char*>(a) + at, sizeof(x));
    std::memcpy(&y, static_cast<const char*>(b) + at, sizeof(y));
    equal = x == y || (x | y) != kSignBit;
  }
  return equal;
}

bool Structure::operator==(const Structure& other) const {
  // Trees of one C++ type with equal sizes hold their static values in the same order and types.
  return sizes_ == other.sizes_ &&
         std::equal(statics_.begin(), statics_.end(), other.statics_.begin(), other.statics_.end(),
                    [](const Erased& a, const Erased& b) {
                      return a.equal(a.value.get(), b.value.get());
                    });
}

std::string to_string(const PathStep& step) {
  if (!step.key.empty()) return ir::cat("[\"", step.key, "\"]");
  if (step.field_names == nullptr) return ir::cat("[", step.index, "]");
  const std::vector<std::string> names = absl::StrSplit(step.field_names, ',');
  return ir::cat(".", std::string(absl::StripAsciiWhitespace(names.at(step.index))));
}

std::string number_text(double number, bool single) {
  if (!single) return ir::cat(number);
  std::array<char, 32> digits{};
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), static_cast<float>(number)).ptr};
}

void PathFinder::enter(const PathStep& step) { stack.push_back(stack.back() + to_string(step)); }

void PathFinder::meet(TreePart part) {
  if (part == wanted) paths.push_back(stack.back());
}

void fail_tree_too_deep() {
  ir::fail("the tree is nested more than ", kMaxTreeDepth, " deep.\n",
           "  Hold a long chain in a std::vector.");
}

void check_leaf_count(std::size_t wanted, std::size_t given, Location where) {
  const ir::OpScope scope("tree::unflatten", where);
  if (wanted != given) ir::fail("the tree has ", wanted, " leaves, but ", given, " were given.");
}

void check_same_structure(const Structure& a, const Structure& b, Location where) {
  const ir::OpScope scope("tree::map", where);
  if (a != b) ir::fail("the trees differ in a length, a key or a static value.");
}

}  // namespace weft::detail
