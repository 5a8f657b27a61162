#include "runtime/src/eager/blocks.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "backends/src/machine/machine.h"
#include "ir/src/trace/accumulation.h"
#include "ir/src/trace/build.h"
#include "runtime/src/caches/code_cache.h"
#include "runtime/src/eager/grid.h"

namespace weft::runtime {

using namespace backends;

namespace {

/// The elements of a block: one that is worth a call, and one that is half the first level of
/// cache.
constexpr std::int64_t kShort = 4 * kCpu.line_elements();
constexpr std::int64_t kLong = kCpu.near_bytes / 2 / sizeof(float);
/// An element that comes from memory takes as long as this many operations.
constexpr double kStreamed = kCpu.lanes;

template <class... Fields>
std::int64_t packed(Fields... fields) {
  std::int64_t all = 0;
  ((all = all << 8 | static_cast<int>(fields)), ...);
  return all;
}

Type type_of(DType dtype, const Triple& block) { return {dtype, {block[0], block[1], block[2]}}; }

/// The array with these groups of axes in order, as it is if they are.
Array in_order(const Array& x, const AxisList& axes) {
  return std::ranges::is_sorted(axes) ? x : ir::transpose(x, axes);
}

Array retyped(const Array& fresh, const Type& type) {
  ir::Value::of(fresh).type.shape = type.shape;
  return ir::convert(fresh, type.dtype);
}

/// Reduces each block's stretch of the middle axis to one entry.
Array reduce_once(ScalarOp op, const Array& x, const Triple& shape) {
  const std::int64_t columns = best_length(shape[2], {1, 4, 16, kShort}, 4);
  const std::int64_t terms =
      columns > 1 ? best_length(shape[1], {4, kShort}, 8)
                  : best_length(shape[1], {4, 16, kShort, kLong / 8, kLong}, kLong / 8);
  const std::int64_t rows = best_length(
      shape[0], {1, std::max<std::int64_t>(kLong / 4 / terms / columns, 1)}, kShort / terms);
  const Triple block{rows, terms, columns};
  const DType dtype = x.dtype();
  const ExecutablePtr program =
      standard_program({packed(Op::kReduce, op, dtype), rows, terms, columns}, [&] {
        return ir::build_graph({type_of(dtype, block)}, [&](const Arrays& in) {
          return Arrays{ir::reduce(op, ir::accumulable(in[0]), {1})};
        });
      });
  const Grid from(x, shape, block, ir::identity_of(op, dtype));
  const auto [outer, middle, inner] = from.counts();
  Array result = ir::allocate({ir::accumulator(dtype), {shape[0], middle, shape[2]}});
  const Grid to(result, {shape[0], middle, shape[2]}, {rows, 1, columns});
  share(outer * middle * inner, kStreamed / 2 * static_cast<double>(x.size()),
        [&, middle = middle, inner = inner](std::int64_t begin, std::int64_t end) {
          const ir::Storage spare(from.block_bytes() + to.block_bytes());
          for (std::int64_t i = begin; i < end; ++i) {
            const Triple at{i / inner / middle, i / inner % middle, i % inner};
            const std::array buffers = {from.read(at, spare.data()),
                                        to.place(at, spare.data() + from.block_bytes())};
            program->run(buffers);
            to.write(at, buffers[1]);
          }
        });
  return result;
}

/// The blocks of a factor. Those that are used often are copied out once.
class Factor {
 public:
  Factor(const Grid& grid, bool is_reused) : grid_(grid), counts_(grid.counts()) {
    if (!is_reused) return;
    const std::int64_t blocks = counts_[0] * counts_[1] * counts_[2];
    copies_ = ir::Storage(blocks * grid.block_bytes());
    share(blocks, static_cast<double>(blocks * grid.block_bytes()),
          [&](std::int64_t begin, std::int64_t end) {
            for (std::int64_t i = begin; i < end; ++i) {
              grid.read({i / counts_[2] / counts_[1], i / counts_[2] % counts_[1], i % counts_[2]},
                        copies_.data() + i * grid.block_bytes());
            }
          });
  }

  std::byte* read(const Triple& at, std::byte* spare) const {
    if (copies_.data() == nullptr) return grid_.read(at, spare);
    return grid_.place(at, copies_.data() + ((at[0] * counts_[1] + at[1]) * counts_[2] + at[2]) *
                                                grid_.block_bytes());
  }

 private:
  const Grid& grid_;
  Triple counts_;
  ir::Storage copies_;
};

}  // namespace

Array map_in_blocks(const Primitive& map, const Arrays& operands, const Type& result) {
  constexpr int kMostBuffers = 4;
  const auto& attrs = map.as<ir::MapAttrs>();
  const std::int64_t size = result.size(), length = size >= kLong / 4 ? kLong / 4 : kShort;
  const ExecutablePtr program = standard_program(
      {packed(Op::kMap, attrs.op, operands.back().dtype(), result.dtype), length}, [&] {
        const Types blocks =
            ir::each(operands, [&](const Array& x) { return Type{x.dtype(), {length}}; });
        return ir::build_graph(blocks, [&](const Arrays& in) { return ir::bind(map, in); });
      });
  Array out = ir::allocate(result);
  const int last = ir::count(operands);
  std::array<std::byte*, kMostBuffers> starts{};
  std::array<std::int64_t, kMostBuffers> widths{};
  for (int k = 0; k <= last; ++k) {
    const Array& x = k < last ? operands[k] : out;
    starts[k] = ir::data_of(x);
    widths[k] = ir::byte_width(x.dtype());
  }
  if (size < length) {
    alignas(ir::Storage::kAlignment)
        std::array<std::array<std::byte, kShort * 2 * sizeof(double)>, kMostBuffers>
            spare;
    std::array<std::byte*, kMostBuffers> buffers{};
    for (int k = 0; k <= last; ++k) {
      buffers[k] = spare[k].data();
      if (k < last)
        std::memcpy(std::memset(buffers[k], 0, length * widths[k]), starts[k], size * widths[k]);
    }
    program->run(buffers);
    std::memcpy(starts[last], buffers[last], size * widths[last]);
    return out;
  }
  const auto run_from = [&](std::int64_t first) {
    std::array<std::byte*, kMostBuffers> buffers{};
    for (int k = 0; k <= last; ++k) buffers[k] = starts[k] + first * widths[k];
    program->run(buffers);
  };
  share(size / length, (kStreamed + ir::info(attrs.op).cost) * static_cast<double>(size),
        [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t i = begin; i < end; ++i) run_from(i * length);
        });
  if (size % length != 0) run_from(size - length);  // it overlaps the block before
  return out;
}

// The blocks' results are reduced in turn, so no sum is a long chain.
Array reduce_in_blocks(const ir::ReduceAttrs& attrs, const Array& x, const Type& result) {
  const AxisList& axes = attrs.axes;
  const bool are_adjacent = !axes.empty() && axes.back() - axes.front() + 1 == ir::count(axes);
  Array terms = are_adjacent ? x : in_order(x, ir::join(axes, ir::other_axes(x.rank(), axes)));
  Triple shape{1, x.size() / result.size(), 1};
  for (int axis = 0; are_adjacent && axis < axes.front(); ++axis) shape[0] *= x.shape()[axis];
  shape[2] = result.size() / shape[0];
  do {
    terms = reduce_once(attrs.op, terms, shape);
    shape[1] = terms.shape()[1];
  } while (shape[1] > 1);
  return retyped(terms, result);
}

Array multiply_in_blocks(const ir::DotAttrs& attrs, const Array& lhs, const Array& rhs,
                         const Type& result) {
  const AxisList rows = ir::other_axes(lhs.rank(), ir::join(attrs.lhs_batch, attrs.lhs_contract));
  const AxisList columns =
      ir::other_axes(rhs.rank(), ir::join(attrs.rhs_batch, attrs.rhs_contract));
  const Array left = in_order(lhs, ir::join(attrs.lhs_batch, rows, attrs.lhs_contract));
  const Array right = in_order(rhs, ir::join(attrs.rhs_batch, attrs.rhs_contract, columns));
  const std::int64_t m = product(ir::pick(lhs.shape(), rows)),
                     n = product(ir::pick(rhs.shape(), columns));
  const std::int64_t batch = result.size() / (m * n), k = lhs.size() / (batch * m);
  // The same, for a block.
  const std::int64_t bm = best_length(m, {1, 4, 16, kShort}, 4),
                     bn = best_length(n, {1, 4, 16, kShort}, 16);
  const std::int64_t bk = best_length(k, {4, 16, kShort, kCpu.long_run}, 16);
  const std::int64_t bb =
      best_length(batch, {1, std::max<std::int64_t>(kLong / (bm * bn * bk), 1)}, 1);
  const DType dtype = lhs.dtype(), wide = ir::accumulator(dtype, ceil_div(k, bk));
  const auto trace = [&] {
    const Types blocks = {{dtype, {bb, bm, bk}}, {dtype, {bb, bk, bn}}, {wide, {bb, bm, bn}}};
    return ir::build_graph(blocks, [&](const Arrays& in) {
      const Array part = ir::dot(ir::accumulable(in[0]), ir::accumulable(in[1]),
                                 {{0}, {0}, {2}, {1}, attrs.zero_wins});
      return Arrays{ir::map(ScalarOp::kAdd, {in[2], ir::convert(part, wide)})};
    });
  };
  static const auto& in_place = *new Aliases{2};
  const ExecutablePtr program = standard_program(
      {packed(Op::kDot, dtype, wide, attrs.zero_wins), bb, bm, bn, bk}, trace, in_place);
  const Array sums = ir::allocate({wide, result.shape});
  const Grid a(left, {batch, m, k}, {bb, bm, bk}), b(right, {batch, k, n}, {bb, bk, bn}),
      c(sums, {batch, m, n}, {bb, bm, bn});
  const std::int64_t down = c.counts()[1], across = c.counts()[2];
  const Factor first(a, across > 1), second(b, down > 1);
  const double work = static_cast<double>(result.size()) * static_cast<double>(k) +
                      kStreamed * static_cast<double>(lhs.size() + rhs.size());
  share(c.counts()[0] * down * across, work, [&](std::int64_t begin, std::int64_t end) {
    const ir::Storage spare(c.block_bytes() + a.block_bytes() + b.block_bytes());
    std::byte* const total = spare.data() + a.block_bytes() + b.block_bytes();
    for (std::int64_t i = begin; i < end; ++i) {
      const Triple at{i / across / down, i / across % down, i % across};
      std::memset(total, 0, c.block_bytes());
      for (std::int64_t depth = 0; depth < a.counts()[2]; ++depth) {
        program->run(std::array{first.read({at[0], at[1], depth}, spare.data()),
                                second.read({at[0], depth, at[2]}, spare.data() + a.block_bytes()),
                                total, total});
      }
      c.write(at, total);
    }
  });
  return ir::convert(sums, result.dtype);
}

Array accumulate_in_blocks(ScalarOp op, const Array& x) {
  const Triple shape{1, x.shape()[0], x.size() / x.shape()[0]};
  const Triple block{1, kShort, best_length(shape[2], {1, 4, kShort}, 1)};
  const Type carry{ir::accumulator(x.dtype(), INT64_MAX), {block[2]}};
  const auto trace = [&] {
    return ir::build_graph({carry, {x.dtype(), {block[1], block[2]}}}, [&](const Arrays& in) {
      return ir::scan(block[1], {in[0]}, {in[1]}, [&](const Arrays& pair) {
        const Array next = ir::map(op, {pair[0], ir::convert(pair[1], carry.dtype)});
        return Arrays{next, ir::convert(next, x.dtype())};
      });
    });
  };
  const ExecutablePtr program =
      standard_program({packed(Op::kScan, op, x.dtype()), block[2]}, trace, {0, -1});
  Array result = ir::allocate(x.type());
  const Grid from(x, shape, block), to(result, shape, block);
  // Only -0 leaves every float as it is when added.
  const bool adds_floats = op == ScalarOp::kAdd && ir::is_float(carry.dtype);
  const ir::Literal start =
      adds_floats ? ir::make_literal(carry.dtype, -0.0) : ir::identity_of(op, carry.dtype);
  share(from.counts()[2], kStreamed * static_cast<double>(x.size()),
        [&](std::int64_t begin, std::int64_t end) {
          const ir::Storage spare(2 * from.block_bytes() + carry.bytes());
          std::byte* const so_far = spare.data() + 2 * from.block_bytes();
          for (std::int64_t column = begin; column < end; ++column) {
            for (std::int64_t i = 0; i < block[2]; ++i) ir::store_literal(start, so_far, i);
            for (Triple at{0, 0, column}; at[1] < from.counts()[1]; ++at[1]) {
              const std::array buffers = {so_far, from.read(at, spare.data()), so_far,
                                          to.place(at, spare.data() + from.block_bytes())};
              program->run(buffers);
              to.write(at, buffers[3]);
            }
          }
        });
  return result;
}

}  // namespace weft::runtime
