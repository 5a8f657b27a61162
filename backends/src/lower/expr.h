// An array that has not been computed: the formula for its element at any coordinates.
//
// The leaves of a formula are literals and linear functions of the coordinates, used as numbers
// (iota) or as addresses. Broadcasts, transposes, slices and most reshapes are linear too, so they
// only rewrite the leaves: a view is never a copy, whatever it is a view of.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "backends/src/machine/vocabulary.h"
#include "backends/src/plan/plan.h"

namespace weft::backends {

/// A linear function of the coordinates: `base`, plus `strides` in elements. An axis of length one
/// has stride 0. Inside a reduction the reduced axes' strides follow the result's.
struct View {
  DType dtype = f32;
  Address base;
  Shape strides;

  bool operator==(const View&) const = default;
};

struct Expr;
using ExprPtr = std::shared_ptr<const Expr>;
using Exprs = std::vector<ExprPtr>;

struct Expr {
  enum class Kind : std::uint8_t {
    kLiteral,  // `bits`
    kIndex,    // the value of `view`, whose base has no buffer and counts in units
    kLoad,     // the element at `view`, further on by args[0] (i64) elements if there is one
    kApply,    // `op` of `args`
    kReduce,   // `op` over `extents` of args[0], or of the product of two args; these do not nest
  };

  Kind kind{};
  DType dtype = f32;
  ScalarOp op{};
  std::uint64_t bits = 0;
  View view;
  Shape extents;
  int kept_rank = 0;  // of a reduction: how many axes its operands have before `extents`
  Exprs args;
  Location where;  // of the op that it comes from, if it computes anything

  // Summaries of the whole formula. A part that is reached twice may count twice.
  int cost = 0;  // instructions for each element, outside any reduction
  int size = 1;
  bool reduces = false;
  std::uint64_t axes = 0;    // bit i is set if it varies along axis i
  std::vector<int> buffers;  // that it reads, ascending

  bool varies_along(int axis) const { return (axes >> axis & 1) != 0; }
  /// Whether it is an array in memory.
  bool is_stored() const { return kind == Kind::kLoad && args.empty(); }
};

ExprPtr literal(const ir::Literal& value);
ExprPtr literal(DType dtype, const detail::Scalar& number);
/// The coordinate along the only axis.
ExprPtr coordinate(DType dtype, std::int64_t length);
ExprPtr linear_index(DType dtype, const View& view);
ExprPtr load(const View& view, const ExprPtr& offset = nullptr);
ExprPtr apply(ScalarOp op, DType result, Exprs args);
ExprPtr converted(const ExprPtr& x, DType to);
/// The half-precision array that `x` only widens, or null.
ExprPtr narrow_source(const ExprPtr& x);

/// Note [Parts of a c128]
///
/// No register holds a c128. Its arithmetic is split before lowering, so a formula of that dtype
/// only loads, selects or pairs, and its real part (0) and imaginary part (1) are formulas in f64.
/// Taking a part gives one of those at once, and a nest stores both.
ExprPtr part_of(const ExprPtr& z, int part);
/// `args` range over `rank` axes of the result and then over `extents`.
ExprPtr reduction(ScalarOp op, int rank, const Shape& extents, Exprs args);

/// Rebuilds `x` from the bottom up. `replace` gives a node's substitute, or null to keep it.
ExprPtr substitute(const ExprPtr& x, absl::FunctionRef<ExprPtr(const Expr&)> replace);
/// What they share, the results share too.
Exprs substitute(const Exprs& formulas, absl::FunctionRef<ExprPtr(const Expr&)> replace);

/// Calls `visit` once for each load, saying whether it is part of a reduction.
void for_each_load(const ExprPtr& x, absl::FunctionRef<void(const Expr&, bool reduced)> visit);
void for_each_load(const Exprs& formulas, absl::FunctionRef<void(const Expr&, bool reduced)> visit);

/// Whether `x` reads the buffer of `view` anywhere but at the same element of `view`.
bool reads_across(const ExprPtr& x, const View& view);

/// Moves each axis i to `targets[i]` of a result with `rank` axes: a transpose, a broadcast or
/// both.
ExprPtr move_axes(const ExprPtr& x, const AxisList& targets, int rank);
ExprPtr sliced(const ExprPtr& x, const ir::SliceAttrs& slice);
/// Null if some leaf would not be linear in the new coordinates.
ExprPtr reshaped(const ExprPtr& x, const Shape& from, const Shape& to);

/// The row-major view of a whole buffer.
View dense_view(const Type& type, int buffer);

}  // namespace weft::backends
