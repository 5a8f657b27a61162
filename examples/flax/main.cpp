// Runs the Flax model that train.py stored, and takes its gradient for each example. No Python.
#include <weft/weft.h>

#include <cstdio>
#include <string>
#include <vector>

namespace {

namespace wf = weft;
using wf::Array;
using Weights = std::vector<Array>;

void run(const std::string& folder) {
  const wf::Function logits = wf::load_function(folder + "/logits.weft");
  const wf::Function loss = wf::load_function(folder + "/loss.weft");
  const wf::NamedArrays data = wf::load_npz(folder + "/data.npz");
  const Array &xs = data.at("xs"), &labels = data.at("labels");
  Weights weights;
  while (weights.size() < data.size() - 2)
    weights.push_back(data.at("weights." + std::to_string(weights.size())));

  const auto classify = wf::jit(wf::vmap([&](const Array& x) { return wf::argmax(logits(x)[0]); }));
  std::printf("accuracy %.3f\n", wf::mean(classify(xs) == labels).item<double>());

  const auto norm_of_gradient = [&](const Array& x, const Array& label) {
    return wf::optim::global_norm(
        wf::grad([&](const Weights& w) { return loss(w, x, label)[0]; })(weights));
  };
  const Array norms = wf::jit(wf::vmap(norm_of_gradient))(xs, labels);
  std::printf("gradients' norms, by weft:");
  for (const double norm : norms[wf::Slice{0, 5}].to_vector<double>()) std::printf(" %.4f", norm);
  std::printf("\n");
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw wf::Error("Usage: weft-flax FOLDER, after examples/flax/train.py FOLDER");
    run(argv[1]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
