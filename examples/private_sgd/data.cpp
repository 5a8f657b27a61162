#include "data.h"

#include <cstdint>
#include <stdexcept>
#include <vector>

namespace private_sgd {
namespace {

using wf::Array;

constexpr int kLeastImages = 10;

void require(bool condition, const std::string& path, const std::string& complaint) {
  if (!condition) throw std::runtime_error(path + ": " + complaint);
}

Array read_images(const std::string& path) {
  const Array file = wf::load_npy(path, {});
  const std::string holds = "holds " + to_string(file.type());
  const wf::DType dtype = file.dtype();
  require(file.rank() == 3 || file.rank() == 4, path,
          holds + "; images are [count, height, width] or [count, height, width, channels]");
  require(dtype == wf::u8 || dtype == wf::f16 || dtype == wf::f32 || dtype == wf::f64, path,
          holds + "; pixels must be u8 or floats");
  require(file.shape(0) >= kLeastImages && file.size() > 0, path,
          holds + "; there must be at least 10 images, and pixels in them");
  const Array pixels = dtype == wf::u8 ? file / 255 : file.astype(wf::f32);
  require(wf::all(wf::isfinite(pixels)).item<bool>(), path, "has NaN or infinite pixels");
  return pixels.rank() == 3 ? wf::expand_dims(pixels, -1) : pixels;
}

Array read_labels(const std::string& path, std::int64_t count, int classes) {
  const Array file = wf::load_npy(path, {});
  require(file.shape() == wf::Shape{count} && file.dtype() != wf::c64 && file.dtype() != wf::c128,
          path,
          "holds " + to_string(file.type()) + "; it must have one label for each of the " +
              std::to_string(count) + " images");
  const Array labels = file.astype(wf::i32);
  require(
      wf::all(labels == file && labels >= 0 && labels < classes).item<bool>(), path,
      "labels must be whole numbers from 0 to " + std::to_string(classes - 1) + "; see --classes");
  return labels;
}

Dataset draw_digit(const Array& key) {
  constexpr int kSide = 28;
  // Bit i says whether a digit has segment i. Segments 0, 3 and 6 lie flat.
  const Array glyphs = wf::array({0x3f, 0x06, 0x5b, 0x4f, 0x66, 0x6d, 0x7d, 0x07, 0x7f, 0x6f});
  const Array centre_x = wf::array({0, 1, 1, 0, -1, -1, 0});
  const Array centre_y = wf::array({-2, -1, 1, 2, 1, -1, 0});
  const Array flat = centre_x == 0;

  const Array keys = wf::random::split(key, 3);
  const Array label = wf::random::randint(keys[0], {}, 0, 10);
  const Array pose = wf::random::uniform(keys[1], {5}, wf::f32, -1, 1);
  const Array grid = wf::linspace(-3.5, 3.5, kSide);
  const Array y = grid.reshape({kSide, 1, 1}) * (1 + 0.2 * pose[0]) + 0.6 * pose[1];
  const Array x = grid.reshape({1, kSide, 1}) * (1 + 0.2 * pose[2]) + pose[3] + 0.25 * pose[4] * y;

  const Array dx = wf::relu(wf::abs(x - centre_x) - flat);
  const Array dy = wf::relu(wf::abs(y - centre_y) - !flat);
  const Array lit = (glyphs[label] >> wf::arange(7)) & 1;
  const Array ink = wf::max(lit * wf::relu(1 - 5 * (dx * dx + dy * dy)), -1, /*keepdims=*/true);
  return {ink + 0.2 * wf::random::normal(keys[2], ink.shape()), label};
}

}  // namespace

Dataset read_dataset(const std::string& images_path, const std::string& labels_path, int classes) {
  const Array images = read_images(images_path);
  return {images, read_labels(labels_path, images.shape(0), classes)};
}

Dataset draw_digits(const Array& key, int count) {
  return wf::jit(wf::vmap(draw_digit))(wf::random::split(key, count));
}

std::pair<Dataset, Dataset> hold_out(const Array& key, const Dataset& all) {
  const auto lots = wf::random::uniform(key, {all.labels.size()}).to_vector<double>();
  std::vector<std::int64_t> kept;
  std::vector<std::int64_t> held;
  for (std::int64_t row = 0; row < all.labels.size(); ++row) {
    (lots[row] < kHeldOutShare ? held : kept).push_back(row);
  }
  const auto take = [&](const Array& rows) { return Dataset{all.images[rows], all.labels[rows]}; };
  return {take(wf::array(kept)), take(wf::array(held))};
}

}  // namespace private_sgd
