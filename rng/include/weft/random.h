// Random numbers as pure functions of a key. The same key gives the same numbers, so `split` it
// for each use. Every function takes one key; `vmap` it over an array of keys.
#pragma once

#include <weft/array.h>

namespace weft::random {

/// The hash behind a key. It is part of the key's dtype, and derived keys inherit it.
enum class Generator : std::uint8_t {
  kThreefry,  ///< Threefry-2x32, with JAX's streams.
  kPhilox,    ///< Philox-4x32: a quarter as many hashes for the same number of draws.
};

/// The key whose two words are the high and low halves of an integer seed.
WEFT_API Array key(const Operand& seed, Generator generator = Generator::kThreefry);
/// The words of each key, as u32 along a new last axis; and the inverse.
WEFT_API Array key_data(const Operand& keys);
WEFT_API Array wrap_key_data(const Operand& words, Generator generator = Generator::kThreefry);

/// An array of independent keys.
WEFT_API Array split(const Operand& key, std::int64_t count = 2);
WEFT_API Array split(const Operand& key, const Shape& shape);
inline Array split(const Operand& key, std::initializer_list<std::int64_t> shape) {
  return split(key, Shape(shape));
}
/// An independent key for each integer in `data`, such as a step number.
WEFT_API Array fold_in(const Operand& key, const Operand& data);

// A sampler's parameters broadcast to `shape`. If that is `{}`, the result takes their shape.
// Half types are drawn in f32, and rounded.

/// Uniform bits, as u8, u16, u32 or u64.
WEFT_API Array bits(const Operand& key, const Shape& shape = {}, DType dtype = u32);
/// Uniform floats in [low, high).
WEFT_API Array uniform(const Operand& key, const Shape& shape = {}, DType dtype = f32,
                       const Operand& low = 0, const Operand& high = 1);
/// Uniform integers in [low, high), or `low` if that is empty. The dtype must hold them all.
WEFT_API Array randint(const Operand& key, const Shape& shape, const Operand& low,
                       const Operand& high, DType dtype = i32);
/// Normal, with mean 0 and variance 1. Each part of a complex number has variance 1/2.
WEFT_API Array normal(const Operand& key, const Shape& shape = {}, DType dtype = f32);
/// The standard normal restricted to (low, high).
WEFT_API Array truncated_normal(const Operand& key, const Operand& low, const Operand& high,
                                const Shape& shape = {}, DType dtype = f32);
/// Exponential with rate 1.
WEFT_API Array exponential(const Operand& key, const Shape& shape = {}, DType dtype = f32);
/// The standard Gumbel distribution.
WEFT_API Array gumbel(const Operand& key, const Shape& shape = {}, DType dtype = f32);
/// The standard Laplace and Cauchy distributions.
WEFT_API Array laplace(const Operand& key, const Shape& shape = {}, DType dtype = f32);
WEFT_API Array cauchy(const Operand& key, const Shape& shape = {}, DType dtype = f32);
/// True with probability `p`.
WEFT_API Array bernoulli(const Operand& key, const Operand& p = 0.5, const Shape& shape = {});
/// An i32 position along `axis`, with probabilities softmax(logits).
WEFT_API Array categorical(const Operand& key, const Operand& logits, int axis = -1);
/// `x` with one axis in a random order. A C++ integer stands for `arange(x)`.
WEFT_API Array permutation(const Operand& key, const Operand& x, int axis = 0);

struct ChoiceOptions {
  bool replace = true;
  /// A weight for each entry. They need not add up to 1.
  std::optional<Array> p = {};
  int axis = 0;
};

/// Entries of `x` along an axis, which `shape` replaces. A C++ integer stands for `arange(x)`.
WEFT_API Array choice(const Operand& key, const Operand& x, const Shape& shape = {},
                      const ChoiceOptions& options = {});

// These have derivatives with respect to their parameters, and by default take the dtype of those.
// A parameter outside its domain is an error if it is a C++ number, and otherwise gives NaN.

/// Gamma with shape `a` and rate 1; and its logarithm, which does not underflow for a tiny shape.
WEFT_API Array gamma(const Operand& key, const Operand& a, const Shape& shape = {},
                     std::optional<DType> dtype = {});
WEFT_API Array loggamma(const Operand& key, const Operand& a, const Shape& shape = {},
                        std::optional<DType> dtype = {});
WEFT_API Array beta(const Operand& key, const Operand& a, const Operand& b, const Shape& shape = {},
                    std::optional<DType> dtype = {});
/// Shares that add up to 1, as [shape..., n] for concentrations [..., n].
WEFT_API Array dirichlet(const Operand& key, const Operand& concentrations, const Shape& shape = {},
                         std::optional<DType> dtype = {});
WEFT_API Array chisquare(const Operand& key, const Operand& degrees, const Shape& shape = {},
                         std::optional<DType> dtype = {});
WEFT_API Array student_t(const Operand& key, const Operand& degrees, const Shape& shape = {},
                         std::optional<DType> dtype = {});

// Counts, as signed integers or floats. In an integer dtype, -1 stands for NaN, and for a count
// that does not fit.

WEFT_API Array poisson(const Operand& key, const Operand& rate, const Shape& shape = {},
                       DType dtype = i32);
/// The successes in so many trials, each with probability `p`.
WEFT_API Array binomial(const Operand& key, const Operand& trials, const Operand& p,
                        const Shape& shape = {}, DType dtype = i32);
/// How often each outcome comes up, as [shape..., n] for weights [..., n].
WEFT_API Array multinomial(const Operand& key, const Operand& trials, const Operand& p,
                           const Shape& shape = {}, DType dtype = i32);

/// `x` with each element zeroed with probability `rate`, and the rest divided by 1 - rate. A rate
/// that is the C++ number 0 draws nothing.
WEFT_API Array dropout(const Operand& key, const Operand& x, const Operand& rate);

WEFT_INTEGER_AFTER(split, const Operand&)
WEFT_INTEGER_AFTER(categorical, const Operand&, const Operand&)
WEFT_INTEGER_AFTER(permutation, const Operand&, const Operand&)

}  // namespace weft::random
