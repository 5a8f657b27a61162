// The samplers of integers, choices and orders.
#include <weft/debug.h>
#include <weft/random.h>
#include "ir/src/ops/ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "rng/src/stream.h"
#include "rng/src/unit.h"

namespace weft::random {
namespace {

using ir::OpScope;

/// An f32 unit comes in steps of 2^-23, which are a ten-thousandth of this probability.
constexpr double kRare = 0x1p-10;

/// The high 64 bits of a product of u64.
Array multiply_high(const Array& a, const Array& b) {
  const auto low = [](const Array& x) { return x & UINT32_MAX; };
  const Array first = (a >> 32) * low(b) + (low(a) * low(b) >> 32);
  const Array second = low(a) * (b >> 32) + low(first);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

/// Maps the 128 bits a:b to [0, span). A span within 32 bits takes the remainder, as in JAX.
/// A wider one would overflow that, and takes floor(a:b * span / 2^128).
Array reduce_128_bits(const Array& a, const Array& b, const Array& span) {
  const Array radix = square((std::uint64_t{1} << 32) % span) % span;
  const Array narrow = (a % span * radix + b % span) % span;
  const Array middle = a * span;
  const Array wide = multiply_high(a, span) + (middle + multiply_high(b, span) < middle);
  return where(span >> 32 == 0, narrow, wide);
}

/// A bound of `randint` in a 64-bit dtype. It must lie in the range of `dtype`, or with
/// `is_end`, may be just past it. Only an array of a dtype that reaches further is checked as the
/// program runs.
Array integer_bound(const Operand& bound, DType dtype, bool is_end) {
  const DType given = ir::type_of(bound).dtype;
  if (!ir::is_integer(given)) ir::fail("the bounds must be integers, not ", given, ".");
  const auto lowest = [](DType of) {
    return static_cast<std::int64_t>(ir::to_scalar(ir::lowest(of)).integer);
  };
  const bool is_wide = ir::byte_width(dtype) == 8;
  const std::uint64_t highest = ir::highest(dtype).bits + (is_end && !is_wide ? 1 : 0);
  if (const auto& number = bound.number()) {
    if (number->real < 0 ? static_cast<std::int64_t>(number->integer) < lowest(dtype)
                         : number->integer > highest) {
      ir::fail("the bound ", ir::integer_text(*number), " does not fit ", dtype,
               ".\n  Ask for a wider dtype.");
    }
  } else {
    const Array x = bound.array();
    const auto require = [&](const Array& fits) {
      assert_that({fits, bound.where()},
                  "random::randint: the bound {} does not fit the dtype. Ask for a wider one.", x);
    };
    if (lowest(given) < lowest(dtype)) require(x >= lowest(dtype));
    if (ir::highest(given).bits > highest) require(x <= highest);
  }
  return ir::cast(bound, is_wide ? dtype : i64);
}

/// The rest of the real number in [0, 1) that an f32 unit is the first 23 bits of.
Array rest_of_unit(const Stream& stream, const Array& bits) {
  const Array more = ir::convert(stream.draw_more(bits.shape()) >> 1, i32);
  return dropped_from_unit(bits) + ir::convert(more, f32) * 0x1p-63;
}

/// Positions, as many as `shape` has elements, with the given weights.
Array weighted_positions(const Operand& key, const Array& weights, const Shape& shape,
                         bool replace) {
  const std::int64_t wanted = Type{i32, shape}.size();
  assert_that(
      {all(weights >= 0 && isfinite(weights)) && sum(weights > 0) >= (replace ? 1 : wanted),
       key.where()},
      "random::choice: the weights must be finite and not negative, and enough of them positive.");
  if (replace) {
    const Array totals = cummax(cumsum(weights));
    return searchsorted(totals, unit(key, shape, f64) * totals[-1], Side::kRight);
  }
  const Array times = log(waiting_time(unit(key, weights.shape(), f64))) - log(weights);
  return ir::reshape(ir::slice_axis(argsort(times), 0, 0, wanted), shape);
}

}  // namespace

Array bits(const Operand& key, const Shape& shape, DType dtype) {
  const OpScope scope("random::bits", key.where());
  if (!ir::is(dtype, ir::kUnsignedKind)) {
    ir::fail("cannot draw ", dtype, ".\n  Ask for u8, u16, u32 or u64.");
  }
  return ir::convert(Stream(key).draw(shape, dtype == u64 ? u64 : u32), dtype);
}

Array randint(const Operand& key, const Shape& shape, const Operand& low, const Operand& high,
              DType dtype) {
  const OpScope scope("random::randint", key.where());
  if (!ir::is_integer(dtype)) ir::fail("cannot draw ", dtype, ".\n  Ask for an integer dtype.");
  const Array first = integer_bound(low, dtype, /*is_end=*/false);
  const Array end = integer_bound(high, dtype, /*is_end=*/true);
  const Array span = ir::convert(where(first < end, end - first, 1), u64);
  const bool wide = ir::byte_width(dtype) == 8;
  const Array keys = split(key);
  const auto draw = [&](int i) {
    return ir::convert(bits(keys[i], draw_shape(shape, {low, high}), wide ? u64 : u32), u64);
  };
  const Array a = draw(0);
  const Array b = draw(1);
  const Array offset = wide ? reduce_128_bits(a, b, span) : (a << 32 | b) % span;
  return ir::convert(first, dtype) + ir::convert(offset, dtype);
}

Array bernoulli(const Operand& key, const Operand& p, const Shape& shape) {
  const OpScope scope("random::bernoulli", key.where());
  const DType dtype = draw_dtype(ir::at_least_float(ir::type_of(p).dtype));
  const Shape whole = draw_shape(shape, {p});
  const auto& number = p.number();
  const auto is_rare = [](const auto& q) {
    return (q > 0 && q < kRare) || (q > 1 - kRare && q < 1);
  };
  if (dtype == f64 || (number && !is_rare(number->real))) {
    return unit(key, whole, dtype) < ir::cast(p, dtype);
  }
  // Where either outcome is rare, more bits settle the step that `p` falls in.
  const Stream stream(key);
  const Array drawn = stream.draw(whole, u32);
  const Array chance = ir::cast(p, number ? f64 : f32);
  return where(is_rare(chance), rest_of_unit(stream, drawn), 0) < chance - unit_of(drawn);
}

// The classes race, each with an exponential time over its weight.
Array categorical(const Operand& key, const Operand& logits, int axis) {
  const OpScope scope("random::categorical", key.where());
  const Array x = ir::cast(logits, draw_dtype(ir::at_least_float(ir::type_of(logits).dtype)));
  const ir::AxisList classes{ir::resolve_axis(axis, x.type())};
  // Large logits would round the noise away. Equal infinities have no difference.
  const Array peak = ir::spread(ir::reduce(ir::ScalarOp::kMax, x, classes), x.shape(), classes);
  const Array log_weight = where(x == peak, 0, x - peak);
  // A rare class wins only with a very short time, which needs every bit of the draw.
  const Array drawn = Stream(key).draw(x.shape(), x.dtype() == f64 ? u64 : u32);
  const Array time = waiting_time(unit_of(drawn)) - dropped_from_unit(drawn);
  return argmax(log_weight - log(time), axis);
}

Array permutation(const Operand& key, const Operand& x, int axis) {
  const OpScope scope("random::permutation", key.where());
  const bool is_count = x.number() && ir::is_integer(ir::type_of(x).dtype);
  const ir::Along line(is_count ? arange(x) : x.array(), axis);
  const std::int64_t n = line.length();
  // Ties among 32-bit sort keys keep the old order; more rounds make a lasting tie negligible.
  const double rounds = 3 * std::log(std::max<std::int64_t>(n, 1)) / std::log(UINT32_MAX);
  Array keys = split(key);
  Array order = arange(n);
  for (int round = 0; round < rounds; ++round) {
    if (round > 0) keys = split(keys[0]);
    const Array shuffle = argsort(bits(keys[1], {n}));
    order = round == 0 ? shuffle : order[shuffle];
  }
  return take(line.x, order, line.axis);
}

Array choice(const Operand& key, const Operand& x, const Shape& shape,
             const ChoiceOptions& options) {
  const OpScope scope("random::choice", key.where());
  const bool is_count = x.number() && ir::is_integer(ir::type_of(x).dtype);
  const std::int64_t n = is_count ? static_cast<std::int64_t>(x.number()->integer)
                                  : ir::Along(x, options.axis).length();
  ir::check_size({i32, shape});
  const std::int64_t wanted = Type{i32, shape}.size();
  if (n < (options.replace ? std::min<std::int64_t>(wanted, 1) : wanted)) {
    ir::fail("cannot choose ", wanted, " from ", n,
             options.replace ? "." : " without replacement.");
  }
  Array positions;
  if (options.p) {
    ir::require(options.p->dtype(), ir::kOrderedKinds);
    if (options.p->shape() != Shape{n}) {
      ir::fail("the weights ", options.p->type(), " do not suit ", n, " entries.");
    }
    positions = weighted_positions(key, stop_gradient(ir::convert(*options.p, f64)), shape,
                                   options.replace);
  } else if (options.replace) {
    positions = randint(key, shape, 0, n, n > INT32_MAX ? i64 : i32);
  } else {
    positions = ir::reshape(ir::slice_axis(permutation(key, n), 0, 0, wanted), shape);
  }
  return is_count ? positions : take(x, positions, options.axis);
}

Array dropout(const Operand& key, const Operand& x, const Operand& rate) {
  const OpScope scope("random::dropout", key.where());
  const Type type = ir::type_of(x);
  ir::require(type.dtype, ir::kInexactKinds);
  if (const auto& number = rate.number()) {
    if (!(number->real >= 0 && number->real <= 1)) {
      ir::fail("the rate must be from 0 to 1, not ", number->real, ".");
    }
    if (number->real == 0) return x.array();
  }
  const Array kept_share = 1 - ir::cast(rate, ir::real_part(type.dtype) == f64 ? f64 : f32);
  const Array kept = unit(key, draw_shape(type.shape, {rate}), kept_share.dtype()) < kept_share;
  if (kept.shape() != type.shape) ir::fail("the rate of a scalar must be a scalar.");
  return where(kept, ir::convert(x * (1 / kept_share), type.dtype), 0);
}

}  // namespace weft::random
