#include "mpi/src/communicator.h"

#include <cstdio>
#include <cstdlib>

#include "mpi/src/messages.h"

namespace weft::mpi {

Communicator::Communicator(MPI_Comm own, int number, int rank, int size, int local_rank)
    : Transport(number, rank, size, local_rank), own_(own) {
  int level = MPI_THREAD_SINGLE;
  MPI_Query_thread(&level);
  may_use_thread_ = level == MPI_THREAD_MULTIPLE;
}

void Communicator::answer(const Roll& own, MPI_Request& request) {
  roll_ = own;
  MPI_Iallreduce(MPI_IN_PLACE, &roll_, sizeof roll_ / sizeof(std::int64_t), MPI_INT64_T, MPI_MAX,
                 own_, &request);
}

std::string Communicator::call_roll(std::uint64_t program) {
  const auto half = [](std::uint64_t bits) { return static_cast<std::int64_t>(bits >> 1); };
  MPI_Request request = MPI_REQUEST_NULL;
  answer({half(program), half(~program)}, request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (roll_.left >= 0) {
    return "rank " + std::to_string(roll_.left) +
           " has finished, so it will never run this program.\n"
           "  Every rank must make the same calls, in the same order.";
  }
  if (roll_.program == half(program) && roll_.complement == half(~program)) return {};
  return "the ranks have traced different programs.\n"
         "  They must call the same function, with the same shapes, dtypes and C++ numbers in it, "
         "all on\n"
         "  CPUs or all on GPUs. Take a rank's position from axis_index, or pass it as an "
         "argument.";
}

// All at once, as a rank that is still at work may call the roll of any of them.
void Communicator::close(const std::vector<std::shared_ptr<Communicator>>& leaving) {
  std::vector<MPI_Request> requests(leaving.size());
  const auto say_so = [&](std::size_t i) {
    leaving[i]->answer({.left = leaving[i]->rank}, requests[i]);
  };
  for (std::size_t i = 0; i < leaving.size(); ++i) {
    detail::remove_transport(leaving[i]->number);
    leaving[i]->sender_ = {};
    say_so(i);
  }
  for (int i = 0;;) {
    MPI_Waitany(static_cast<int>(requests.size()), requests.data(), &i, MPI_STATUS_IGNORE);
    if (i == MPI_UNDEFINED) break;
    if (leaving[i]->roll_.program >= 0) say_so(i);
  }
  for (const auto& communicator : leaving) MPI_Comm_free(&communicator->own_);
}

void Communicator::exchange(const detail::Message& message) {
  wait(0);
  send(message, own_);
}

void Communicator::start(const detail::Message& message) {
  if (!may_use_thread_) return send(message, own_);
  if (!sender_.joinable())
    sender_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
  const std::lock_guard lock(mutex_);
  started_.push_back(message);
  changed_.notify_all();
}

void Communicator::wait(std::int64_t spared) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return std::ssize(started_) <= spared; });
}

void Communicator::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !started_.empty(); })) {
    const detail::Message message = started_.front();
    lock.unlock();
    send(message, own_);
    lock.lock();
    started_.pop_front();
    changed_.notify_all();
  }
}

void Communicator::end_job(const std::string& reason) {
  std::fprintf(stderr, "rank %d: %s\n", rank, reason.c_str());
  std::fflush(nullptr);
  MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace weft::mpi
