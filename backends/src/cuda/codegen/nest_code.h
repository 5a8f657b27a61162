// A nest as kernel IR, from the point of view of one thread of its team.
#pragma once

#include <string>
#include <vector>

#include "backends/src/cuda/codegen/mapping.h"
#include "backends/src/cuda/codegen/point.h"
#include "backends/src/plan/kernel.h"

namespace weft::backends::cuda {

/// Members in different warps join their sums through `exchange`, an array in shared memory that is
/// the pointer after the nest's own. No barrier follows the stores.
std::vector<Instruction> nest_code(const FlatNest& nest, const Team& team, const Mapping& mapping,
                                   const Access& access);

/// Fills the arrays in which the nest's own code will find these `loads`.
std::vector<Instruction> holding_code(const FlatNest& nest, const Team& team,
                                      const Mapping& mapping, const Access& access,
                                      const std::vector<int>& loads);

bool uses_exchange(const std::vector<Instruction>& code);
std::string exchange_declaration(const Team& team);

}  // namespace weft::backends::cuda
