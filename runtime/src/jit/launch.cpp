#include "runtime/src/jit/launch.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "backends/src/cuda/codegen/device_plan.h"
#include "ir/src/array/device.h"
#include "ir/src/array/placement.h"
#include "ir/src/trace/number.h"

namespace weft::runtime {

using namespace backends;

namespace {

constexpr std::size_t kMaxBuffersOnStack = 256;

ir::Fingerprint hash_of(const Type& type) {
  ir::Fingerprint hash;
  hash.mix(type);
  return hash;
}

/// An array with the memory of `donor`, which is left with none.
Array take_over(const Array& donor) {
  ir::Value& value = ir::Value::of(donor);
  value.mirrors.clear();
  return ir::Value::wrap({value.type, std::move(value.storage)});
}

/// Undoes `take_over`, if that is how `output` was made.
void give_back(const Array& output, const Array& donor) {
  ir::Storage& storage = ir::Value::of(donor).storage;
  if (storage.data() == nullptr) storage = std::move(ir::Value::of(output).storage);
}

bool can_take_over(const Array& donor, const ir::Accelerator* home) {
  const ir::Storage& storage = ir::Value::of(donor).storage;
  // The handles on a number do not count all the owners of its memory.
  return !ir::is_number(donor) && ir::Value::owners(donor) <= 2 && storage.accelerator() == home &&
         !storage.is_borrowed();
}

bool is_lent_on_gpu(const Array& x) {
  const ir::Storage& storage = ir::Value::of(x).storage;
  return storage.is_borrowed() && storage.accelerator() != nullptr;
}

std::byte* address_of(const Array& x) { return ir::Value::of(x).storage.data(); }

/// `x` where a GPU's kernels can read it. Only borrowed memory can be misaligned.
Array readable_on(ir::Accelerator& home, const Array& x) {
  const Array there = ir::mirrored_on(&home, x);
  const auto address = reinterpret_cast<std::uintptr_t>(address_of(there));
  return address % cuda::kBufferAlignment == 0 ? there : ir::copy_to(&home, there);
}

}  // namespace

Aliases pair_donations(const ir::Graph& graph, const ir::Mask& donated) {
  absl::flat_hash_map<ir::Fingerprint, std::vector<int>> unpaired;  // by type, the first on top
  for (int result = ir::count(graph.results) - 1; result >= 0; --result) {
    unpaired[hash_of(graph.types[graph.results[result]])].push_back(result);
  }
  Aliases aliases;
  for (const int param : ir::filter(ir::range(0, graph.num_params), donated)) {
    std::vector<int>& candidates = unpaired[hash_of(graph.types[param])];
    if (candidates.empty()) continue;
    aliases.resize(graph.results.size(), -1);
    aliases[candidates.back()] = param;
    candidates.pop_back();
  }
  return aliases;
}

ir::Arrays launch(const Executable& executable, const ir::Arrays& captures,
                  const ir::Arrays& arguments, const ir::Types& results, const Aliases& aliases,
                  ir::Arrays outputs) {
  absl::InlinedVector<std::byte*, kMaxBuffersOnStack> buffers;
  buffers.reserve(captures.size() + arguments.size() + results.size());
  ir::Accelerator* const home = executable.accelerator();
  ir::Arrays copies;  // made for this call, and so to be kept until it is queued
  const auto add_input = [&](const Array& x) {
    if (home == nullptr) return buffers.push_back(ir::data_of(x));
    Array readable = readable_on(*home, x);
    buffers.push_back(address_of(readable));
    if (buffers.back() != address_of(x)) copies.push_back(std::move(readable));
  };
  for (const Array& x : captures) add_input(x);
  for (const Array& x : arguments) add_input(x);

  // Donors come last, so that running out of memory here does not cost the user an argument.
  const auto donor = [&](int i) -> const Array& {
    return arguments[aliases[i] - ir::count(captures)];
  };
  outputs.resize(results.size());
  for (int i = 0; i < ir::count(results); ++i) {
    if (ir::has_value(outputs[i])) continue;
    if (aliases.empty() || aliases[i] < 0) {
      outputs[i] = ir::allocate_on(home, results[i]);
    } else if (!can_take_over(donor(i), home)) {
      outputs[i] = ir::copy_to(home, donor(i));
    }
  }
  for (int i = 0; i < ir::count(aliases); ++i) {
    if (aliases[i] < 0) continue;
    if (!ir::has_value(outputs[i])) outputs[i] = take_over(donor(i));
    buffers[aliases[i]] = address_of(outputs[i]);
  }

  for (const Array& x : outputs) buffers.push_back(address_of(x));
  // Its lender may have work queued on such memory, and may queue more once this call returns.
  const bool shares_memory =
      home != nullptr &&
      std::ranges::any_of(ir::join(captures, arguments, outputs), is_lent_on_gpu);
  if (shares_memory) home->drain();
  try {
    executable.run(buffers);
  } catch (const NotStarted& refusal) {
    for (int i = 0; i < ir::count(aliases); ++i) {
      if (aliases[i] >= 0) give_back(outputs[i], donor(i));
    }
    throw Error(refusal.what());  // to a program whose kernel made this call, it has started
  }
  if (shares_memory) home->synchronize();
  return outputs;
}

}  // namespace weft::runtime
