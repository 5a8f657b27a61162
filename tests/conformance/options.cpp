#include "options.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <iterator>
#include <map>
#include <random>
#include <regex>
#include <stdexcept>
#include <utility>

#include "case.h"

namespace weft::conformance {
namespace {

constexpr const char* kUsage =
    "usage: weft-conformance [--backend interpreter|cpu|cuda|cuda-emulated|nvrtc-sm80|nvrtc-sm90\n"
    "                                   |exported|exported-aarch64]\n"
    "         [--filter REGEX] [--sample N] [--seed N] [--time] [--plan] [--profile]\n"
    "         [--round-trip] FILE...";

Target parse_target(const std::string& name) {
  const std::map<std::string, Target> targets{{"interpreter", Target::kInterpreter},
                                              {"cpu", Target::kCpu},
                                              {"cuda", Target::kCuda},
                                              {"cuda-emulated", Target::kCudaEmulated},
                                              {"nvrtc-sm80", Target::kNvrtcSm80},
                                              {"nvrtc-sm90", Target::kNvrtcSm90},
                                              {"exported", Target::kExported},
                                              {"exported-aarch64", Target::kExportedAarch64}};
  if (targets.contains(name)) return targets.at(name);
  throw std::runtime_error("there is no back end \"" + name + "\"\n" + kUsage);
}

std::size_t parse_count(const std::string& word) {
  std::size_t count = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), count);
  if (error == std::errc() && *end == '\0') return count;
  throw std::runtime_error("\"" + word + "\" is not a count\n" + kUsage);
}

}  // namespace

Options parse_options(const std::vector<std::string>& words) {
  Options options;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const auto is_given = [&](const char* flag) {
      return words[i] == flag && i + 1 < words.size();
    };
    if (words[i] == "--time") {
      options.time = true;
    } else if (words[i] == "--plan") {
      options.plan = true;
    } else if (words[i] == "--profile") {
      options.profile = true;
    } else if (words[i] == "--round-trip") {
      options.round_trip = true;
    } else if (is_given("--backend")) {
      options.target = parse_target(words[++i]);
    } else if (is_given("--filter")) {
      options.filter = words[++i];
    } else if (is_given("--sample")) {
      options.sample = parse_count(words[++i]);
    } else if (is_given("--seed")) {
      options.seed = parse_count(words[++i]);
    } else if (words[i].starts_with("-")) {
      throw std::runtime_error(kUsage);
    } else {
      options.files.push_back(words[i]);
    }
  }
  if (options.files.empty()) throw std::runtime_error(kUsage);
  return options;
}

std::vector<Line> select_cases(const Options& options) {
  const std::regex filter(options.filter.value_or(""));
  std::vector<Line> lines;
  for (const std::string& path : options.files) {
    std::ifstream file(path);
    std::string text;
    for (int number = 1; std::getline(file, text); ++number) {
      if (text.empty() || (options.filter && !std::regex_search(case_name(text), filter))) continue;
      lines.push_back({text, path + ":" + std::to_string(number)});
    }
    if (!file.eof()) throw std::runtime_error("cannot read " + path);
  }
  if (options.filter && lines.empty()) throw std::runtime_error("no case's name fits the filter");
  if (!options.sample) return lines;
  std::vector<Line> sample;
  std::sample(lines.begin(), lines.end(), std::back_inserter(sample), *options.sample,
              std::mt19937_64(options.seed));
  return sample;
}

}  // namespace weft::conformance
