// Times vmap of a small network against the loops that it replaces, and then shows what the
// batched program does. Given a file name, it also writes a trace there for ui.perfetto.dev.
#include <weft/time_vmap.h>
#include <weft/weft.h>

#include <exception>
#include <fstream>
#include <iostream>
#include <tuple>

namespace wf = weft;
using wf::Array;

namespace {

struct Network {
  Array hidden, output;
};

/// Written for one example. It happens to work on a whole batch too, so it is its own rival.
Array predict(const Network& network, const Array& x) {
  const Array features = wf::tanh(wf::matmul(x, network.hidden));
  return wf::softmax(wf::matmul(features, network.output));
}

int run(const char* trace_path) {
  const Array keys = wf::random::split(wf::random::key(0), 3);
  const Network network{wf::random::normal(keys[0], {64, 256}) / 8,
                        wf::random::normal(keys[1], {256, 10}) / 16};
  const Array inputs = wf::random::normal(keys[2], {512, 64});

  std::cout << wf::time_vmap(predict, /*by_hand=*/predict, std::tuple{network, inputs},
                             {.in_axes = {wf::none, 0}});

  const auto batched = wf::jit(wf::vmap(predict, {.in_axes = {wf::none, 0}}));
  const wf::Profile profile = wf::profile(batched, network, inputs);
  std::cout << '\n' << batched.compile(network, inputs).plan() << '\n' << profile;

  if (trace_path == nullptr) return 0;
  if (std::ofstream(trace_path) << wf::to_chrome_trace(profile) << '\n' << std::flush) return 0;
  std::cerr << "cannot write " << trace_path << '\n';
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc > 1 ? argv[1] : nullptr);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
