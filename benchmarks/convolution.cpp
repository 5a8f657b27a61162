// weft-conv-bench: typical convolution and pooling layers, forward and with their gradients. It
// prints CSV, from which convolution.py times the same layers in PyTorch.
#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <weft/weft.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <exception>
#include <iostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

ABSL_FLAG(double, seconds, 0.2, "how long to time each layer in each direction");
ABSL_FLAG(std::string, only, "", "time only the layers whose names hold this");
ABSL_FLAG(bool, profile, false, "print each layer's time in each kernel");

namespace bench {
namespace {

namespace wf = weft;
using wf::Array;

/// Images and windows are square.
struct Layer {
  std::string_view name, op;
  std::int64_t batch, length, inputs, outputs, window, stride, padding, groups;
};

constexpr std::array<Layer, 13> kLayers{{
    {"3x3", "conv2d", 16, 56, 64, 64, 3, 1, 1, 1},
    {"3x3 deep", "conv2d", 16, 14, 256, 256, 3, 1, 1, 1},
    {"3x3 stride 2", "conv2d", 16, 56, 64, 128, 3, 2, 1, 1},
    {"7x7 stem", "conv2d", 4, 224, 3, 64, 7, 2, 3, 1},
    {"5x5 grey", "conv2d", 128, 28, 1, 16, 5, 1, 2, 1},
    {"1x1", "conv2d", 16, 28, 128, 256, 1, 1, 0, 1},
    {"3x3 depthwise", "conv2d", 16, 56, 128, 128, 3, 1, 1, 128},
    {"3x3 in 32 groups", "conv2d", 16, 28, 256, 256, 3, 1, 1, 32},
    {"3x3 one image", "conv2d", 1, 112, 64, 64, 3, 1, 1, 1},
    {"1-D of 9", "conv1d", 8, 4096, 32, 32, 9, 1, 4, 1},
    {"max 2x2", "max_pool2d", 16, 56, 64, 64, 2, 2, 0, 1},
    {"max 3x3 stride 2", "max_pool2d", 16, 56, 64, 64, 3, 2, 1, 1},
    {"average 2x2", "avg_pool2d", 16, 56, 64, 64, 2, 2, 0, 1},
}};

Array apply(const Layer& layer, const Array& x, const Array& kernel) {
  const wf::PoolOptions pool{layer.stride, layer.padding};
  if (layer.op == "max_pool2d") return wf::max_pool2d(x, layer.window, pool);
  if (layer.op == "avg_pool2d") return wf::avg_pool2d(x, layer.window, pool);
  const wf::ConvOptions conv{layer.stride, layer.padding, 1, layer.groups};
  return layer.op == "conv1d" ? wf::conv1d(x, kernel, conv) : wf::conv2d(x, kernel, conv);
}

Array normal(const wf::Shape& shape) { return wf::random::normal(wf::random::key(0), shape); }

template <class F, class... Args>
double median_seconds(const wf::Jitted<F>& f, const Args&... args) {
  using Clock = std::chrono::steady_clock;
  const std::chrono::duration<double> budget(absl::GetFlag(FLAGS_seconds));
  wf::block_until_ready(f(args...));
  if (absl::GetFlag(FLAGS_profile)) std::cerr << wf::profile(f, args...) << '\n';
  std::vector<double> samples;
  for (const auto first = Clock::now(); samples.size() < 3 || Clock::now() - first < budget;) {
    const auto start = Clock::now();
    wf::block_until_ready(f(args...));
    samples.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() / 2];
}

void measure(const Layer& layer) {
  wf::Shape input{layer.batch, layer.length, layer.inputs};
  wf::Shape weights{layer.window, layer.inputs / layer.groups, layer.outputs};
  if (layer.op != "conv1d") {
    input.insert(input.begin() + 1, layer.length);
    weights.insert(weights.begin(), layer.window);
  }
  const Array x = normal(input);
  const Array kernel = layer.op.starts_with("conv") ? normal(weights) : Array(0.0F);
  const auto forward = wf::jit([&](const Array& a, const Array& w) { return apply(layer, a, w); });
  const auto both = wf::jit([&](const Array& a, const Array& w, const Array& cotangent) {
    const auto [y, pullback] = wf::vjp(forward, a, w);
    return std::pair{y, pullback(cotangent)};
  });
  std::cout << layer.name << ',' << layer.op;
  for (const std::int64_t size : {layer.batch, layer.length, layer.inputs, layer.outputs,
                                  layer.window, layer.stride, layer.padding, layer.groups}) {
    std::cout << ',' << size;
  }
  const double forward_seconds = median_seconds(forward, x, kernel);
  const double both_seconds = median_seconds(both, x, kernel, normal(forward(x, kernel).shape()));
  std::cout << ',' << forward_seconds << ',' << both_seconds << '\n' << std::flush;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    absl::ParseCommandLine(argc, argv);
    weft::set_disk_cache(std::nullopt);
    std::cout << "name,op,batch,length,inputs,outputs,window,stride,padding,groups,forward,both\n";
    for (const bench::Layer& layer : bench::kLayers) {
      if (layer.name.find(absl::GetFlag(FLAGS_only)) != std::string::npos) bench::measure(layer);
    }
  } catch (const std::exception& error) {
    std::cerr << "weft-conv-bench: " << error.what() << '\n';
    return 1;
  }
}
