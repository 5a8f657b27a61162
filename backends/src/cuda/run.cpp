#include "backends/src/cuda/run.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "backends/src/machine/executable.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"

namespace weft::backends::cuda {
namespace {

class Run {
 public:
  Run(const LoadedPlan& loaded, std::span<std::byte* const> externals)
      : loaded_(loaded), gpu_(loaded.gpu), externals_(externals) {
    if (loaded.plan.arena_bytes > 0) arena_ = allocate_arena(&gpu_, loaded.plan.arena_bytes);
  }

  void perform(const Stages& stages) {
    for (const Stage& stage : stages) {
      std::visit([&](const auto& action) { perform(action); }, stage.action);
    }
  }

 private:
  std::byte* resolve(const Address& address) const {
    const Buffer& buffer = loaded_.plan.buffers[address.buffer];
    std::int64_t offset = address.offset;
    for (std::size_t d = 0; d < std::min(address.strides.size(), trips_.size()); ++d) {
      offset += address.strides[d] * trips_[d];
    }
    return buffer.external >= 0 ? externals_[buffer.external] + offset
                                : arena_.data() + buffer.offset + offset;
  }

  /// Calls `body` at every `step`th trip below `end` of a Loop inside the present ones.
  void for_trips(std::int64_t end, std::int64_t step, const auto& body) {
    trips_.push_back(0);
    for (std::int64_t trip = 0; trip < end; trip += step) {
      trips_.back() = trip;
      body(trip);
    }
    trips_.pop_back();
  }

  // What the card can do by itself.

  void perform(const Stretch& stretch) {
    submit(stretch, 1, [&](GraphCache::Take take) { enqueue(stretch.steps, take); });
  }

  void perform(const LongLoop& loop) {
    for_trips(loop.trips, loop.trips_per_run, [&](std::int64_t first) {
      const std::int64_t count = std::min(loop.trips_per_run, loop.trips - first);
      submit(loop.body, count, [&](GraphCache::Take take) {
        for (trips_.back() = first; trips_.back() < first + count; ++trips_.back()) {
          enqueue(loop.body.steps, take);
        }
      });
    });
  }

  /// `enqueue_all` makes the launches of `stretch`, `repeats` times over.
  void submit(const Stretch& stretch, std::int64_t repeats, GraphCache::Enqueue enqueue_all) {
    const Context::Exclusive exclusive(gpu_.context());
    ir::Fingerprint key;
    key.mix(reinterpret_cast<std::uintptr_t>(&stretch));
    key.mix(repeats);
    for (const Address& origin : stretch.origins) key.mix(on_device(resolve(origin)));
    gpu_.graphs().run(&loaded_, key, stretch.launches * repeats, enqueue_all);
  }

  void enqueue(std::span<const Step> steps, GraphCache::Take take) {
    for (const Step& step : steps) {
      if (const auto* launch = std::get_if<Launch>(&step.action)) {
        absl::InlinedVector<CuPointer, kUsualArguments> arguments;
        for (const Address& at : launch->arguments) arguments.push_back(on_device(resolve(at)));
        loaded_.module.enqueue(launch->kernel, arguments, take);
      } else {
        const Loop& loop = std::get<Loop>(step.action);
        for_trips(loop.trips, 1, [&](std::int64_t) { enqueue(loop.body, take); });
      }
    }
  }

  // What needs the host.

  void perform(const HostStep& host) {
    std::visit([&](const auto& action) { drive(action, host.blocks); }, host.step->action);
  }

  template <class T>
  T read(const Address& address) {
    T value{};
    gpu_.download(reinterpret_cast<std::byte*>(&value), resolve(address), sizeof value);
    return value;
  }

  void drive(const Loop& loop, const std::vector<Stages>& blocks) {
    for_trips(loop.trips, 1, [&](std::int64_t) { perform(blocks[0]); });
  }

  void drive(const While& loop, const std::vector<Stages>& blocks) {
    const Stages& test = blocks[0];
    const Stages& body = blocks[1];
    for (perform(test); read<std::uint8_t>(loop.flag) != 0; perform(test)) perform(body);
  }

  void drive(const Branch& branch, const std::vector<Stages>& cases) {
    perform(cases[std::clamp(read<std::int32_t>(branch.index), 0, ir::count(cases) - 1)]);
  }

  void drive(const LibraryCall& call, const std::vector<Stages>& /*blocks*/) {
    const Context::Exclusive exclusive(gpu_.context());
    if (call.name == Exchange::kName)
      return gpu_.messages().enqueue(Exchange::of(call), resolve(call.reads[0]),
                                     resolve(call.writes[0]));
    const Blas::Starts starts{resolve(call.reads[0]), resolve(call.reads[1]),
                              resolve(call.writes[0])};
    loaded_.blas->enqueue(Gemm::of(call), starts, loaded_.tf32);
  }

  void drive(const HostCall& call, const std::vector<Stages>& /*blocks*/) {
    WEFT_CHECK(call.bytes_read.size() == call.arguments.size());
    std::vector<ir::Storage> copies;
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      const std::int64_t bytes = call.bytes_read[i];
      std::byte* copy = copies.emplace_back(bytes).data();
      if (bytes > 0) gpu_.download(copy, resolve(call.arguments[i]), bytes);
    }
    // Arrays that the function makes of its arguments are not to go back to the card.
    const ir::SiteOverride on_host({ir::call_site().op, ir::call_site().where, Device::cpu()});
    call.function(ir::each(copies, [](const ir::Storage& copy) { return copy.data(); }));
  }

  static void drive(const Launch&, const std::vector<Stages>&) { ir::unreachable("in a stretch"); }

  const LoadedPlan& loaded_;
  Gpu& gpu_;
  std::span<std::byte* const> externals_;
  ir::Storage arena_;
  std::vector<std::int64_t> trips_;  // how many each Loop around the present step has made
};

}  // namespace

void run_plan(const LoadedPlan& loaded, std::span<std::byte* const> buffers) {
  Run(loaded, buffers).perform(loaded.stages);
}

}  // namespace weft::backends::cuda
