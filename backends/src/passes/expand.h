// Passes that rewrite what no schedule handles in terms of what they all do.
//
// Each takes a graph whose calls are inlined, works inside bodies too, keeps the signature, and
// returns the same graph if it has nothing to do. Run them in this order, so that a complex running
// sum is seen as two real ones.
#pragma once

#include "backends/src/machine/vocabulary.h"

namespace weft::backends {

/// Turns each complex value into a pair of real arrays. Only the graph's own parameters and
/// results, and the operands and results of a kExtension or a kEffect, stay complex; only kReal,
/// kImag and kComplex touch those.
GraphPtr split_complex(const GraphPtr& graph);

/// Makes a scatter add in a wider dtype wherever Note [Accumulators] asks for one.
GraphPtr widen_scatters(const GraphPtr& graph);

/// Turns each kAssociativeScan into a kScan that combines once for each element.
GraphPtr expand_associative_scans(const GraphPtr& graph);

/// The axes of a scatter's windows that must run in order. One thread finishes each window before
/// the next, but several do not keep pace, so for them the inside of overlapping windows counts.
Mask serial_axes(const ir::IndexAttrs& attrs, const Shape& windows, bool has_threads);

/// The most that one thread does in order: windows of a scatter, elements of an associative scan,
/// comparisons for a rank. It may do more once there are `many_threads`.
struct SerialLimits {
  std::int64_t windows, elements, comparisons, many_threads;
};

/// Turns each kArgsort into code for one thread: counting for short rows, and a radix sort.
GraphPtr generate_sorts(const GraphPtr& graph);

// The rest are for a GPU, and go between the last two, in this order.

/// Widens a half type after its views and concatenations and not before, and has a product of such
/// values that is then rounded give the half type itself. No result changes.
GraphPtr keep_halves_narrow(const GraphPtr& graph);

/// Turns a scatter that adds windows nearly as large as its operand into a sum over those windows.
GraphPtr sum_scatters(const GraphPtr& graph);

/// Where a scatter would make a few threads apply many windows in order, sorts the windows by
/// position and combines those that collide, so that all can be written at once.
GraphPtr sort_scatters(const GraphPtr& graph, const SerialLimits& limits);

/// Where only a few of an argsort's first or last ranks are read, sorts little more than those.
GraphPtr shorten_sorts(const GraphPtr& graph, const SerialLimits& limits);

/// Turns each kArgsort into a merge sort in which every element finds its own place.
GraphPtr expand_sorts(const GraphPtr& graph, const SerialLimits& limits);

/// Turns a long kAssociativeScan into short ones that run side by side, and a scan of their totals.
GraphPtr chunk_associative_scans(const GraphPtr& graph, const SerialLimits& limits);

/// Does the same for a pullback, before calls are inlined; see Note [Pullbacks of associative
/// scans].
GraphPtr chunk_associative_pullbacks(const GraphPtr& graph, const SerialLimits& limits);

}  // namespace weft::backends
