#include "mpi/src/messages.h"

#include <algorithm>
#include <cstddef>

namespace weft::mpi {
namespace {

using detail::Message;

/// A rank's share of so many elements stays in cache, and still dwarfs a network's latency. Open
/// MPI sums 100 MB between two local ranks twice as fast in such parts as it does whole.
constexpr std::int64_t kReducedPerRank = 1 << 18;

MPI_Datatype type_of(DType dtype) {
  switch (dtype) {
    case i32: return MPI_INT32_T;
    case u32: return MPI_UINT32_T;
    case i64: return MPI_INT64_T;
    case u64: return MPI_UINT64_T;
    case f32: return MPI_FLOAT;
    case f64: return MPI_DOUBLE;
    default: return MPI_BYTE;
  }
}

/// So many bytes of each row.
class Columns {
 public:
  Columns(int bytes, std::int64_t row_bytes) {
    MPI_Datatype run = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(bytes, MPI_BYTE, &run);
    MPI_Type_create_resized(run, 0, row_bytes, &type);
    MPI_Type_free(&run);
    MPI_Type_commit(&type);
  }
  Columns(const Columns&) = delete;
  Columns& operator=(const Columns&) = delete;
  ~Columns() { MPI_Type_free(&type); }

  MPI_Datatype type = MPI_DATATYPE_NULL;
};

/// Elements `first` to `first + count` of the message, or of each of its rows.
void send_part(const Message& message, MPI_Comm communicator, int ranks, std::int64_t first,
               int count) {
  const std::int64_t width = Type{message.dtype, {}}.bytes(), row_bytes = message.count * width;
  const std::byte* from = static_cast<const std::byte*>(message.from) + first * width;
  std::byte* to = static_cast<std::byte*>(message.to) + first * width;
  MPI_Datatype type = type_of(message.dtype);
  const auto reduce = [&](MPI_Op op) {
    MPI_Allreduce(from == to ? MPI_IN_PLACE : from, to, count, type, op, communicator);
  };
  const auto peer = [](int rank) { return rank < 0 ? MPI_PROC_NULL : rank; };
  switch (message.kind) {
    using enum Message::Kind;
    case kSum: return reduce(MPI_SUM);
    case kMax: return reduce(MPI_MAX);
    case kMin: return reduce(MPI_MIN);
    case kScatter:
      if (count == message.count) {
        MPI_Reduce_scatter_block(from, to, count, type, MPI_SUM, communicator);
        return;
      }
      // MPI sums no type with gaps.
      for (int root = 0; root < ranks; ++root)
        MPI_Reduce(from + root * row_bytes, to, count, type, MPI_SUM, root, communicator);
      return;
    case kGather:
      MPI_Allgather(from, count, type, to, 1, Columns(count, row_bytes).type, communicator);
      return;
    case kAllToAll: {
      const Columns columns(count, row_bytes);
      MPI_Alltoall(from, 1, columns.type, to, 1, columns.type, communicator);
      return;
    }
    case kPermute:
      MPI_Sendrecv(from, count, type, peer(message.target), 0, to, count, type,
                   peer(message.source), 0, communicator, MPI_STATUS_IGNORE);
  }
}

}  // namespace

void send(const Message& message, MPI_Comm communicator, std::int64_t most) {
  int ranks = 0;
  MPI_Comm_size(communicator, &ranks);
  const bool is_reduction = message.kind < Message::Kind::kGather;
  const bool has_rows = !is_reduction && message.kind != Message::Kind::kPermute;
  if (is_reduction) most = std::min(most, kReducedPerRank * ranks);
  const std::int64_t step = std::max<std::int64_t>(1, has_rows ? most / ranks : most);
  for (std::int64_t first = 0; first < message.count; first += step)
    send_part(message, communicator, ranks, first,
              static_cast<int>(std::min(step, message.count - first)));
}

}  // namespace weft::mpi
