#include "library/src/files/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>
#include <string_view>

#include "ir/src/core/context.h"
#include "ir/src/core/memory_limit.h"

namespace weft::library {

using namespace ir;

namespace {

/// How a kind of file begins, so that one given to the wrong reader can be called what it is.
struct Signature {
  std::string_view start;
  std::optional<Format> format;
  const char* description;
};

constexpr const char* kPickle =
    "a Python pickle, which can run code, and which weft never reads.\n"
    "  In Python, save its arrays as .npz or safetensors.";

constexpr std::array<Signature, 10> kSignatures = {{
    {"\x93NUMPY", Format::kNpy, "an .npy file.\n  Use load_npy."},
    {"PK\x03\x04", Format::kNpz, "a zip archive.\n  If it is an .npz file, use load_npz."},
    {"weft ", Format::kFunction, "a function's text.\n  Use load_function."},
    {"version https://git-lfs", {}, "a Git LFS pointer.\n  Fetch the file with git lfs pull."},
    {"GGUF", {}, "a GGUF file, which weft does not read.\n  Convert it to safetensors."},
    {"\x89HDF", {}, "an HDF5 file, which weft does not read.\n  Convert it to safetensors."},
    {"\x80\x02", {}, kPickle},
    {"\x80\x03", {}, kPickle},
    {"\x80\x04", {}, kPickle},
    {"\x80\x05", {}, kPickle},
}};

bool begins_safetensors(std::string_view start) {
  return start.size() > 8 && start.substr(4, 5) == std::string_view("\0\0\0\0{", 5);
}

void check_format(std::string_view start, Format format) {
  // Tried first, because a safetensors file begins with a length that may spell any signature.
  if (begins_safetensors(start)) {
    if (format == Format::kSafetensors) return;
    fail("this is a safetensors file.\n  Use load_safetensors.");
  }
  for (const Signature& known : kSignatures) {
    if (start.starts_with(known.start) && known.format != format) {
      fail("this is ", known.description);
    }
  }
}

}  // namespace

InputFile::InputFile(const std::string& path, Format format)
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status{};
  if (!descriptor_.is_open() || fstat(descriptor(), &status) != 0) fail_with_errno("open it");
  if (!S_ISREG(status.st_mode)) fail("this is not a regular file.");
  size_ = status.st_size;
  if (size_ == 0) fail("the file is empty.");
  const std::string start = read(0, std::min<std::int64_t>(size_, 32));
  check_format(start, format);
  is_safetensors_ = begins_safetensors(start);
}

void InputFile::check_holds(std::int64_t offset, std::int64_t count) const {
  if (count > size_ - offset) {
    fail("the file is truncated: it has ", size_, " bytes, and needs ", offset + count, ".");
  }
}

void InputFile::read(std::int64_t offset, std::span<std::byte> out) const {
  check_holds(offset, std::ssize(out));
  while (!out.empty()) {
    const ssize_t count = pread(descriptor(), out.data(), out.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno("read it");
    if (count == 0) fail("the file was truncated while it was being read.");
    out = out.subspan(count);
    offset += count;
  }
}

std::string InputFile::read(std::int64_t offset, std::int64_t count) const {
  check_holds(offset, count);
  if (count > memory_limit()) fail_out_of_memory();
  std::string text = reporting_exhaustion([&] { return std::string(count, '\0'); });
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

std::shared_ptr<const std::byte> InputFile::map() const {
  void* pages = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor(), 0);
  if (pages == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(pages), [size = size_](std::byte* p) { munmap(p, size); }};
}

}  // namespace weft::library
