// The IR's text. Whatever parses must also pass the verifier, and print as text that parses again.
#include <array>
#include <cctype>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "ir/src/core/verify.h"
#include "ir/src/text/text.h"
#include "tests/fuzz/harness.h"

namespace weft::fuzzing {
namespace {

/// Stands for the user's primitive in the fixtures.
class Twice final : public ir::Extension {
 public:
  const char* name() const override { return "twice"; }
  ir::Types infer(const ir::Types& inputs) const override { return inputs; }
  void run(const ir::Types& /*input_types*/, std::span<const void* const> /*inputs*/,
           const ir::Types& /*output_types*/, std::span<void* const> /*outputs*/) const override {}
};

/// The text with one word replaced, by another of its words or by an integer at some edge.
std::string with_a_word_changed(std::string_view text, unsigned seed) {
  static constexpr std::array<std::string_view, 8> kEdges = {"0",
                                                             "1",
                                                             "-1",
                                                             "33",
                                                             "2147483647",
                                                             "4611686018427387904",
                                                             "9223372036854775807",
                                                             "-9223372036854775808"};
  std::vector<std::string_view> words;
  for (std::size_t start = 0, end = 0; start < text.size(); start = ++end) {
    while (end < text.size() && (std::isalnum(text[end] & 0x7f) != 0 || text[end] == '_')) ++end;
    if (end > start) words.push_back(text.substr(start, end - start));
  }
  if (words.empty()) return std::string(text);
  std::minstd_rand random(seed);
  const std::string_view old = words[random() % words.size()];
  const bool is_number = std::isdigit(old[0] & 0x7f) != 0;
  return std::string(text).replace(
      old.data() - text.data(), old.size(),
      is_number ? kEdges[random() % kEdges.size()] : words[random() % words.size()]);
}

}  // namespace

void fuzz(std::string_view input) {
  static const ir::Extensions kPrimitives{std::make_shared<Twice>()};
  const ir::Traced parsed = ir::parse(input, kPrimitives);
  try {
    ir::verify(*parsed.graph);
    const std::string text = ir::print(parsed, ir::Sources::kShow);
    const ir::Traced again = ir::parse(text, kPrimitives);
    if (ir::print(again, ir::Sources::kShow) != text) throw Error("it changed:\n" + text);
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    std::abort();
  }
}

}  // namespace weft::fuzzing

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t max_size);

/// A change to bytes seldom gets past the scanner, so every other one is to a word.
extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t max_size,
                                               unsigned seed) {
  if (seed % 2 == 0) return LLVMFuzzerMutate(data, size, max_size);
  return weft::fuzzing::with_a_word_changed({data, size}, seed).copy(data, max_size);
}
// NOLINTEND(readability-identifier-naming)
