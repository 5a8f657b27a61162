#include <weft/files.h>

#include <algorithm>

#include "ir/src/array/elements.h"
#include "tests/fuzz/harness.h"

void weft::fuzzing::fuzz(std::string_view input) {
  // An edit inside the header seldom leaves its length right, so most inputs have that mended.
  std::string file(input);
  const std::size_t last = input.rfind("}}");
  if (input.size() % 8 != 0 && last != std::string_view::npos && last >= 8) {
    const std::size_t end = std::min(input.find_first_not_of(' ', last + 2), input.size());
    file.replace(0, 8, ir::to_little_endian(end - 8, 8));
  }
  const std::string path = as_file(file);
  for (const auto& entry : load_safetensors(path)) check_elements(entry.second);
  load_safetensors_metadata(path);
}
