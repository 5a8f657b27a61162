#include "gpt2/job.h"

#ifdef GPT2_WITH_MPI
#include <weft/mpi.h>

weft::Ranks gpt2::job_ranks() { return weft::mpi::world(); }
#else
weft::Ranks gpt2::job_ranks() { return {}; }
#endif
