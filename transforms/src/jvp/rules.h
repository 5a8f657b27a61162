// The jvp rules. Each may assume that some input has a tangent, and records equations that are
// linear in the tangents.
#pragma once

#include "ir/src/core/diagnostics.h"
#include "ir/src/ops/slopes.h"
#include "transforms/src/jvp/jvp.h"

namespace weft::transforms {

/// Records the equations of the jvp of `graph` in the current trace.
Duals inline_jvp(const ir::GraphPtr& graph, const Duals& in, Purpose purpose);

/// Sorts the results of a jvp's graph back into pairs.
Duals unpack(const ir::Arrays& packed, const ir::Mask& nonzero);
/// The primals, and then the flagged tangents, materialized.
ir::Arrays pack(const Duals& values, const ir::Mask& flags);

// A first-order rule is given the output `y`, which is inexact, and returns its tangent.
Array jvp_map(const ir::MapAttrs& attrs, const Duals& in, const Array& y);
Array jvp_reduce(const ir::ReduceAttrs& attrs, const Array& x, const Array& dx, const Array& y);
Array jvp_dot(const ir::DotAttrs& attrs, const Duals& in, Purpose purpose);
Array jvp_collective(const ir::CollectiveAttrs& attrs, const Duals& in, const Array& y);

Duals jvp_scan(const ir::Primitive& loop, const Duals& in, Purpose purpose);
Duals jvp_while(const ir::Primitive& loop, const Duals& in, Purpose purpose);
Duals jvp_associative_scan(const ir::Primitive& loop, const Duals& in, Purpose purpose);
Duals jvp_cond(const ir::Primitive& cond, const Duals& in, Purpose purpose);
Duals jvp_composite(const ir::Primitive& p, const Duals& in, Purpose purpose);
Duals jvp_custom(const ir::Primitive& call, const Duals& in, Purpose purpose);

}  // namespace weft::transforms
