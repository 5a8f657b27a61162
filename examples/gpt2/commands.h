// The program's two commands, and the flags that both read.
#pragma once

#include <absl/flags/declare.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "gpt2/config.h"
#include "gpt2/tokenizer.h"
#include "gpt2/weights.h"

// NOLINTBEGIN(readability-identifier-naming): Abseil's names.
ABSL_DECLARE_FLAG(std::string, weights);
ABSL_DECLARE_FLAG(std::int64_t, seed);
// NOLINTEND(readability-identifier-naming)

namespace gpt2 {

void generate_command();
void train_command(const std::optional<Path>& file);

/// The folder's, or one token for each byte if the model was trained without one.
Tokenizer tokenizer_for(const Path& folder, const Config& config);
/// An empty text is the separator. Throws for an added token that the model has no row for.
Tokens encode_for(const Config& config, const Tokenizer& tokenizer, std::string_view text);

}  // namespace gpt2
