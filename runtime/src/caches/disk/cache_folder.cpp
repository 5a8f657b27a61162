// Whoever can write here can run code in the user's processes. So the folder must be the user's own
// and closed to others, and every file is reached through the descriptor on which that was checked.
//
// There are no locks, for a stopped process must not hold up the rest. A file appears by renaming,
// and one that is deleted stays whole for whoever has it open. Nothing is synced: the reader checks
// what it gets.
//
// Listing the folder at every write would cost more than a small compile. Instead each writer adds
// a byte to a tally file for each block that it used, which is an atomic sum. When the tally's
// length passes the bound, the writer lists the folder, evicts, and cuts the tally to the truth.
#include "runtime/src/caches/disk/cache_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <utility>
#include <vector>

#include "ir/src/core/diagnostics.h"
#include "runtime/src/caches/disk/descriptor.h"

namespace weft::runtime {

namespace {

constexpr const char* kTallyName = "tally";
constexpr std::int64_t kBlockBytes = 4096;
/// Eviction leaves this share of the bound in use, so that it is rare.
constexpr double kShareKept = 0.75;

std::int64_t blocks_of(std::int64_t bytes) { return (bytes + kBlockBytes - 1) / kBlockBytes; }

/// Follows no link in the last part of the path, and does not wait for a pipe. If it fails, so
/// does every system call on the result, harmlessly.
Descriptor open_in(int folder, const std::string& path, int flags) {
  return Descriptor(
      openat(folder, path.c_str(), flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, S_IRUSR | S_IWUSR));
}

/// Its size, if it is of the given kind, belongs to this user, and no one else may change it.
std::optional<std::int64_t> size_if_private(const Descriptor& file, mode_t kind) {
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || (status.st_mode & S_IFMT) != kind ||
      status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return std::nullopt;
  }
  return status.st_size;
}

bool write_all(const Descriptor& file, std::string_view bytes) {
  return write(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes);
}

/// Named for the user, so that several may be given one directory.
std::string folder_path(const DiskCache& cache) {
  return ir::cat(cache.directory, "/code-", geteuid());
}

void make_folders(const std::filesystem::path& path) {
  std::filesystem::path prefix;
  for (const std::filesystem::path& part : path) mkdir((prefix /= part).c_str(), S_IRWXU);
}

/// Growing a file past the process's limit would raise SIGXFSZ, which kills.
bool may_grow_to(std::int64_t bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && std::cmp_less_equal(bytes, limit.rlim_cur);
}

struct Listed {
  std::string name;
  std::int64_t blocks = 0;
  std::pair<std::int64_t, std::int64_t> used_at;
};

/// All but the tally, so also what a writer that crashed left behind.
std::vector<Listed> list_files(const Descriptor& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(
      fdopendir(fcntl(folder.get(), F_DUPFD_CLOEXEC, 0)), closedir);
  std::vector<Listed> files;
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const std::string name = entry->d_name;
    struct stat status{};
    if (fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        !S_ISDIR(status.st_mode) && name != kTallyName) {
      files.push_back(
          {name, blocks_of(status.st_size), {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}});
    }
  }
  return files;
}

/// Keeps the most recently used files that fit in `room` blocks, and returns how many they take.
std::int64_t evict(const Descriptor& folder, std::int64_t room) {
  std::vector<Listed> files = list_files(folder);
  std::ranges::sort(files, std::ranges::greater(), &Listed::used_at);
  std::int64_t kept = 0;
  for (const Listed& file : files) {
    if (kept + file.blocks <= room) {
      kept += file.blocks;
    } else {
      unlinkat(folder.get(), file.name.c_str(), 0);
    }
  }
  return kept;
}

/// Counts a file that was just written. A tally that was empty may have been lost.
void account_for(const Descriptor& folder, std::int64_t blocks, std::int64_t max_blocks) {
  const Descriptor tally = open_in(folder.get(), kTallyName, O_WRONLY | O_APPEND | O_CREAT);
  const std::int64_t before = size_if_private(tally, S_IFREG).value_or(0);
  if (before > 0 && before + blocks <= max_blocks && may_grow_to(before + blocks) &&
      write_all(tally, std::string(blocks, '\0'))) {
    return;
  }
  const std::int64_t kept = evict(folder, static_cast<std::int64_t>(max_blocks * kShareKept));
  if (!may_grow_to(kept) || ftruncate(tally.get(), kept) != 0) {
    unlinkat(folder.get(), kTallyName, 0);
  }
}

bool put_file(const Descriptor& folder, const std::string& name, std::string_view bytes) {
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  const std::string draft = ir::cat(name, ".", gettid(), ".", now);
  const Descriptor file = open_in(folder.get(), draft, O_WRONLY | O_CREAT | O_EXCL);
  if (!file.is_open()) return false;
  if (write_all(file, bytes) &&
      renameat(folder.get(), draft.c_str(), folder.get(), name.c_str()) == 0) {
    return true;
  }
  unlinkat(folder.get(), draft.c_str(), 0);
  return false;
}

}  // namespace

std::optional<std::string> read_cache_file(const DiskCache& cache, const std::string& name) {
  const Descriptor folder = open_in(AT_FDCWD, folder_path(cache), O_RDONLY | O_DIRECTORY);
  if (!size_if_private(folder, S_IFDIR)) return std::nullopt;
  const Descriptor file = open_in(folder.get(), name, O_RDONLY);
  const std::optional<std::int64_t> size = size_if_private(file, S_IFREG);
  if (!size || *size > cache.max_bytes) return std::nullopt;

  std::string bytes(*size, '\0');
  if (read(file.get(), bytes.data(), bytes.size()) != *size) return std::nullopt;
  futimens(file.get(), nullptr);
  return bytes;
}

void write_cache_file(const DiskCache& cache, const std::string& name, std::string_view bytes) {
  const std::int64_t blocks = blocks_of(std::ssize(bytes));
  // The tally takes room too: a byte for each block.
  const std::int64_t max_blocks = cache.max_bytes / (kBlockBytes + 1) - 1;
  if (blocks > max_blocks || !may_grow_to(std::ssize(bytes))) return;

  make_folders(folder_path(cache));
  const Descriptor folder = open_in(AT_FDCWD, folder_path(cache), O_RDONLY | O_DIRECTORY);
  if (size_if_private(folder, S_IFDIR) && put_file(folder, name, bytes)) {
    account_for(folder, blocks, max_blocks);
  }
}

}  // namespace weft::runtime
