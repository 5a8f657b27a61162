#include "runtime/src/recompiles/difference.h"

#include <absl/container/flat_hash_set.h>
#include <weft/tree.h>

#include <algorithm>
#include <type_traits>
#include <utility>

#include "ir/src/text/literals.h"
#include "runtime/src/caches/signature.h"

namespace weft::runtime {

namespace {

using ir::cat;
using ir::count;
using ir::Equation;
using ir::Graph;
using Difference = std::optional<std::string>;

std::string at(Location where) {
  return where.file != nullptr ? cat(" at ", where.file, ":", where.line) : "";
}

std::string op_name(const Equation& equation) {
  return equation.op == ir::Op::kMap ? info(equation.as<ir::MapAttrs>().op).name
                                     : name(equation.op);
}

std::string number_of(const ir::Literal& literal) {
  const detail::Scalar x = ir::to_scalar(literal);
  const auto real = [&](double part) {
    return detail::number_text(part, ir::real_part(literal.dtype) != f64);
  };
  if (ir::is_complex(literal.dtype)) return cat("(", real(x.real), ",", real(x.imag), ")");
  if (ir::is_float(literal.dtype)) return real(x.real);
  return is(literal.dtype, ir::kSignedKind) ? cat(static_cast<std::int64_t>(x.integer))
                                            : cat(x.integer);
}

template <class T>
std::string attribute_text(const T& attribute) {
  if constexpr (std::is_same_v<T, ir::Literal>) {
    return cat(number_of(attribute), attribute.dtype == f32 ? "" : cat(" (", attribute.dtype, ")"));
  } else if constexpr (std::is_same_v<T, std::string>) {
    return ir::in_quotes(attribute);
  } else if constexpr (std::is_same_v<T, ir::ExtensionPtr>) {
    return attribute->name();
  } else if constexpr (std::is_same_v<T, ir::ScalarOp>) {
    return info(attribute).name;
  } else if constexpr (std::is_enum_v<T> && !std::is_same_v<T, DType>) {
    return name(attribute);
  } else {
    return cat(attribute);
  }
}

/// Each attribute's name, and text that tells its values apart.
std::vector<std::pair<const char*, std::string>> fields_of(const Equation& equation) {
  std::vector<std::pair<const char*, std::string>> fields;
  const auto add = [&](const char* name, const auto& value) {
    fields.emplace_back(name, attribute_text(value));
  };
  std::visit([&](const auto& attrs) { attrs.visit(add); }, equation.attrs);
  return fields;
}

class Comparer {
 public:
  Difference compare(const Graph& before, const Graph& now) {
    // Bodies are shared, so without this a pair could be visited exponentially often.
    if (before.fingerprint == now.fingerprint || !seen_.emplace(&before, &now).second) return {};
    const int common = std::min(count(before.equations), count(now.equations));
    for (int i = 0; i < common; ++i) {
      if (Difference found = compare(before.equations[i], now.equations[i])) return found;
    }
    if (before.equations.size() != now.equations.size()) {
      const bool longer = count(now.equations) > common;
      const Equation& odd = (longer ? now : before).equations[common];
      return cat("the ", op_name(odd), at(odd.where), longer ? " is new" : " is gone");
    }
    // Last, because one more capture renumbers every value, and the op that uses it says more.
    for (int i = 0; i < common; ++i) {
      const Equation& equation = now.equations[i];
      if (before.equations[i].inputs == equation.inputs) continue;
      return cat("the ", op_name(equation), at(equation.where), " has other operands");
    }
    if (before.results != now.results) return "the function returns other values";
    return {};
  }

 private:
  Difference compare(const Equation& before, const Equation& now) {
    if (op_name(before) != op_name(now)) {
      return was_and_is("the op" + at(now.where), op_name(before), op_name(now));
    }
    const std::string what = cat("the ", op_name(now), at(now.where));
    if (before.bodies.size() != now.bodies.size()) return what + " has other branches";
    for (int i = 0; i < count(now.bodies); ++i) {
      if (Difference found = compare(*before.bodies[i], *now.bodies[i])) return found;
    }
    const auto old_fields = fields_of(before);
    const auto fields = fields_of(now);
    for (int i = 0; i < count(fields); ++i) {
      const auto& [field, text] = fields[i];
      if (text == old_fields[i].second) continue;
      return was_and_is(now.op == ir::Op::kConstant ? "the number" + at(now.where)
                                                    : cat("`", field, "` of ", what),
                        old_fields[i].second, text);
    }
    return {};
  }

  absl::flat_hash_set<std::pair<const Graph*, const Graph*>> seen_;
};

}  // namespace

std::string describe_capture(const Graph& graph, ir::Var param) {
  const auto use = std::ranges::find_if(graph.equations, [&](const Equation& equation) {
    return ir::contains(equation.inputs, param);
  });
  return "a captured array" + (use == graph.equations.end() ? "" : " used" + at(use->where));
}

Difference first_difference(const Graph& before, const Graph& now,
                            const std::vector<std::string>& paths) {
  const int captures = now.num_params - count(paths);
  for (ir::Var v = 0; v < now.num_params && before.num_params == now.num_params; ++v) {
    if (before.types[v] == now.types[v]) continue;
    return was_and_is(v < captures ? describe_capture(now, v) : paths[v - captures],
                      before.types[v], now.types[v]);
  }
  Difference found = Comparer().compare(before, now);
  if (found || before.num_params == now.num_params) return found;
  return was_and_is("the number of arrays passed or captured", before.num_params, now.num_params);
}

}  // namespace weft::runtime
