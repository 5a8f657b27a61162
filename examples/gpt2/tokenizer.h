// GPT-2's tokens: text is cut into words, and the bytes of each word are merged, pair by pair.
#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gpt2/tokenizer_files.h"

namespace gpt2 {

using Tokens = std::vector<int>;

class Tokenizer {
 public:
  /// A token for each byte.
  Tokenizer();
  explicit Tokenizer(const Path& folder);

  /// Added tokens may come after these.
  int vocabulary_size() const { return vocabulary_size_; }
  /// The token that separates documents; without one, a newline's.
  int separator() const { return start_.value_or(of_byte_['\n']); }

  Tokens encode(std::string_view text) const;
  std::string decode(const Tokens& tokens) const;

 private:
  struct Merge {
    int rank, token;
  };

  /// Added tokens that are looked for together.
  struct Round {
    std::map<std::string, AddedToken, std::less<>> tokens;
    std::set<std::size_t, std::greater<>> lengths;
    std::bitset<256> first_bytes;
  };

  void read_vocabulary(const TokenizerFiles& files);
  void add(const std::string& text, const AddedToken& token, const TokenizerFiles& files);

  void encode_from(std::size_t round, std::string_view text, Tokens& out) const;
  void encode_words(std::string_view text, Tokens& out) const;
  void encode_word(std::string_view word, Tokens& out) const;

  std::map<int, std::string> texts_;
  int vocabulary_size_ = 256;
  std::array<int, 256> of_byte_{};
  std::map<std::pair<int, int>, Merge> merges_;
  std::array<Round, 2> rounds_;
  std::optional<int> start_;
  bool adds_start_ = false;
  bool adds_space_ = false;
};

}  // namespace gpt2
