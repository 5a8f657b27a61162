// Trains a small convolutional classifier with differential privacy.
//
// Whatever it prints of the data is a sum with noise, which the accountant has counted. It prints
// no times or speeds.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "accountant.h"
#include "common/program.h"
#include "data.h"
#include "dp_sgd.h"

ABSL_FLAG(std::string, images, "",
          "a .npy file: [count, height, width], perhaps with channels last");
ABSL_FLAG(std::string, labels, "", "a .npy file: [count]");
ABSL_FLAG(int, classes, 10, "how many classes the labels name");
ABSL_FLAG(int, generate, 20'000, "how many digits to draw if there are no files");
ABSL_FLAG(int, steps, 1000, "training steps");
ABSL_FLAG(int, batch, 256, "the expected number of examples in a step, at most all of them");
ABSL_FLAG(double, rate, 0.5, "the first learning rate");
ABSL_FLAG(double, clip, 1, "the greatest norm of one example's gradient");
ABSL_FLAG(double, noise, 1.1, "the noise's standard deviation, as a multiple of --clip");
ABSL_FLAG(double, delta, 1e-5, "the delta at which to state epsilon");
ABSL_FLAG(std::int64_t, seed, -1, "-1 draws a secret one; whoever knows it can remove the noise");

namespace private_sgd {
namespace {

using example::flag_within;
using wf::Array;

struct Layer {
  Array w, b;
};

struct Model {
  Layer first, second, head;
};

using Sgd = wf::optim::Sgd<Model>;

/// A bounded activation keeps gradients small, so that clipping loses less of them.
Array features(const Model& model, const Array& image) {
  const wf::Padding same = wf::Padding::same();
  Array x = wf::conv2d(image, model.first.w, {.stride = 2, .padding = same}) + model.first.b;
  x = wf::tanh(wf::max_pool2d(x, 2, {.padding = same}));
  x = wf::tanh(wf::conv2d(x, model.second.w, {.padding = same}) + model.second.b);
  return wf::ravel(wf::avg_pool2d(x, 2, {.padding = same}));
}

Array classify(const Model& model, const Array& image) {
  return wf::matmul(features(model, image), model.head.w) + model.head.b;
}

Model init_model(const Array& key, const Array& image, int classes) {
  const Array keys = wf::random::split(key);
  Model model{{wf::init::lecun_normal(keys[0], {5, 5, image.shape(-1), 16}), wf::zeros({16})},
              {wf::init::lecun_normal(keys[1], {3, 3, 16, 32}), wf::zeros({32})},
              {}};
  model.head = {wf::zeros({features(model, image).size(), classes}), wf::zeros({classes})};
  return model;
}

constexpr int kMaxReports = 10;
/// An example adds 1 to one of the two counts in a report and at most 1 to its loss, so a report
/// costs as much as two sums.
constexpr int kSumsInReport = 2;
/// Of the number of examples. It adds about 0.01 to epsilon.
constexpr double kCountNoise = 20;

/// How many examples are right and how many wrong, and the sum of their losses as shares of `cap`.
Array tally(const Model& model, const Dataset& data, double cap) {
  const Array logits = wf::vmap(classify, {.in_axes = {wf::none, 0}})(model, data.images);
  const Array right = wf::argmax(logits, -1) == data.labels;
  const Array share = wf::cross_entropy(logits, data.labels) / cap;
  const auto total = [](const Array& x) { return wf::sum(x.astype(wf::f64)); };
  return wf::stack({total(right), total(!right), total(wf::where(share < 1, wf::relu(share), 1))});
}

std::vector<double> with_noise(const Array& key, const Array& sums, double noise) {
  return (sums + noise * wf::random::normal(key, sums.shape(), wf::f64)).to_vector<double>();
}

struct Score {
  double loss, accuracy;
};

Score score_of(const std::vector<double>& noisy_tally, double cap) {
  const double right = std::max(std::round(noisy_tally[0]), 0.0);
  const double count = std::max(right + std::max(std::round(noisy_tally[1]), 0.0), 1.0);
  return {cap * std::clamp(noisy_tally[2] / count, 0.0, 1.0), right / count};
}

Array first_key() {
  const std::int64_t seed = flag_within(FLAGS_seed, -1, INT64_MAX);
  std::random_device entropy;
  return seed >= 0 ? wf::random::key(seed)
                   : wf::random::key(std::uniform_int_distribution<std::uint64_t>()(entropy));
}

Dataset load(int classes) {
  const std::string images = absl::GetFlag(FLAGS_images);
  const std::string labels = absl::GetFlag(FLAGS_labels);
  if (images.empty() != labels.empty())
    throw std::runtime_error("--images and --labels go together");
  if (!images.empty()) return read_dataset(images, labels, classes);
  if (classes != 10) throw std::runtime_error("the drawn digits have 10 --classes");
  return draw_digits(wf::random::key(0), flag_within(FLAGS_generate, 10, 200'000));
}

void run() {
  const int classes = flag_within(FLAGS_classes, 2, 10'000);
  const int steps = flag_within(FLAGS_steps, 1, 1'000'000'000);
  const double batch = flag_within(FLAGS_batch, 1, INT32_MAX);
  const double rate = flag_within(FLAGS_rate, 0, 1e3);
  const double clip = flag_within(FLAGS_clip, 1e-6, 1e6);
  const double noise = flag_within(FLAGS_noise, 0, 1e3);
  const double delta = flag_within(FLAGS_delta, 1e-30, 0.1);
  const Array keys = wf::random::split(first_key(), 5);

  // The number of drawn digits is only a flag. That of a file's examples is as private as they are.
  Dataset all = load(classes);
  std::vector<Releases> spent;
  auto count = static_cast<double>(all.labels.size());
  if (!absl::GetFlag(FLAGS_images).empty()) {
    spent.push_back({1, kCountNoise, 1});
    count = std::max(with_noise(keys[2], wf::array({count}), kCountNoise)[0], kCountNoise);
  }
  const double expected_size = (1 - kHeldOutShare) * count;
  const double expected_batch = std::min(batch, expected_size);
  const Mechanism mechanism{expected_batch / expected_size, clip, noise, expected_batch};
  const Array blank = wf::zeros_like(all.images[0]);
  const auto [training, held_out] = hold_out(keys[3], std::exchange(all, {}));
  const std::int64_t size = training.labels.size();
  std::printf("training on about %.0f images of %s\n", expected_size,
              to_string(blank.type()).c_str());

  // An example is either trained on or scored, so each of the two may use the whole budget.
  std::vector<Releases> in_training = spent;
  in_training.push_back({mechanism.sampling_rate, noise, steps});
  const double budget = epsilon(in_training, delta);
  const int reports = std::min(steps, kMaxReports);
  const double report_noise = noise_within(budget, delta, spent, reports * kSumsInReport);

  const auto update = [&](const Sgd& sgd, const Dataset& data, const Array& key) {
    const auto loss = [&](const Model& model, const Array& row) {
      return wf::cross_entropy(classify(model, data.images[row]), data.labels[row]);
    };
    const Model grads =
        private_gradient(loss, sgd.params, size, wf::random::fold_in(key, sgd.count), mechanism);
    return wf::optim::sgd(sgd, grads, rate * wf::optim::cosine_decay(sgd.count, steps),
                          {.momentum = 0.9});
  };
  const auto step = wf::jit(update, {.donate = {0}});
  // The head starts at zero, so the first loss is that of a guess, whatever the data.
  const double first_loss = std::log(classes);
  const double cap = 2 * first_loss;
  const auto evaluate =
      wf::jit([&](const Model& model, const Dataset& data) { return tally(model, data, cap); });
  Sgd sgd = wf::jit([&](const Array& key, const Array& image) {
    return wf::optim::init_sgd(init_model(key, image, classes));
  })(keys[0], blank);

  Score score{};
  for (int report = 1, done = 0; report <= reports; ++report) {
    for (; done < std::int64_t{steps} * report / reports; ++done)
      sgd = step(sgd, training, keys[1]);
    const Array key = wf::random::fold_in(keys[4], report);
    score = score_of(with_noise(key, evaluate(sgd.params, held_out), report_noise), cap);
    std::printf("step %*d/%d   loss %.3f\n", static_cast<int>(std::to_string(steps).size()), done,
                steps, score.loss);
  }

  std::printf("privacy: epsilon %.2f at delta %g%s\n", std::ceil(100 * budget) / 100, delta,
              absl::GetFlag(FLAGS_seed) < 0 ? "" : ", only against those who do not know --seed");
  std::printf(
      "accuracy %.1f%% on held-out images, counted with noise of %.1f images; chance is %.1f%%\n",
      100 * score.accuracy, report_noise, 100.0 / classes);
  std::printf("loss %.6f -> %.6f\n", first_loss, score.loss);
}

}  // namespace
}  // namespace private_sgd

int main(int argc, char** argv) {
  return example::run_program(
      argc, argv,
      "Usage: weft-private-sgd [FLAGS] [--images FILE --labels FILE]\n"
      "Trains an image classifier with differential privacy, on files or on digits that it draws.",
      private_sgd::run);
}
