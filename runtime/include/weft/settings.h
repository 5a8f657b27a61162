// Settings of the whole process. Any thread may change them at any time; they apply to later calls.
#pragma once

#include <weft/api.h>
#include <weft/error.h>

#include <cstdint>
#include <optional>
#include <string>

namespace weft {

/// The version of the library that is loaded, as "MAJOR.MINOR.PATCH".
WEFT_API std::string version();

/// The most threads that work on one call, the caller's among them. It starts as WEFT_THREADS, or
/// else the number of cores that this process may use.
WEFT_API int thread_count();
/// From 1, with which weft starts no thread, to 1024. Results stay the same, but code is compiled
/// for one count, so each function compiles again at its next call.
WEFT_API void set_thread_count(int threads, Location where = Location::here());

namespace detail {
/// Lowers the thread count to this process's share of a machine that has `processes` like it,
/// unless the user has chosen one.
WEFT_API void share_cores(int cores, int processes);
}  // namespace detail

/// Where compiled code is kept for later processes.
struct DiskCache {
  /// It is made when there is code to keep. weft touches only one private folder inside it.
  std::string directory;
  /// Beyond this, the code that was used longest ago is deleted.
  std::int64_t max_bytes = std::int64_t{256} << 20;
};

/// The cache in use, if any. It starts as the environment gives it: by default, ~/.cache/weft.
WEFT_API std::optional<DiskCache> disk_cache();
/// Moves or resizes the cache; std::nullopt turns it off.
WEFT_API void set_disk_cache(std::optional<DiskCache> cache, Location where = Location::here());

}  // namespace weft
