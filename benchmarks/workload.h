// What weft-bench measures. Each workload is a line-for-line port of its namesake in workloads.py
// or science.py, with the same random inputs and the same order of leaves, so the checksums must
// agree.
#pragma once

#include <weft/weft.h>

#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace bench {

namespace wf = weft;
using wf::Array;

/// A jitted function bound to its arguments.
class Case {
 public:
  virtual ~Case() = default;

  /// Moves the arguments, and with them the calls.
  virtual void move_to(wf::Device device) = 0;
  virtual wf::Program compile() = 0;
  virtual std::vector<Array> arguments() const = 0;
  virtual wf::Profile profile() = 0;
  /// Calls the function and drops the result.
  virtual void call() = 0;
  /// Calls the function and returns the result's leaves.
  virtual std::vector<Array> outputs() = 0;
};

using CasePtr = std::unique_ptr<Case>;

/// If stateful, the first argument is donated, and the first result replaces it in the next call.
template <bool kStateful, class F, class... Args>
class BoundCase final : public Case {
 public:
  explicit BoundCase(F f, Args... args)
      : f_(wf::jit(std::move(f), {.donate = kStateful ? std::vector{0} : std::vector<int>{}})),
        args_(std::move(args)...) {}

  void move_to(wf::Device device) override { args_ = wf::to_device(args_, device); }
  wf::Program compile() override {
    return std::apply([&](const Args&... args) { return f_.compile(args...); }, args_);
  }
  std::vector<Array> arguments() const override { return wf::tree::leaves(args_); }
  wf::Profile profile() override {
    return std::apply([&](const Args&... args) { return wf::profile(f_, args...); }, args_);
  }
  void call() override { std::ignore = run(); }
  std::vector<Array> outputs() override { return wf::tree::leaves(run()); }

 private:
  auto run() {
    auto result = std::apply(f_, args_);
    if constexpr (kStateful) std::get<0>(args_) = std::get<0>(result);
    return result;
  }

  wf::Jitted<F> f_;
  std::tuple<Args...> args_;
};

template <class F, class... Args>
CasePtr make_case(F f, Args... args) {
  return std::make_unique<BoundCase<false, F, Args...>>(std::move(f), std::move(args)...);
}

template <class F, class... Args>
CasePtr make_stateful_case(F f, Args... args) {
  return std::make_unique<BoundCase<true, F, Args...>>(std::move(f), std::move(args)...);
}

struct Workload {
  std::string name;
  std::function<CasePtr()> build;
  bool compile_only = false;
  /// For one long loop: the same program with another number of steps.
  std::function<CasePtr(int steps)> build_with_steps;
};

inline Workload long_loop(std::string name, int steps, std::function<CasePtr(int steps)> build) {
  return {.name = std::move(name),
          .build = [=] { return build(steps); },
          .build_with_steps = std::move(build)};
}

std::vector<Workload> recurrent_workloads();
std::vector<Workload> s5_workloads();
std::vector<Workload> random_workloads();
std::vector<Workload> transformer_workloads();
std::vector<Workload> simulation_workloads();
std::vector<Workload> gradient_workloads();
std::vector<Workload> science_workloads();

std::vector<Workload> all_workloads();

}  // namespace bench
