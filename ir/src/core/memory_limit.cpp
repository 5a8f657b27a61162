#include "ir/src/core/memory_limit.h"

#include <absl/strings/str_split.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"

namespace weft::ir {
namespace {

/// Made in advance, since there may be no room for a message. Copies share its text.
const Error kOutOfMemory(
    "the process is out of memory.\n  Use smaller arrays, or a scan in place of a long C++ loop.");

std::int64_t machine_memory() {
  struct sysinfo machine{};
  if (sysinfo(&machine) != 0) return INT64_MAX;
  return static_cast<std::int64_t>((machine.totalram + machine.totalswap) * machine.mem_unit);
}

/// A container may see only the top of the path, as its mount, so missing files are passed over.
/// So is the word "max".
std::int64_t lowest_limit(const std::string& mount, std::string group, const char* file) {
  std::int64_t lowest = INT64_MAX;
  for (group += '/'; group.starts_with('/');) {
    group.erase(group.rfind('/'));
    std::int64_t limit = 0;
    if (std::ifstream(cat(mount, group, "/", file)) >> limit) lowest = std::min(lowest, limit);
  }
  return lowest;
}

}  // namespace

std::int64_t container_memory_limit(const std::string& root) {
  const std::string mount = root + "/sys/fs/cgroup";
  std::int64_t limit = INT64_MAX;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // NUMBER:CONTROLLERS:PATH, where version 2 lists no controllers.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    if (fields[1].empty()) {
      limit = std::min(limit, lowest_limit(mount, fields[2], "memory.max"));
    } else if (contains(controllers, "memory")) {
      limit = std::min(limit, lowest_limit(mount + "/memory", fields[2], "memory.limit_in_bytes"));
    }
  }
  return limit;
}

std::int64_t memory_limit() {
  static const std::int64_t limit = std::min(machine_memory(), container_memory_limit());
  return limit;
}

std::int64_t resident_bytes() {
  std::int64_t mapped = 0, resident = 0, from_files = 0;  // in pages
  std::ifstream("/proc/self/statm") >> mapped >> resident >> from_files;
  return (resident - from_files) * sysconf(_SC_PAGESIZE);
}

void fail_out_of_memory() {
  try {
    fail(kOutOfMemory.what());
  } catch (const std::bad_alloc&) {
    throw Error(kOutOfMemory);
  }
}

}  // namespace weft::ir
