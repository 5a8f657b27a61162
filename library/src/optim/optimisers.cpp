#include <weft/ops.h>
#include <weft/optim.h>

#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include "ir/src/ops/float_format.h"
#include "ir/src/ops/operands.h"
#include "ir/src/ops/scaling.h"
#include "library/src/optim/rounding.h"

namespace weft::detail {
namespace {

using ir::fail;
using ir::OpScope;

/// What a step computes in. The sum of many small updates would stall in a half type.
DType working_dtype(const Array& param) { return ir::widened(param.dtype()); }

bool is_trained(const Array& param) { return ir::is_inexact(param.dtype()); }

/// Zeros for an average of each parameter's gradient. Leaves that are not trained get a scalar.
Leaves zero_averages(const Leaves& params, bool real) {
  return ir::each(params, [&](const Array& param) {
    if (!is_trained(param)) return zeros({});
    return zeros(param.shape(), real ? ir::real_part(working_dtype(param)) : working_dtype(param));
  });
}

/// The trained leaves, each in its working dtype, or else one zero.
Leaves trained_parts(const Leaves& leaves) {
  Leaves parts;
  for (const Array& leaf : leaves) {
    if (is_trained(leaf)) parts.push_back(ir::convert(leaf, working_dtype(leaf)));
  }
  return parts.empty() ? Leaves{zeros({})} : parts;
}

/// A hyperparameter in f64, from which each parameter's dtype is one rounding away.
Array real_scalar(const Operand& x, const char* name) {
  const Type type = ir::type_of(x);
  if (type.rank() != 0 || !ir::is(type.dtype, ir::kRealKinds)) {
    fail(name, " must be a real scalar, not ", type, ".\n  To try several at once, use vmap.");
  }
  return ir::cast(x, f64);
}

void check_fraction(double value, const char* name) {
  if (!(value >= 0 && value < 1)) fail(name, " must be in [0, 1), not ", value, ".");
}

void check_structure(const Outline& params, const Outline& other, const char* name) {
  if (other.structure != params.structure) {
    fail("the ", name, " and the parameters differ in a length, a key or a static value.");
  }
}

void check_gradients(const Outline& params, const Outline& grads) {
  check_structure(params, grads, "gradients");
  for (std::size_t i = 0; i < params.leaves.size(); ++i) {
    const Type& param = params.leaves[i].type();
    const Type& grad = grads.leaves[i].type();
    if (ir::is_inexact(param.dtype) &&
        (grad.shape != param.shape || ir::kind_of(grad.dtype) != ir::kind_of(param.dtype))) {
      fail(grads.paths[i], " is ", grad, ", but ", params.paths[i], " is ", param,
           ".\n  Give one gradient for each parameter; average those of a batch first.");
    }
  }
}

void check_mask(const Outline& params, const Outline& mask) {
  check_structure(params, mask, "mask");
  for (std::size_t i = 0; i < params.leaves.size(); ++i) {
    const Type& param = params.leaves[i].type();
    const Type& flags = mask.leaves[i].type();
    if (ir::is_inexact(param.dtype) &&
        (flags.dtype != boolean || ir::broadcast_shapes(flags.shape, param.shape) != param.shape)) {
      fail(mask.paths[i], " is ", flags, ", but must be bool and broadcast to ", param, ".");
    }
  }
}

/// A state's leaves: the parameters, as many again for each running average, and the count.
class State {
 public:
  State(Leaves leaves, const Outline& params, std::size_t averages)
      : leaves_(std::move(leaves)), size_(params.leaves.size()) {
    if (leaves_.size() != (averages + 1) * size_ + 1) mismatch("their leaves differ in number");
    for (std::size_t i = 0; i < averages * size_; ++i) {
      const Array& param = leaves_[i % size_];
      if (is_trained(param) && leaves_[size_ + i].shape() != param.shape()) {
        mismatch(ir::cat(params.paths[i % size_], " is ", param.type(), " and its average ",
                         leaves_[size_ + i].type()));
      }
    }
  }

  std::size_t size() const { return size_; }
  Array& param(std::size_t i) { return leaves_[i]; }
  Array& average(std::size_t which, std::size_t i) { return leaves_[(which + 1) * size_ + i]; }
  Array& count() { return leaves_.back(); }
  const Leaves& leaves() const { return leaves_; }

  /// Takes `change`, in its working dtype, from a parameter.
  void descend(std::size_t i, const Array& change) {
    param(i) = ir::is_half(param(i).dtype()) ? library::unbiased_sum(param(i), -change, count(), i)
                                             : ir::convert(param(i) - change, param(i).dtype());
  }

 private:
  [[noreturn]] static void mismatch(const std::string& how) {
    fail("the state was made for other parameters: ", how, ".\n  Initialise a new state.");
  }

  Leaves leaves_;
  std::size_t size_;
};

/// 1 - beta^count, the total weight of an average that started at zero.
Array weight_so_far(double beta, const Array& count) {
  return -expm1(ir::convert(count, f64) * std::log(beta));
}

/// Adds a gradient to Adam's average of squares, and returns the root of that.
///
/// Where the average is out of its dtype's range, `square` holds minus its root, which is not.
/// One that underflows is kept so only if `epsilon` is too small to hide it.
Array update_square(Array& square, const Array& grad, double beta, double epsilon) {
  const ir::FloatFormat format(square.dtype());
  const double large = format.power_of_two(0.49);
  const double least = format.power_of_two(-0.42);
  const double small = epsilon * format.epsilon() < least ? least : 0;
  const double shift = format.power_of_two(0.8);

  const Array is_root = square < 0;
  const Array size = maximum(abs(grad), -square);
  Array gain = where(size > large, 1 / shift, ones({}, square.dtype()));
  if (small > 0) gain = where(size < small && square < small * small, shift, gain);

  const Array before = square * gain * where(is_root, square * gain, gain);
  const Array scaled = grad * gain;
  const Array after = beta * before + (1 - beta) * real(scaled * conj(scaled));
  const Array unit = 1 / gain;
  Array root = sqrt(after) * unit;
  square = where(root > large || (root > 0 && root < small), -root, after * unit * unit);
  return root;
}

}  // namespace

Leaves sgd_state(const Leaves& params, Location where) {
  const OpScope scope("optim::init_sgd", where);
  return ir::join(params, zero_averages(params, false), Leaves{zeros({}, i32)});
}

Leaves adam_state(const Leaves& params, Location where) {
  const OpScope scope("optim::init_adam", where);
  return ir::join(params, zero_averages(params, false), zero_averages(params, true),
                  Leaves{zeros({}, i32)});
}

Leaves sgd_step(const Leaves& state, const Outline& params, const Outline& grads,
                const Operand& rate, const optim::SgdOptions& options) {
  const OpScope scope("optim::sgd", rate.where());
  check_gradients(params, grads);
  check_fraction(options.momentum, "momentum");
  const Array step_size = real_scalar(rate, "the rate");
  State next(state, params, 1);
  next.count() += 1;
  for (std::size_t i = 0; i < next.size(); ++i) {
    const Array& param = next.param(i);
    if (!is_trained(param)) continue;
    const DType dtype = working_dtype(param);
    const Array grad = ir::convert(grads.leaves[i], dtype);
    Array& velocity = next.average(0, i);
    velocity = options.momentum == 0 ? grad : options.momentum * velocity + grad;
    const Array direction = options.nesterov ? grad + options.momentum * velocity : velocity;
    next.descend(i, ir::convert(step_size, dtype) * direction);
  }
  return next.leaves();
}

Leaves adam_step(const Leaves& state, const Outline& params, const Outline& grads,
                 const Operand& rate, const WeightDecay* decay, const optim::AdamOptions& options) {
  const OpScope scope(decay != nullptr ? "optim::adamw" : "optim::adam", rate.where());
  const auto [beta1, beta2, epsilon] = options;
  check_gradients(params, grads);
  check_fraction(beta1, "beta1");
  check_fraction(beta2, "beta2");
  if (!(epsilon >= 0)) fail("epsilon must not be negative, but is ", epsilon, ".");
  if (decay != nullptr && decay->mask != nullptr) check_mask(params, *decay->mask);

  State next(state, params, 2);
  next.count() += 1;
  const Array full_rate = real_scalar(rate, "the rate");
  const Array step_size = full_rate / weight_so_far(beta1, next.count());
  const Array root_gain = rsqrt(weight_so_far(beta2, next.count()));
  const Array shrinkage =
      decay != nullptr ? full_rate * real_scalar(decay->amount, "the weight decay") : Array();

  for (std::size_t i = 0; i < next.size(); ++i) {
    const Array& param = next.param(i);
    if (!is_trained(param)) continue;
    const Array grad = ir::convert(grads.leaves[i], working_dtype(param));
    Array& mean = next.average(0, i);
    mean = beta1 * mean + (1 - beta1) * grad;
    const Array root = update_square(next.average(1, i), grad, beta2, epsilon);

    const auto narrow = [&](const Array& scalar) { return ir::convert(scalar, root.dtype()); };
    const Array size = narrow(root_gain) * root + epsilon;
    // With no epsilon and no gradient yet, the mean is zero too.
    Array change = narrow(step_size) * (mean / where(size == 0, 1, size));
    if (decay != nullptr) {
      const Array share = narrow(shrinkage);
      change += (decay->mask != nullptr ? where(decay->mask->leaves[i], share, 0) : share) * param;
    }
    next.descend(i, change);
  }
  return next.leaves();
}

Array global_norm(const Leaves& leaves, Location where) {
  const OpScope scope("optim::global_norm", where);
  return ir::euclidean_norm(trained_parts(leaves), std::nullopt);
}

Leaves clip_by_global_norm(const Leaves& leaves, const Operand& max_norm) {
  const OpScope scope("optim::clip_by_global_norm", max_norm.where());
  if (const auto& number = max_norm.number(); number && !(number->real >= 0)) {
    fail("the greatest norm must not be negative, but is ", number->real, ".");
  }
  const ir::Length norm(trained_parts(leaves), std::nullopt);
  const Array limit = ir::convert(real_scalar(max_norm, "the greatest norm"), norm.unit.dtype());
  const Array ratio = limit / norm.in_units;
  const Array factor = where(norm.in_units * norm.unit <= limit, 1, ratio / norm.unit);
  // A factor that underflows is applied in two steps.
  const Array is_whole = ir::is_normal(factor);
  const Array first = where(is_whole, 1, 1 / norm.unit);
  const Array second = where(is_whole, factor, ratio);
  return ir::each(leaves, [&](const Array& leaf) {
    return is_trained(leaf) ? ir::convert(leaf * first * second, leaf.dtype()) : leaf;
  });
}

}  // namespace weft::detail
