// Sparse contributions to a cotangent.
#pragma once

#include <vector>

#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/build.h"

namespace weft::transforms {

/// An equation that only picks elements of its first input: a view or a gather.
struct Read : ir::Primitive {
  ir::Arrays indices;
  // Its own, since a patch may be applied while another equation is being transposed.
  Location where;
  std::shared_ptr<const ir::Origin> origin;

  ir::CallSite site() const { return {ir::name(op), where, {}, origin.get()}; }

  Array operator()(const Array& x) const {
    const ir::SiteOverride own(site());
    return ir::bind_one(*this, ir::inserted(indices, 0, x));
  }
  /// Whether it picks every element once: a kReshape or a kTranspose.
  bool is_rearrangement() const { return op == ir::Op::kReshape || op == ir::Op::kTranspose; }
  /// The inverse of a rearrangement of an array of `shape`.
  Array undo(const Array& y, const Shape& shape) const;
};

/// Values for the elements that the reads, applied in order, would pick. The last is a slice with
/// positive steps, or a gather.
struct Patch {
  std::vector<Read> reads;
  Array values;
};

/// Adds the patch to `sum` with one scatter.
Array add_patch(const Array& sum, const Patch& patch);

}  // namespace weft::transforms
