// An array of three axes, as a grid of blocks of one shape.
#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "ir/src/array/value.h"
#include "ir/src/core/dtype.h"

namespace weft::runtime {

using Triple = std::array<std::int64_t, 3>;

/// Of these lengths, the one whose blocks cover `total` soonest, if each costs `overhead` entries
/// more.
std::int64_t best_length(std::int64_t total, std::initializer_list<std::int64_t> lengths,
                         std::int64_t overhead);

/// Calls `run(begin, end)` on ranges that cover [0, count), on several threads if `work` repays
/// that.
void share(std::int64_t count, double work,
           absl::FunctionRef<void(std::int64_t, std::int64_t)> run);

class Grid {
 public:
  /// The array must outlive it. A block that overhangs it is filled up with `padding`.
  Grid(const Array& x, const Triple& shape, const Triple& block, const ir::Literal& padding = {});

  const Triple& counts() const { return counts_; }
  std::int64_t block_bytes() const { return block_[0] * block_[1] * block_[2] * width_; }

  /// Where the block lies in row-major order as it is; or else `spare`.
  std::byte* place(const Triple& at, std::byte* spare) const;
  /// The block, at its `place`.
  std::byte* read(const Triple& at, std::byte* spare) const;
  void write(const Triple& at, const std::byte* block) const;

 private:
  std::byte* start(const Triple& at) const;
  Triple inside(const Triple& at) const;

  std::byte* data_;
  int width_;
  Triple shape_, block_, counts_, strides_, block_strides_;
  std::array<std::byte, 2 * sizeof(double)> padding_{};
};

}  // namespace weft::runtime
