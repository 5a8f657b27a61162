#include "gpt2/tokenizer_files.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>
#include <stdexcept>

namespace gpt2 {
namespace {

using Json = nlohmann::json;

constexpr const char* kEndOfText = "<|endoftext|>";
constexpr int kMaxId = 1 << 24;

Json read_if_present(const Path& path) { return exists(path) ? read_json(path) : Json::object(); }

/// A member, or `otherwise` if it is absent or null.
Json member(const Json& object, const char* key, const Json& otherwise = Json::object()) {
  return object.contains(key) && !object[key].is_null() ? object[key] : otherwise;
}

int id_of(const std::string& text, const Json& id) {
  if (id.is_number_unsigned() && id <= kMaxId) return id;
  throw std::runtime_error("the token " + text + " has the id " + id.dump());
}

std::pair<std::string, std::string> halves_of(const Json& merge) {
  if (merge.is_array()) return merge;
  const std::string line = merge;
  return {line.substr(0, line.find(' ')), line.substr(line.find(' ') + 1)};
}

/// "vocab" and "merges", as tokenizer.json's "model" has them.
Json read_tables(const Path& folder) {
  Json tables = {{"vocab", read_json(folder / "vocab.json")}, {"merges", Json::array()}};
  std::istringstream lines(read_file(folder / "merges.txt"));
  for (std::string line; std::getline(lines, line);) {
    if (line.ends_with('\r')) line.pop_back();
    if (tables["merges"].empty() && line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
    if (!line.empty() && !line.starts_with("#version")) tables["merges"].push_back(line);
  }
  return tables;
}

/// A later file's options replace an earlier one's, but the id must agree.
void add_token(TokenizerFiles& files, const std::string& text, const Json& id,
               const Json& options) {
  if (text.empty()) throw std::runtime_error("an added token is empty");
  const AddedToken token{
      .id = id_of(text, id),
      .single_word = options.value("single_word", false),
      .lstrip = options.value("lstrip", false),
      .rstrip = options.value("rstrip", false),
      .normalized = options.value("normalized", !options.value("special", false))};
  if (files.added.contains(text) && files.added[text].id != token.id) {
    throw std::runtime_error("its files give the token " + text + " two ids");
  }
  files.added[text] = token;
}

/// A token that has a role, such as padding, is added even if no list of added tokens has it.
/// `token` is its text, or an object with that and its options.
int add_special(TokenizerFiles& files, const Json& token) {
  const std::string text = token.is_object() ? token.at("content") : token;
  if (!files.added.contains(text)) {
    if (!files.vocabulary.contains(text))
      throw std::runtime_error("the special token " + text + " has no id");
    add_token(files, text, static_cast<unsigned>(files.vocabulary[text]),
              token.is_object() ? token : Json{{"special", true}});
  }
  return files.added[text].id;
}

void add_specials(TokenizerFiles& files, const Json& roles) {
  for (const char* role :
       {"eos_token", "unk_token", "pad_token", "sep_token", "cls_token", "mask_token"}) {
    if (const Json token = member(roles, role); !token.empty()) add_special(files, token);
  }
  for (const char* list : {"additional_special_tokens", "extra_special_tokens"}) {
    for (const Json& token : member(roles, list)) add_special(files, token);
  }
  if (const Json token = member(roles, "bos_token"); !token.empty())
    files.start = add_special(files, token);
}

/// tokenizer.json's steps before and after the merges.
void read_steps(TokenizerFiles& files, const Json& whole) {
  const auto require = [&](bool is_supported, const std::string& step) {
    if (!is_supported)
      throw std::runtime_error("the " + step + " in tokenizer.json is not supported");
  };
  const Json before = member(whole, "pre_tokenizer");
  require(member(whole, "normalizer").empty(), "normalizer");
  require(!whole.value("pre_tokenizer", before).is_null() &&
              before.value("type", "ByteLevel") == "ByteLevel" && before.value("use_regex", true),
          "pre_tokenizer");
  const Json neutral = {{"type", "BPE"},
                        {"dropout", 0},
                        {"ignore_merges", false},
                        {"end_of_word_suffix", ""},
                        {"continuing_subword_prefix", ""}};
  const Json model = member(whole, "model");
  for (const auto& option : neutral.items()) {
    require(member(model, option.key().c_str(), option.value()) == option.value(),
            "model's " + option.key());
  }
  files.adds_space = before.value("add_prefix_space", false);

  const Json after = member(whole, "post_processor");
  if (after.value("type", "ByteLevel") == "ByteLevel") return;
  const Json parts = member(after, "single", Json::array());
  require(!parts.empty() && parts.size() <= 2 && parts.back().contains("Sequence"),
          "post_processor");
  files.adds_start = parts.size() == 2;
  if (files.adds_start) files.start = add_special(files, parts[0].at("SpecialToken").at("id"));
}

}  // namespace

TokenizerFiles read_tokenizer_files(const Path& folder) {
  const Json whole = read_if_present(folder / "tokenizer.json");
  const Json config = read_if_present(folder / "tokenizer_config.json");
  const Json ids = read_if_present(folder / "added_tokens.json");
  const bool has_tables = exists(folder / "vocab.json") && exists(folder / "merges.txt");
  const Json tables = has_tables || whole.empty() ? read_tables(folder) : whole.at("model");

  TokenizerFiles files;
  for (const auto& entry : tables.at("vocab").items()) {
    files.vocabulary[entry.key()] = id_of(entry.key(), entry.value());
  }
  for (const Json& merge : tables.at("merges")) files.merges.push_back(halves_of(merge));

  for (const auto& entry : ids.items())
    add_token(files, entry.key(), entry.value(), Json::object());
  for (const Json& token : member(whole, "added_tokens"))
    add_token(files, token.at("content"), token.at("id"), token);
  const Json by_id = member(config, "added_tokens_decoder");
  for (const auto& entry : by_id.items()) {
    add_token(files, entry.value().at("content"), Json::parse(entry.key()), entry.value());
  }
  if (files.vocabulary.contains(kEndOfText) || files.added.contains(kEndOfText)) {
    files.start = add_special(files, kEndOfText);
  }
  add_specials(files, config);
  add_specials(files, read_if_present(folder / "special_tokens_map.json"));

  read_steps(files, whole);
  files.adds_space = member(config, "add_prefix_space", files.adds_space);
  files.adds_start = member(config, "add_bos_token", files.adds_start) && files.start;
  if (member(config, "add_eos_token", false))
    throw std::runtime_error("add_eos_token is not supported");
  return files;
}

std::vector<std::string> tokenizer_files_in(const Path& folder) {
  std::vector<std::string> names = {"vocab.json",
                                    "merges.txt",
                                    "tokenizer.json",
                                    "added_tokens.json",
                                    "tokenizer_config.json",
                                    "special_tokens_map.json"};
  std::erase_if(names, [&](const std::string& name) { return !exists(folder / name); });
  return names;
}

}  // namespace gpt2
