// A folder of files that is private to the user, bounded in size and shared by many processes.
#pragma once

#include <weft/settings.h>

#include <optional>
#include <string>
#include <string_view>

namespace weft::runtime {

/// The whole of a file that this user wrote, if it can be had. It then counts as recently used.
std::optional<std::string> read_cache_file(const DiskCache& cache, const std::string& name);

/// Replaces a file at a stroke, and deletes the least recently used if there is then too much.
/// If the file system refuses, nothing changes.
void write_cache_file(const DiskCache& cache, const std::string& name, std::string_view bytes);

}  // namespace weft::runtime
