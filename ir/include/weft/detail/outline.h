#pragma once

#include <weft/tree.h>

#include <string>
#include <vector>

namespace weft::detail {

/// A tree without its C++ type: enough to compare it with another and say where they differ.
struct Outline {
  Leaves leaves;
  Structure structure;
  std::vector<std::string> paths;
};

template <class T>
Outline outline(const T& tree, const char* root) {
  Outline result{{}, {}, leaf_paths(tree, root)};
  flatten(tree, result.leaves, &result.structure);
  return result;
}

}  // namespace weft::detail
