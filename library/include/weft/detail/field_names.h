// Finds the names of a plain aggregate's fields.
//
// C++20 has no reflection, but g++ and clang spell out a function's template arguments in
// __PRETTY_FUNCTION__, and the spelling of a field's address ends in the field's name.
#pragma once

#include <weft/api.h>
#include <weft/detail/aggregate.h>

#include <cstddef>
#include <initializer_list>
#include <string>
#include <utility>

namespace weft::detail {

/// Room for a T that is never constructed, so that its fields have constant addresses.
template <class T>
union Vacant {
  constexpr Vacant() : nothing() {}
  ~Vacant() {}

  char nothing;
  T value;
};

template <class T>
inline Vacant<T> vacant;

/// Before version 18, clang takes a field's address as a template argument only inside a class.
struct FieldAddress {
  const void* pointer = nullptr;
};

template <class T>
constexpr FieldAddress field_address(std::size_t index) {
  FieldAddress address;
  with_fields(vacant<T>.value, [&](const auto&... fields) {
    const void* const pointers[] = {__builtin_addressof(fields)...};
    address.pointer = pointers[index];
  });
  return address;
}

template <FieldAddress kAddress>
const char* spelling() {
  return __PRETTY_FUNCTION__;
}

/// The last identifier of each spelling, as "a,b,c".
WEFT_API std::string last_identifiers(std::initializer_list<const char*> spellings);

template <class T, std::size_t... kIndices>
const char* field_names(std::index_sequence<kIndices...> /*fields*/) {
  // Never destroyed: a program may save its state as it exits.
  static const std::string& kNames =
      *new std::string(last_identifiers({spelling<field_address<T>(kIndices)>()...}));
  return kNames.c_str();
}

}  // namespace weft::detail
