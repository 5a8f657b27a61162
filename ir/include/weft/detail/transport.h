// What weft asks of a library that joins processes. <weft/mpi.h> has the one for MPI.
#pragma once

#include <weft/type.h>

#include <cstdint>
#include <memory>
#include <string>

namespace weft::detail {

/// One rank's part in a collective. `from` and `to` do not overlap, unless a reduction has them
/// equal.
struct Message {
  enum class Kind : std::uint8_t { kSum, kMax, kMin, kGather, kScatter, kAllToAll, kPermute };

  Kind kind = Kind::kSum;
  /// Integers and floats of 32 or 64 bits for sums, i32 or i64 for extremes, and u8 for the rest.
  DType dtype = u8;
  /// Of the elements. Where a buffer has a row for each rank, of those in a row.
  std::int64_t count = 0;
  const void* from = nullptr;
  void* to = nullptr;
  /// For kPermute, the ranks that it hears from and sends to, or -1.
  int source = -1, target = -1;
};

/// Messages run one after another, in the order given. One thread calls at a time.
class WEFT_API Transport {
 public:
  /// That of a process on its own. Others are higher.
  static constexpr int kAlone = 1;

  Transport(int number, int rank, int size, int local_rank)
      : number(number), rank(rank), size(size), local_rank(local_rank) {}
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  /// Meets the other ranks. Returns nothing if all are about to run `program`, or else the reason.
  virtual std::string call_roll(std::uint64_t program) = 0;
  /// The first returns once the message has arrived, and the second at once.
  virtual void exchange(const Message& message) = 0;
  virtual void start(const Message& message) = 0;
  /// Waits for all that were started but the last `spared`.
  virtual void wait(std::int64_t spared) = 0;
  /// Prints the reason, and ends every rank.
  [[noreturn]] virtual void end_job(const std::string& reason) = 0;

  const int number;  ///< The same on each of its ranks, and never used again on any.
  const int rank, size;
  const int local_rank;  ///< Among those on this machine.
};

/// Programs can find a transport by its number, between these two calls.
WEFT_API void add_transport(std::shared_ptr<Transport> transport);
WEFT_API void remove_transport(int number);

}  // namespace weft::detail
