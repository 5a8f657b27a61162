#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "transforms/src/zeros.h"

namespace weft::transforms {

/// The sum of what a linear value's uses have contributed so far: zero, sparse or dense.
///
/// A sparse contribution touches only part of the value. It is applied in place to the dense sum,
/// and waits if there is none yet, since one may come: zeros + update + add would cost as much as
/// the whole value, which in a loop over a large carry is quadratic.
class Cotangent {
 public:
  /// Takes a dense sum, and gives it back with a sparse contribution added.
  using Update = std::function<Array(const Array&)>;

  explicit Cotangent(Type type) : type_(std::move(type)) {}

  const Type& type() const { return type_; }
  bool is_zero() const { return !ir::has_value(dense_) && updates_.empty() && slices_.empty(); }
  /// Whether `take` would have to start from an array of zeros.
  bool is_sparse() const;

  /// Adds a value of the whole type, or a symbolic zero.
  void add(const Array& dense);
  void add(Update update);
  /// Adds `part` to the elements that `slice` reads.
  void add(ir::SliceAttrs slice, Array part);

  /// The sum as one array, or a symbolic zero. Leaves this zero.
  Array take();

 private:
  struct Slice {
    ir::SliceAttrs attrs;
    Array part;
  };

  int tiled_axis() const;
  void apply_pending();

  Type type_;
  Array dense_;
  std::vector<Update> updates_;
  std::vector<Slice> slices_;
};

}  // namespace weft::transforms
