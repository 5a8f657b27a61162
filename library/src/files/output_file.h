// Replacing a file all at once.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "runtime/src/caches/disk/descriptor.h"

namespace weft::library {

/// Writes beside the file at `path`, and on `commit` takes its name, owner and permissions. Until
/// then the old file is untouched, and whoever has it open or mapped keeps it afterwards too.
/// A symbolic link stays, and the file that it points to is replaced.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  /// Without a commit, removes what was written.
  ~OutputFile();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }

  /// Returns once the contents and the name are both on the disk.
  void commit();

 private:
  std::string target_;
  std::string temporary_;
  runtime::Descriptor descriptor_;
};

}  // namespace weft::library
