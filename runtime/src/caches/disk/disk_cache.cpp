// An entry is one file, named for its key: a checksum of the key and the rest, then each blob after
// its length. The form needs no version, since only the build that wrote an entry can name it.
#include "runtime/src/caches/disk/disk_cache.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <mutex>
#include <string_view>
#include <system_error>
#include <utility>

#include "ir/src/core/diagnostics.h"
#include "runtime/src/caches/disk/build_id.h"
#include "runtime/src/caches/disk/cache_folder.h"

namespace weft::runtime {

using namespace backends;

namespace {

std::atomic<bool> loading = true;
std::atomic<std::int64_t> hits = 0;

struct Setting {
  std::mutex mutex;
  bool is_known = false;  // until it is set or needed, the environment is not read
  std::optional<DiskCache> cache;
};

/// Never destroyed, so that a static object's destructor may still compile.
Setting& setting() {
  static Setting& instance = *new Setting;
  return instance;
}

/// So that the cache stays where it is when the process changes directory.
std::string absolute(const std::string& path) {
  std::error_code error;
  const std::filesystem::path result = std::filesystem::absolute(path, error);
  return error ? path : result.string();
}

/// Without a build id, one build could take another's code for its own.
std::optional<DiskCache> usable_cache() { return build_id().empty() ? std::nullopt : disk_cache(); }

std::string file_name(ir::Fingerprint key) {
  key.mix(version());
  key.mix(build_id());
  return absl::StrCat(absl::Hex(key.high, absl::kZeroPad16), absl::Hex(key.low, absl::kZeroPad16));
}

std::uint64_t checksum(const std::string& name, const Blobs& blobs) {
  ir::Fingerprint hash;
  hash.mix(name);
  hash.mix(blobs);
  return hash.low;
}

void put_word(std::string& bytes, std::uint64_t word) {
  bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
}

std::optional<std::uint64_t> take_word(std::string_view& bytes) {
  std::uint64_t word = 0;
  if (bytes.size() < sizeof word) return std::nullopt;
  std::memcpy(&word, bytes.data(), sizeof word);
  bytes.remove_prefix(sizeof word);
  return word;
}

std::string encode(const std::string& name, const Blobs& blobs) {
  std::string bytes;
  put_word(bytes, checksum(name, blobs));
  for (const std::string& blob : blobs) {
    put_word(bytes, blob.size());
    bytes += blob;
  }
  return bytes;
}

std::optional<Blobs> decode(const std::string& name, std::string_view bytes) {
  const std::optional<std::uint64_t> expected = take_word(bytes);
  Blobs blobs;
  while (!bytes.empty()) {
    const std::optional<std::uint64_t> size = take_word(bytes);
    if (!size || *size == 0 || *size > bytes.size()) return std::nullopt;
    blobs.emplace_back(bytes.substr(0, *size));
    bytes.remove_prefix(*size);
  }
  if (expected != checksum(name, blobs)) return std::nullopt;
  return blobs;
}

}  // namespace

std::optional<Blobs> load_from_disk(const ir::Fingerprint& key) {
  const std::optional<DiskCache> cache = usable_cache();
  if (!cache || !loading) return std::nullopt;
  const std::string name = file_name(key);
  std::optional<Blobs> blobs = decode(name, read_cache_file(*cache, name).value_or(""));
  if (blobs) ++hits;
  return blobs;
}

void store_on_disk(const ir::Fingerprint& key, const Blobs& blobs) {
  if (const std::optional<DiskCache> cache = usable_cache()) {
    const std::string name = file_name(key);
    write_cache_file(*cache, name, encode(name, blobs));
  }
}

void stop_loading_from_disk() { loading = false; }

std::int64_t disk_hit_count() { return hits; }

std::optional<DiskCache> read_disk_cache(absl::FunctionRef<const char*(const char*)> lookup) {
  const auto text = [&](const char* name) -> std::string {
    const char* value = lookup(name);
    return value != nullptr ? value : "";
  };
  const std::string on = text("WEFT_CACHE");
  if (on == "0") return std::nullopt;
  if (!on.empty() && on != "1") ir::fail("WEFT_CACHE is \"", on, "\".\n  Set it to 0 or 1.");

  DiskCache cache;
  if (const std::string size = text("WEFT_CACHE_MAX_MB"); !size.empty()) {
    int megabytes = 0;
    if (!absl::SimpleAtoi(size, &megabytes) || megabytes < 1) {
      ir::fail("WEFT_CACHE_MAX_MB is \"", size, "\".\n  Set it to a whole number, 1 or more.");
    }
    cache.max_bytes = std::int64_t{megabytes} << 20;
  }
  if (const std::string chosen = text("WEFT_CACHE_DIR"); !chosen.empty()) {
    cache.directory = absolute(chosen);
  } else if (const std::string caches = text("XDG_CACHE_HOME"); caches.starts_with('/')) {
    cache.directory = caches + "/weft";
  } else if (const std::string home = text("HOME"); home.starts_with('/')) {
    cache.directory = home + "/.cache/weft";
  } else {
    return std::nullopt;
  }
  return cache;
}

}  // namespace weft::runtime

namespace weft {

std::optional<DiskCache> disk_cache() {
  runtime::Setting& setting = runtime::setting();
  const std::lock_guard lock(setting.mutex);
  // A set-user-ID program is given no variables, and so has no cache unless it names one.
  if (!setting.is_known) setting.cache = runtime::read_disk_cache(secure_getenv);
  setting.is_known = true;
  return setting.cache;
}

void set_disk_cache(std::optional<DiskCache> cache, Location where) {
  const ir::OpScope scope("set_disk_cache", where);
  if (cache && (cache->directory.empty() || cache->max_bytes < 1)) {
    ir::fail("the cache needs a directory and a positive size, not \"", cache->directory, "\" and ",
             cache->max_bytes, ".\n  To turn it off, pass std::nullopt.");
  }
  if (cache) cache->directory = runtime::absolute(cache->directory);
  runtime::Setting& setting = runtime::setting();
  const std::lock_guard lock(setting.mutex);
  setting.cache = std::move(cache);
  setting.is_known = true;
  runtime::loading = true;
}

}  // namespace weft
