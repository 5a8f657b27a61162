// Ranks from MPI, for `on_ranks`. Link weft::mpi.
//
// Every rank of a communicator must make its first call of these at the same point. That call also
// lowers the thread count to the rank's share of its machine, unless one has been chosen.
#pragma once

#include <mpi.h>
#include <weft/ranks.h>

namespace weft::mpi {

/// All the job's processes: just this one, if no launcher started it. Unless the host has started
/// MPI, this does. MPI then ends at exit, and an exit status other than 0 ends the whole job.
WEFT_API Ranks world();

/// The processes of the host's communicator, until it is freed. weft talks on a duplicate.
WEFT_API Ranks ranks_of(MPI_Comm communicator);

}  // namespace weft::mpi
