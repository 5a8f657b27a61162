// Pairing a tree's leaves with arrays of the same names.
#pragma once

#include <absl/functional/function_ref.h>
#include <weft/named.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/src/array/value.h"

namespace weft::library {

/// Throws if a leaf is empty, or two have one name.
NamedArrays by_name(const detail::NamedLeaves& tree, const Rename& rename);

/// The array of a name. If there is a leaf for it that is not empty, its dtype comes as a hint.
using Fetch = absl::FunctionRef<Array(const std::string&, std::optional<DType>)>;

NamedArrays fetch_all(const std::vector<std::string>& names, Fetch fetch);

/// An array for each leaf of `like`. `available` is sorted, and `fetch` is not called until every
/// name has been found in it. `skipped` says why some others are not there.
ir::Arrays match_names(const detail::NamedLeaves& like, const std::vector<std::string>& available,
                       const NameOptions& options, Fetch fetch,
                       const std::map<std::string, std::string>& skipped = {});

template <class T>
std::vector<std::string> keys_of(const std::map<std::string, T>& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

}  // namespace weft::library
