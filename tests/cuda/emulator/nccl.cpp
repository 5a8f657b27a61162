// The entry points of libnccl.so.2 that weft uses, over MPI, for the ranks of MPI_COMM_WORLD.
// A message runs as late as other work does. So if one rank waits for a result, all must.
#include <mpi.h>

#include <array>
#include <cstring>
#include <utility>

#include "machine.h"

namespace weft::emulator {
namespace {

struct UniqueId {
  std::array<char, 128> bytes;
};
constexpr UniqueId kOnlyId{{"emulated"}};

struct Communicator {
  MPI_Comm mpi = MPI_COMM_NULL;
  int size = 0;
  const Context* context = nullptr;
};

struct Element {
  MPI_Datatype type;
  std::size_t bytes;
};

/// By nccl.h's ncclDataType_t and ncclRedOp_t.
Element element_of(int type) {
  const std::array<Element, 9> all{{{MPI_INT8_T, 1},
                                    {MPI_UINT8_T, 1},
                                    {MPI_INT32_T, 4},
                                    {MPI_UINT32_T, 4},
                                    {MPI_INT64_T, 8},
                                    {MPI_UINT64_T, 8},
                                    {MPI_DATATYPE_NULL, 2},
                                    {MPI_FLOAT, 4},
                                    {MPI_DOUBLE, 8}}};
  return all.at(type);
}
MPI_Op op_of(int op) { return std::array{MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN}.at(op); }

/// Finds the memory when the work runs, and faults if it is not allocated then.
struct Range {
  Range(const Communicator& communicator, const void* start, std::size_t count, int type)
      : context(&current_context()),
        start(reinterpret_cast<DeviceAddress>(start)),
        bytes(count * element_of(type).bytes) {
    require(context == communicator.context, Status::kInvalidValue,
            "the communicator is another device's");
    data();
  }
  void* data() const { return context->memory.range(start, bytes); }

  Context* context;
  DeviceAddress start;
  std::size_t bytes;
};

using Post = std::function<void(MPI_Request*)>;

/// The sends and receives since ncclGroupStart.
struct Group {
  bool is_open = false;
  Stream* stream = nullptr;
  std::vector<Post> posts;
};
thread_local Group group;

void add_to_group(Stream* stream, Post post) {
  require(group.is_open, Status::kNotSupported,
          "a send or a receive outside a group may never end");
  group.stream = stream;
  group.posts.push_back(std::move(post));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

const char* ncclGetErrorString(Status /*status*/) { return "invalid usage"; }

Status ncclGetUniqueId(UniqueId* id) {
  return call(__func__, [&] { *id = kOnlyId; });
}

Status ncclCommInitRank(Communicator** made, int size, UniqueId id, int rank) {
  return call(__func__, [&] {
    int world_size = 0, world_rank = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    require(size == world_size && rank == world_rank && id.bytes == kOnlyId.bytes,
            Status::kInvalidValue,
            "those are not the world's size and rank, and an id from ncclGetUniqueId");
    static std::deque<Communicator> all;
    *made = &all.emplace_back(Communicator{.size = size, .context = &current_context()});
    MPI_Comm_dup(MPI_COMM_WORLD, &(*made)->mpi);
  });
}

Status ncclAllReduce(const void* from, void* to, std::size_t count, int type, int op,
                     Communicator* ranks, Stream* stream) {
  return call(__func__, [&] {
    const Range in(*ranks, from, count, type), out(*ranks, to, count, type);
    current_context().submit(stream, {[=] {
                               MPI_Allreduce(from == to ? MPI_IN_PLACE : in.data(), out.data(),
                                             static_cast<int>(count), element_of(type).type,
                                             op_of(op), ranks->mpi);
                             }});
  });
}

Status ncclReduceScatter(const void* from, void* to, std::size_t count, int type, int op,
                         Communicator* ranks, Stream* stream) {
  return call(__func__, [&] {
    const Range in(*ranks, from, count * ranks->size, type), out(*ranks, to, count, type);
    current_context().submit(stream, {[=] {
                               MPI_Reduce_scatter_block(
                                   in.data(), out.data(), static_cast<int>(count),
                                   element_of(type).type, op_of(op), ranks->mpi);
                             }});
  });
}

Status ncclAllGather(const void* from, void* to, std::size_t count, int type, Communicator* ranks,
                     Stream* stream) {
  return call(__func__, [&] {
    const Range in(*ranks, from, count, type), out(*ranks, to, count * ranks->size, type);
    const int bytes = static_cast<int>(in.bytes);
    current_context().submit(stream, {[=] {
                               MPI_Allgather(in.data(), bytes, MPI_BYTE, out.data(), bytes,
                                             MPI_BYTE, ranks->mpi);
                             }});
  });
}

Status ncclGroupStart() {
  return call(__func__, [&] { group = {.is_open = true}; });
}

Status ncclSend(const void* from, std::size_t count, int type, int peer, Communicator* ranks,
                Stream* stream) {
  return call(__func__, [&] {
    add_to_group(stream, [=, in = Range(*ranks, from, count, type)](MPI_Request* request) {
      MPI_Isend(in.data(), static_cast<int>(in.bytes), MPI_BYTE, peer, 0, ranks->mpi, request);
    });
  });
}

Status ncclRecv(void* to, std::size_t count, int type, int peer, Communicator* ranks,
                Stream* stream) {
  return call(__func__, [&] {
    add_to_group(stream, [=, out = Range(*ranks, to, count, type)](MPI_Request* request) {
      MPI_Irecv(out.data(), static_cast<int>(out.bytes), MPI_BYTE, peer, 0, ranks->mpi, request);
    });
  });
}

Status ncclGroupEnd() {
  return call(__func__, [&] {
    const Group ended = std::exchange(group, {});
    if (ended.posts.empty()) return;
    current_context().submit(ended.stream, {[posts = ended.posts] {
                               std::vector<MPI_Request> requests(posts.size());
                               for (std::size_t i = 0; i < posts.size(); ++i)
                                 posts[i](&requests[i]);
                               MPI_Waitall(static_cast<int>(requests.size()), requests.data(),
                                           MPI_STATUSES_IGNORE);
                             }});
  });
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace weft::emulator
