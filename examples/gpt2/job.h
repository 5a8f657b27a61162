#pragma once

#include <weft/ranks.h>

namespace gpt2 {

/// The processes that train together: those that mpirun started, if the build has MPI.
weft::Ranks job_ranks();

}  // namespace gpt2
