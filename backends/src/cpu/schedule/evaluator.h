// Emits the nodes of a nest at points of the current tile.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <tuple>
#include <vector>

#include "backends/src/cpu/schedule/schedule.h"
#include "backends/src/kernel/builder.h"

namespace weft::backends::cpu {

/// A run of lanes, relative to the corner of the tile and the reduced coordinates.
struct Site {
  int row = 0;
  int column = 0;
  int lanes = 1;
  std::int64_t term = 0;  // along the last reduced axis
  bool along = false;     // the lanes follow that axis, and not the tile's vector axis

  bool operator==(const Site&) const = default;
};

/// Remembers what it has emitted, so it must not outlive the block that it was made in.
class Evaluator {
 public:
  Evaluator(KernelBuilder& builder, const FlatNest& nest, const Schedule& schedule,
            std::vector<Term> corner);

  KernelBuilder& builder() const { return builder_; }
  const FlatNest& nest() const { return nest_; }
  /// One for the terms of a reduction, from these reduced coordinates on.
  Evaluator at_terms(std::vector<Term> reduced) const;

  /// The site without the directions in which the node is constant. Its value there has that many
  /// lanes.
  Site essential(int node, Site site) const;
  /// The essential sites among these, each once.
  std::vector<Site> distinct(int node, const std::vector<Site>& sites) const;
  Term value(int node, const Site& site);
  /// Supplies a reduction's value at an essential site.
  void set(int node, const Site& site, Term value);
  /// Applies the node's op once, to its operands at all these sites joined.
  void apply_abreast(int node, const std::vector<Site>& sites);
  /// Loads all the `rows` at `site`'s columns by turning runs of them, if the load has such runs.
  void load_rows(int node, const Site& site, int rows);
  void store(int target, const Site& site, Term value);
  /// Stores the values of all the rows at `site`'s columns, which are adjacent in memory.
  void store_rows(int target, const Site& site, const std::vector<Term>& rows);
  /// Prefetches a tile's width of a load from `site` on, if that is contiguous.
  void prefetch(const Node& load, Site site, std::int64_t bytes_ahead = 0);

 private:
  struct Access {
    Term offset;
    std::int64_t stride;
  };

  Term with_lanes(Term x, int lanes);
  std::array<Term, 2> evens_and_odds(Term first, Term second);
  Access locate(const Node& leaf, const Site& site);
  Term compute(const Node& node, const Site& site);
  void compute_guarded(int number, const Site& site);

  KernelBuilder& builder_;
  const FlatNest& nest_;
  const Schedule& schedule_;
  std::vector<Term> corner_, reduced_;
  int open_guard_ = -1;
  absl::flat_hash_map<std::tuple<int, int, int, int, std::int64_t>, Term> values_;
};

/// Emits a reduction's loops, and sets its value at each of `sites`.
void emit_reduction(Evaluator& evaluator, int node, const ReductionSchedule& schedule,
                    const std::vector<Site>& sites);

}  // namespace weft::backends::cpu
