// Labelled images, from files or drawn.
#pragma once

#include <weft/weft.h>

#include <string>
#include <utility>

namespace private_sgd {

namespace wf = weft;

struct Dataset {
  wf::Array images;  ///< f32[count, height, width, channels]
  wf::Array labels;  ///< i32[count]
};

/// Reads two .npy files, and throws unless they hold such a dataset. u8 pixels are divided by 255.
/// Nothing is scaled by the data's own statistics, which would leak them.
Dataset read_dataset(const std::string& images_path, const std::string& labels_path, int classes);

/// Seven-segment digits of 28 by 28 pixels: shifted, stretched, slanted and noisy.
Dataset draw_digits(const wf::Array& key, int count);

inline constexpr double kHeldOutShare = 0.1;

/// The training set and the held-out one. Each example draws its own lot, so that adding or
/// removing it moves no other.
std::pair<Dataset, Dataset> hold_out(const wf::Array& key, const Dataset& all);

}  // namespace private_sgd
