// The interpreter is what everything else is compared with, so its own expected values are closed
// forms, published vectors and small cases worked out on paper.
#include "backends/src/interpreter/interpreter.h"

#include <climits>
#include <cmath>

#include "backends/src/interpreter/special.h"
#include "ir/src/trace/build.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft {
namespace {

using ir::Arrays;
using ir::Op;
using ir::ScalarOp;
using test::close;

Array run(const ir::Primitive& primitive, const Arrays& inputs) {
  return backends::interpret(primitive, inputs, ir::infer(primitive, ir::types_of(inputs)))[0];
}

Array run(ScalarOp op, const Arrays& inputs) { return run({Op::kMap, ir::MapAttrs{op}}, inputs); }

TEST_CASE("the interpreter's hashes give the Random123 vectors") {
  namespace special = backends::interpreter;
  CHECK(special::threefry(0, 0) == 0x6b20015999ba4efe);
  CHECK(special::threefry(0x13198a2e03707344, 0x243f6a8885a308d3) == 0xc4923a9c483df7a0);
  const auto hash = special::philox(0xa4093822299f31d0, 0x243f6a8885a308d3, 0x13198a2e03707344);
  CHECK(hash[0] == 0xd16cfe0994fdcceb);
  CHECK(hash[1] == 0x5001e42024126ea1);
}

TEST_CASE("the interpreter's erf_inv inverts erf, into both tails") {
  using backends::interpreter::erf_inv;
  for (const double y : {1e-300, 1e-20, 1e-3, 0.3, 0.5, 0.9, 0.998}) {
    CHECK(std::fabs(std::erf(erf_inv(-y)) / -y - 1) < 1e-15);
  }
  for (int bits = 1; bits <= 53; ++bits) {
    const double tail = std::ldexp(1, -bits);
    CHECK(std::fabs(std::erfc(erf_inv(1 - tail)) / tail - 1) < 2e-14);
  }
  CHECK(erf_inv(0) == 0);
  CHECK(erf_inv(-1) == -INFINITY);
  CHECK(std::isnan(erf_inv(1.5)));
}

TEST_CASE("interpreted integer ops wrap and never trap") {
  const Arrays pairs = {array({7, INT_MIN, -7, 7}), array({0, -1, 2, -2})};
  CHECK(close(run(ScalarOp::kFloorDiv, pairs), array({0, INT_MIN, -4, -4})));
  CHECK(close(run(ScalarOp::kRemainder, pairs), array({0, 0, 1, -1})));
  const Arrays shifts = {array({-8, -8, 8, 1}), array({1, 32, -1, 31})};
  CHECK(close(run(ScalarOp::kShiftRight, shifts), array({-4, -1, 0, 0})));
  CHECK(close(run(ScalarOp::kShiftLeft, shifts), array({-16, 0, 0, INT_MIN})));
  CHECK(close(run(ScalarOp::kPow, {array({2, -1, 2, -3, 0}), array({31, -3, -1, 3, 0})}),
              array({INT_MIN, -1, 0, -27, 1})));
}

TEST_CASE("interpreted float ops keep their special values") {
  const Arrays pairs = {array({0.0F, NAN, 2.0F}), array({INFINITY, 0.0F, NAN})};
  CHECK(close(run(ScalarOp::kScale, pairs), array({0.0F, 0.0F, NAN})));
  CHECK(close(run(ScalarOp::kUnscale, {array({0.0F, NAN, 1.0F}), array({NAN, INFINITY, 0.0F})}),
              array({0.0F, 0.0F, INFINITY})));
  CHECK(close(run(ScalarOp::kMax, pairs), array({INFINITY, NAN, NAN})));
  CHECK(close(run(ScalarOp::kRound, {array({0.5, 1.5, -2.5})}), array({0.0, 2.0, -2.0})));
  CHECK(close(run(ScalarOp::kRemainder, {array({-5.5, 5.5}), array({2.0, -2.0})}),
              array({0.5, -0.5})));
  CHECK(close(run({Op::kArgsort, ir::AxisAttrs{0}}, {array({NAN, 0.0F, -0.0F, -1.0F})}),
              array({3, 1, 2, 0})));
}

TEST_CASE("interpreted views and products follow their definitions") {
  const Array x = array({1, 2, 3, 4, 5, 6}, {2, 3});
  CHECK(close(run({Op::kTranspose, ir::TransposeAttrs{{1, 0}}}, {x}),
              array({1, 4, 2, 5, 3, 6}, {3, 2})));
  CHECK(close(run({Op::kSlice, ir::SliceAttrs{{1, 2}, {1, 2}, {1, -2}}}, {x}),
              array({6, 4}, {1, 2})));
  CHECK(close(run({Op::kConcat, ir::AxisAttrs{1}}, {x, array({7, 8}, {2, 1})}),
              array({1, 2, 3, 7, 4, 5, 6, 8}, {2, 4})));
  CHECK(close(run({Op::kReduce, ir::ReduceAttrs{ScalarOp::kMul, {0}}}, {x}), array({4, 10, 18})));
  CHECK(close(run({Op::kDot, ir::DotAttrs{{}, {}, {1}, {1}}}, {x, x}),
              array({14, 32, 32, 77}, {2, 2})));
  CHECK(close(run({Op::kDot, ir::DotAttrs{{1}, {1}, {0}, {0}}}, {x, x}), array({17, 29, 45})));
}

TEST_CASE("an interpreted window that does not fit is moved or dropped") {
  const Array x = array({1, 2, 3, 4, 5, 6}, {2, 3});
  const Array starts = array({-1, 1});
  ir::IndexAttrs attrs{.axes = {1}, .sizes = {1, 2}, .operand_batch = {0}, .index_batch = {0}};
  CHECK(close(run({Op::kGather, attrs}, {x, starts}), array({1, 2, 5, 6}, {2, 2})));
  attrs.drop = true;
  CHECK(close(run({Op::kGather, attrs}, {x, starts}), array({0, 0, 5, 6}, {2, 2})));
  attrs.add = true;
  CHECK(close(run({Op::kScatter, attrs}, {x, array({10, 20, 30, 40}, {2, 2}), starts}),
              array({1, 2, 3, 4, 35, 46}, {2, 3})));
}

TEST_CASE("an interpreted associative scan keeps its operands in order") {
  // Appending digits is associative, and not commutative.
  const Type scalar{f64, {}};
  const ir::GraphPtr append = ir::build_graph(ir::Types(4, scalar), [](const Arrays& in) -> Arrays {
    return {ir::map(ScalarOp::kAdd, {ir::map(ScalarOp::kMul, {in[0], in[3]}), in[2]}),
            ir::map(ScalarOp::kMul, {in[1], in[3]})};
  });
  const Arrays digits = {array({1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0}), array(std::vector(7, 10.0))};
  CHECK(close(run({Op::kAssociativeScan, ir::AssociativeScanAttrs{0, false}, {append}}, digits),
              array<double>({1, 12, 123, 1234, 12345, 123456, 1234567}), 0));
  CHECK(close(run({Op::kAssociativeScan, ir::AssociativeScanAttrs{0, true}, {append}}, digits),
              array<double>({7654321, 765432, 76543, 7654, 765, 76, 7}), 0));
}

}  // namespace
}  // namespace weft
