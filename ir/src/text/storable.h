// Which well-typed programs may leave a process, or enter one.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <string>

#include "ir/src/trace/trace.h"

namespace weft::ir {

/// Refuses what means something only in this process or between two passes, and each kSelf that no
/// custom rule around it binds at its types. Each body is checked once, however often it is used.
class StorableCheck {
 public:
  /// For an equation of the outermost function.
  void check(const Primitive& primitive, const Types& inputs);
  /// What can be told without knowing where the equation is used.
  void check_locally(const Primitive& primitive);

 private:
  struct Signature {
    Types arguments;
    Types results;

    bool operator==(const Signature&) const = default;
  };
  /// The kSelfs that mean something further out, by level.
  using Selves = std::map<int, std::shared_ptr<const Signature>>;

  static void merge(Selves& into, const Selves& more);
  Selves free_in(const Primitive& primitive, const Types& inputs);
  Selves free_in(const GraphPtr& body);

  absl::flat_hash_map<GraphPtr, Selves> bodies_;
  std::map<std::string, const Extension*> extensions_;
};

/// Also requires that the captures have values.
void check_storable(const Traced& function);

}  // namespace weft::ir
