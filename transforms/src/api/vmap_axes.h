// Reading the axes that a user gave to vmap. These throw for a mistake.
#pragma once

#include <weft/vmap.h>

#include "transforms/src/batch/batch.h"

namespace weft::transforms {

/// One for each leaf of the call's arguments.
BatchAxes input_axes(const detail::FlatCall& call, const std::vector<MappedAxis>& given);

/// The length of the mapped axes, which must agree with each other and with `size`.
std::int64_t batch_size(const detail::FlatCall& call, const BatchAxes& axes,
                        std::optional<std::int64_t> size);

/// Where the user wants each result's batch axis. `found` is where the rules left it.
BatchAxes output_axes(const detail::MappedResult& result, const std::vector<MappedAxis>& given,
                      const ir::Types& example, const BatchAxes& found);

}  // namespace weft::transforms
