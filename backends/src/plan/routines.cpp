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

LibraryCall Exchange::call(const Address& from, const Address& to) const {
  const Shape numbers = {static_cast<int>(collective.kind),
                         collective.axis.ranks,
                         collective.size,
                         static_cast<int>(operand.dtype),
                         operand.size(),
                         static_cast<int>(phase),
                         spared};
  return {kName, ir::join(numbers, collective.sources), {from}, {to}};
}

Exchange Exchange::of(const LibraryCall& call) {
  WEFT_CHECK(call.name == kName);
  auto next = call.attributes.begin();
  const auto take = [&] { return *next++; };
  Exchange made{
      {static_cast<ir::CollectiveAttrs::Kind>(take()), {.ranks = static_cast<int>(take())}, take()},
      {static_cast<DType>(take()), {take()}},
      static_cast<Phase>(take()),
      take()};
  made.collective.sources.assign(next, call.attributes.end());
  if (made.collective.takes_rows())
    made.operand.shape = {made.collective.size, made.operand.size() / made.collective.size};
  return made;
}

const LibraryCall* Exchange::in(const Step& step) {
  const auto* call = std::get_if<LibraryCall>(&step.action);
  return call != nullptr && call->name == kName ? call : nullptr;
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
