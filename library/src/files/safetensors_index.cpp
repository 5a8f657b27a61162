#include "library/src/files/safetensors_index.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "ir/src/core/context.h"

namespace weft::library {

using namespace ir;

namespace {

using Json = nlohmann::json;

constexpr std::int64_t kMaxIndexBytes = 100'000'000;
constexpr const char* kMapKey = "weight_map";

Json parse_index(const std::string& text) {
  // Left to itself, the parser would keep the last of two entries with one name.
  std::set<std::string> names;
  bool in_map = false;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (event != Json::parse_event_t::key) return true;
    const auto& key = parsed.get_ref<const std::string&>();
    if (depth == 1) in_map = key == kMapKey;
    if (depth == 2 && in_map && !names.insert(key).second) {
      fail("the index lists ", excerpt(key), " twice.");
    }
    return true;
  };
  try {
    return Json::parse(text, watch);
  } catch (const Json::exception& error) {
    fail("the index is not valid JSON in UTF-8: ", excerpt(error.what()), ".");
  }
}

/// Judged by the name alone, because a download cache makes each shard a link to somewhere else.
std::string shard_path(const Json& entry) {
  if (!entry.is_string())
    fail("its shard should be a file's name, but is ", entry.type_name(), ".");
  const auto& name = entry.get_ref<const std::string&>();
  const std::filesystem::path path = name;
  if (name.empty() || name.find('\0') != std::string::npos || path.is_absolute() ||
      std::find(path.begin(), path.end(), "..") != path.end()) {
    fail("its shard ", excerpt(name), " is not inside the index's folder.\n",
         "  Put the shard, or a link to it, beside the index, and list it by its name.");
  }
  return path.lexically_normal();
}

}  // namespace

bool is_safetensors_index(const std::string& path, const InputFile& file) {
  return path.ends_with(".json") && !file.is_safetensors();
}

SafetensorsIndex read_safetensors_index(const InputFile& file) {
  if (file.size() > kMaxIndexBytes) {
    fail("the index has ", file.size(), " bytes; the limit is ", kMaxIndexBytes, ".");
  }
  const Json json = parse_index(file.read(0, file.size()));
  if (!json.contains(kMapKey) || !json[kMapKey].is_object()) {
    fail("this JSON has no \"", kMapKey, "\" object, so it is not a checkpoint's index.\n",
         "  Pass a .safetensors file, or a model.safetensors.index.json.");
  }
  SafetensorsIndex index;
  for (const auto& entry : json[kMapKey].items()) {
    index.shard_of[entry.key()] =
        concerning(excerpt(entry.key()), [&] { return shard_path(entry.value()); });
  }
  if (!json.contains("metadata") || !json["metadata"].is_object()) return index;
  for (const auto& entry : json["metadata"].items()) {
    const Json& value = entry.value();
    if (value.is_structured()) continue;
    index.metadata[entry.key()] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return index;
}

}  // namespace weft::library
