// What a jitted function's trace depends on, and how one call differs from another in it.
#pragma once

#include <weft/jit.h>

#include <optional>
#include <string>
#include <vector>

#include <string_view>
#include "ir/src/array/value.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/graph.h"

namespace weft::runtime {

template <class T>
std::string was_and_is(std::string_view what, const T& before, const T& now) {
  return ir::cat(what, " was ", before, " and is now ", now);
}

class Signature {
 public:
  explicit Signature(const detail::JitCall& call);

  const ir::Types& types() const { return types_; }
  /// False if a tree has a member outside WEFT_TREE that cannot be compared.
  bool can_match() const { return can_match_; }

  /// The arguments to trace with: their numbers list what they are asked; see Note [Numbers].
  static ir::Arrays questioned(const ir::Arrays& arguments);
  /// Makes the answers part of the signature.
  void add_answers(const ir::Arrays& questioned, const ir::Arrays& arguments);

  /// Whether `call` has this signature.
  bool matches(const detail::JitCall& call) const;
  /// A clause for each way in which it has not, naming the part of the arguments by its path.
  std::vector<std::string> changes(const detail::JitCall& call) const;
  /// How many such ways there are, without the cost of naming them. A change of structure counts
  /// for more than any number of others.
  std::size_t distance(const detail::JitCall& call) const;

 private:
  /// Whether a number among the arguments fitted a dtype.
  struct Answer {
    int leaf;
    DType dtype;
    std::optional<bool> fits;

    bool holds_for(const ir::Arrays& arguments) const;
  };

  /// Positions in the leaves, and in the nodes that may have unlisted members.
  std::vector<int> changed_numbers(const ir::Arrays& arguments) const;
  std::vector<int> changed_unlisted(const detail::Structure& structure) const;

  const void* cpp_type_;
  detail::Structure structure_;
  ir::Types types_;
  ir::Mask numbers_;  // of the leaves
  std::vector<Answer> answers_;
  std::vector<detail::UnlistedMembers> unlisted_;
  bool can_match_ = true;
  ir::Fingerprint named_axes_;
};

}  // namespace weft::runtime
