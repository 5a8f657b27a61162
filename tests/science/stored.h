// The cases that make_cases.py stores.
#pragma once

#include <weft/files.h>

#include <string>
#include <vector>

#include "tests/support/programs.h"

namespace weft::test {

struct Stored {
  std::string op, name;
  Arrays operands;
  Array want;
};

inline std::vector<Stored> stored_cases(const NamedArrays& arrays) {
  std::vector<Stored> cases;
  for (const auto& [key, want] : arrays) {
    if (!key.ends_with(".y")) continue;
    Stored next{key.substr(0, key.find('.')), key.substr(0, key.size() - 1), {}, want};
    for (int i = 0; arrays.contains(next.name + std::to_string(i)); ++i) {
      next.operands.push_back(arrays.at(next.name + std::to_string(i)));
    }
    cases.push_back(next);
  }
  return cases;
}

}  // namespace weft::test
