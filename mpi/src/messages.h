#pragma once

#include <mpi.h>
#include <weft/detail/transport.h>

#include <climits>
#include <cstdint>

namespace weft::mpi {

/// Does this rank's part. MPI counts in ints, so no call of it takes more than `most` elements in
/// all.
void send(const detail::Message& message, MPI_Comm communicator, std::int64_t most = INT_MAX / 8);

}  // namespace weft::mpi
