// Arrays to and from one safetensors file.
//
// The format has neither keys nor c128. Each is stored as its two halves along a last axis, and an
// entry in the metadata, which users do not see, names the dtype to restore.
#pragma once

#include <weft/files.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "library/src/files/input_file.h"
#include "library/src/files/safetensors_header.h"

namespace weft::library {

class SafetensorsFile {
 public:
  SafetensorsFile(InputFile file, FileAccess access);

  std::vector<std::string> names() const;
  Metadata metadata() const;
  /// In host memory. 8-bit floats take the dtype that is `wanted`, if that holds them.
  Array read(const std::string& name, std::optional<DType> wanted) const;

 private:
  Array read_elements(const Type& type, std::int64_t offset) const;

  InputFile file_;
  SafetensorsHeader header_;
  std::shared_ptr<const std::byte> pages_;
};

void write_safetensors(const std::string& path, const NamedArrays& arrays,
                       const Metadata& metadata);

}  // namespace weft::library
