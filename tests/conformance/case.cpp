#include "case.h"

#include <algorithm>
#include <iterator>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace weft::conformance {
namespace {

using Json = nlohmann::json;
using Names = std::vector<std::string>;

template <class T>
std::vector<T> parse_list(const Json& list, T (*parse)(const Json&)) {
  std::vector<T> items;
  std::transform(list.begin(), list.end(), std::back_inserter(items), parse);
  return items;
}

double parse_real(const Json& json) {
  return json.is_string() ? std::stod(json.get<std::string>()) : json.get<double>();
}

std::int64_t parse_integer(const Json& json) {
  return json.is_boolean() ? static_cast<std::int64_t>(json.get<bool>()) : json.get<std::int64_t>();
}

ArraySpec parse_array(const Json& json) {
  ArraySpec spec;
  const DType dtype = parse_dtype(json.at("dtype").get<std::string>());
  spec.type = {dtype, parse_list(json.at("shape"), parse_integer)};
  spec.stride = json.value("stride", spec.stride);
  spec.floor = json.value("floor", spec.floor);
  if (spec.stride < 1) throw std::runtime_error("a stride must be positive");
  if (json.contains("seed")) {
    spec.seed = parse_integer(json.at("seed"));
    spec.min = json.value("min", spec.min);
    spec.max = json.value("max", spec.max);
  } else if (is_inexact(dtype)) {
    spec.reals = parse_list(json.at("data"), parse_real);
  } else {
    spec.integers = parse_list(json.at("data"), parse_integer);
  }
  return spec;
}

Body parse_body(const Json& json);

Term parse_term(const Json& json) {
  if (json.is_null()) return {};
  if (json.is_boolean()) return {json.get<bool>()};
  if (json.is_number_integer()) return {json.get<std::int64_t>()};
  if (json.is_number()) return {json.get<double>()};
  if (json.is_string()) return {json.get<std::string>()};
  if (json.is_array()) return {parse_list(json, parse_term)};
  if (json.contains("body")) return {std::make_shared<const Body>(parse_body(json))};
  return {parse_array(json)};
}

Statement parse_statement(const Json& json) {
  Statement statement{json.at("op").get<std::string>(), parse_list(json.at("in"), parse_term),
                      json.at("out").get<Names>()};
  for (const auto& [key, value] : json.items()) {
    if (key != "op" && key != "in" && key != "out") statement.attributes[key] = parse_term(value);
  }
  return statement;
}

Body parse_body(const Json& json) {
  return {json.at("params").get<Names>(), parse_list(json.at("body"), parse_statement),
          json.at("results").get<Names>()};
}

}  // namespace

void parse_case(const std::string& line, Case& parsed) {
  const Json json = Json::parse(line);
  parsed.name = json.at("name").get<std::string>();
  parsed.inputs = parse_list(json.at("inputs"), parse_array);
  parsed.body = parse_body(json.at("fn"));
  if (json.contains("error")) {
    parsed.error = json.at("error").get<Names>();
    return;
  }
  parsed.expected = parse_list(json.at("expected"), parse_array);
  parsed.tolerance = json.at("tolerance").get<double>();
  if (json.contains("max_scratch_bytes")) {
    parsed.max_scratch_bytes = parse_integer(json.at("max_scratch_bytes"));
  }
}

std::string case_name(const std::string& line) {
  const auto only_the_name = [](int depth, Json::parse_event_t event, const Json& parsed) {
    return depth != 1 || event != Json::parse_event_t::key || parsed == "name";
  };
  const Json json = Json::parse(line, only_the_name, /*allow_exceptions=*/false);
  return json.is_object() ? json.value("name", "") : "";
}

DType parse_dtype(const std::string& name) {
  for (const DType dtype : {boolean, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64, c64,
                            c128, DType::kKey}) {
    if (to_string(dtype) == name) return dtype;
  }
  throw std::runtime_error("unknown dtype " + name);
}

bool is_inexact(DType dtype) {
  return dtype == f16 || dtype == bf16 || dtype == f32 || dtype == f64 || dtype == c64 ||
         dtype == c128;
}

}  // namespace weft::conformance
