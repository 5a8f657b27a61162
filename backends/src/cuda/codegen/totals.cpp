#include "backends/src/cuda/codegen/totals.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "backends/src/plan/routines.h"
#include "backends/src/plan/steps.h"

namespace weft::backends::cuda {
namespace {

std::int64_t bytes_of(const Gemm& gemm) {
  const auto bytes = [&](const Gemm::Matrix& x, std::int64_t elements, DType dtype) {
    return elements * ir::byte_width(dtype) * (x.batch_stride != 0 ? gemm.batch : 1);
  };
  return bytes(gemm.a, gemm.m * gemm.k, gemm.factors) +
         bytes(gemm.b, gemm.k * gemm.n, gemm.factors) + bytes(gemm.c, gemm.m * gemm.n, gemm.result);
}

Totals totals_of(const Step& step) {
  if (const auto* launch = std::get_if<Launch>(&step.action))
    return {1, launch->note->work.bytes_read + launch->note->work.bytes_written};
  if (const LibraryCall* call = Exchange::in(step)) {
    const Exchange exchange = Exchange::of(*call);
    return exchange.phase == Exchange::Phase::kWait ? Totals{}
                                                    : Totals{1, 2 * exchange.operand.bytes()};
  }
  if (const auto* call = std::get_if<LibraryCall>(&step.action))
    return {1, bytes_of(Gemm::of(*call))};
  const auto* loop = std::get_if<Loop>(&step.action);
  const std::int64_t trips = loop != nullptr ? loop->trips : 1;
  Totals all;
  for (const Block* block : blocks_of(step)) {
    const auto [launches, bytes] = cuda::totals_of(*block);
    all = std::holds_alternative<Branch>(step.action)
              ? Totals{std::max(all.launches, launches), std::max(all.global_bytes, bytes)}
              : Totals{all.launches + trips * launches, all.global_bytes + trips * bytes};
  }
  return all;
}

class TrafficCounter {
 public:
  TrafficCounter(const KernelSource& kernel, const Setting& setting)
      : kernel_(kernel), plan_(setting.plan), loops_(setting.depth) {}

  void add(const Block& block) {
    for (const Step& step : block) {
      if (const auto* launch = std::get_if<Launch>(&step.action)) add(*launch);
      const auto* loop = std::get_if<Loop>(&step.action);
      if (loop != nullptr) loops_.push_back(loop);
      for (const Block* inner : blocks_of(step)) add(*inner);
      if (loop != nullptr) loops_.pop_back();
    }
  }

  Traffic total() const {
    Traffic all;
    for (const auto& [stretch, moved] : stretches_) {
      all.read += moved.read;
      all.written += moved.written;
    }
    return all;
  }

 private:
  void add(const Launch& launch) {
    const FlatNest& nest = plan_.nests[launch.kernel];
    const std::vector<Traffic> moved = traffic(nest);
    for (int i = 0; i < ir::count(moved); ++i) {
      const Address& at = launch.arguments[i];
      if (ir::contains(kernel_.on_chip, at.buffer)) continue;
      const bool is_private = !ir::contains(
          ir::each(kernel_.arguments, [](const Address& x) { return x.buffer; }), at.buffer);
      std::int64_t places = 1;
      for (int depth = 0; depth < ir::count(loops_); ++depth) {
        const Loop* loop = loops_[depth];
        const bool moves = depth < ir::count(at.strides) && at.strides[depth] != 0;
        if (loop != nullptr && (moves || (is_private && loop->independent))) places *= loop->trips;
      }
      Traffic& known = stretches_[{at.buffer, at.offset, at.strides}];
      const std::int64_t read = places * moved[i].read / (nest.mends ? kernel_.sampling : 1);
      known = {std::max(known.read, read - known.written),
               std::max(known.written, places * moved[i].written)};
    }
  }

  const KernelSource& kernel_;
  const NestPlan& plan_;
  std::vector<const Loop*> loops_;  // null for those that the host drives
  std::map<std::tuple<int, std::int64_t, Shape>, Traffic> stretches_;
};

}  // namespace

Totals totals_of(const Block& block) {
  Totals all;
  for (const Step& step : block) {
    const auto [launches, bytes] = totals_of(step);
    all = {all.launches + launches, all.global_bytes + bytes};
  }
  return all;
}

Traffic global_traffic(const Block& steps, const KernelSource& kernel, const Setting& setting) {
  TrafficCounter counter(kernel, setting);
  counter.add(steps);
  return counter.total();
}

}  // namespace weft::backends::cuda
