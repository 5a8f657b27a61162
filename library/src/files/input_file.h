// Reading a file whose contents are not trusted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "runtime/src/caches/disk/descriptor.h"

namespace weft::library {

enum class Format : std::uint8_t { kNpy, kNpz, kSafetensors, kFunction };

class InputFile {
 public:
  /// Throws unless `path` is a regular file, and if it evidently holds a format other than this.
  InputFile(const std::string& path, Format format);

  std::int64_t size() const { return size_; }
  int descriptor() const { return descriptor_.get(); }

  /// Whether it begins as one does.
  bool is_safetensors() const { return is_safetensors_; }

  /// Fills `out`, or throws.
  void read(std::int64_t offset, std::span<std::byte> out) const;
  std::string read(std::int64_t offset, std::int64_t count) const;

  /// The whole file, read-only, for as long as a copy of the pointer lives. Null if it cannot be
  /// mapped.
  std::shared_ptr<const std::byte> map() const;

 private:
  void check_holds(std::int64_t offset, std::int64_t count) const;

  runtime::Descriptor descriptor_;
  std::int64_t size_ = 0;
  bool is_safetensors_ = false;
};

}  // namespace weft::library
