#include "ir/src/core/memory_limit.h"

#include <absl/strings/str_split.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include <absl/functional/function_ref.h>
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

/// Calls `visit` with the folder of each control group of that kind that the process is in, and of
/// those around them. A container may see only the top of the path, so some may not exist.
void for_each_group(const std::string& root, const char* controller,
                    absl::FunctionRef<void(const std::string&)> visit) {
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // NUMBER:CONTROLLERS:PATH, where version 2 lists no controllers.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    if (!fields[1].empty() && !contains(controllers, controller)) continue;
    for (std::string group = fields[2] + '/'; group.starts_with('/');) {
      group.erase(group.rfind('/'));
      visit(cat(root, "/sys/fs/cgroup/", fields[1].empty() ? "" : controller, group, "/"));
    }
  }
}

}  // namespace

// A limit of "max" does not read as a number.
std::int64_t container_memory_limit(const std::string& root) {
  std::int64_t lowest = INT64_MAX;
  for_each_group(root, "memory", [&](const std::string& folder) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      std::int64_t limit = 0;
      if (std::ifstream(folder + file) >> limit) lowest = std::min(lowest, limit);
    }
  });
  return lowest;
}

std::int64_t container_core_limit(const std::string& root) {
  std::int64_t lowest = INT64_MAX;
  for_each_group(root, "cpu", [&](const std::string& folder) {
    std::int64_t quota = 0, period = 0;
    if (!(std::ifstream(folder + "cpu.max") >> quota >> period)) {
      std::ifstream(folder + "cpu.cfs_quota_us") >> quota;
      std::ifstream(folder + "cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) lowest = std::min(lowest, (quota - 1) / period + 1);
  });
  return lowest;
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
