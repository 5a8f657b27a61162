#pragma once

#include <utility>
#include <vector>

#include "transforms/src/transpose/patch.h"
#include "transforms/src/zeros.h"

namespace weft::transforms {

/// The sum of what a linear value's uses have contributed so far: zero, sparse or dense.
///
/// A sparse contribution touches only part of the value. It is applied in place to the dense sum,
/// and waits if there is none yet, since one may come: zeros + update + add would cost as much as
/// the whole value, which in a loop over a large carry is quadratic.
class Cotangent {
 public:
  explicit Cotangent(Type type) : type_(std::move(type)) {}

  const Type& type() const { return type_; }
  bool is_zero() const { return !ir::has_value(dense_) && patches_.empty(); }
  /// Whether `take` would have to start from an array of zeros.
  bool is_sparse() const;

  /// Adds a value of the whole type, or a symbolic zero.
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
  Array dense_;
  std::vector<Patch> patches_;  // empty once there is a dense sum
};

}  // namespace weft::transforms
