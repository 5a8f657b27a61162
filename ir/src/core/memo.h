// The process-wide memory of what passes have made of graphs.
#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <string_view>
#include <type_traits>

#include "ir/src/core/graph.h"

namespace weft::ir {

std::shared_ptr<const void> memoize_erased(
    std::string_view pass, Fingerprint key,
    absl::FunctionRef<std::shared_ptr<const void>()> compute);

/// Returns `compute()`, or what it returned earlier for the same pass, graph and `options`:
/// integers, bools, Types and lists of them. A pass must always give the same C++ type, and hold no
/// Array in it. No lock is held while computing.
template <class Compute, class... Options>
auto memoize(std::string_view pass, const Graph& graph, Compute&& compute,
             const Options&... options) {
  using Result = std::invoke_result_t<Compute>;
  Fingerprint key = graph.fingerprint;
  key.mix(graph.provenance);  // so that an error or a profile never cites another function's lines
  (key.mix(options), ...);
  const auto erased = memoize_erased(pass, key, [&]() -> std::shared_ptr<const void> {
    return std::make_shared<const Result>(compute());
  });
  return Result(*static_cast<const Result*>(erased.get()));
}

void clear_memoized();

}  // namespace weft::ir
