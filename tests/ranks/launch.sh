#!/usr/bin/env bash
# Usage: launch.sh RANKS PROGRAM [ARGUMENTS]. Open MPI's mpirun, on this machine alone, as any user.
exec timeout 600 mpirun --allow-run-as-root --oversubscribe --bind-to none \
  --mca mpi_yield_when_idle 1 --mca btl self,tcp --mca btl_tcp_if_include lo --mca pml ob1 \
  --mca oob_tcp_if_include lo -n "$@"
