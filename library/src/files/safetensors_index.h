// The index of a checkpoint in shards, as Hugging Face's libraries write it:
//   {"metadata": {"total_size": 24}, "weight_map": {"NAME": "model-00001-of-00002.safetensors"}}
#pragma once

#include <weft/files.h>

#include <map>
#include <string>

#include "library/src/files/input_file.h"

namespace weft::library {

struct SafetensorsIndex {
  /// For each tensor, a path from the index's folder that does not lead out of it.
  std::map<std::string, std::string> shard_of;
  Metadata metadata;
};

bool is_safetensors_index(const std::string& path, const InputFile& file);
SafetensorsIndex read_safetensors_index(const InputFile& file);

}  // namespace weft::library
