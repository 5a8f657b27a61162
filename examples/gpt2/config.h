// config.json, as transformers writes it.
#pragma once

#include "gpt2/folder.h"
#include "gpt2/model.h"

namespace gpt2 {

/// Throws unless the sizes make a model.
void check_config(const Config& config);

/// Throws for any value that is out of range, or that asks for other arithmetic than model.h has.
Config load_config(const Path& folder);
void save_config(const Path& folder, const Config& config);

}  // namespace gpt2
