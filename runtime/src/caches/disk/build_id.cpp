#include "runtime/src/caches/disk/build_id.h"

#include <link.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace weft::runtime {

namespace {

using Segment = ElfW(Phdr);

std::string_view contents(const dl_phdr_info& binary, const Segment& segment) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers
  return {reinterpret_cast<const char*>(binary.dlpi_addr + segment.p_vaddr), segment.p_memsz};
}

/// A note is a header, its owner's name and its value, each starting at a multiple of `alignment`.
std::string_view find_in_notes(std::string_view notes, std::size_t alignment) {
  const auto aligned = [&](std::size_t n) { return (n + alignment - 1) / alignment * alignment; };
  ElfW(Nhdr) header;
  while (notes.size() >= sizeof header) {
    std::memcpy(&header, notes.data(), sizeof header);
    const std::size_t value = aligned(sizeof header + header.n_namesz);
    if (header.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof header).starts_with("GNU")) {
      return notes.substr(value, header.n_descsz);
    }
    notes.remove_prefix(std::min(aligned(value + header.n_descsz), notes.size()));
  }
  return {};
}

/// For dl_iterate_phdr: stops at the binary that holds this very function.
int visit_binary(dl_phdr_info* binary, std::size_t /*size*/, void* found) {
  const std::span<const Segment> segments(binary->dlpi_phdr, binary->dlpi_phnum);
  const std::uintptr_t self = reinterpret_cast<std::uintptr_t>(visit_binary) - binary->dlpi_addr;
  const auto holds_self = [&](const Segment& segment) {
    return segment.p_type == PT_LOAD && self - segment.p_vaddr < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, holds_self)) return 0;

  std::string_view& id = *static_cast<std::string_view*>(found);
  for (const Segment& segment : segments) {
    if (segment.p_type != PT_NOTE || !id.empty()) continue;
    id = find_in_notes(contents(*binary, segment), segment.p_align == 8 ? 8 : 4);
  }
  return 1;
}

}  // namespace

std::string_view build_id() {
  static const std::string_view id = [] {
    std::string_view found;
    dl_iterate_phdr(visit_binary, &found);
    return found;
  }();
  return id;
}

}  // namespace weft::runtime
