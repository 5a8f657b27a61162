// The ops that take arrays and give one.
#include <weft/ops.h>
#include <weft/random.h>

#include "arrays.h"
#include "evaluate.h"

namespace weft::conformance {
namespace {

template <Array (*kOp)(const Operand&)>
Array unary(const Call& c) {
  return kOp(c[0]);
}

template <Array (*kOp)(const Operand&, const Operand&)>
Array binary(const Call& c) {
  return kOp(c[0], c[1]);
}

template <Array (*kOp)(const Operand&, const Axes&, bool)>
Array reduction(const Call& c) {
  return kOp(c[0], c.axes(), c.flag("keepdims"));
}

/// A position, or [start, stop, step] with null for a default.
Index index_of(const Term& term) {
  if (term.is<std::int64_t>()) return term.as<std::int64_t>();
  const auto part = [&](std::size_t i) -> std::optional<std::int64_t> {
    const Term& bound = term.as<std::vector<Term>>().at(i);
    if (bound.is<std::monostate>()) return std::nullopt;
    return bound.as<std::int64_t>();
  };
  return Slice{part(0), part(1), part(2).value_or(1)};
}

Array run_slice(const Call& c) {
  std::vector<Index> indices;
  for (const Term& term : c.list("slices")) indices.push_back(index_of(term));
  return c[0].array()[indices];
}

Array run_pad(const Call& c) {
  std::vector<std::pair<std::int64_t, std::int64_t>> widths;
  for (const Term& term : c.list("widths")) {
    const auto& sides = term.as<std::vector<Term>>();
    widths.emplace_back(sides.at(0).as<std::int64_t>(), sides.at(1).as<std::int64_t>());
  }
  return pad(c[0], widths, c[1]);
}

std::int64_t integer_or(const Call& c, const char* name, std::int64_t otherwise) {
  return c.has(name) ? c.integer(name) : otherwise;
}

ConvOptions conv_options(const Call& c) {
  return {.stride = integer_or(c, "stride", 1),
          .padding = integer_or(c, "padding", 0),
          .dilation = integer_or(c, "dilation", 1),
          .groups = integer_or(c, "groups", 1)};
}

template <Array (*kOp)(const Operand&, const PerAxis&, const PoolOptions&)>
Array pool(const Call& c) {
  const std::int64_t window = c.integer("window");
  return kOp(c[0], window,
             {.stride = integer_or(c, "stride", window), .padding = integer_or(c, "padding", 0)});
}

}  // namespace

const OpTable<Array>& ops_with_one_result() {
  static const OpTable<Array> kOps = {
      {"negative", unary<negative>},
      {"sign", unary<sign>},
      {"abs", unary<abs>},
      {"exp", unary<exp>},
      {"expm1", unary<expm1>},
      {"log", unary<log>},
      {"log1p", unary<log1p>},
      {"sqrt", unary<sqrt>},
      {"rsqrt", unary<rsqrt>},
      {"square", unary<square>},
      {"sin", unary<sin>},
      {"cos", unary<cos>},
      {"tan", unary<tan>},
      {"tanh", unary<tanh>},
      {"erf", unary<erf>},
      {"erf_inv", unary<erf_inv>},
      {"floor", unary<floor>},
      {"ceil", unary<ceil>},
      {"round", unary<round>},
      {"isnan", unary<isnan>},
      {"isfinite", unary<isfinite>},
      {"real", unary<real>},
      {"imag", unary<imag>},
      {"conj", unary<conj>},
      {"logical_not", unary<logical_not>},
      {"stop_gradient", unary<stop_gradient>},
      {"sigmoid", unary<sigmoid>},
      {"relu", unary<relu>},
      {"softplus", unary<softplus>},
      {"silu", unary<silu>},
      {"log2", unary<log2>},
      {"log10", unary<log10>},
      {"sinh", unary<sinh>},
      {"cosh", unary<cosh>},
      {"asin", unary<asin>},
      {"acos", unary<acos>},
      {"atan", unary<atan>},
      {"trunc", unary<trunc>},
      {"isinf", unary<isinf>},
      {"bitwise_not", unary<bitwise_not>},
      {"ravel", unary<ravel>},
      {"diag", unary<diag>},
      {"zeros_like", unary<zeros_like>},
      {"ones_like", unary<ones_like>},

      {"add", binary<add>},
      {"subtract", binary<subtract>},
      {"multiply", binary<multiply>},
      {"divide", binary<divide>},
      {"power", binary<power>},
      {"maximum", binary<maximum>},
      {"minimum", binary<minimum>},
      {"atan2", binary<atan2>},
      {"remainder", binary<remainder>},
      {"floor_divide", binary<floor_divide>},
      {"logaddexp", binary<logaddexp>},
      {"complex", binary<complex>},
      {"equal", binary<equal>},
      {"not_equal", binary<not_equal>},
      {"less", binary<less>},
      {"less_equal", binary<less_equal>},
      {"greater", binary<greater>},
      {"greater_equal", binary<greater_equal>},
      {"logical_and", binary<logical_and>},
      {"logical_or", binary<logical_or>},
      {"bitwise_and", binary<bitwise_and>},
      {"bitwise_or", binary<bitwise_or>},
      {"bitwise_xor", binary<bitwise_xor>},
      {"left_shift", binary<left_shift>},
      {"right_shift", binary<right_shift>},
      {"matmul", binary<matmul>},
      {"logical_xor", binary<logical_xor>},
      {"dot", binary<dot>},
      {"vdot", binary<vdot>},
      {"outer", binary<outer>},
      {"full_like", binary<full_like>},
      {"cross_entropy", binary<cross_entropy>},

      {"sum", reduction<sum>},
      {"prod", reduction<prod>},
      {"max", reduction<max>},
      {"min", reduction<min>},
      {"mean", reduction<mean>},
      {"any", reduction<any>},
      {"all", reduction<all>},
      {"logsumexp", reduction<logsumexp>},
      {"var", [](const Call& c) { return var(c[0], c.axes(), c.flag("keepdims")); }},
      {"norm", reduction<norm>},
      {"stddev", [](const Call& c) { return stddev(c[0], c.axes(), c.flag("keepdims")); }},
      {"argmax", [](const Call& c) { return argmax(c[0], c.axis(), c.flag("keepdims")); }},
      {"argmin", [](const Call& c) { return argmin(c[0], c.axis(), c.flag("keepdims")); }},
      {"cumsum", [](const Call& c) { return cumsum(c[0], c.axis()); }},
      {"cumprod", [](const Call& c) { return cumprod(c[0], c.axis()); }},
      {"sort", [](const Call& c) { return sort(c[0], c.axis().value_or(-1)); }},
      {"argsort", [](const Call& c) { return argsort(c[0], c.axis().value_or(-1)); }},

      {"constant", [](const Call& c) { return decode(c.term("value").as<ArraySpec>()); }},
      {"arange", [](const Call& c) { return arange(c.integer("size"), c.dtype()); }},
      {"full",
       [](const Call& c) { return full(c.shape(), c.operand(c.term("value")), c.dtype()); }},
      {"astype", [](const Call& c) { return astype(c[0], c.dtype()); }},
      {"linspace",
       [](const Call& c) { return linspace(c[0], c[1], c.integer("size"), c.dtype()); }},
      {"eye", [](const Call& c) { return eye(c.integer("size"), c.dtype()); }},
      {"bitcast", [](const Call& c) { return bitcast(c[0], c.dtype()); }},
      {"isclose", [](const Call& c) { return isclose(c[0], c[1]); }},
      {"allclose", [](const Call& c) { return allclose(c[0], c[1]); }},
      {"where", [](const Call& c) { return where(c[0], c[1], c[2]); }},
      {"clip", [](const Call& c) { return clip(c[0], c[1], c[2]); }},

      {"reshape", [](const Call& c) { return reshape(c[0], c.shape()); }},
      {"transpose", [](const Call& c) { return transpose(c[0], c.axes("axes")); }},
      {"broadcast_to", [](const Call& c) { return broadcast_to(c[0], c.shape()); }},
      {"expand_dims", [](const Call& c) { return expand_dims(c[0], c.required_axis()); }},
      {"squeeze", [](const Call& c) { return squeeze(c[0], c.axes()); }},
      {"flip", [](const Call& c) { return flip(c[0], c.axes()); }},
      {"tril", [](const Call& c) { return tril(c[0], c.has("k") ? c.integer("k") : 0); }},
      {"triu", [](const Call& c) { return triu(c[0], integer_or(c, "k", 0)); }},
      {"diagonal", [](const Call& c) { return diagonal(c[0], integer_or(c, "k", 0)); }},
      {"swapaxes",
       [](const Call& c) {
         return swapaxes(c[0], c.required_axis(), static_cast<int>(c.integer("other")));
       }},
      {"moveaxis",
       [](const Call& c) {
         return moveaxis(c[0], c.required_axis(), static_cast<int>(c.integer("other")));
       }},
      {"roll", [](const Call& c) { return roll(c[0], c.integer("shift"), c.axis()); }},
      {"tile", [](const Call& c) { return tile(c[0], c.shape("counts")); }},
      {"repeat", [](const Call& c) { return repeat(c[0], c.integer("count"), c.axis()); }},
      {"concatenate", [](const Call& c) { return concatenate(c.arrays(), c.required_axis()); }},
      {"stack", [](const Call& c) { return stack(c.arrays(), c.required_axis()); }},
      {"slice", run_slice},
      {"pad", run_pad},
      {"dynamic_slice",
       [](const Call& c) { return dynamic_slice(c[0], c.operands(1), c.shape("sizes")); }},
      {"dynamic_update_slice",
       [](const Call& c) { return dynamic_update_slice(c[0], c[1], c.operands(2)); }},
      {"take", [](const Call& c) { return take(c[0], c[1], c.axis()); }},
      {"take_along_axis",
       [](const Call& c) { return take_along_axis(c[0], c[1], c.required_axis()); }},
      {"scatter_add",
       [](const Call& c) { return scatter_add(c[0], c[1], c[2], c.required_axis()); }},
      {"scatter_set",
       [](const Call& c) { return scatter_set(c[0], c[1], c[2], c.required_axis()); }},

      {"einsum",
       [](const Call& c) { return einsum(c.term("spec").as<std::string>(), c.arrays()); }},
      {"tensordot",
       [](const Call& c) { return tensordot(c[0], c[1], static_cast<int>(c.integer("count"))); }},
      {"conv1d", [](const Call& c) { return conv1d(c[0], c[1], conv_options(c)); }},
      {"conv2d", [](const Call& c) { return conv2d(c[0], c[1], conv_options(c)); }},
      {"max_pool1d", pool<max_pool1d>},
      {"max_pool2d", pool<max_pool2d>},
      {"avg_pool1d", pool<avg_pool1d>},
      {"avg_pool2d", pool<avg_pool2d>},
      {"gelu",
       [](const Call& c) { return gelu(c[0], !c.has("approximate") || c.flag("approximate")); }},
      {"softmax", [](const Call& c) { return softmax(c[0], c.has("axis") ? c.axes() : -1); }},
      {"log_softmax",
       [](const Call& c) { return log_softmax(c[0], c.has("axis") ? c.axes() : -1); }},
      {"one_hot", [](const Call& c) { return one_hot(c[0], c.integer("size"), c.dtype()); }},
      {"layer_norm",
       [](const Call& c) { return layer_norm(c[0], c[1], c[2], c.term("epsilon").as<double>()); }},
      {"attention", [](const Call& c) { return attention(c[0], c[1], c[2], c.flag("causal")); }},

      {"random.key", [](const Call& c) { return random::key(c[0]); }},
      {"random.key_data", [](const Call& c) { return random::key_data(c[0]); }},
      {"random.wrap_key_data", [](const Call& c) { return random::wrap_key_data(c[0]); }},
      {"random.split", [](const Call& c) { return random::split(c[0], c.integer("count")); }},
      {"random.fold_in", [](const Call& c) { return random::fold_in(c[0], c[1]); }},
      {"random.bits", [](const Call& c) { return random::bits(c[0], c.shape()); }},
      {"random.uniform",
       [](const Call& c) { return random::uniform(c[0], c.shape(), c.dtype(), c[1], c[2]); }},
      {"random.normal", [](const Call& c) { return random::normal(c[0], c.shape(), c.dtype()); }},
      {"random.gumbel", [](const Call& c) { return random::gumbel(c[0], c.shape(), c.dtype()); }},
      {"random.exponential",
       [](const Call& c) { return random::exponential(c[0], c.shape(), c.dtype()); }},
      {"random.truncated_normal",
       [](const Call& c) {
         return random::truncated_normal(c[0], c[1], c[2], c.shape(), c.dtype());
       }},
      {"random.bernoulli", [](const Call& c) { return random::bernoulli(c[0], c[1], c.shape()); }},
      {"random.randint",
       [](const Call& c) { return random::randint(c[0], c.shape(), c[1], c[2]); }},
      {"random.categorical",
       [](const Call& c) { return random::categorical(c[0], c[1], c.axis().value_or(-1)); }},
      {"random.permutation",
       [](const Call& c) { return random::permutation(c[0], c[1], c.axis().value_or(0)); }},
  };
  return kOps;
}

}  // namespace weft::conformance
