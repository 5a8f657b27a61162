#pragma once

#include <mpi.h>
#include <weft/detail/transport.h>

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace weft::mpi {

/// MPI moves a nonblocking collective along only inside its own calls, so a thread sends the
/// messages that are to overlap work. If the host's MPI does not allow one, nothing overlaps.
class Communicator final : public detail::Transport {
 public:
  /// Takes `own`, which nothing else uses.
  Communicator(MPI_Comm own, int number, int rank, int size, int local_rank);

  /// Frees them. Until each rank has done the same, it answers their roll calls to say so.
  static void close(const std::vector<std::shared_ptr<Communicator>>& leaving);

  std::string call_roll(std::uint64_t program) override;
  void exchange(const detail::Message& message) override;
  void start(const detail::Message& message) override;
  void wait(std::int64_t spared) override;
  [[noreturn]] void end_job(const std::string& reason) override;

 private:
  /// What the ranks take the maximum of.
  struct Roll {
    std::int64_t program = -1, complement = -1;  // not negative, from a rank that has not left
    std::int64_t left = -1;                      // a rank that has
  };

  void answer(const Roll& own, MPI_Request& request);
  void serve(const std::stop_token& stop);

  MPI_Comm own_;
  Roll roll_;
  bool may_use_thread_ = false;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<detail::Message> started_;
  std::jthread sender_;
};

}  // namespace weft::mpi
