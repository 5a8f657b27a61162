// The members that a class leaves out of WEFT_TREE, as jit compares them.
//
// C++ cannot name them, but they are the bytes that the listed members do not cover. The object is
// first copied into zeroed memory, so that padding does not count. A member that owns memory then
// has another address in each copy, and so never compares equal.
#pragma once

#include <weft/api.h>

#include <cstddef>
#include <memory>
#include <new>
#include <string>
#include <tuple>
#include <utility>

namespace weft::detail {

struct WEFT_API UnlistedMembers {
  static std::shared_ptr<void> zeroed_memory(std::size_t size, std::size_t alignment);

  /// Takes all the bytes of `object`.
  UnlistedMembers(std::shared_ptr<const void> object, std::size_t size);
  void leave_out(const void* listed, std::size_t size);

  bool operator==(const UnlistedMembers& other) const { return bytes == other.bytes; }

  std::shared_ptr<const void> object;  ///< Kept, so that no address in `bytes` is used again.
  std::string bytes;
};

/// Whether a T is larger than its listed members, be it only by padding.
template <class T, class Listed = decltype(std::declval<const T&>().weft_fields())>
inline constexpr bool kMayHaveUnlisted = false;
template <class T, class... Listed>
inline constexpr bool kMayHaveUnlisted<T, std::tuple<Listed&...>> = sizeof(T) >
                                                                    (sizeof(Listed) + ... + 0);

/// `release` is given the copy that the result keeps, to empty its arrays.
template <class T>
UnlistedMembers unlisted_members(const T& original, void (*release)(T&)) {
  const std::shared_ptr<void> memory = UnlistedMembers::zeroed_memory(sizeof(T), alignof(T));
  const std::shared_ptr<T> copy(::new (memory.get()) T(original), [memory](T* x) { x->~T(); });
  release(*copy);
  UnlistedMembers members(copy, sizeof(T));
  std::apply(
      [&](auto&... listed) { (members.leave_out(std::addressof(listed), sizeof(listed)), ...); },
      copy->weft_fields());
  return members;
}

}  // namespace weft::detail
