// Compiled code that outlives the process, for any back end.
//
// The library's own build is added to each key. A cache that is off, damaged or out of reach is
// simply one that misses.
#pragma once

#include <absl/functional/function_ref.h>
#include <weft/settings.h>

#include <cstdint>
#include <optional>

#include "backends/src/machine/code_store.h"

namespace weft::runtime {

std::optional<backends::Blobs> load_from_disk(const ir::Fingerprint& key);
void store_on_disk(const ir::Fingerprint& key, const backends::Blobs& blobs);

inline constexpr backends::CodeStore kDiskCache{load_from_disk, store_on_disk};

/// Makes this process miss until it next calls set_disk_cache. Other processes lose nothing.
void stop_loading_from_disk();

/// How many loads have found their entry in this process.
std::int64_t disk_hit_count();

/// Reads WEFT_CACHE, WEFT_CACHE_DIR, WEFT_CACHE_MAX_MB, XDG_CACHE_HOME and HOME through `lookup`,
/// which is as getenv.
std::optional<DiskCache> read_disk_cache(absl::FunctionRef<const char*(const char*)> lookup);

}  // namespace weft::runtime
