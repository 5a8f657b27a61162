// Running a function in several processes, which are the lanes of a named axis.
#pragma once

#include <weft/detail/flat_call.h>
#include <weft/detail/transport.h>
#include <weft/device.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace weft {

/// Processes that run programs together. <weft/mpi.h> makes them of an MPI communicator.
class WEFT_API Ranks {
 public:
  /// This process on its own, which needs no MPI.
  Ranks();
  explicit Ranks(std::shared_ptr<detail::Transport> transport) : transport_(std::move(transport)) {}

  /// This process's position, from 0, and how many there are.
  int rank() const { return transport_->rank; }
  int size() const { return transport_->size; }

  /// The GPU that falls to this process when the ranks on its machine divide them, or else the CPU.
  Device device() const {
    const std::vector<Device> all = devices();
    return all.size() == 1
               ? all[0]
               : all[1 + static_cast<std::size_t>(transport_->local_rank) % (all.size() - 1)];
  }

  const detail::Transport& transport() const { return *transport_; }

 private:
  std::shared_ptr<detail::Transport> transport_;
};

namespace detail {
WEFT_API Leaves run_on_ranks(FlatCall& call, const Ranks& ranks, const std::string& axis_name,
                             Location where);
}

/// `f`, in which the ranks are the named axis of <weft/collectives.h>. Each rank calls it with its
/// own arguments, of the same types, and gets its own result: what one lane of a vmap would.
template <class F>
auto on_ranks(F f, Ranks ranks, std::string axis_name, Location where = Location::here()) {
  return detail::wrap(std::move(f), [ranks = std::move(ranks), axis_name = std::move(axis_name),
                                     where](auto& call, const auto&...) {
    return call.result(detail::run_on_ranks(call, ranks, axis_name, where));
  });
}

}  // namespace weft
