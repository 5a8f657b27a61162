// Forward-mode differentiation, from IR to IR.
#pragma once

#include <cstdint>

#include "transforms/src/jvp/zeros.h"

namespace weft::transforms {

/// What will become of the tangents. Only a custom_vjp cares: for a graph that will be transposed,
/// it leaves a kTranspose, which cannot be run.
enum class Purpose : std::uint8_t { kRun, kTranspose };

/// (params..., the flagged params' tangents...) -> (results..., their nonzero tangents...)
DerivativeGraph jvp(const ir::GraphPtr& graph, const ir::Mask& nonzero_params, Purpose purpose);

/// Values, and a tangent for each; see zeros.h.
struct Duals {
  ir::Arrays primals, tangents;
};

/// Applies the jvp of `graph` as one equation of `op`, which is kCall or kRemat.
Duals call_jvp(ir::Op op, const ir::GraphPtr& graph, const Duals& in, Purpose purpose);

}  // namespace weft::transforms
