#include "runtime/src/eager/grid.h"

#include <algorithm>

#include "backends/src/cpu/workers.h"
#include "backends/src/interpreter/strided.h"
#include "backends/src/machine/machine.h"
#include "runtime/src/settings/settings.h"

namespace weft::runtime {

using backends::interpreter::copy_box;

std::int64_t best_length(std::int64_t total, std::initializer_list<std::int64_t> lengths,
                         std::int64_t overhead) {
  if (const std::int64_t least = std::ranges::min(lengths); total <= least) return least;
  return std::ranges::min(lengths, {}, [&](std::int64_t length) {
    return ir::ceil_div(total, length) * (length + overhead);
  });
}

void share(std::int64_t count, double work,
           absl::FunctionRef<void(std::int64_t, std::int64_t)> run) {
  const double worthwhile =
      std::min(work / backends::kCpu.dispatch_work(), static_cast<double>(count));
  if (worthwhile < 2) return run(0, count);
  const int threads = compile_options().threads;
  const auto workers = static_cast<std::int64_t>(std::min<double>(worthwhile, threads));
  backends::cpu::on_workers(workers, threads, [&](std::int64_t worker) {
    run(count * worker / workers, count * (worker + 1) / workers);
  });
}

Grid::Grid(const Array& x, const Triple& shape, const Triple& block, const ir::Literal& padding)
    : data_(ir::data_of(x)),
      width_(ir::byte_width(x.dtype())),
      shape_(shape),
      block_(block),
      counts_{ir::ceil_div(shape[0], block[0]), ir::ceil_div(shape[1], block[1]),
              ir::ceil_div(shape[2], block[2])},
      strides_{shape[1] * shape[2], shape[2], 1},
      block_strides_{block[1] * block[2], block[2], 1} {
  ir::store_literal(padding, padding_.data(), 0);
}

std::byte* Grid::start(const Triple& at) const {
  return data_ +
         (at[0] * block_[0] * strides_[0] + at[1] * block_[1] * strides_[1] + at[2] * block_[2]) *
             width_;
}

Triple Grid::inside(const Triple& at) const {
  Triple box{};
  for (int axis = 0; axis < 3; ++axis)
    box[axis] = std::min(block_[axis], shape_[axis] - at[axis] * block_[axis]);
  return box;
}

std::byte* Grid::place(const Triple& at, std::byte* spare) const {
  const auto is_dense = [&](int axis) {
    return block_[axis] == 1 || strides_[axis] == block_strides_[axis];
  };
  return is_dense(0) && is_dense(1) && inside(at) == block_ ? start(at) : spare;
}

std::byte* Grid::read(const Triple& at, std::byte* spare) const {
  std::byte* const block = place(at, spare);
  if (block != spare) return block;
  const Triple box = inside(at);
  if (box != block_) copy_box(block_, width_, spare, block_strides_, padding_.data(), Triple{});
  copy_box(box, width_, spare, block_strides_, start(at), strides_);
  return spare;
}

void Grid::write(const Triple& at, const std::byte* block) const {
  if (block != start(at)) copy_box(inside(at), width_, start(at), strides_, block, block_strides_);
}

}  // namespace weft::runtime
