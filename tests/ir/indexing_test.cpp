#include <weft/function.h>
#include <weft/ops.h>

#include <cmath>

#include "ir/src/trace/trace.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft::test {
namespace {

/// 0, 1, 2, ... in the given shape, so that each value says where it came from.
Array counting(const Shape& shape) { return arange(Type{i32, shape}.size()).reshape(shape); }

/// The ops of the traced function that give more than a scalar.
std::vector<ir::Op> bulk_ops(const Function& function) {
  const ir::Graph& graph = *ir::Traced::of(function).graph;
  std::vector<ir::Op> ops;
  for (const ir::Equation& equation : graph.equations) {
    if (graph.types[equation.outputs[0]].rank() > 0) ops.push_back(equation.op);
  }
  return ops;
}

TEST_CASE("numbers and slices index as in NumPy") {
  const Array x = counting({3, 4});
  CHECK(close(x[-1], array({8, 9, 10, 11})));
  CHECK(close(x[{1, 2}], 6));
  CHECK(close(x[{ellipsis, 0}], array({0, 4, 8})));
  CHECK(close(x[{Slice{1}, Slice{.step = -2}}], array({7, 5, 11, 9}, {2, 2})));
  CHECK(close(x[{0, newaxis, Slice{-99, -1}}], array({0, 1, 2}, {1, 3})));
  CHECK(close(x[{Slice{99, 0, -1}, 0}], array({8, 4})));
  CHECK(close(x[Slice{2, 1}], zeros({0, 4}, i32)));
}

TEST_CASE("the axes of array indices go where NumPy puts them") {
  const Array x = counting({2, 3, 4});
  const Array i = array({1, 0});
  CHECK(close(x[{Slice{}, i, i}], array({5, 0, 17, 12}, {2, 2})));
  CHECK(close(x[{i, Slice{}, i}], array({13, 17, 21, 0, 4, 8}, {2, 3})));
  CHECK(close(x[{0, Slice{}, i}], array({1, 5, 9, 0, 4, 8}, {2, 3})));
  CHECK(close(x[{0, i[{Slice{}, newaxis}], i}], array({5, 4, 1, 0}, {2, 2})));
}

TEST_CASE("an array index wraps once; then reads clamp it and writes drop it") {
  const Array x = array({10, 20, 30});
  const Array i = array({-1, -4, 3, 1});
  CHECK(close(x[i], array({30, 10, 30, 20})));
  CHECK(close(take(x, array({UINT64_MAX})), array({30})));
  CHECK(close(take(x, array({UINT32_MAX})), array({30})));
  CHECK(close(scatter_set(x, i, array({1, 2, 3, 4})), array({10, 4, 1})));
  CHECK(close(scatter_add(x, i, 1), array({10, 21, 31})));
  CHECK(close(take_along_axis(counting({2, 2}), array({9, -2}, {2, 1})), array({1, 2}, {2, 1})));
}

TEST_CASE("on repeats the last write wins and additions accumulate") {
  const Array i = array({1, 1});
  const Array y = array({1, 2, 3, 4}, {2, 2});
  CHECK(close(scatter_set(zeros({2, 2}, i32), i, y, 1), array({0, 2, 0, 4}, {2, 2})));
  CHECK(close(scatter_add(zeros({2, 2}, i32), i, y, 1), array({0, 3, 0, 7}, {2, 2})));
}

TEST_CASE("a write lands on what the same subscript reads") {
  const Array x = counting({3, 4, 5});
  const Array i = array({2, 0});
  const std::vector<std::vector<Index>> subscripts{
      {},
      {1},
      {Slice{1}, -1},
      {Slice{.step = -2}, newaxis, Slice{1, 3}, Slice{.step = 3}},
      {i, Slice{.step = 2}, i},
      {Slice{1}, i, 3},
      {ellipsis, Array(-2)},
      {Slice{2, 2}}};
  for (const auto& subscript : subscripts) {
    const Array read = x[subscript];
    const Array values = 100 + counting(read.shape());
    std::vector<int> want = x.to_vector<int>();
    int next = 100;
    for (const int position : read.to_vector<int>()) want[position] = next++;
    CHECK(close(set_at(x, subscript, values), array(want, x.shape())));
    CHECK(close(add_at(x, subscript, values - read), array(want, x.shape())));
  }
}

TEST_CASE("a dynamic window is clamped until it fits") {
  const Array x = counting({5});
  for (const auto& [start, first] : {std::pair{1, 1}, {4, 3}, {-2, 3}, {-9, 0}}) {
    for (const Operand& at : {Operand(start), Operand(Array(start))}) {
      CHECK(close(dynamic_slice(x, {at}, {2}), array({first, first + 1})));
      CHECK(close(dynamic_update_slice(x, array({7, 7}), {at}),
                  where(x == first || x == first + 1, 7, x)));
    }
  }
}

TEST_CASE("a dynamic window is one gather or scatter, and a fixed one a slice") {
  using Ops = std::vector<ir::Op>;
  const auto read = [](const Array& x, const Array& i) { return dynamic_slice(x, {i, 0}, {1, 4}); };
  const auto fixed = [](const Array& x) { return dynamic_slice(x, {1, 0}, {1, 4}); };
  const auto write = [](const Array& x, const Array& row, const Array& i) {
    return dynamic_update_slice(x, row, {i, 0});
  };
  CHECK(bulk_ops(trace(read, zeros({3, 4}), 0)) == Ops{ir::Op::kGather});
  CHECK(bulk_ops(trace(fixed, zeros({3, 4}))) == Ops{ir::Op::kSlice});
  CHECK(bulk_ops(trace(write, zeros({3, 4}), zeros({1, 4}), 0)) == Ops{ir::Op::kScatter});
}

TEST_CASE("sorting is stable and puts NaN last") {
  const Array x = array({2.0F, NAN, 1.0F, 2.0F});
  CHECK(close(argsort(x), array({2, 0, 3, 1})));
  CHECK(close(sort(x), array({1.0F, 2.0F, 2.0F, NAN})));
  CHECK(close(sort(array({4, 1, 2, 3}, {2, 2}), 0), array({2, 1, 4, 3}, {2, 2})));
  const auto [values, positions] = top_k(x, 3);
  CHECK(close({values, positions}, {array({NAN, 2.0F, 2.0F}), array({1, 0, 3})}));
}

TEST_CASE("axes are added, removed and reordered") {
  const Array x = counting({2, 3});
  CHECK(close(reshape(x, {-1, 2}), counting({3, 2})));
  CHECK(close(transpose(x), array({0, 3, 1, 4, 2, 5}, {3, 2})));
  CHECK(close(swapaxes(x, 0, -1), transpose(x)));
  CHECK(moveaxis(zeros({2, 3, 4}), 0, -1).shape() == Shape{3, 4, 2});
  CHECK(expand_dims(x, -1).shape() == Shape{2, 3, 1});
  CHECK(squeeze(zeros({1, 2, 1})).shape() == Shape{2});
  CHECK(squeeze(zeros({1, 2, 1}), 0).shape() == Shape{2, 1});
  CHECK(close(flip(x), 5 - x));
  CHECK(close(roll(x, 4, 1), array({2, 0, 1, 5, 3, 4}, {2, 3})));
  CHECK(close(roll(x, -1), array({1, 2, 3, 4, 5, 0}, {2, 3})));
}

TEST_CASE("arrays are joined, cut, repeated and padded") {
  const Array x = counting({2, 2});
  CHECK(close(concatenate({x[0], array({0.5F})}), array({0.0F, 1.0F, 0.5F})));
  CHECK(close(stack(unstack(x), -1), transpose(x)));
  CHECK(close(split(ravel(x), 2), {x[0], x[1]}));
  CHECK(close(split_at(ravel(x), {1, 9}), {array({0}), array({1, 2, 3}), zeros({0}, i32)}));
  CHECK(close(tile(x[0], {2, 2}), array({0, 1, 0, 1, 0, 1, 0, 1}, {2, 4})));
  CHECK(close(repeat(x, 2, 1), array({0, 0, 1, 1, 2, 2, 3, 3}, {2, 4})));
  CHECK(close(pad(x, {{1, 0}, {0, 1}}, 9), array({9, 9, 9, 0, 1, 9, 2, 3, 9}, {3, 3})));
}

TEST_CASE("triangles and diagonals of matrices") {
  const Array x = 1 + counting({2, 3});
  CHECK(close(tril(x), array({1, 0, 0, 4, 5, 0}, {2, 3})));
  CHECK(close(triu(x, 1), x - tril(x)));
  CHECK(close({diagonal(x, -1), diag(x), diagonal(x, 1), diagonal(x, 3)},
              {array({4}), array({1, 5}), array({2, 6}), zeros({0}, i32)}));
  CHECK(close(diag(array({1, 2})), array({1, 0, 0, 2}, {2, 2})));
}

}  // namespace
}  // namespace weft::test
