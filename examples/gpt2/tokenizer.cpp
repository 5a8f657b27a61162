#include "gpt2/tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <memory>
#include <stdexcept>

namespace gpt2 {
namespace {

/// A regular expression over text that need not be valid UTF-8.
class Pattern {
 public:
  explicit Pattern(std::string_view source) {
    int error = 0;
    PCRE2_SIZE place = 0;
    code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                              PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, &error, &place, nullptr));
    if (code_ == nullptr) throw std::runtime_error("the tokenizer needs PCRE2 10.40 or later");
    pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);  // if it fails, matching is only slower
  }

  /// Where the first match begins and ends.
  std::optional<std::pair<std::size_t, std::size_t>> find(std::string_view text) const {
    const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
        pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
    if (text.empty() || pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()),
                                    text.size(), 0, 0, match.get(), nullptr) <= 0) {
      return std::nullopt;
    }
    const PCRE2_SIZE* const found = pcre2_get_ovector_pointer(match.get());
    return std::pair{found[0], found[1]};
  }

 private:
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code_{nullptr, pcre2_code_free};
};

/// GPT-2's words. A space goes with the word after it.
constexpr std::string_view kWord =
    R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\p{WSpace}\p{L}\p{N}]+|\p{WSpace}+(?!\P{WSpace})|\p{WSpace}+)";

/// Bytes that are not UTF-8 are words too.
std::vector<std::string_view> split_words(std::string_view text) {
  static const Pattern pattern(kWord);
  std::vector<std::string_view> words;
  while (!text.empty()) {
    const auto found = pattern.find(text);
    words.push_back(text.substr(0, !found             ? text.size()
                                   : found->first > 0 ? found->first
                                                      : found->second));
    text.remove_prefix(words.back().size());
  }
  return words;
}

bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }

std::string_view first_character(std::string_view text) {
  std::size_t length = 1;
  while (length < text.size() && continues_character(text[length])) ++length;
  return text.substr(0, length);
}

std::string_view last_character(std::string_view text) {
  std::size_t start = text.empty() ? 0 : text.size() - 1;
  while (start > 0 && continues_character(text[start])) --start;
  return text.substr(start);
}

bool is_space(std::string_view character) {
  static const Pattern pattern(R"(\p{WSpace})");
  return pattern.find(character).has_value();
}

bool is_of_word(std::string_view character) {
  static const Pattern pattern(R"([\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}])");
  return pattern.find(character).has_value();
}

/// The files spell each byte as one character: itself if that is printable Latin-1, and otherwise
/// the next code point from 256 on. An entry with any other character is a token's own text.
std::string unspell(const std::string& spelt) {
  static const std::map<std::string, char, std::less<>> bytes_by_character = [] {
    std::map<std::string, char, std::less<>> table;
    for (int byte = 0, spare = 256; byte < 256; ++byte) {
      const bool is_printable = (byte > ' ' && byte <= '~') || (byte > 0xa0 && byte != 0xad);
      const int point = is_printable ? byte : spare++;
      const std::string two_bytes{static_cast<char>(0xc0 | point >> 6),
                                  static_cast<char>(0x80 | (point & 0x3f))};
      table[point < 0x80 ? std::string(1, static_cast<char>(point)) : two_bytes] =
          static_cast<char>(byte);
    }
    return table;
  }();
  std::string bytes;
  for (std::string_view rest = spelt; !rest.empty();) {
    const auto known = bytes_by_character.find(first_character(rest));
    if (known == bytes_by_character.end()) return spelt;
    bytes += known->second;
    rest.remove_prefix(known->first.size());
  }
  return bytes;
}

int id_in(const std::map<std::string, int>& ids, const std::string& text) {
  const auto found = ids.find(text);
  if (found == ids.end()) throw std::runtime_error("its vocabulary lacks \"" + text + '"');
  return found->second;
}

}  // namespace

Tokenizer::Tokenizer() {
  for (int byte = 0; byte < 256; ++byte) {
    texts_[byte] = {static_cast<char>(byte)};
    of_byte_.at(byte) = byte;
  }
}

Tokenizer::Tokenizer(const Path& folder) {
  try {
    const TokenizerFiles files = read_tokenizer_files(folder);
    read_vocabulary(files);
    for (const auto& [text, token] : files.added) add(text, token, files);
    start_ = files.start;
    adds_start_ = files.adds_start;
    adds_space_ = files.adds_space;
  } catch (const std::exception& error) {
    throw std::runtime_error("no GPT-2 tokenizer in " + folder.string() + ": " + error.what());
  }
}

void Tokenizer::read_vocabulary(const TokenizerFiles& files) {
  std::map<std::string, int> by_text;
  for (const auto& [spelt, id] : files.vocabulary) {
    if (texts_.contains(id))
      throw std::runtime_error("two tokens have the id " + std::to_string(id));
    by_text[texts_[id] = unspell(spelt)] = id;
  }
  for (int byte = 0; byte < 256; ++byte)
    of_byte_.at(byte) = id_in(by_text, {static_cast<char>(byte)});
  vocabulary_size_ = texts_.rbegin()->first + 1;
  const auto& ids = files.vocabulary;
  for (const auto& [left, right] : files.merges) {
    merges_.try_emplace({id_in(ids, left), id_in(ids, right)},
                        Merge{static_cast<int>(merges_.size()), id_in(ids, left + right)});
  }
}

void Tokenizer::add(const std::string& text, const AddedToken& token, const TokenizerFiles& files) {
  const auto known = files.vocabulary.find(text);
  const bool is_known = known != files.vocabulary.end() && known->second == token.id;
  if (!is_known && !texts_.emplace(token.id, text).second) {
    throw std::runtime_error("the added token " + text + " has the id " + std::to_string(token.id) +
                             ", which belongs to " + texts_[token.id]);
  }
  Round& round = rounds_.at(token.normalized ? 1 : 0);
  round.tokens[text] = token;
  round.lengths.insert(text.size());
  round.first_bytes.set(static_cast<unsigned char>(text[0]));
}

void Tokenizer::encode_word(std::string_view word, Tokens& out) const {
  Tokens parts;
  for (const unsigned char byte : word) parts.push_back(of_byte_.at(byte));
  while (true) {
    auto best = merges_.end();
    for (std::size_t i = 1; i < parts.size(); ++i) {
      const auto merge = merges_.find({parts[i - 1], parts[i]});
      if (merge != merges_.end() &&
          (best == merges_.end() || merge->second.rank < best->second.rank)) {
        best = merge;
      }
    }
    if (best == merges_.end()) break;
    Tokens merged;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const bool joins = i + 1 < parts.size() && std::pair(parts[i], parts[i + 1]) == best->first;
      merged.push_back(joins ? best->second.token : parts[i]);
      i += joins ? 1 : 0;
    }
    parts = std::move(merged);
  }
  out.insert(out.end(), parts.begin(), parts.end());
}

void Tokenizer::encode_words(std::string_view text, Tokens& out) const {
  const bool lacks_space = adds_space_ && !text.empty() && text[0] != ' ';
  const std::string spaced = lacks_space ? " " + std::string(text) : "";
  for (const std::string_view word : split_words(lacks_space ? spaced : text))
    encode_word(word, out);
}

/// Takes the leftmost of this round's tokens, the longest first, and leaves the rest to the next.
void Tokenizer::encode_from(std::size_t round, std::string_view text, Tokens& out) const {
  if (round == rounds_.size()) return encode_words(text, out);
  const Round& added = rounds_.at(round);
  const auto longest_at = [&](std::size_t at) {
    if (!added.first_bytes[static_cast<unsigned char>(text[at])]) return added.tokens.end();
    for (const std::size_t length : added.lengths) {
      const auto found = added.tokens.find(text.substr(at, length));
      if (found != added.tokens.end()) return found;
    }
    return added.tokens.end();
  };
  std::size_t done = 0;
  for (std::size_t at = 0; at < text.size();) {
    const auto found = longest_at(at);
    const std::size_t start = at;
    at += found == added.tokens.end() ? 1 : found->first.size();
    if (found == added.tokens.end()) continue;
    const AddedToken& token = found->second;
    std::string_view after = text.substr(at);
    if (token.single_word &&
        (is_of_word(last_character(text.substr(0, start))) || is_of_word(first_character(after)))) {
      continue;
    }
    std::string_view before = text.substr(done, start - std::min(done, start));
    while (token.lstrip && is_space(last_character(before)))
      before.remove_suffix(last_character(before).size());
    while (token.rstrip && is_space(first_character(after)))
      after.remove_prefix(first_character(after).size());
    encode_from(round + 1, before, out);
    out.push_back(token.id);
    done = text.size() - after.size();
  }
  encode_from(round + 1, text.substr(done), out);
}

Tokens Tokenizer::encode(std::string_view text) const {
  Tokens tokens;
  if (adds_start_) tokens.push_back(separator());
  encode_from(0, text, tokens);
  return tokens;
}

std::string Tokenizer::decode(const Tokens& tokens) const {
  std::string text;
  // A model may have more rows than the tokenizer has tokens.
  for (const int token : tokens) text += texts_.contains(token) ? texts_.at(token) : "\uFFFD";
  return text;
}

}  // namespace gpt2
