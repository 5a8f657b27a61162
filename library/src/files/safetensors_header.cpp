#include "library/src/files/safetensors_header.h"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/src/array/elements.h"
#include "ir/src/core/context.h"

namespace weft::library {

using namespace ir;

namespace {

using Json = nlohmann::json;

constexpr int kLengthBytes = 8;
/// The limit of the format's own library.
constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;
constexpr std::size_t kDataAlignment = 64;
constexpr const char* kMetadataKey = "__metadata__";

const Json& field(const Json& entry, const char* key) {
  if (!entry.contains(key)) fail("it has no ", key, ".");
  return entry[key];
}

std::vector<std::int64_t> sizes_in(const Json& entry, const char* key) {
  const Json& list = field(entry, key);
  const auto is_size = [](const Json& x) {
    return x.is_number_unsigned() &&
           x.get<std::uint64_t>() <= std::numeric_limits<std::int64_t>::max();
  };
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_size)) {
    fail("its ", key, " should be a list of sizes, not ", excerpt(list.dump()), ".");
  }
  return list.get<std::vector<std::int64_t>>();
}

TensorEntry entry_from(const Json& entry) {
  const Json& dtype = field(entry, "dtype");
  if (!dtype.is_string()) fail("its dtype is not a string.");
  const std::vector<std::int64_t> range = sizes_in(entry, "data_offsets");
  if (range.size() != 2 || range[0] > range[1]) fail("its data_offsets ", range, " are no range.");
  return {dtype.get<std::string>(), sizes_in(entry, "shape"), range[0], range[1]};
}

/// Follows the JSON parser, and takes each value from it as soon as it is whole. The parser thus
/// keeps nothing, and a header of the wrong form is refused at once, however long it is.
class HeaderReader {
 public:
  explicit HeaderReader(SafetensorsHeader& header) : header_(&header) {}

  /// Returns whether the parser should keep what it has just read.
  bool operator()(int depth, Json::parse_event_t event, const Json& parsed) {
    using Event = Json::parse_event_t;
    const bool is_object = event == Event::object_start || event == Event::object_end;
    if (depth == 0) {
      if (!is_object) fail("the header is not a JSON object.");
      return true;
    }
    if (depth == 1 && event == Event::key) {
      name_ = parsed.get<std::string>();
      tokens_ = 0;
      return true;
    }
    return concerning([&] { return excerpt(name_); },
                      [&] {
                        if (depth == 1 && !is_object &&
                            !(name_ == kMetadataKey && event == Event::value && parsed.is_null())) {
                          fail("it is not a JSON object.");
                        }
                        return name_ == kMetadataKey ? on_metadata(depth, event, parsed)
                                                     : on_tensor(depth, event, parsed);
                      });
  }

 private:
  bool on_metadata(int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth == 1) return event == Json::parse_event_t::object_start;
    if (!parsed.is_string()) fail("it may hold only strings.");
    if (event == Json::parse_event_t::key) {
      key_ = parsed.get<std::string>();
    } else {
      header_->metadata[key_] = parsed.get<std::string>();
    }
    return true;
  }

  bool on_tensor(int depth, Json::parse_event_t event, const Json& parsed) {
    constexpr int kMaxTokens = 256;  // an entry of the greatest rank has under 50
    if (++tokens_ > kMaxTokens) fail("its entry is too long to describe a tensor.");
    if (depth > 1 || event != Json::parse_event_t::object_end) return true;
    if (!header_->tensors.emplace(name_, entry_from(parsed)).second) {
      fail("two tensors have this name.");
    }
    return false;
  }

  SafetensorsHeader* header_;
  std::string name_;
  std::string key_;
  int tokens_ = 0;
};

/// With neither gaps nor overlaps, a file cannot hide bytes or expand to more than its size.
void check_ranges(const SafetensorsHeader& header, std::int64_t data_bytes) {
  std::vector<std::pair<std::pair<std::int64_t, std::int64_t>, std::string_view>> ranges;
  ranges.reserve(header.tensors.size());
  for (const auto& [name, entry] : header.tensors) {
    ranges.push_back({{entry.begin, entry.end}, name});
  }
  std::sort(ranges.begin(), ranges.end());
  std::int64_t covered = 0;
  for (const auto& [range, name] : ranges) {
    if (range.first != covered) {
      fail(excerpt(name), range.first < covered ? " overlaps another tensor." : " follows a gap.");
    }
    covered = range.second;
  }
  if (covered != data_bytes) {
    fail(covered > data_bytes ? "the file is truncated" : "the file is too long",
         ": its tensors need ", covered, " bytes, but ", data_bytes, " follow the header.");
  }
}

void check_length(std::uint64_t length) {
  if (length > kMaxHeaderBytes) {
    fail("the header's length is ", length, " bytes; the limit is ", kMaxHeaderBytes, ".");
  }
}

}  // namespace

SafetensorsHeader read_safetensors_header(const InputFile& file) {
  const std::uint64_t length = from_little_endian(file.read(0, kLengthBytes));
  concerning("this is not a safetensors file that weft can read", [&] { check_length(length); });
  const std::string text = file.read(kLengthBytes, static_cast<std::int64_t>(length));
  SafetensorsHeader header;
  header.size = kLengthBytes + std::ssize(text);
  try {
    const Json emptied = Json::parse(text, HeaderReader(header));
  } catch (const Json::exception& error) {
    fail("the header is not valid JSON: ", excerpt(error.what()), ".");
  }
  check_ranges(header, file.size() - header.size);
  return header;
}

std::string encode(const SafetensorsHeader& header) {
  if (header.tensors.contains(kMetadataKey)) fail("the name ", kMetadataKey, " is reserved.");
  Json json = Json::object();
  if (!header.metadata.empty()) json[kMetadataKey] = header.metadata;
  for (const auto& [name, entry] : header.tensors) {
    json[name] = {
        {"dtype", entry.dtype}, {"shape", entry.shape}, {"data_offsets", {entry.begin, entry.end}}};
  }
  std::string text;
  try {
    text = json.dump();
  } catch (const Json::type_error&) {
    fail("names and metadata must be UTF-8.");
  }
  text.append(-(kLengthBytes + text.size()) % kDataAlignment, ' ');
  check_length(text.size());
  return to_little_endian(text.size(), kLengthBytes) + text;
}

}  // namespace weft::library
