// Starting and ending MPI, and the Communicator that is kept with each of the host's.
#include <sched.h>
#include <unistd.h>
#include <weft/mpi.h>
#include <weft/settings.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <utility>

#include "mpi/src/communicator.h"

namespace weft::mpi {
namespace {

using CommunicatorPtr = std::shared_ptr<Communicator>;

struct State {
  std::recursive_mutex mutex;
  int key = MPI_KEYVAL_INVALID;  // of an attribute by which MPI says that a communicator is freed
  std::map<MPI_Comm, CommunicatorPtr> open;
  int last_number = detail::Transport::kAlone;
  pid_t starter = 0;
};

/// Never destroyed, as it is used during exit.
State& state() {
  static State& only = *new State;
  return only;
}

/// MPI_Finalize begins by freeing MPI_COMM_SELF, while all else still works.
int on_free(MPI_Comm freed, int /*key*/, void* /*value*/, void* /*extra*/) {
  const std::lock_guard lock(state().mutex);
  std::vector<CommunicatorPtr> leaving;
  std::erase_if(state().open, [&](const auto& entry) {
    if (freed != MPI_COMM_SELF && entry.first != freed) return false;
    leaving.push_back(entry.second);
    return true;
  });
  std::ranges::sort(leaving, {}, &Communicator::number);
  if (!leaving.empty()) Communicator::close(leaving);
  return MPI_SUCCESS;
}

bool ask(int (*question)(int*)) {
  int answer = 0;
  question(&answer);
  return answer != 0;
}

int ask(int (*question)(MPI_Comm, int*), MPI_Comm communicator) {
  int answer = 0;
  question(communicator, &answer);
  return answer;
}

void end_mpi(int status, void* /*extra*/) {
  if (getpid() != state().starter || ask(MPI_Finalized)) return;
  std::fflush(nullptr);
  // The others may be waiting for this rank, and some launchers would let them.
  if (status != 0 && ask(MPI_Comm_size, MPI_COMM_WORLD) > 1) MPI_Abort(MPI_COMM_WORLD, status);
  MPI_Finalize();
}

void start_mpi() {
  if (ask(MPI_Finalized)) throw Error("MPI has been finalised, and cannot be started again.");
  if (!ask(MPI_Initialized)) {
    int level = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
    state().starter = getpid();
    on_exit(end_mpi, nullptr);
  }
  if (state().key != MPI_KEYVAL_INVALID) return;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_free, &state().key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, state().key, nullptr);
}

/// Each core counts as a fraction for each of the ranks that may run on it.
void share_cores(MPI_Comm machine) {
  cpu_set_t own;
  if (sched_getaffinity(0, sizeof own, &own) != 0) CPU_ZERO(&own);
  std::vector<int> users(CPU_SETSIZE);
  for (int core = 0; core < CPU_SETSIZE; ++core) users[core] = CPU_ISSET(core, &own) ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, users.data(), CPU_SETSIZE, MPI_INT, MPI_SUM, machine);
  double share = 1e-6;  // so that thirds add up to a whole
  for (int core = 0; core < CPU_SETSIZE; ++core)
    share += CPU_ISSET(core, &own) ? 1.0 / users[core] : 0;
  detail::share_cores(static_cast<int>(share), ask(MPI_Comm_size, machine));
}

CommunicatorPtr duplicate(MPI_Comm theirs) {
  int is_inter = 0;
  if (theirs == MPI_COMM_NULL || (MPI_Comm_test_inter(theirs, &is_inter), is_inter != 0))
    throw Error("ranks_of: the communicator is MPI_COMM_NULL, or an intercommunicator.");
  MPI_Comm own = MPI_COMM_NULL, machine = MPI_COMM_NULL;
  MPI_Comm_dup(theirs, &own);
  MPI_Comm_set_errhandler(own, MPI_ERRORS_ARE_FATAL);
  MPI_Allreduce(MPI_IN_PLACE, &state().last_number, 1, MPI_INT, MPI_MAX, own);
  MPI_Comm_split_type(own, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  share_cores(machine);
  const int local_rank = ask(MPI_Comm_rank, machine);
  MPI_Comm_free(&machine);
  return std::make_shared<Communicator>(own, ++state().last_number, ask(MPI_Comm_rank, own),
                                        ask(MPI_Comm_size, own), local_rank);
}

}  // namespace

Ranks world() { return ranks_of(MPI_COMM_WORLD); }

Ranks ranks_of(MPI_Comm communicator) {
  const std::lock_guard lock(state().mutex);
  start_mpi();
  if (communicator == MPI_COMM_SELF) return {};
  if (!state().open.contains(communicator)) {
    detail::add_transport(state().open[communicator] = duplicate(communicator));
    MPI_Comm_set_attr(communicator, state().key, nullptr);
  }
  return Ranks(state().open.at(communicator));
}

}  // namespace weft::mpi
