#include "transforms/src/check/timeline.h"

#include <algorithm>

#include "ir/src/core/memo.h"
#include "ir/src/core/origin.h"

namespace weft::transforms {

using namespace ir;

namespace {

constexpr int kMaxTripBits = 40;
constexpr int kTripBitsStep = 2;

// Both stop at kEnd.
std::uint64_t sum(std::uint64_t a, std::uint64_t b) { return std::min(a + b, Timeline::kEnd); }

std::uint64_t product(std::uint64_t a, std::uint64_t b) {
  return b != 0 && a > Timeline::kEnd / b ? Timeline::kEnd : a * b;
}

}  // namespace

Timeline::Timeline(const Graph& program) {
  for (int bits = kMaxTripBits; bits > 0; bits -= kTripBitsStep) {
    while_trips_ = std::uint64_t{1} << bits;
    if (span(program) + program.results.size() < kEnd) return;
  }
  fail("the function is too long, or its loops are nested too deep, to number its steps.\n",
       "  Check a part of it.");
}

std::shared_ptr<const std::vector<std::uint64_t>> Timeline::starts(const Graph& graph) const {
  const auto compute = [&] {
    std::vector<std::uint64_t> all = {0};
    for (const Equation& equation : graph.equations) {
      all.push_back(sum(all.back(), span(graph, equation)));
    }
    return std::make_shared<const std::vector<std::uint64_t>>(std::move(all));
  };
  return memoize("timeline", graph, compute, while_trips_);
}

std::uint64_t Timeline::body_start(const Primitive& primitive, int body) const {
  std::uint64_t total = 0;
  for (int i = 0; i < body; ++i) total = sum(total, span(*primitive.bodies[i]));
  return total;
}

std::uint64_t Timeline::trip_span(const Primitive& primitive) const {
  return body_start(primitive, count(running_bodies(primitive)));
}

std::uint64_t Timeline::span(const Graph& graph, const Equation& equation) const {
  if (equation.bodies.empty()) return sum(1, graph.types[domain(equation)].size());
  std::uint64_t trips = 1;
  if (equation.op == Op::kScan) trips = equation.as<ScanAttrs>().length;
  if (equation.op == Op::kWhile) trips = while_trips_;
  if (equation.op == Op::kAssociativeScan) trips = graph.types[equation.outputs[0]].shape[0];
  return sum(1, product(trips, trip_span(equation)));
}

std::vector<GraphPtr> running_bodies(const Primitive& primitive) {
  return primitive.op == Op::kCustom ? sublist(primitive.bodies, 0, 1) : primitive.bodies;
}

}  // namespace weft::transforms
