#include <weft/call_into.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <utility>

#include "backends/src/cuda/codegen/device_plan.h"
#include "ir/src/array/elements.h"
#include "ir/src/array/placement.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/user_function.h"
#include "runtime/src/caches/compilation.h"
#include "runtime/src/jit/launch.h"

namespace weft::runtime {

using namespace backends;

namespace {

/// Addresses are compared without regard to devices, since CUDA gives them all one address space.
struct Range {
  Range(const void* data, const Type& type)
      : begin(reinterpret_cast<std::uintptr_t>(data)), end(begin + type.bytes()) {}

  std::uintptr_t begin;
  std::uintptr_t end;
};

/// The destinations that hold any bytes, in order of address.
class Layout {
 public:
  void add(Range range, int result) {
    if (range.begin == range.end) return;
    const std::vector<int> others = overlapping(range);
    if (!others.empty()) ir::fail("destinations ", others[0], " and ", result, " overlap.");
    by_end_.emplace(range.end, Entry{range.begin, result});
  }

  std::vector<int> overlapping(Range range) const {
    std::vector<int> results;
    for (auto next = by_end_.upper_bound(range.begin);
         next != by_end_.end() && next->second.begin < range.end; ++next) {
      results.push_back(next->second.result);
    }
    return results;
  }

 private:
  struct Entry {
    std::uintptr_t begin;
    int result;
  };

  std::map<std::uintptr_t, Entry> by_end_;
};

Layout checked_layout(const std::vector<Destination>& destinations, const ir::Types& results) {
  if (destinations.size() != results.size()) {
    ir::fail("the function returns ", results, ", but there are ", destinations.size(),
             " destinations.\n  Give one for each leaf of the result, in order.");
  }
  Layout layout;
  for (int i = 0; i < ir::count(results); ++i) {
    const Destination& to = destinations[i];
    if (to.dtype != results[i].dtype || to.size != results[i].size()) {
      ir::fail("result ", i, " is ", results[i], ", but its destination holds ", to.size,
               " elements of ", to.dtype, ".");
    }
    if (to.data == nullptr && to.size > 0) ir::fail("destination ", i, " is a null pointer.");
    ir::accelerator_for(to.device);  // throws if there is no such device
    layout.add({to.data, results[i]}, i);
  }
  return layout;
}

/// For each result, whether its destination is memory that the program reads.
ir::Mask overlaps_input(const Layout& layout, const ir::Arrays& inputs, int num_results) {
  ir::Mask overlaps(num_results);
  for (const Array& x : inputs) {
    const ir::Value& value = ir::Value::of(x);
    if (value.type.size() == 0 || value.storage.data() == nullptr) continue;
    for (const int i : layout.overlapping({value.storage.data(), value.type})) overlaps[i] = true;
  }
  return overlaps;
}

bool kernels_can_write(const Destination& to, const ir::Accelerator* home) {
  const std::size_t alignment =
      home != nullptr ? cuda::kBufferAlignment : ir::alignment_of(to.dtype);
  return to.size > 0 && ir::accelerator_for(to.device) == home &&
         ir::is_aligned(to.data, alignment);
}

void copy_into(const Destination& to, const Array& result) {
  ir::Accelerator* const accelerator = ir::accelerator_for(to.device);
  const Array there = ir::moved_to(accelerator, result);
  const ir::Value& value = ir::Value::of(there);
  if (accelerator == nullptr) {
    std::memcpy(to.data, value.storage.data(), value.type.bytes());
  } else {
    accelerator->drain();
    accelerator->copy(static_cast<std::byte*>(to.data), value.storage.data(), value.type.bytes());
    accelerator->synchronize();
  }
}

void launch_into(const Compilation& compiled, const ir::Arrays& arguments,
                 const std::vector<Destination>& destinations) {
  const auto& [graph, captures] = compiled.traced;
  const ir::Types types = graph->result_types();
  const int num_leaves = compiled.num_leaves;
  const ir::Mask is_read =
      overlaps_input(checked_layout(destinations, ir::sublist(types, 0, num_leaves)),
                     ir::join(captures, arguments), num_leaves);
  ir::Accelerator* const home = compiled.executable->accelerator();

  ir::Arrays outputs(types.size());
  for (int i = 0; i < num_leaves; ++i) {
    const bool is_aliased = !compiled.aliases.empty() && compiled.aliases[i] >= 0;
    if (is_aliased || is_read[i] || !kernels_can_write(destinations[i], home)) continue;
    outputs[i] = ir::borrowed_array(types[i], destinations[i].data, nullptr, home);
  }
  outputs = launch(*compiled.executable, captures, arguments, types, compiled.aliases,
                   std::move(outputs));

  for (int i = 0; i < num_leaves; ++i) {
    const bool is_there = ir::Value::of(outputs[i]).storage.data() == destinations[i].data;
    if (!is_there && destinations[i].size > 0) copy_into(destinations[i], outputs[i]);
  }
}

}  // namespace
}  // namespace weft::runtime

namespace weft {

void detail::call_into(const Program& program, Leaves arguments,
                       const std::vector<Destination>& destinations) {
  const ir::OpScope scope("call_into", {});
  if (ir::is_tracing()) {
    ir::fail("inside a trace there are no values to write yet.\n  Call the function as usual.");
  }
  const runtime::Compilation& compiled = runtime::Compilation::of(program);
  runtime::launch_into(compiled, ir::arguments_for(compiled.traced, std::move(arguments)),
                       destinations);
}

}  // namespace weft
