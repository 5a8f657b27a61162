// What a tokenizer's files say, in any of the layouts that transformers has saved.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gpt2/folder.h"

namespace gpt2 {

/// A token that stands for its text wherever that occurs, before anything is cut into words.
struct AddedToken {
  int id = 0;
  bool single_word = false;             // only where no letter, digit or _ touches it
  bool lstrip = false, rstrip = false;  // it swallows the white space on that side
  bool normalized = true;               // those that are not are found first
};

struct TokenizerFiles {
  /// These two spell each byte as one character.
  std::map<std::string, int> vocabulary;
  std::vector<std::pair<std::string, std::string>> merges;

  std::map<std::string, AddedToken> added;
  std::optional<int> start;  // the token that begins a document
  bool adds_start = false;   // to every text
  bool adds_space = false;   // before any stretch between added tokens that has none
};

/// Throws if the files contradict each other, or ask for steps that GPT-2's tokenizer lacks.
TokenizerFiles read_tokenizer_files(const Path& folder);

/// The names of those that the folder has.
std::vector<std::string> tokenizer_files_in(const Path& folder);

}  // namespace gpt2
