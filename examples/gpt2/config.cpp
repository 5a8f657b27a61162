#include "gpt2/config.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace gpt2 {
namespace {

using Json = nlohmann::json;

constexpr std::int64_t kMaxLayers = 1000;
constexpr std::int64_t kMaxSize = 1 << 22;

[[noreturn]] void refuse(const Json& json, const std::string& key, const std::string& rule) {
  throw std::runtime_error(key + " is " + json.at(key).dump() + ", but " + rule);
}

/// Keys that change what the model computes, each with the values that this program implements.
void check_variant(const Json& json) {
  const std::vector<std::pair<std::string, std::vector<Json>>> implemented = {
      {"model_type", {"gpt2"}},
      {"activation_function", {"gelu_new", "gelu_pytorch_tanh", "gelu_fast"}},
      {"scale_attn_weights", {true}},
      {"scale_attn_by_inverse_layer_idx", {false}},
      {"tie_word_embeddings", {true}},
      {"add_cross_attention", {false}},
      {"pruned_heads", {Json::object()}},
      {"quantization_config", {nullptr}}};
  for (const auto& [key, values] : implemented) {
    if (!json.contains(key) || std::ranges::find(values, json[key]) != values.end()) continue;
    refuse(json, key, "only " + values[0].dump() + " is supported");
  }
}

/// transformers reads some sizes under a second name too.
std::int64_t size_in(const Json& json, std::string key, std::int64_t most,
                     const std::string& alias = "") {
  if (json.contains(alias)) {
    if (json.contains(key) && json[key] != json[alias])
      refuse(json, alias, key + " is " + json[key].dump());
    key = alias;
  }
  if (!json.contains(key)) throw std::runtime_error(key + " is missing");
  const double size = json[key].is_number() ? json[key].get<double>() : 0;
  if (size < 1 || size > static_cast<double>(most) || size != std::floor(size)) {
    refuse(json, key, "must be a whole number from 1 to " + std::to_string(most));
  }
  return static_cast<std::int64_t>(size);
}

double epsilon_in(const Json& json) {
  const std::string key = "layer_norm_epsilon";
  if (!json.contains(key)) return Config().epsilon;
  const double epsilon = json[key].is_number() ? json[key].get<double>() : 0;
  if (epsilon < std::numeric_limits<float>::min() || epsilon > std::numeric_limits<float>::max()) {
    refuse(json, key, "must be a positive number that f32 can hold");
  }
  return epsilon;
}

Config config_in(const Json& json) {
  check_variant(json);
  if (!json.value("reads_bytes", Json(false)).is_boolean())
    refuse(json, "reads_bytes", "must be true or false");
  Config config{.vocabulary = size_in(json, "vocab_size", kMaxSize),
                .context = size_in(json, "n_positions", kMaxSize, "max_position_embeddings"),
                .width = size_in(json, "n_embd", kMaxSize, "hidden_size"),
                .heads = size_in(json, "n_head", kMaxSize, "num_attention_heads"),
                .layers = size_in(json, "n_layer", kMaxLayers, "num_hidden_layers"),
                .epsilon = epsilon_in(json),
                .reads_bytes = json.value("reads_bytes", false)};
  if (!json.value("n_inner", Json()).is_null()) config.inner = size_in(json, "n_inner", kMaxSize);
  check_config(config);
  return config;
}

}  // namespace

void check_config(const Config& config) {
  if (config.width % config.heads == 0) return;
  throw std::runtime_error("a model's width (n_embd, " + std::to_string(config.width) +
                           ") must be a multiple of its heads (n_head, " +
                           std::to_string(config.heads) + ")");
}

Config load_config(const Path& folder) {
  const Path path = folder / "config.json";
  const Json json = read_json(path);
  try {
    return config_in(json);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(path.string() + ": " + error.what());
  }
}

void save_config(const Path& folder, const Config& config) {
  Json json = {{"model_type", "gpt2"},
               {"vocab_size", config.vocabulary},
               {"n_positions", config.context},
               {"n_embd", config.width},
               {"n_head", config.heads},
               {"n_layer", config.layers},
               {"layer_norm_epsilon", config.epsilon},
               {"reads_bytes", config.reads_bytes}};
  if (config.inner) json["n_inner"] = *config.inner;
  const Path path = folder / "config.json";
  if (!(std::ofstream(path) << json.dump(2) << '\n' << std::flush)) {
    throw std::runtime_error("cannot write " + path.string());
  }
}

}  // namespace gpt2
