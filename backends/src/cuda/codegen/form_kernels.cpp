#include "backends/src/cuda/codegen/form_kernels.h"

#include <absl/container/flat_hash_map.h>

#include <set>
#include <utility>

#include "backends/src/cuda/codegen/attention/attention.h"
#include "backends/src/cuda/codegen/group_steps.h"
#include "backends/src/cuda/codegen/kernel_source.h"
#include "backends/src/cuda/codegen/tile_memory.h"
#include "backends/src/cuda/codegen/totals.h"
#include "backends/src/plan/launch_note.h"
#include "backends/src/plan/routines.h"
#include "backends/src/plan/steps.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends::cuda {
namespace {

using Kind = Group::Kind;

/// What fits in a kernel's 4,096 bytes of parameters.
constexpr std::size_t kMaxPointers = 512;

/// No fewer than the pointers that a kernel takes for these steps.
std::size_t count_pointers(const Block& steps, const Setting& setting) {
  absl::flat_hash_map<int, std::set<Shape>> rows;
  for_each_step(steps, [&](const Step& step) {
    for (Address address : addresses_of(step)) {
      address.strides.resize(setting.depth);
      rows[address.buffer].insert(address.strides);
    }
  });
  for (const int buffer : private_buffers(steps, setting)) rows.erase(buffer);
  std::size_t pointers = 1;  // to the private buffers that lie in global memory
  for (const auto& [buffer, strides] : rows) pointers += strides.size();
  return pointers;
}

/// For people to read: the same steps, with nests that belong to no kernel.
void forget_numbers(Block& block) {
  for (Step& step : block) {
    if (auto* launch = std::get_if<Launch>(&step.action)) launch->kernel = -1;
    for (Block* inner : blocks_of(step)) forget_numbers(*inner);
  }
}

std::shared_ptr<const LaunchNote> note_on(const Group& group, const KernelSource& kernel,
                                          const Setting& setting) {
  Block steps = ir::join(group.steps, group.riders);
  const auto* only = std::get_if<Launch>(&steps[0].action);
  if (steps.size() == 1 && only != nullptr) {
    LaunchNote note = *only->note;
    note.work.bytes_read /= kernel.sampling;
    return std::make_shared<const LaunchNote>(std::move(note));
  }
  const auto [read, written] = global_traffic(steps, kernel, setting);
  forget_numbers(steps);
  return std::make_shared<const LaunchNote>(
      LaunchNote{.work = {read, written}, .inside = std::move(steps)});
}

/// From its parameters to its end.
std::string definition_of(const KernelSource& kernel) {
  std::string text = "(";
  for (int i = 0; i < ir::count(kernel.restricted); ++i) {
    text += ir::cat(i > 0 ? ", " : "", "u8* ", kernel.restricted[i] ? "__restrict__ " : "", "p", i);
  }
  return ir::cat(text, ") {\n", kernel.body, "}\n");
}

class KernelFormer {
 public:
  KernelFormer(NestPlan nests, const CompileOptions& options)
      : nests_(std::move(nests)), options_(options), uses_(nests_.plan.buffers.size()) {
    for_each_step(nests_.plan.main, [&](const Step& step) {
      for (const Address& address : addresses_of(step)) ++uses_[address.buffer];
    });
  }

  DevicePlan run() && {
    nests_.plan.main = form(std::move(nests_.plan.main), 0);
    return {std::move(nests_.plan), std::move(kernels_), has_attention_};
  }

 private:
  Block form(Block steps, int depth) {
    Block formed;
    for (Group& group : group_steps(std::move(steps), nests_.nests, options_.eager_passes)) {
      add(std::move(group), {nests_, uses_, depth, options_.reuse_buffers}, formed);
    }
    return formed;
  }

  void add(Group group, const Setting& setting, Block& formed) {
    Step& first = group.steps[0];
    const auto* call = std::get_if<LibraryCall>(&first.action);
    if (call != nullptr && call->name != Gemm::kName && call->name != Exchange::kName) {
      has_attention_ = true;
      for (auto& [kernel, note] : attention_kernels(*call, nests_.plan)) {
        note.lines = {first.where};
        formed.push_back({Launch{number_of(kernel), kernel.arguments,
                                 std::make_shared<const LaunchNote>(std::move(note))},
                          first.where});
      }
      return;
    }
    if (group.kind == Kind::kHost) {
      const int inside = setting.depth + (std::holds_alternative<Loop>(first.action) ? 1 : 0);
      for (Block* block : blocks_of(first)) *block = form(std::move(*block), inside);
      return formed.push_back(std::move(first));
    }
    const auto* nest = group.steps.size() == 1 ? std::get_if<Launch>(&first.action) : nullptr;
    const std::size_t own =
        nest != nullptr ? nest->arguments.size() : count_pointers(group.steps, setting);
    if (own + count_pointers(group.riders, setting) > kMaxPointers) {
      for (Group& part : divided(std::move(group))) add(std::move(part), setting, formed);
      return;
    }
    KernelSource kernel = nest != nullptr ? wide_kernel(*nest, nests_.nests[nest->kernel])
                                          : resident_kernel(group.steps, setting);
    if (!group.riders.empty()) kernel = with_riders(kernel, group.riders, setting);
    formed.push_back({Launch{number_of(kernel), kernel.arguments,
                             options_.annotate ? note_on(group, kernel, setting) : nullptr},
                      first.where});
  }

  /// Groups that do the same with fewer pointers each.
  static std::vector<Group> divided(Group group) {
    if (!group.riders.empty()) return {{group.kind, group.steps}, {Kind::kRow, group.riders}};
    const std::size_t half = group.steps.size() / 2;
    if (half == 0) return {{Kind::kHost, group.steps}};
    return {{Kind::kRow, ir::sublist(group.steps, 0, half)},
            {Kind::kRow, ir::sublist(group.steps, half)}};
  }

  int number_of(const KernelSource& kernel) {
    const std::string definition = definition_of(kernel);
    const auto [entry, is_new] = numbers_.emplace(
        ir::cat(kernel.blocks, " ", kernel.threads, definition), ir::count(kernels_));
    if (is_new) {
      const std::string name = ir::cat("kernel", kernels_.size());
      // With a multiprocessor to itself, a block has no reason to save registers.
      const std::string bounds =
          ir::cat(kernel.threads, kernel.blocks <= kCard.workers ? ", 1" : "");
      kernels_.push_back({name,
                          ir::cat("extern \"C\" __global__ void __launch_bounds__(", bounds, ") ",
                                  name, definition),
                          kernel.blocks, kernel.threads});
    }
    return entry->second;
  }

  NestPlan nests_;
  const CompileOptions& options_;
  std::vector<int> uses_;
  std::vector<DeviceKernel> kernels_;
  absl::flat_hash_map<std::string, int> numbers_;
  bool has_attention_ = false;
};

}  // namespace

DevicePlan form_kernels(NestPlan nests, const CompileOptions& options) {
  return KernelFormer(std::move(nests), options).run();
}

}  // namespace weft::backends::cuda
