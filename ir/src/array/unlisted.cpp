#include <weft/detail/unlisted.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

namespace weft::detail {

std::shared_ptr<void> UnlistedMembers::zeroed_memory(std::size_t size, std::size_t alignment) {
  const std::align_val_t aligned{alignment};
  return {std::memset(::operator new(size, aligned), 0, size),
          [aligned](void* memory) { ::operator delete(memory, aligned); }};
}

UnlistedMembers::UnlistedMembers(std::shared_ptr<const void> object, std::size_t size)
    : object(std::move(object)), bytes(static_cast<const char*>(this->object.get()), size) {
  // A short string points into itself. As an offset, that pointer is the same in every copy.
  const auto base = reinterpret_cast<std::uintptr_t>(this->object.get());
  for (std::size_t at = 0; at + sizeof(base) <= size; at += sizeof(base)) {
    std::uintptr_t offset = 0;
    std::memcpy(&offset, &bytes[at], sizeof(offset));
    offset -= base;
    if (offset <= size) std::memcpy(&bytes[at], &offset, sizeof(offset));
  }
}

void UnlistedMembers::leave_out(const void* listed, std::size_t size) {
  const std::uintptr_t offset =
      reinterpret_cast<std::uintptr_t>(listed) - reinterpret_cast<std::uintptr_t>(object.get());
  if (offset < bytes.size()) std::fill_n(&bytes[offset], std::min(size, bytes.size() - offset), 0);
}

}  // namespace weft::detail
