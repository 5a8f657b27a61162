// Reading the text files in a model's folder, which is laid out as the published one is.
#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace gpt2 {

using Path = std::filesystem::path;

std::string read_file(const Path& path);
/// Throws unless the file holds a JSON object.
nlohmann::json read_json(const Path& path);

}  // namespace gpt2
