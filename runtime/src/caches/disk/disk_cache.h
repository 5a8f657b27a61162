// Compiled code that outlives the process, for any back end.
//
// A caller's key must cover all that its code depends on outside this library: the program, the
// options, the device, any compiler that is loaded at run time. The library's own build is added
// here. A cache that is off, damaged or out of reach is simply one that misses.
#pragma once

#include <absl/functional/function_ref.h>
#include <weft/settings.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/src/core/graph.h"

namespace weft::backends {

/// Object files, a cubin: any bytes, but at least one in each.
using Blobs = std::vector<std::string>;

std::optional<Blobs> load_from_disk(const ir::Fingerprint& key);
void store_on_disk(const ir::Fingerprint& key, const Blobs& blobs);

/// What is stored under `key`; or else what `make` gives, which is then stored.
Blobs cached_on_disk(const ir::Fingerprint& key, absl::FunctionRef<Blobs()> make);

/// Makes this process miss until it next calls set_disk_cache. Other processes lose nothing.
void stop_loading_from_disk();

/// How many loads have found their entry in this process.
std::int64_t disk_hit_count();

/// Reads WEFT_CACHE, WEFT_CACHE_DIR, WEFT_CACHE_MAX_MB, XDG_CACHE_HOME and HOME through `lookup`,
/// which is as getenv.
std::optional<DiskCache> read_disk_cache(absl::FunctionRef<const char*(const char*)> lookup);

}  // namespace weft::backends
