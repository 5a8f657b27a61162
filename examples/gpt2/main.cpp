// GPT-2: text from the published weights, and training or fine-tuning. See docs/gpt2.md.
#include <absl/flags/reflection.h>

#include <algorithm>
#include <stdexcept>
#include <string>

#include "common/program.h"
#include "gpt2/commands.h"

ABSL_FLAG(std::string, weights, "", "a model's folder: to generate from, or to fine-tune");
ABSL_FLAG(std::int64_t, seed, 0, "for sampling, initial weights and batches");

namespace gpt2 {

Tokenizer tokenizer_for(const Path& folder, const Config& config) {
  Tokenizer tokenizer = config.reads_bytes ? Tokenizer() : Tokenizer(folder);
  if (tokenizer.vocabulary_size() > config.vocabulary) {
    throw std::runtime_error(
        "the tokenizer in " + folder.string() +
        " has more tokens than the model: " + std::to_string(tokenizer.vocabulary_size()) +
        ", where vocab_size is " + std::to_string(config.vocabulary));
  }
  return tokenizer;
}

// Checked only here, because a token for padding is often added without a row, and never used.
Tokens encode_for(const Config& config, const Tokenizer& tokenizer, std::string_view text) {
  Tokens tokens = tokenizer.encode(text);
  if (tokens.empty()) tokens.push_back(tokenizer.separator());
  const int last = std::ranges::max(tokens);
  if (last >= config.vocabulary) {
    throw std::runtime_error("the added token " + tokenizer.decode({last}) + " has the id " +
                             std::to_string(last) + ", but the model's vocab_size is " +
                             std::to_string(config.vocabulary));
  }
  return tokens;
}

}  // namespace gpt2

namespace {

/// The help of a flag that only one command reads begins with that command's name.
void refuse_flags_of(const std::string& command) {
  for (const auto& [name, flag] : absl::GetAllFlags()) {
    if (flag->Help().starts_with(command + ':') && example::was_given(*flag)) {
      throw std::runtime_error(example::spelling(name) + " is only for the command " + command);
    }
  }
}

void run_command(const example::Arguments& words) {
  const std::string command = words.empty() ? "train" : words[0];
  const std::size_t allowed = command == "train" ? 2 : command == "generate" ? 1 : 0;
  if (words.size() > allowed) {
    throw std::runtime_error("unexpected argument \"" + words[allowed] + "\"; see --help");
  }
  if (command == "generate") {
    refuse_flags_of("train");
    gpt2::generate_command();
  } else {
    refuse_flags_of("generate");
    gpt2::train_command(words.size() == 2 ? std::optional<gpt2::Path>(words[1]) : std::nullopt);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const char* usage =
      "Usage: weft-gpt2 generate --weights FOLDER [--prompt TEXT] [--count N] [FLAGS]\n"
      "       weft-gpt2 train [FILE] [FLAGS]\n\n"
      "Continues a text, or trains on one. With no arguments, trains a small model on a short "
      "tale.";
  return example::run_program(argc, argv, usage, run_command);
}
