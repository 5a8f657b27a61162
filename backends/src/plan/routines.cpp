#include "backends/src/plan/routines.h"

#include "ir/src/core/diagnostics.h"

namespace weft::backends {

LibraryCall Gemm::call() const {
  LibraryCall made{kName,
                   {static_cast<int>(factors), static_cast<int>(result), m, n, k, batch},
                   {a.start, b.start},
                   {c.start}};
  for (const Matrix& x : {a, b, c}) {
    made.attributes.insert(made.attributes.end(),
                           {x.leading, x.batch_stride, x.transposed ? 1 : 0});
  }
  return made;
}

Gemm Gemm::of(const LibraryCall& call) {
  WEFT_CHECK(call.name == kName);
  auto next = call.attributes.begin();
  const auto take = [&] { return *next++; };
  const auto matrix = [&](const Address& start) {
    return Matrix{start, take(), take(), take() != 0};
  };
  // Braces evaluate from left to right.
  return {static_cast<DType>(take()),
          static_cast<DType>(take()),
          take(),
          take(),
          take(),
          take(),
          matrix(call.reads[0]),
          matrix(call.reads[1]),
          matrix(call.writes[0])};
}

LibraryCall Argsort::call(const Address& keys, const Address& order) const {
  return {kName, {static_cast<int>(dtype), rows, length, begin, end}, {keys}, {order}};
}

Argsort Argsort::of(const LibraryCall& call) {
  WEFT_CHECK(call.name == kName);
  const std::vector<std::int64_t>& at = call.attributes;
  return {static_cast<DType>(at[0]), at[1], at[2], at[3], at[4]};
}

}  // namespace weft::backends
