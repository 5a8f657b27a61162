// Holds the emulator's fragments to those of NVIDIA's CuTe, so that a kernel and the emulator
// cannot share one misreading of the manual.

#include <cstdio>
#include <cute/tensor.hpp>

#include "emulator/fragments.h"

namespace {

using weft::emulator::Cell;

/// CuTe's layouts give a column-major position, and take the right factor transposed.
template <class Mma>
bool mma_agrees() {
  using Traits = cute::MMA_Traits<Mma>;
  bool agrees = true;
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < 8; ++i) {
      const Cell a = weft::emulator::mma_a(lane, i);
      agrees &= typename Traits::ALayout()(lane, i) == a.row + 16 * a.column;
    }
    for (int i = 0; i < 4; ++i) {
      const Cell b = weft::emulator::mma_b(lane, i), c = weft::emulator::mma_c(lane, i);
      agrees &= typename Traits::BLayout()(lane, i) == b.column + 8 * b.row;
      agrees &= typename Traits::CLayout()(lane, i) == c.row + 16 * c.column;
    }
  }
  return agrees;
}

/// Both of a copy's layouts number the bits that it moves.
template <class Copy>
bool load_agrees(bool transposed) {
  using Traits = cute::Copy_Traits<Copy>;
  bool agrees = true;
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < 8; ++i) {
      const Cell from = weft::emulator::loaded(lane, i, transposed);
      agrees &= typename Traits::DstLayout()(lane, 16 * i) ==
                typename Traits::SrcLayout()(from.row, 16 * from.column);
    }
  }
  return agrees;
}

}  // namespace

int main() {
  const bool agrees = mma_agrees<cute::SM80_16x8x16_F32BF16BF16F32_TN>() &&
                      mma_agrees<cute::SM80_16x8x16_F32F16F16F32_TN>() &&
                      load_agrees<cute::SM75_U32x4_LDSM_N>(false) &&
                      load_agrees<cute::SM75_U16x8_LDSM_T>(true);
  // The comparison must be able to fail.
  const bool tells_apart = !load_agrees<cute::SM75_U32x4_LDSM_N>(true);
  std::puts(agrees && tells_apart ? "the layouts agree" : "the layouts differ");
  return agrees && tells_apart ? 0 : 1;
}
