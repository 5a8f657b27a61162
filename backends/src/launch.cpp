#include "backends/src/launch.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <cstring>
#include <utility>

namespace weft::backends {
namespace {

constexpr std::size_t kMaxBuffersOnStack = 256;

ir::Fingerprint hash_of(const Type& type) {
  ir::Fingerprint hash;
  hash.mix(type);
  return hash;
}

/// An array with the elements of `donor`, which the program may overwrite.
Array take_over(const Array& donor) {
  ir::Value& value = ir::Value::of(donor);
  if (ir::Value::owners(donor) <= 2) return ir::Value::wrap({value.type, std::move(value.storage)});
  Array copy = ir::allocate(value.type);
  std::memcpy(ir::data_of(copy), value.storage.data(), value.type.bytes());
  return copy;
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
  for (const Array& x : captures) buffers.push_back(ir::data_of(x));
  for (const Array& x : arguments) buffers.push_back(ir::data_of(x));

  // Donors come last, so that running out of memory here does not cost the user an argument.
  outputs.resize(results.size());
  for (int i = 0; i < ir::count(results); ++i) {
    if (aliases.empty() || aliases[i] < 0) outputs[i] = ir::allocate(results[i]);
  }
  for (int i = 0; i < ir::count(aliases); ++i) {
    if (aliases[i] < 0) continue;
    outputs[i] = take_over(arguments[aliases[i] - ir::count(captures)]);
    buffers[aliases[i]] = ir::data_of(outputs[i]);
  }

  for (const Array& x : outputs) buffers.push_back(ir::data_of(x));
  executable.run(buffers);
  return outputs;
}

}  // namespace weft::backends
