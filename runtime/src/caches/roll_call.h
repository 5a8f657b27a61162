// Keeping ranks from waiting for ever for one that runs something else; see Note [Ranks].
#pragma once

#include <memory>
#include <vector>

#include "backends/src/machine/executable.h"

namespace weft::runtime {

/// Before each run, it checks that the other ranks of these transports are about to run the same
/// `program`. If the run then fails, it ends the job, as they are waiting for its messages.
std::shared_ptr<const backends::Executable> with_roll_call(
    std::shared_ptr<const backends::Executable> executable, const std::vector<int>& transports,
    const ir::Fingerprint& program);

}  // namespace weft::runtime
