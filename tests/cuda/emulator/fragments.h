#pragma once

// Which lane holds which element, in the instructions that a whole warp executes. These follow the
// PTX manual, and tests/cuda/cute_layouts.cpp holds them to CuTe's.

namespace weft::emulator {

struct Cell {
  int row, column;
};

// mma.m16n8k16. Two 16-bit elements make a register, the low one first.

/// Of the 16 x 16 left factor, for `i` below 8.
constexpr Cell mma_a(int lane, int i) {
  return {lane / 4 + i / 2 % 2 * 8, lane % 4 * 2 + i % 2 + i / 4 * 8};
}

/// Of the 16 x 8 right factor, for `i` below 4.
constexpr Cell mma_b(int lane, int i) { return {lane % 4 * 2 + i % 2 + i / 2 * 8, lane / 4}; }

/// Of the 16 x 8 sums, for `i` below 4.
constexpr Cell mma_c(int lane, int i) { return {lane / 4 + i / 2 * 8, lane % 4 * 2 + i % 2}; }

/// ldmatrix.m8n8.x4, for `i` below 8. The row is the lane that gave the address of 8 elements.
constexpr Cell loaded(int lane, int i, bool transposed) {
  const int pair = lane % 4 * 2 + i % 2;
  return {i / 2 * 8 + (transposed ? pair : lane / 4), transposed ? lane / 4 : pair};
}

}  // namespace weft::emulator
