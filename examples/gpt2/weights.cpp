#include "gpt2/weights.h"

#include <algorithm>
#include <array>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace gpt2 {
namespace {

/// A model that transformers has saved again has this before every name but those of its heads.
constexpr std::string_view kBodyPrefix = "transformer.";
constexpr const char* kOutputTable = "lm_head.weight";
constexpr std::array<std::string_view, 5> kHeadsOfOtherTasks = {
    "score.", "classifier.", "qa_outputs.", "multiple_choice_head.", "v_head."};

[[noreturn]] void refuse(const Path& file, const std::string& complaint) {
  throw std::runtime_error(file.string() + " " + complaint);
}

bool is_stacked(const std::string& name) { return name.starts_with("h."); }
std::string in_layer(std::int64_t layer, const std::string& name) {
  return "h." + std::to_string(layer) + name.substr(1);
}

/// By the names in a Model, such as "h.ln_1.weight".
std::map<std::string, wf::Shape> shapes_for(const Config& config) {
  std::map<std::string, wf::Shape> shapes;
  const auto note_shapes = [&](const Array& key) {
    for (const auto& [name, x] : wf::tree::to_named(init_model(config, key)))
      shapes[name] = x.shape();
    return key;
  };
  std::ignore = wf::trace(note_shapes, wf::random::key(0));
  return shapes;
}

void check_array(const std::string& name, const Array& x, const wf::Shape& shape,
                 const Path& file) {
  const std::string found = "has " + name + " as " + to_string(x.type());
  const wf::DType dtype = x.dtype();
  if (dtype != wf::f32 && dtype != wf::f16 && dtype != wf::bf16 && dtype != wf::f64) {
    refuse(file, found + ", but weights must be floats");
  }
  if (x.shape() == shape) return;
  const char* keys = name.starts_with("wte.")                  ? "vocab_size and n_embd"
                     : name.starts_with("wpe.")                ? "n_positions and n_embd"
                     : name.find(".mlp.") != std::string::npos ? "n_inner and n_embd"
                                                               : "n_embd";
  refuse(file, found + " where config.json calls for " + to_string(wf::Type{dtype, shape}) +
                   ", by " + keys);
}

void check_layers(std::int64_t layers, const Config& config, const Path& file) {
  if (layers == config.layers) return;
  refuse(file, "has " + std::to_string(layers) + (layers == 1 ? " layer" : " layers") +
                   " where config.json calls for " + std::to_string(config.layers) +
                   ", by n_layer");
}

void check_heads(const Config& config, const Path& file) {
  const wf::Metadata saved = wf::load_safetensors_metadata(file, {});
  const auto heads = saved.find("n_head");
  if (heads == saved.end() || heads->second == std::to_string(config.heads)) return;
  refuse(file, "was trained with " + heads->second + " heads where config.json calls for " +
                   std::to_string(config.heads) + ", by n_head");
}

/// The arrays that bear on the logits, by their names without the prefix.
wf::NamedArrays read_weights(const Path& file) {
  wf::NamedArrays weights;
  for (const auto& entry : wf::load_safetensors(file, wf::FileAccess::kCopy, {})) {
    const std::string name =
        entry.first.substr(entry.first.starts_with(kBodyPrefix) ? kBodyPrefix.size() : 0);
    const bool is_causal_mask = name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias");
    const auto is_in = [&](std::string_view head) { return name.starts_with(head); };
    if (is_causal_mask || std::ranges::any_of(kHeadsOfOtherTasks, is_in)) continue;
    if (!weights.emplace(name, entry.second).second) refuse(file, "has " + name + " twice");
  }
  return weights;
}

/// Some writers keep both names of the one table, and some only the second.
void tie_tables(wf::NamedArrays& weights, const Path& file) {
  const auto output = weights.extract(kOutputTable);
  if (output.empty()) return;
  const Array& input = weights.try_emplace("wte.weight", output.mapped()).first->second;
  if (input.shape() == output.mapped().shape() && wf::all(input == output.mapped()).item<bool>())
    return;
  refuse(file, std::string("has an untied head, which is not supported: ") + kOutputTable +
                   " differs from wte.weight, though tie_word_embeddings makes them one");
}

std::int64_t count_layers(const wf::NamedArrays& weights) {
  return std::ranges::count_if(
      weights, [](const auto& entry) { return entry.first.ends_with(".ln_1.weight"); });
}

}  // namespace

Path weights_file(const Path& folder) {
  const Path whole = folder / "model.safetensors";
  const Path index = folder / "model.safetensors.index.json";
  return !exists(whole) && exists(index) ? index : whole;
}

Model load_model(const Path& folder, const Config& config) {
  const Path file = weights_file(folder);
  check_heads(config, file);
  wf::NamedArrays weights = read_weights(file);
  tie_tables(weights, file);
  check_layers(count_layers(weights), config, file);

  // Each array leaves the map as it is used, so the layers are never all in memory twice.
  const auto take = [&](const std::string& name, const wf::Shape& shape) {
    const auto entry = weights.extract(name);
    if (entry.empty()) refuse(file, "has no " + name);
    check_array(name, entry.mapped(), shape, file);
    return entry.mapped().astype(wf::f32);
  };
  wf::NamedArrays stacked;
  for (const auto& [name, shape] : shapes_for(config)) {
    std::vector<Array> layers;
    for (std::int64_t layer = 0; is_stacked(name) && layer < config.layers; ++layer) {
      layers.push_back(take(in_layer(layer, name), {shape.begin() + 1, shape.end()}));
    }
    stacked[name] = is_stacked(name) ? wf::stack(layers) : take(name, shape);
  }
  if (!weights.empty()) {
    refuse(file,
           "has " + weights.begin()->first + ", which is no part of the model in config.json");
  }
  return wf::tree::from_named(Model{}, stacked);
}

void save_model(const Path& folder, const Config& config, const Model& model) {
  wf::NamedArrays published;
  for (const auto& [name, x] : wf::tree::to_named(model)) {
    if (!is_stacked(name)) published[name] = x;
    for (std::int64_t layer = 0; is_stacked(name) && layer < config.layers; ++layer) {
      published[in_layer(layer, name)] = x[layer];
    }
  }
  wf::save_safetensors(folder / "model.safetensors", published, metadata_for(config), {});
}

void check_model(const Model& model, const Config& config, const Path& file) {
  check_heads(config, file);
  check_layers(model.h.ln_1.weight.shape(0), config, file);
  const wf::NamedArrays arrays = wf::tree::to_named(model);
  for (const auto& [name, shape] : shapes_for(config))
    check_array(name, arrays.at(name), shape, file);
}

wf::Metadata metadata_for(const Config& config) {
  return {{"format", "pt"}, {"n_head", std::to_string(config.heads)}};
}

}  // namespace gpt2
