#include "ir/src/trace/chunks.h"

#include "ir/src/trace/build.h"

namespace weft::ir {

std::int64_t even_chunk(std::int64_t total, std::int64_t preferred) {
  for (std::int64_t length = preferred; 2 * length > preferred; --length) {
    if (total % length == 0) return length;
  }
  return preferred;
}

Array Chunks::split(const Array& x, int axis) const {
  Shape shape = inserted(x.shape(), axis, count);
  shape[axis + 1] = length;
  return move_axis(ir::reshape(slice_axis(x, axis, start(), count * length), shape), axis, 0);
}

Array Chunks::rest_of(const Array& x, int axis) const {
  return slice_axis(x, axis, rest_start(), rest());
}

Array Chunks::join(const Array& chunks, const Array& last, int axis) const {
  Shape shape = erased(chunks.shape(), 0);
  shape[axis] *= count;
  Array most = ir::reshape(move_axis(chunks, 0, axis), shape);
  if (rest() == 0) return most;
  return ir::concat(reverse ? Arrays{last, most} : Arrays{most, last}, axis);
}

Arrays Chunks::scan(const Arrays& carry, const Arrays& xs,
                    absl::FunctionRef<Arrays(std::int64_t, const Arrays&)> run,
                    const Checkpointing& checkpoint) const {
  const Arrays most = ir::scan(
      count, carry, each(xs, [&](const Array& x) { return split(x); }),
      [&](const Arrays& state) { return run(length, state); }, reverse, checkpoint);
  Arrays out = sublist(most, 0, carry.size());
  if (rest() > 0)
    out = run(rest(), ir::join(out, each(xs, [&](const Array& x) { return rest_of(x); })));
  out.resize(most.size());
  for (std::size_t i = carry.size(); i < out.size(); ++i) out[i] = join(most[i], out[i]);
  return out;
}

}  // namespace weft::ir
