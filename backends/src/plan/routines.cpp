#include "backends/src/plan/routines.h"

#include <utility>
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"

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

// Each list follows its length.
LibraryCall ArrayCall::call(std::vector<Address> reads, std::vector<Address> writes) const {
  Shape numbers = ir::join(Shape{threads, tasks, ir::count(attributes)}, attributes);
  numbers.push_back(ir::count(strides));
  for (const Shape& own : strides)
    numbers = ir::join(std::move(numbers), Shape{ir::count(own)}, own);
  for (const Type& type : operands) {
    numbers =
        ir::join(std::move(numbers), Shape{static_cast<int>(type.dtype), type.rank()}, type.shape);
  }
  return {name, std::move(numbers), std::move(reads), std::move(writes)};
}

ArrayCall ArrayCall::of(const LibraryCall& call) {
  auto next = call.attributes.begin();
  const auto number = [&] { return static_cast<int>(*next++); };
  const auto list = [&] {
    const int length = number();
    next += length;
    return Shape(next - length, next);
  };
  ArrayCall made{call.name, number(), number(), list()};
  made.strides.resize(number());
  for (Shape& own : made.strides) own = list();
  while (next != call.attributes.end())
    made.operands.push_back({static_cast<DType>(number()), list()});
  return made;
}

}  // namespace weft::backends
