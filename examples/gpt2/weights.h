// A model's weights under their published names: model.safetensors, or an index and its shards.
#pragma once

#include "gpt2/folder.h"
#include "gpt2/model.h"

namespace gpt2 {

/// The index if there is only that. It need not exist.
Path weights_file(const Path& folder);

/// Throws unless the file has just the weights that `config` calls for.
Model load_model(const Path& folder, const Config& config);
void save_model(const Path& folder, const Config& config, const Model& model);

/// The same check, for a model that came from `file` with its layers stacked.
void check_model(const Model& model, const Config& config, const Path& file);

/// What a file should record because no shape shows it.
wf::Metadata metadata_for(const Config& config);

}  // namespace gpt2
