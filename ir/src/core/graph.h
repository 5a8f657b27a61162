// The IR: a closed, typed, immutable function in which each value is assigned once.
#pragma once

#include <weft/error.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <type_traits>
#include "ir/src/core/lists.h"
#include "ir/src/core/primitive.h"

namespace weft::ir {

/// A value's number. Parameters come first, then each equation's outputs in order.
using Var = int;
using Vars = std::vector<Var>;

struct Origin;

struct Equation : Primitive {
  Vars inputs;
  Vars outputs;
  Location where;
  std::shared_ptr<const Origin> origin;  // null for most; see origin.h
};

/// A 128-bit structural hash: XXH3, chained. Caches take equal fingerprints for equal programs.
struct Fingerprint {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  void mix(std::uint64_t word);
  void mix(std::string_view bytes);
  void mix(const Fingerprint& other);
  void mix(const Type& type);
  void mix(const Primitive& primitive);
  template <class T>
  void mix(const std::vector<T>& list) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      mix(std::string_view(reinterpret_cast<const char*>(list.data()), list.size() * sizeof(T)));
    } else {
      mix(list.size());
      for (const T& item : list) mix(item);
    }
  }

  bool operator==(const Fingerprint&) const = default;
  template <class H>
  friend H AbslHashValue(H state, const Fingerprint& f) {  // NOLINT(readability-identifier-naming)
    return H::combine(std::move(state), f.low);
  }
};

struct Graph {
  int num_params = 0;
  Types types;  // of every Var
  std::vector<Equation> equations;
  Vars results;
  Fingerprint fingerprint;  // ignores source locations and origins
  Fingerprint provenance;   // of those alone
  int depth = 0;            // of bodies inside bodies
  /// At any depth. The fingerprint then holds a number that means nothing to another process.
  bool has_extension = false;
  bool has_effects = false;    // running it may run an effect
  bool holds_effects = false;  // that, or differentiating it may, through a custom rule

  Types param_types() const { return sublist(types, 0, num_params); }
  Types result_types() const { return pick(types, results); }
};

/// Whether it is an effect or has a body that does, in the two senses that a Graph has.
bool has_effects(const Primitive& primitive);
bool holds_effects(const Primitive& primitive);

/// Freezes a graph whose Vars are in any order: drops the equations that no result or effect needs,
/// renumbers, and hashes. `params` replaces `graph.num_params`.
GraphPtr finish(Graph graph, const Vars& params);

/// For each Var, whether one of `roots` is computed from it. Equations count as wholes.
Mask needed_by(const Graph& graph, const Vars& roots);

/// As `needed_by`, for the graph's results and its effects.
Mask needed_to_run(const Graph& graph);

/// For each Var, the equation that defines it; null for a parameter.
std::vector<const Equation*> definitions(const Graph& graph);

/// For each Var, how many operands and results it is.
std::vector<int> use_counts(const Graph& graph);

/// The text form. Bodies are printed once each, before their first use.
std::string print(const Graph& graph);

}  // namespace weft::ir
