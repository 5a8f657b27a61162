// Messages that are too long for one call of MPI.
#include "mpi/src/messages.h"

#include <weft/mpi.h>
#include <weft/weft.h>

#include <numeric>
#include <vector>

#include "tests/support/catch.h"

namespace weft {
namespace {

TEST_CASE("a message in parts arrives as it does whole") {
  using enum detail::Message::Kind;
  const Ranks ranks = mpi::world();
  constexpr int kRow = 23;
  std::vector<int> from(static_cast<std::size_t>(kRow) * ranks.size());
  std::iota(from.begin(), from.end(), 1000 * ranks.rank());
  for (const auto kind : {kSum, kMax, kMin, kGather, kScatter, kAllToAll, kPermute}) {
    const bool is_bytes = kind == kGather || kind == kAllToAll || kind == kPermute;
    const auto received = [&](std::int64_t most) {
      std::vector<int> to(from.size());
      mpi::send({kind, is_bytes ? u8 : i32, is_bytes ? 4 * kRow : kRow, from.data(), to.data(),
                 ranks.rank() - 1, ranks.rank() + 1 < ranks.size() ? ranks.rank() + 1 : -1},
                MPI_COMM_WORLD, most);
      return to;
    };
    CHECK(received(10) == received(1000));
  }
}

// It needs 7 GB for each rank.
TEST_CASE("more than 2^31 elements travel", "[.huge]") {
  constexpr std::int64_t kLength = (std::int64_t{1} << 31) + 5;
  const auto last = [](const Array& x) { return ppermute(x, "i", {{0, 1}, {1, 0}})[Slice{-2}]; };
  const auto filled = [&](const Array& x) { return last(broadcast_to(x, {kLength})); };
  const Ranks ranks = mpi::world();
  const Array got = on_ranks(filled, ranks, "i")(full({}, 7 + ranks.rank(), u8));
  CHECK(got.to_vector<int>() == std::vector(2, 8 - ranks.rank()));
}

// It needs 9 GB for each rank.
TEST_CASE("more than 2^31 elements are summed", "[.huge]") {
  constexpr std::int64_t kLength = (std::int64_t{1} << 31) + 5;
  const auto ends = [&](const Array& x) {
    const Array total = psum(broadcast_to(x, {kLength}), "i");
    return stack({min(total), max(total)});
  };
  const Ranks ranks = mpi::world();
  CHECK(on_ranks(ends, ranks, "i")(full({}, 1.0 + ranks.rank())).to_vector<int>() ==
        std::vector(2, 3));
}

}  // namespace
}  // namespace weft
