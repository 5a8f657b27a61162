// Trees by name, as checkpoints hold them.
//
// A leaf's name is its path, joined with dots as PyTorch does: "layers.0.weight". A struct adds its
// field's name, a map its key (a string or an integer), and any other container the position.
#pragma once

#include <weft/detail/field_names.h>
#include <weft/tree.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace weft {

/// Itself a tree, whose names are its keys.
using NamedArrays = std::map<std::string, Array>;

/// From a leaf's name in a tree to its name in a checkpoint.
using Rename = std::function<std::string(const std::string&)>;

/// How the leaves of a tree are found among named arrays.
struct NameOptions {
  Rename rename = {};
  /// Off, an array that no leaf takes is an error.
  bool ignore_unused = false;
};

namespace detail {

/// A visitor for `walk` that lists the leaves and their names.
class WEFT_API NamedLeaves : public Visitor {
 public:
  template <class T>
  explicit NamedLeaves(const T& tree) {
    walk(tree, *this);
  }

  template <class Aggregate>
  static const char* field_names() {
    return detail::field_names<Aggregate>(std::make_index_sequence<count_fields<Aggregate>()>());
  }
  template <class Key>
  void fixed(const Key& key) {
    if constexpr (std::is_same_v<Key, std::string>) {
      key_ = key;
    } else if constexpr (std::is_integral_v<Key>) {
      key_ = std::to_string(key);
    } else if constexpr (std::is_enum_v<Key>) {
      key_ = std::to_string(static_cast<std::underlying_type_t<Key>>(key));
    }
  }
  void enter(const PathStep& step);
  void leave();
  void leaf(const Array& x);

  std::vector<std::string> names;
  Leaves leaves;

 private:
  std::vector<std::string> path_;
  std::optional<std::string> key_;  // of the map's entry that is about to be entered
};

WEFT_API NamedArrays to_named(const NamedLeaves& tree, const Rename& rename, Location where);
WEFT_API Leaves from_named(const NamedLeaves& like, const NamedArrays& arrays,
                           const NameOptions& options, Location where);

}  // namespace detail

namespace tree {

/// A tree's leaves under their names. No two may have the same name.
template <class T>
NamedArrays to_named(const T& tree, const Rename& rename = {}, Location where = Location::here()) {
  return detail::to_named(detail::NamedLeaves(tree), rename, where);
}

/// A tree shaped as `like`, each leaf of which is the array of its name. That array must have the
/// type of the leaf in `like`, unless that leaf is an empty Array, and joins it if it is on a GPU.
template <class T>
T from_named(const T& like, const NamedArrays& arrays, const NameOptions& options = {},
             Location where = Location::here()) {
  return unflatten(like, detail::from_named(detail::NamedLeaves(like), arrays, options, where));
}

}  // namespace tree
}  // namespace weft
