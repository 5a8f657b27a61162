// The ops that are sums of exponentials.
//
// A confident class has a probability that rounds to 1. Its loss and its slopes are then what the
// other classes add, and the difference from 1 has lost them. So the value keeps the 1 out of its
// sum. A tangent is centred twice: in exact arithmetic the second round changes nothing, and in
// floats it puts back what the first rounded away.
#include <weft/ops.h>

#include <cmath>
#include <cstdint>

#include "ir/src/ops/reduction.h"
#include "ir/src/ops/slopes.h"

namespace weft {
namespace {

using ir::Arrays;
using ir::OpScope;
using ir::Reduction;
using ir::ScalarOp;

Array peak(const Reduction& over, const Array& x) { return over.apply(ScalarOp::kMax, x); }

/// The logits less their peak, so that `exp` cannot overflow. The peak's tangent goes with it,
/// which is the first centring in a derivative of higher order.
Array shifted(const Reduction& over, const Array& x) { return x - over.spread(peak(over, x)); }

/// log(sum(exp(z))) for logits whose peak is 0. A total below 2 has one peak, and the rest.
Array log_total(const Reduction& over, const Array& z) {
  const Array weights = exp(z);
  const Array total = over.sum(weights);
  return log1p(where(total < 2, over.sum(where(weights < 1, weights, 0)), total - 1));
}

/// The mean of a tangent under these weights.
Array expected(const Reduction& over, const Array& dx, const Array& weights) {
  return ir::unscale(over.sum(ir::scale(dx, weights)), over.sum(weights));
}

Array probabilities(const Reduction& over, const Array& logits) {
  const auto value = [&](const Arrays& x) {
    const Array weights = exp(shifted(over, x[0]));
    return weights * over.spread(1 / over.sum(weights));
  };
  // In this order, reverse mode needs no array but the probabilities.
  const auto tangent = [&](const Arrays& /*x*/, const Array& y, const Arrays& dx) {
    const auto centred = [&](const Array& dy) {
      return dy - ir::scale(over.spread(over.sum(dy)), y);
    };
    return centred(centred(ir::scale(dx[0], y)));
  };
  return ir::with_tangent({logits}, value, tangent);
}

Array log_probabilities(const Reduction& over, const Array& logits) {
  const auto value = [&](const Arrays& x) {
    const Array z = shifted(over, x[0]);
    return z - over.spread(log_total(over, z));
  };
  const auto tangent = [&](const Arrays& x, const Array& /*y*/, const Arrays& dx) {
    const Array weights = exp(shifted(over, x[0]));
    const auto centred = [&](const Array& dz) {
      return dz - over.spread(expected(over, dz, weights));
    };
    return centred(centred(dx[0]));
  };
  return ir::with_tangent({logits}, value, tangent);
}

/// A sum that is empty or infinite has no probabilities. It is its peak, and has no slope.
Array real_logsumexp(const Reduction& over, const Array& logits) {
  const auto value = [&](const Arrays& x) {
    const Array highest = peak(over, x[0]);
    return where(isinf(highest), highest, highest + log_total(over, shifted(over, x[0])));
  };
  const auto tangent = [&](const Arrays& x, const Array& /*y*/, const Arrays& dx) {
    return where(isinf(peak(over, x[0])), 0, expected(over, dx[0], exp(shifted(over, x[0]))));
  };
  return ir::with_tangent({logits}, value, tangent);
}

Array complex_logsumexp(const Reduction& over, const Array& x) {
  const Array highest = peak(over, stop_gradient(real(x)));
  const Array shift = where(isfinite(highest), highest, 0);
  return log(over.sum(exp(x - over.spread(shift)))) + shift;
}

/// The slope for the label is minus the share of the other classes, which has all its digits. It
/// is picked by comparing with an iota, which fuses, so reverse mode is one pass over the logits.
Array loss_of_classes(const Reduction& over, const Array& logits, const Array& labels) {
  struct Terms {
    Terms(const Reduction& over, const Arrays& x)
        : is_label(one_hot(x[1], over.count(), boolean)),
          highest(peak(over, x[0])),
          weights(exp(x[0] - over.spread(highest))),
          others(over.sum(where(is_label, 0, weights))) {
      const int last = x[1].rank();
      const ir::AxisList batch = ir::range(0, last);
      const Shape sizes(x[0].rank(), 1);
      const Array place = clip(ir::cast(x[1], i64), 0, over.count() - 1);
      own = ir::reshape(ir::gather(x[0], {place}, {{last}, sizes, batch, batch}), x[1].shape()) -
            highest;
    }
    Array is_label, highest, weights, others, own;
  };
  const auto value = [&](const Arrays& x) {
    const Terms terms(over, x);
    return log1p(terms.others + expm1(terms.own)) - terms.own;
  };
  const auto tangent = [&](const Arrays& x, const Array& /*y*/, const Arrays& dx) {
    const Terms terms(over, x);
    const Array slopes = where(terms.is_label, -over.spread(terms.others), terms.weights);
    return ir::unscale(over.sum(ir::scale(dx[0], slopes)), terms.others + exp(terms.own));
  };
  const Array wide = ir::cast(labels, labels.dtype() == u64 ? u64 : i64);
  const Array loss = over.count() == 0 ? ir::filled({logits.dtype(), labels.shape()}, 0)
                                       : ir::with_tangent({logits, labels}, value, tangent);
  return where(wide < over.count(), where(wide < 0, 0, loss), NAN);
}

}  // namespace

Array softmax(const Operand& x, const Axes& axes) {
  return ir::rounded_once("softmax", x, ir::real_float, [&](const Array& v) {
    return probabilities(Reduction(v, axes, /*keepdims=*/false), v);
  });
}

Array log_softmax(const Operand& x, const Axes& axes) {
  return ir::rounded_once("log_softmax", x, ir::real_float, [&](const Array& v) {
    return log_probabilities(Reduction(v, axes, /*keepdims=*/false), v);
  });
}

Array logsumexp(const Operand& x, const Axes& axes, bool keepdims) {
  return ir::rounded_once("logsumexp", x, ir::at_least_float, [&](const Array& v) {
    const Reduction over(v, axes, keepdims);
    return over.finish(ir::is_complex(v.dtype()) ? complex_logsumexp(over, v)
                                                 : real_logsumexp(over, v));
  });
}

Array cross_entropy(const Operand& logits, const Operand& labels) {
  const OpScope scope("cross_entropy", logits.where());
  const Array z = ir::cast(logits, ir::widened(ir::real_float(ir::type_of(logits).dtype)));
  const int last = ir::resolve_axis(-1, z.type());
  const Type given = ir::type_of(labels);
  ir::require(given.dtype, ir::kOrderedKinds);
  const bool soft = ir::is_float(given.dtype);
  if (given.shape != (soft ? z.shape() : ir::erased(z.shape(), last))) {
    ir::fail("the labels ", given, " do not suit the logits ", ir::type_of(logits), ".\n",
             "  Give integers of shape ", ir::erased(z.shape(), last),
             ", or probabilities of shape ", z.shape(), ".");
  }
  const Reduction over(z, last, /*keepdims=*/false);
  if (!soft) return loss_of_classes(over, z, labels.array());
  const Array surprises = -log_probabilities(over, z);
  // A class with no probability adds nothing, even if its logit is minus infinity.
  return over.sum(ir::scale(ir::cast(labels, z.dtype()), surprises));
}

}  // namespace weft
