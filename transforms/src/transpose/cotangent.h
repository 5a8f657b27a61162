// Note [Wide cotangents]
//
// A cotangent is a sum, so Note [Accumulators] applies. That of a half type is f32 from end to end,
// and is rounded only where it leaves: into a product, a user's rule, a stack or the result; or
// where it is one bf16 product and no more, which halves what a GPU must write and read. One
// that takes a long chain of terms is f64. Rules that only move or add a cotangent keep whichever
// width it has, so a large one is never converted inside a loop. Rules that compute narrow it.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "transforms/src/jvp/zeros.h"
#include "transforms/src/transpose/patch.h"

namespace weft::transforms {

/// Of two dtypes of one kind.
inline DType wider(DType a, DType b) { return ir::byte_width(a) < ir::byte_width(b) ? b : a; }

/// The sum of what a linear value's uses have contributed so far: zero, sparse or dense.
///
/// A sparse contribution touches only part of the value. It is applied in place to the dense sum,
/// and waits if there is none yet, since one may come: zeros + update + add would cost as much as
/// the whole value, which in a loop over a large carry is quadratic.
class Cotangent {
 public:
  explicit Cotangent(Type type) : type_(std::move(type)) {}

  /// That of the value.
  const Type& type() const { return type_; }
  bool is_zero() const { return !ir::has_value(dense_) && patches_.empty(); }
  /// Whether `take` would have to start from an array of zeros.
  bool is_sparse() const;

  /// Counts terms that are about to be added, and gives the dtype that the sum then needs.
  DType make_room(std::int64_t terms);

  /// Adds a value of the whole shape, or a symbolic zero.
  void add(const Array& dense);
  /// Adds the cotangent of `output`, which `read` made from this value.
  void add_through(Read read, Cotangent& output);

  /// The sum as one array, or a symbolic zero. Leaves this zero.
  Array take();

 private:
  void add(Patch patch);
  bool stays_sparse_through(const Read& read) const;
  int tiled_axis() const;

  Type type_;
  std::int64_t terms_ = 0;
  Array dense_;
  std::vector<Patch> patches_;  // empty once there is a dense sum
};

}  // namespace weft::transforms
