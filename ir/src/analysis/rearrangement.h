// The views that have every element of their operand exactly once, and so can be undone.
#pragma once

#include <optional>
#include <vector>

#include "ir/src/core/lists.h"
#include "ir/src/core/primitive.h"
#include "ir/src/core/thresholds.h"

namespace weft::ir {

/// The axes whose length is not 1.
AxisList long_axes(const Shape& shape);

/// A chain of reshapes, transposes and flips. Neighbours of one kind merge, so a chain that goes
/// there and back by the same way is the identity.
class Rearrangement {
 public:
  /// What `view` does to an operand of this shape, if it is a rearrangement.
  static std::optional<Rearrangement> of(const Primitive& view, const Shape& operand);

  bool is_identity() const { return moves_.empty(); }
  /// Whether a pass should follow it no further, so as to stay linear in the program's length.
  bool is_long() const { return count(moves_) > kShortSearch; }

  Rearrangement then(const Rearrangement& next) const;
  Rearrangement inverse() const;
  /// Views that carry it out, when applied in order.
  std::vector<Primitive> views() const;

  bool operator==(const Rearrangement&) const = default;

 private:
  /// Without `axes`, a reshape. With them, result axis i is operand axis `axes[i]`, backwards if
  /// `flipped[i]`.
  struct Move {
    Shape from, to;
    AxisList axes;
    Mask flipped;

    bool is_reshape() const { return axes.empty(); }
    bool is_identity() const;
    bool operator==(const Move&) const = default;
  };

  void append(Move move);

  std::vector<Move> moves_;
};

}  // namespace weft::ir
