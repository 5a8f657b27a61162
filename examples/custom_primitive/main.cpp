// Defines a primitive outside the library, with a C++ kernel and its own rules, and tests it.
//
// The primitive is a leaky running sum along the last axis: y[t] = decay * y[t - 1] + x[t].
#include <weft/testing.h>
#include <weft/weft.h>

#include <cstddef>
#include <iostream>
#include <span>
#include <tuple>
#include <vector>

namespace wf = weft;

namespace {

using Arrays = std::vector<wf::Array>;
using Flags = std::vector<bool>;

constexpr double kDecay = 0.5;

std::vector<wf::Type> shape(const std::vector<wf::Type>& in) {
  if (in.size() != 1 || in[0].rank() == 0 || (in[0].dtype != wf::f32 && in[0].dtype != wf::f64)) {
    throw wf::Error("leaky_sum takes one f32 or f64 array with at least one axis");
  }
  return in;
}

template <class T>
void run_rows(const wf::InputBuffer& in, const wf::OutputBuffer& out) {
  const std::span<const T> x = in.as<T>();
  const std::span<T> y = out.as<T>();
  const auto length = static_cast<std::size_t>(in.type.shape.back());
  for (std::size_t i = 0; i < x.size(); ++i) {
    y[i] = i % length == 0 ? x[i] : static_cast<T>(kDecay) * y[i - 1] + x[i];
  }
}

// check_grads works in f64, so the kernel handles that too.
void kernel(std::span<const wf::InputBuffer> in, std::span<const wf::OutputBuffer> out) {
  (in[0].type.dtype == wf::f32 ? run_rows<float> : run_rows<double>)(in[0], out[0]);
}

// The kernel takes any number of leading axes, so a batch is one more. A kernel that cannot do
// that could use wf::loop_over_batch as its rule.
Arrays batch(const wf::CustomPrimitive& self, const Arrays& in, const Flags& /*batched*/) {
  return self(in);
}

// The sum is linear, so it is its own derivative.
Arrays jvp(const wf::CustomPrimitive& self, const Arrays& /*in*/, const Arrays& /*out*/,
           const Arrays& tangents) {
  return self(tangents);
}

// Its transpose is the same sum, run backwards in time.
Arrays transpose(const wf::CustomPrimitive& self, const Arrays& /*in*/, const Flags& /*linear*/,
                 const Arrays& cotangents) {
  return {wf::flip(self({wf::flip(cotangents[0], -1)})[0], -1)};
}

// A plausible mistake: it forgets to run backwards.
Arrays wrong_transpose(const wf::CustomPrimitive& self, const Arrays& /*in*/,
                       const Flags& /*linear*/, const Arrays& cotangents) {
  return self(cotangents);
}

bool show(const char* what, const wf::testing::Report& report) {
  std::cout << what << ": " << report << '\n';
  return static_cast<bool>(report);
}

bool run() {
  const wf::CustomPrimitive primitive({"leaky_sum", shape, kernel, batch, jvp, transpose});
  const auto leaky_sum = [&](const wf::Array& x) { return primitive({x})[0]; };
  const auto energy = [&](const wf::Array& x) { return wf::sum(wf::square(leaky_sum(x))); };

  const wf::Array clips = wf::array({1.0F, 0.0F, 0.0F, 0.0F, 2.0F, 4.0F}, {2, 3});
  std::cout << "leaky sums:\n" << leaky_sum(clips) << '\n';
  std::cout << "per-clip gradients:\n" << wf::jit(wf::vmap(wf::grad(energy)))(clips) << '\n';

  const std::tuple example{clips};
  bool passed = show("check_vmap", wf::testing::check_vmap(leaky_sum, example));
  passed &= show("check_grads", wf::testing::check_grads(leaky_sum, example));
  passed &= show("check_backends", wf::testing::check_backends(wf::grad(energy), example));

  const wf::CustomPrimitive broken({"leaky_sum", shape, kernel, batch, jvp, wrong_transpose});
  const auto broken_sum = [&](const wf::Array& x) { return broken({x})[0]; };
  const bool caught = !show("with a wrong rule", wf::testing::check_grads(broken_sum, example));
  return passed && caught;
}

}  // namespace

int main() {
  try {
    return run() ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
