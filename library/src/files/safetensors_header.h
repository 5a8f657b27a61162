// The header of a safetensors file: its length in 8 bytes, then that much JSON.
#pragma once

#include <weft/files.h>

#include <cstdint>
#include <map>
#include <string>

#include "library/src/files/input_file.h"

namespace weft::library {

struct TensorEntry {
  std::string dtype;  // as the format spells it, and perhaps not one that weft has
  Shape shape;
  std::int64_t begin = 0;  // from the end of the header
  std::int64_t end = 0;
};

struct SafetensorsHeader {
  std::map<std::string, TensorEntry> tensors;
  Metadata metadata;
  std::int64_t size = 0;  // in the file that it was read from
};

/// Checks that the tensors' ranges cover the rest of the file exactly once.
SafetensorsHeader read_safetensors_header(const InputFile& file);

/// Padded, so that the data that follows is aligned.
std::string encode(const SafetensorsHeader& header);

}  // namespace weft::library
