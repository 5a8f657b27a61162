#include "gpt2/folder.h"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <iterator>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace gpt2 {

std::string read_file(const Path& path) {
  if (is_directory(path)) throw std::runtime_error(path.string() + " is a folder, not a file");
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string() + ": " + std::strerror(errno));
  return {std::istreambuf_iterator<char>(file), {}};
}

nlohmann::json read_json(const Path& path) {
  try {
    nlohmann::json json = nlohmann::json::parse(read_file(path));
    if (!json.is_object()) throw std::runtime_error(path.string() + " is not a JSON object");
    return json;
  } catch (const nlohmann::json::exception& error) {
    throw std::runtime_error(path.string() + " is not JSON in UTF-8: " + error.what());
  }
}

}  // namespace gpt2
