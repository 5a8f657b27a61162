#include <cstdio>
#include <iostream>
#include <stdexcept>

#include "common/program.h"
#include "common/progress.h"
#include "gpt2/commands.h"
#include "gpt2/generate.h"

ABSL_FLAG(std::string, prompt, "", "generate: the text to continue");
ABSL_FLAG(std::int64_t, count, 50, "generate: how many tokens to add");
ABSL_FLAG(double, temperature, 0, "generate: how freely to sample; 0 is greedy");
ABSL_FLAG(std::int64_t, top_k, 0, "generate: sample among this many likeliest tokens; 0 is all");
ABSL_FLAG(bool, print_ids, false, "generate: end with the ids of the prompt and the new tokens");
ABSL_FLAG(std::string, save_logits, "", "generate: a .npy file for each new token's logits");

namespace gpt2 {

void generate_command() {
  const Sampling sampling{.count = example::flag_within(FLAGS_count, 1, 1 << 20),
                          .temperature = example::flag_within(FLAGS_temperature, 0, 100),
                          .top_k = example::flag_within(FLAGS_top_k, 0, 1 << 30),
                          .keep_logits = !absl::GetFlag(FLAGS_save_logits).empty()};
  if (sampling.top_k > 1 && sampling.temperature == 0) {
    throw std::runtime_error("--top-k needs a --temperature above 0");
  }
  const Path folder = absl::GetFlag(FLAGS_weights);
  if (folder.empty()) throw std::runtime_error("generate needs --weights FOLDER; see --help");
  const Config config = load_config(folder);
  const Tokenizer tokenizer = tokenizer_for(folder, config);
  Tokens tokens = encode_for(config, tokenizer, absl::GetFlag(FLAGS_prompt));
  if (std::ssize(tokens) + sampling.count - 1 > config.context) {
    throw std::runtime_error("the prompt's " + std::to_string(tokens.size()) +
                             " tokens and --count " + std::to_string(sampling.count) +
                             " do not fit the model's context of " +
                             std::to_string(config.context));
  }

  const Model model = load_model(folder, config);
  const Array prompt = wf::array(tokens);
  const Array key = wf::random::key(absl::GetFlag(FLAGS_seed));
  const auto program = wf::jit([&](const Model& weights, const Array& start, const Array& k) {
    return generate(config, sampling, weights, start, k);
  });
  program.compile(model, prompt, key);
  const example::Stopwatch clock;
  const Continuation continuation = program(model, prompt, key);
  for (const int token : continuation.tokens.to_vector<int>()) tokens.push_back(token);
  std::fprintf(stderr, "%.2f tokens/s\n", static_cast<double>(sampling.count) / clock.seconds());

  std::cout << tokenizer.decode(tokens) << '\n';
  for (std::size_t i = 0; i < tokens.size() && absl::GetFlag(FLAGS_print_ids); ++i) {
    std::cout << tokens[i] << (i + 1 < tokens.size() ? ' ' : '\n');
  }
  if (continuation.logits) wf::save_npy(absl::GetFlag(FLAGS_save_logits), *continuation.logits, {});
}

}  // namespace gpt2
