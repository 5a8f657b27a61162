#include "library/src/files/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <system_error>

#include "ir/src/core/context.h"

namespace weft::library {

using namespace ir;

namespace {

namespace fs = std::filesystem;

/// The end of a chain of symbolic links, which need not exist yet.
fs::path follow_links(fs::path path) {
  constexpr int kMaxLinks = 40;  // as Linux
  for (int links = 0; links < kMaxLinks; ++links) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(path, not_a_link);
    if (not_a_link) return path;
    path = path.parent_path() / next;
  }
  fail("its symbolic links form a loop.");
}

std::string directory_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

std::optional<struct stat> status_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0) return status;
  if (errno != ENOENT) fail_with_errno("write it");
  return std::nullopt;
}

/// Renaming would get round both of these, which is never what was meant.
void check_replaceable(const std::string& path, const struct stat& status) {
  if (!S_ISREG(status.st_mode)) fail("this is not a regular file.");
  if (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) fail_with_errno("write it");
}

void inherit_permissions(int descriptor, const struct stat& old) {
  // Only root may give a file away. A group that cannot be kept must not pass its rights on.
  const bool same_group =
      fchown(descriptor, old.st_uid, old.st_gid) == 0 || fchown(descriptor, -1, old.st_gid) == 0;
  // A file system without permissions refuses this, and has none to keep.
  fchmod(descriptor, old.st_mode & (same_group ? 0777 : 0707));
}

void sync_directory(const std::string& path) {
  const runtime::Descriptor directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // A directory may be writable but not readable, or on a file system that cannot flush one.
  if (directory.is_open() && fsync(directory.get()) != 0 && errno != EINVAL) {
    fail_with_errno("flush its directory, though the new file is in place");
  }
}

}  // namespace

OutputFile::OutputFile(const std::string& path) : target_(follow_links(path)) {
  static std::atomic<std::uint64_t> serial = 0;
  const std::optional<struct stat> old = status_of(target_);
  if (old) check_replaceable(target_, *old);
  while (!descriptor_.is_open()) {
    temporary_ = cat(directory_of(target_), "/.weft-", getpid(), "-", serial++, ".tmp");
    const int number =
        open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old ? 0600 : 0666);
    if (number < 0 && errno != EEXIST) fail_with_errno("create a file in its directory");
    descriptor_ = runtime::Descriptor(number);
  }
  if (old) inherit_permissions(descriptor_.get(), *old);
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_.get(), bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno("write it");
    bytes = bytes.subspan(count);
  }
}

void OutputFile::commit() {
  // Some file systems report a full disk only here.
  if (fsync(descriptor_.get()) != 0 || close(descriptor_.release()) != 0) {
    fail_with_errno("write it");
  }
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_with_errno("replace it");
  temporary_.clear();
  sync_directory(directory_of(target_));
}

}  // namespace weft::library
