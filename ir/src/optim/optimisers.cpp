#include <weft/ops.h>
#include <weft/optim.h>

#include <cmath>
#include <cstddef>
#include <string>
#include <utility>

#include "ir/src/ops/operands.h"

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

Array squared_magnitude(const Array& x) {
  return ir::is_complex(x.dtype()) ? square(real(x)) + square(imag(x)) : square(x);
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
    Array& param = next.param(i);
    if (!is_trained(param)) continue;
    const DType dtype = working_dtype(param);
    const Array grad = ir::convert(grads.leaves[i], dtype);
    Array& velocity = next.average(0, i);
    velocity = options.momentum == 0 ? grad : options.momentum * velocity + grad;
    const Array direction = options.nesterov ? grad + options.momentum * velocity : velocity;
    param = ir::convert(param - ir::convert(step_size, dtype) * direction, param.dtype());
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
    Array& param = next.param(i);
    if (!is_trained(param)) continue;
    const Array grad = ir::convert(grads.leaves[i], working_dtype(param));
    Array& mean = next.average(0, i);
    Array& square = next.average(1, i);
    mean = beta1 * mean + (1 - beta1) * grad;
    square = beta2 * square + (1 - beta2) * squared_magnitude(grad);

    const auto narrow = [&](const Array& scalar) { return ir::convert(scalar, square.dtype()); };
    Array change = narrow(step_size) * mean / (narrow(root_gain) * sqrt(square) + epsilon);
    if (decay != nullptr) {
      const Array share = narrow(shrinkage);
      change += (decay->mask != nullptr ? where(decay->mask->leaves[i], share, 0) : share) * param;
    }
    param = ir::convert(param - change, param.dtype());
  }
  return next.leaves();
}

Array global_norm(const Leaves& leaves, Location where) {
  const OpScope scope("optim::global_norm", where);
  Array total = zeros({});
  for (const Array& leaf : leaves) {
    if (is_trained(leaf)) total += sum(squared_magnitude(ir::convert(leaf, working_dtype(leaf))));
  }
  return sqrt(total);
}

Leaves clip_by_global_norm(const Leaves& leaves, const Operand& max_norm) {
  const OpScope scope("optim::clip_by_global_norm", max_norm.where());
  if (const auto& number = max_norm.number(); number && !(number->real >= 0)) {
    fail("the greatest norm must not be negative, but is ", number->real, ".");
  }
  const Array norm = global_norm(leaves, max_norm.where());
  const Array limit = ir::convert(real_scalar(max_norm, "the greatest norm"), norm.dtype());
  const Array factor = where(norm <= limit, 1, limit / norm);
  return ir::each(leaves, [&](const Array& leaf) {
    if (!is_trained(leaf)) return leaf;
    return ir::convert(leaf * ir::convert(factor, leaf.dtype() == f64 ? f64 : f32), leaf.dtype());
  });
}

}  // namespace weft::detail
