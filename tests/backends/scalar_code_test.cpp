#include "backends/src/kernel/scalar_code.h"

#include <cmath>
#include <limits>
#include <optional>
#include <random>

#include "backends/src/interpreter/scalar.h"
#include "ir/src/core/lists.h"
#include "tests/support/catch.h"
#include "tests/support/elementwise_program.h"

namespace weft::test {
namespace {

using backends::IsaLimit;
using ir::Literal;
using ir::ScalarOp;
using Column = std::vector<Literal>;

Column edge_values(DType dtype) {
  Column values;
  const auto add = [&](const detail::Scalar& number) {
    const Literal value = ir::make_literal(dtype, number);
    if (!ir::contains(values, value)) values.push_back(value);
  };
  for (const std::int64_t n : {0L,
                               1L,
                               2L,
                               3L,
                               7L,
                               8L,
                               15L,
                               16L,
                               31L,
                               32L,
                               63L,
                               64L,
                               127L,
                               128L,
                               255L,
                               256L,
                               32767L,
                               32768L,
                               65519L,
                               65520L,
                               16777217L,
                               0x7fffffffL,
                               0x80000000L,
                               0x100000000L,
                               0x4000004000000001L,
                               std::numeric_limits<std::int64_t>::max()}) {
    add(n);
    add(-n);
  }
  for (const double x : {0.0, 5e-324, 1e-45, 1e-39, 0x1p-25, 3e-8, 6.1e-5, 0.1, 0.5, 0.9999, 1.5,
                         2.5, 0x1p63, 0x1p64, 3.4e38, 1e308, HUGE_VAL, std::nan("")}) {
    add(x);
    add(-x);
  }
  std::mt19937_64 random(1);
  for (int i = 0; i < 6 && dtype != boolean; ++i) {
    values.push_back({dtype, random() >> (64 - 8 * ir::byte_width(dtype))});
  }
  return values;
}

/// Every pair of edge values for the first two operands; a third takes its own in turn.
std::vector<Column> combinations(const std::vector<DType>& dtypes) {
  const std::vector<Column> edges = ir::each(dtypes, edge_values);
  const std::size_t first = edges[0].size();
  std::vector<Column> columns(dtypes.size());
  for (std::size_t row = 0; row < first * (edges.size() > 1 ? edges[1].size() : 1); ++row) {
    for (std::size_t i = 0; i < edges.size(); ++i) {
      columns[i].push_back(
          edges[i][(i == 1 ? row / first : row + row / first * i) % edges[i].size()]);
    }
  }
  return columns;
}

Column run_compiled(ScalarOp op, const std::vector<Column>& columns, DType to, VectorUnit unit) {
  const std::size_t count = columns[0].size();
  std::vector<std::vector<std::byte>> buffers;
  for (const Column& column : ir::join(columns, std::vector<Column>{Column(count, {to})})) {
    const std::size_t width = ir::byte_width(column[0].dtype);
    buffers.emplace_back(count * width);
    for (std::size_t i = 0; i < count; ++i) {
      ir::store_literal(column[i], buffers.back().data(), static_cast<std::int64_t>(i));
    }
  }
  std::vector<std::byte*> pointers;
  pointers.reserve(buffers.size());
  for (std::vector<std::byte>& buffer : buffers) pointers.push_back(buffer.data());
  const auto dtypes = ir::each(columns, [](const Column& column) { return column[0].dtype; });
  compile_elementwise(op, dtypes, to, std::ssize(columns[0]), unit)->run(pointers);

  Column result(count, {to});
  for (std::size_t i = 0; i < count; ++i) {
    result[i] = ir::load_literal(to, buffers.back().data(), static_cast<std::int64_t>(i));
  }
  return result;
}

/// Any NaN matches any other. Zeros and infinities must match exactly, even for inexact ops.
bool agree(ScalarOp op, const Literal& actual, const Literal& expected) {
  if (actual == expected) return true;
  if (expected.dtype == c64) {
    const auto part = [](const Literal& z, int i) { return ir::parts_of(z).at(i); };
    return agree(op, part(actual, 0), part(expected, 0)) &&
           agree(op, part(actual, 1), part(expected, 1));
  }
  if (!ir::is_float(expected.dtype)) return false;
  const double a = ir::to_scalar(actual).real;
  const double e = ir::to_scalar(expected).real;
  if (std::isnan(a) || std::isnan(e)) return std::isnan(a) && std::isnan(e);
  if (ir::info(op).exact || e == 0 || std::isinf(e)) return false;
  const std::uint64_t ulps =
      std::max(actual.bits, expected.bits) - std::min(actual.bits, expected.bits);
  return ulps <= (ir::is_half(expected.dtype) ? 1U : 4U);
}

void check_against_interpreter(ScalarOp op, const std::vector<Column>& columns, DType to,
                               VectorUnit unit) {
  const Column results = run_compiled(op, columns, to, unit);
  Column operands(columns.size());
  for (std::size_t row = 0; row < results.size(); ++row) {
    for (std::size_t i = 0; i < columns.size(); ++i) operands[i] = columns[i][row];
    const Literal expected = backends::interpreter::evaluate(op, operands, to);
    if (agree(op, results[row], expected)) continue;
    FAIL_CHECK(ir::info(op).name << " from " << operands.back().dtype << " to " << to << " on "
                                 << unit.lanes << " lanes gives " << std::hex << results[row].bits
                                 << ", not " << expected.bits << ", for " << operands.front().bits
                                 << " ... " << operands.back().bits);
    return;
  }
  SUCCEED();
}

std::vector<DType> all_dtypes() {
  return ir::each(ir::range(0, ir::kDTypeCount), [](int i) { return static_cast<DType>(i); });
}

/// The result's dtype, if the op takes these operands and may reach a kernel with them.
std::optional<DType> compiled_result(ScalarOp op, const std::vector<DType>& operands, DType to) {
  const bool splits_complex = op == ScalarOp::kConvert || op == ScalarOp::kConj ||
                              (op < ScalarOp::kSelect && ir::info(op).accepts != ir::kComplexKind);
  if (splits_complex && (operands.back() == c64 || to == c64)) return std::nullopt;
  try {
    const DType result = ir::result_dtype(op, operands, to);
    return result == c128 || operands.back() == c128 ? std::nullopt : std::optional(result);
  } catch (const Error&) {
    return std::nullopt;
  }
}

TEST_CASE("compiled elementwise ops agree with the interpreter on edge values") {
  const VectorUnit unit = GENERATE(VectorUnit{IsaLimit::kNone, 16}, VectorUnit{IsaLimit::kNone, 1},
                                   VectorUnit{IsaLimit::kAvx2, 7}, VectorUnit{IsaLimit::kSse2, 4});
  for (const DType dtype : all_dtypes()) {
    for (int i = 0; i < ir::kScalarOpCount; ++i) {
      const auto op = static_cast<ScalarOp>(i);
      std::vector<DType> operands(ir::info(op).arity, dtype);
      if (op == ScalarOp::kSelect) operands[0] = boolean;
      const bool is_cast = ir::info(op).result == ir::ResultRule::kGiven;
      for (const DType given : is_cast ? all_dtypes() : std::vector{dtype}) {
        if (const std::optional<DType> to = compiled_result(op, operands, given)) {
          check_against_interpreter(op, combinations(operands), *to, unit);
        }
      }
    }
  }
}

TEST_CASE("every half widens exactly, and floats around every tie narrow to even") {
  const DType half = GENERATE(f16, bf16);
  Column halves;
  Column floats;
  for (std::uint64_t bits = 0; bits <= 0xffff; ++bits) {
    halves.push_back({half, bits});
    const double next = ir::to_scalar({half, bits + 1}).real;
    const Literal tie = ir::make_literal(f32, (ir::to_scalar(halves.back()).real + next) / 2);
    floats.insert(floats.end(), {{f32, tie.bits - 1}, tie, {f32, tie.bits + 1}});
  }
  check_against_interpreter(ScalarOp::kConvert, {halves}, f32, {IsaLimit::kNone, 8});
  check_against_interpreter(ScalarOp::kConvert, {floats}, half, {IsaLimit::kNone, 8});
}

TEST_CASE("f32 remainders are exact at every size of quotient") {
  std::mt19937 random(2);
  std::uniform_real_distribution<float> fraction(-2, 2);
  std::vector<Column> columns(2);
  for (int i = 0; i < 20000; ++i) {
    const float y = fraction(random);
    const float near_multiple = y * std::round(std::ldexp(fraction(random), i % 40));
    columns[0].push_back(ir::make_literal(f32, near_multiple));
    columns[1].push_back(ir::make_literal(f32, y));
  }
  check_against_interpreter(GENERATE(ScalarOp::kRemainder, ScalarOp::kFloorDiv), columns, f32,
                            {IsaLimit::kNone, 8});
}

TEST_CASE("f64 erf_inv agrees with the interpreter from 0 to the last number below 1") {
  Column xs;
  for (int i = 1; i <= 530; ++i) {
    xs.push_back(ir::make_literal(f64, std::exp2(-0.1 * i)));
    xs.push_back(ir::make_literal(f64, std::exp2(-0.1 * i) - 1));
  }
  check_against_interpreter(ScalarOp::kErfInv, {xs}, f64, {IsaLimit::kNone, 4});
}

TEST_CASE("an integer power with a literal exponent needs no loop") {
  backends::KernelBuilder b(false);
  const std::vector operands = {b.literal(i64, -3), b.literal(i64, 5)};
  const backends::Term power = emit_scalar_op(ScalarOp::kPow, operands, i64, i64);
  b.store(0, 1, b.index(0), 1, power);
  const auto opcodes = ir::each(b.finish(), [](const auto& in) { return in.opcode; });
  CHECK_FALSE(ir::contains(opcodes, backends::Opcode::kLoop));
  // Products of i64 literals fold as they are built.
  const auto numbers = ir::each(b.finish(), [](const auto& in) { return in.immediate; });
  CHECK(ir::contains(numbers, -243));
}

}  // namespace
}  // namespace weft::test
