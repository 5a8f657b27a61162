// While a graph is retraced, each complex value is stood for by `complex(re, im)`, whose parts are
// remembered. Rules read the parts and never the stand-in, so it is dropped as dead code, except
// where a whole number is really needed: in the graph's results and in the operands of a host call.
#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "backends/src/passes/complex_math.h"
#include "backends/src/passes/expand.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/build.h"

namespace weft::backends {
namespace {

using complex_math::Complex;

bool any_complex(const Types& types) {
  return std::ranges::any_of(types, [](const Type& type) { return ir::is_complex(type.dtype); });
}

bool has_complex(const GraphPtr& graph) {
  return any_complex(graph->types) ||
         std::ranges::any_of(graph->equations, [](const Equation& equation) {
           return std::ranges::any_of(equation.bodies, has_complex);
         });
}

/// The list with two parts in place of each complex type.
Types split_types(const Types& types) {
  Types result;
  for (const Type& type : types) {
    result.insert(result.end(), ir::is_complex(type.dtype) ? 2 : 1,
                  {ir::real_part(type.dtype), type.shape});
  }
  return result;
}

/// Recounts the groups of operands that a loop's attributes delimit.
ir::Attrs split_attrs(ir::Attrs attrs, const Types& inputs) {
  const auto split_count = [&](int begin, int size) {
    return ir::count(split_types(ir::sublist(inputs, begin, begin + size)));
  };
  const auto recount = [&](auto& a) {
    if constexpr (requires { a.num_carry; }) a.num_carry = split_count(a.num_consts, a.num_carry);
    if constexpr (requires { a.num_consts; }) a.num_consts = split_count(0, a.num_consts);
  };
  std::visit(recount, attrs);
  return attrs;
}

/// Only a c64 is as wide as some other dtype.
Complex from_bits(const Array& x) {
  const Array bits = ir::bitcast(x, u64);
  const Array high = ir::map(ScalarOp::kShiftRight, {bits, ir::filled(bits.type(), 32)});
  return {ir::bitcast(ir::convert(bits, u32), f32), ir::bitcast(ir::convert(high, u32), f32)};
}

Array to_bits(const Complex& z, DType dtype) {
  const Array low = ir::convert(ir::bitcast(z.re, u32), u64);
  const Array high = ir::convert(ir::bitcast(z.im, u32), u64);
  const Array shifted = ir::map(ScalarOp::kShiftLeft, {high, ir::filled(high.type(), 32)});
  return ir::bitcast(ir::map(ScalarOp::kOr, {low, shifted}), dtype);
}

Complex dot(const ir::DotAttrs& attrs, const Complex& z, const Complex& w) {
  const auto product = [&](const Array& x, const Array& y) { return ir::dot(x, y, attrs); };
  return {ir::map(ScalarOp::kSub, {product(z.re, w.re), product(z.im, w.im)}),
          ir::map(ScalarOp::kAdd, {product(z.re, w.im), product(z.im, w.re)})};
}

/// A reduction keeps one array, and a complex product needs two; so it becomes a loop.
Complex product(const AxisList& axes, const Complex& z) {
  const AxisList kept = ir::other_axes(z.re.rank(), axes);
  const Type total{f64, ir::pick(z.re.shape(), kept)};
  const std::int64_t length = Type{f32, ir::pick(z.re.shape(), axes)}.size();
  const auto factors = [&](const Array& part) {
    return ir::reshape(ir::transpose(part, ir::join(axes, kept)), ir::stacked(total, length).shape);
  };
  const auto step = [](const Arrays& in) {
    const Complex next = times({in[0], in[1]}, complex_math::convert({in[2], in[3]}, f64));
    return Arrays{next.re, next.im};
  };
  const Arrays last = ir::scan(length, {ir::filled(total, 1), ir::filled(total, 0)},
                               {factors(z.re), factors(z.im)}, step);
  return complex_math::convert({last[0], last[1]}, z.re.dtype());
}

GraphPtr split_body(const GraphPtr& body);

/// Retraces one graph.
class Splitter {
 public:
  Arrays run(const Graph& graph, const Arrays& arguments) {
    return ir::rewrite(graph, arguments, [&](const Equation& equation, const Arrays& in) {
      const Types out = ir::pick(graph.types, equation.outputs);
      const bool affected = any_complex(ir::types_of(in)) || any_complex(out) ||
                            std::ranges::any_of(equation.bodies, has_complex);
      return affected ? apply(equation, in, out) : ir::bind(equation, in);
    });
  }

  /// The list with two parts in place of each complex array.
  Arrays split(const Arrays& values) {
    Arrays result;
    for (const Array& x : values) {
      if (ir::is_complex(x.dtype())) {
        result.insert(result.end(), {parts(x).re, parts(x).im});
      } else {
        result.push_back(x);
      }
    }
    return result;
  }

  /// The inverse of `split`, for values of these types.
  Arrays unsplit(const Arrays& pieces, const Types& types) {
    auto next = pieces.begin();
    return ir::each(types, [&](const Type& type) {
      const Array& first = *next++;
      return ir::is_complex(type.dtype) ? whole({first, *next++}) : first;
    });
  }

 private:
  Complex parts(const Array& z) {
    const auto [entry, unknown] = parts_.try_emplace(ir::Value::of(z).var);
    if (unknown) entry->second = {ir::map(ScalarOp::kReal, {z}), ir::map(ScalarOp::kImag, {z})};
    return entry->second;
  }

  Array whole(const Complex& z) {
    Array stand_in = ir::map(ScalarOp::kComplex, {z.re, z.im});
    parts_[ir::Value::of(stand_in).var] = z;
    return stand_in;
  }

  Complex wide(const Array& z) { return complex_math::convert(parts(z), f64); }

  /// Applies `p` to the real parts and to the imaginary parts. Other operands go to both.
  Complex partwise(const Primitive& p, const Arrays& in) {
    const auto on = [&](Array Complex::* part) {
      return ir::bind_one(p, ir::each(in, [&](const Array& x) {
                            return ir::is_complex(x.dtype()) ? parts(x).*part : x;
                          }));
    };
    return {on(&Complex::re), on(&Complex::im)};
  }

  Array cast(const ir::MapAttrs& attrs, const Array& x) {
    if (x.dtype() == attrs.to) return x;
    if (attrs.op == ScalarOp::kBitcast) {
      return attrs.to == c64 ? whole(from_bits(x)) : to_bits(parts(x), attrs.to);
    }
    if (ir::is_complex(attrs.to)) {
      const DType part = ir::real_part(attrs.to);
      if (ir::is_complex(x.dtype())) return whole(complex_math::convert(parts(x), part));
      return whole({ir::convert(x, part), ir::filled({part, x.shape()}, 0)});
    }
    if (attrs.to == boolean) return ir::map(ScalarOp::kNot, {is_zero(parts(x))});
    return ir::convert(parts(x).re, attrs.to);
  }

  Array apply_map(const Primitive& p, const Arrays& in) {
    const Array& z = in.front();
    const Array& w = in.back();
    const auto rounded = [&](const Complex& result) {
      return whole(complex_math::convert(result, ir::real_part(z.dtype())));
    };
    switch (p.as<ir::MapAttrs>().op) {
      case ScalarOp::kComplex: return whole({z, w});
      case ScalarOp::kReal: return parts(z).re;
      case ScalarOp::kImag: return parts(z).im;
      case ScalarOp::kConj: return whole({parts(z).re, ir::map(ScalarOp::kNeg, {parts(z).im})});
      case ScalarOp::kConvert:
      case ScalarOp::kBitcast: return cast(p.as<ir::MapAttrs>(), z);
      case ScalarOp::kNeg:
      case ScalarOp::kAdd:
      case ScalarOp::kSub:
      case ScalarOp::kSelect:
      case ScalarOp::kStopGradient:
      case ScalarOp::kOpaque: return whole(partwise(p, in));
      case ScalarOp::kEqual:
      case ScalarOp::kNotEqual: {
        const auto [re, im] = partwise(p, in);
        return ir::map(p.is(ScalarOp::kEqual) ? ScalarOp::kAnd : ScalarOp::kOr, {re, im});
      }
      case ScalarOp::kMul: return whole(times(parts(z), parts(w)));
      case ScalarOp::kScale: return whole(scale(parts(z), parts(w)));
      case ScalarOp::kExp: return whole(exp(parts(z)));
      case ScalarOp::kAbs: return abs(parts(z));
      case ScalarOp::kDiv: return whole(divide(parts(z), parts(w)));
      case ScalarOp::kUnscale: return whole(unscale(parts(z), parts(w)));
      case ScalarOp::kPow: return rounded(pow(wide(z), wide(w)));
      case ScalarOp::kSign: return rounded(sign(wide(z)));
      case ScalarOp::kSqrt: return rounded(sqrt(wide(z)));
      case ScalarOp::kRsqrt: return rounded(rsqrt(wide(z)));
      case ScalarOp::kExpm1: return rounded(expm1(wide(z)));
      case ScalarOp::kLog: return rounded(log(wide(z)));
      case ScalarOp::kLog1p: return rounded(log1p(wide(z)));
      case ScalarOp::kSin: return rounded(sin(wide(z)));
      case ScalarOp::kCos: return rounded(cos(wide(z)));
      case ScalarOp::kTan: return rounded(tan(wide(z)));
      case ScalarOp::kTanh: return rounded(tanh(wide(z)));
      case ScalarOp::kSigmoid: return rounded(sigmoid(wide(z)));
      case ScalarOp::kFloor:
      case ScalarOp::kCeil:
      case ScalarOp::kRound:
      case ScalarOp::kErf:
      case ScalarOp::kErfInv:
      case ScalarOp::kNot:
      case ScalarOp::kFloorDiv:
      case ScalarOp::kRemainder:
      case ScalarOp::kMax:
      case ScalarOp::kMin:
      case ScalarOp::kAtan2:
      case ScalarOp::kAnd:
      case ScalarOp::kOr:
      case ScalarOp::kXor:
      case ScalarOp::kShiftLeft:
      case ScalarOp::kShiftRight:
      case ScalarOp::kLess:
      case ScalarOp::kLessEqual:
      case ScalarOp::kThreefry:
      case ScalarOp::kPhiloxHigh:
      case ScalarOp::kPhiloxLow: break;
    }
    ir::unreachable("an op that takes no complex numbers");
  }

  Arrays apply(const Primitive& p, const Arrays& in, const Types& out) {
    switch (p.op) {
      case Op::kConstant: {
        const auto [re, im] = ir::parts_of(p.as<ir::ConstantAttrs>().value);
        return {whole({ir::constant(re), ir::constant(im)})};
      }
      case Op::kMap: return {apply_map(p, in)};
      case Op::kBroadcast:
      case Op::kReshape:
      case Op::kTranspose:
      case Op::kSlice:
      case Op::kConcat:
      case Op::kGather:
      case Op::kScatter: return {whole(partwise(p, in))};
      case Op::kReduce: {
        const auto& [op, axes, any_lane] = p.as<ir::ReduceAttrs>();
        return {whole(op == ScalarOp::kAdd ? partwise(p, in) : product(axes, parts(in[0])))};
      }
      case Op::kDot: return {whole(dot(p.as<ir::DotAttrs>(), parts(in[0]), parts(in[1])))};
      case Op::kScan:
      case Op::kWhile:
      case Op::kCond:
      case Op::kAssociativeScan: {
        const Primitive real{p.op, split_attrs(p.attrs, ir::types_of(in)),
                             ir::each(p.bodies, split_body)};
        return unsplit(ir::bind(real, split(in)), out);
      }
      case Op::kComposite:
      case Op::kEffect:
      case Op::kExtension: return ir::bind(p, in);
      case Op::kIota:
      case Op::kArgsort:
      case Op::kCall:
      case Op::kRemat:
      case Op::kCustom:
      case Op::kCollective:
      case Op::kSelf: break;
    }
    ir::unreachable("a call that was not inlined, or an op that takes no complex numbers");
  }

  absl::flat_hash_map<Var, Complex> parts_;
};

/// Unlike the whole program, a body has its parameters and results split too.
GraphPtr split_body(const GraphPtr& body) {
  if (!has_complex(body)) return body;
  return ir::build_graph(split_types(body->param_types()), [&](const Arrays& pieces) {
    Splitter splitter;
    return splitter.split(splitter.run(*body, splitter.unsplit(pieces, body->param_types())));
  });
}

}  // namespace

GraphPtr split_complex(const GraphPtr& graph) {
  if (!has_complex(graph)) return graph;
  return ir::build_graph(graph->param_types(), [&](const Arrays& arguments) {
    return Splitter().run(*graph, arguments);
  });
}

}  // namespace weft::backends
