// The front end of custom_jvp and custom_vjp. The rules are traced at once, while what they capture
// by reference is alive. A call of the function from inside its own rules becomes a kSelf, or
// tracing would never end; see Note [Custom rules].
#include <weft/detail/derivatives.h>

#include <algorithm>

#include "ir/src/core/diagnostics.h"
#include "ir/src/ops/promotion.h"
#include "ir/src/ops/slopes.h"
#include "ir/src/trace/build.h"
#include "ir/src/trace/user_function.h"

namespace weft::detail {

using namespace ir;

namespace {

/// The function and its rules share their parameters, so they all take numbers in the exact form.
Arrays exact_scalars(const Arrays& leaves) {
  return each(leaves, [](const Array& x) { return is_scalar_number(x) ? exact(x) : x; });
}

bool are_alike(const Array& a, const Array& b) {
  return a.type() == b.type() && is_scalar_number(a) == is_scalar_number(b);
}

class OpenFunction;
thread_local OpenFunction* innermost = nullptr;

/// A custom function whose rules this thread is tracing, for as long as this lives.
class OpenFunction {
 public:
  OpenFunction(const FlatCall& call, const CustomIdentity& identity)
      : call_(call),
        identity_(identity),
        outer_(std::exchange(innermost, this)),
        level_(outer_ == nullptr ? 0 : outer_->level_ + 1) {}
  OpenFunction(const OpenFunction&) = delete;
  OpenFunction& operator=(const OpenFunction&) = delete;
  ~OpenFunction() { innermost = outer_; }

  /// The open function that this call repeats, or null.
  static const OpenFunction* find(const FlatCall& call, const CustomIdentity& identity) {
    for (const OpenFunction* open = innermost; open != nullptr; open = open->outer_) {
      if (open->identity_ == identity && open->call_.structure == call.structure &&
          std::ranges::equal(open->call_.arguments, call.arguments, are_alike)) {
        return open;
      }
    }
    return nullptr;
  }

  int level() const { return level_; }

  Arrays call_again(const Arrays& arguments, const Types& results) const {
    return ir::bind({Op::kSelf, SelfAttrs{level_, results}}, inserted(arguments, 0, anchor_));
  }

  /// The rule is given arrays like `first` and `second`. `finish` checks its two groups of results,
  /// and makes one list of them.
  Traced trace_rule(const FlatRule& rule, const Arrays& first, const Arrays& second,
                    absl::FunctionRef<Arrays(const Arrays&, const Arrays&)> finish) {
    const Arrays like = join(first, second);
    return trace_like(like, types_of(exact_scalars(like)), [&](const Arrays& in) {
      anchor_ = constant(boolean, false);
      const auto out = [&] {
        const SiteOverride users_own;
        return rule(sublist(in, 0, first.size()), sublist(in, first.size()));
      }();
      return finish(out.first, out.second);
    });
  }

 private:
  const FlatCall& call_;
  CustomIdentity identity_;
  OpenFunction* outer_;
  int level_;
  Array anchor_;
};

Arrays checked_result(const char* rule, const Arrays& returned, const Types& types) {
  Arrays given = adopting(returned, types);
  if (types_of(given) != types) {
    fail("the ", rule, " rule's result is ", types_of(given), ", but the function's is ", types,
         ".\n  Return what the function returns as the first of the pair.");
  }
  return given;
}

/// Whatever a rule gives for a value that is not inexact is ignored. For a number it may give any
/// precision, as that depends on what the number has met.
Arrays checked_derivatives(const char* what, const Arrays& returned, const Arrays& values) {
  const Types types = types_of(exact_scalars(values));
  Arrays given = adopting(returned, types);
  bool match = given.size() == types.size();
  for (int i = 0; match && i < count(types); ++i) {
    if (is_scalar_number(values[i]) && kind_of(given[i].dtype()) == kind_of(types[i].dtype)) {
      given[i] = convert(given[i], types[i].dtype);
    }
    match = !is_inexact(types[i].dtype) || given[i].type() == types[i];
  }
  if (!match) {
    fail("the rule returns ", what, " of ", types_of(returned), " for values of ", types_of(values),
         ".\n  Return one for each, with its shape and dtype.");
  }
  return each(range(0, count(types)),
              [&](int i) { return is_inexact(types[i].dtype) ? given[i] : filled(types[i], 0); });
}

using TraceRules = absl::FunctionRef<std::vector<Traced>(OpenFunction&, const Arrays& results)>;

Arrays bind_custom(CustomAttrs::Kind kind, FlatCall& call, const CustomIdentity& identity,
                   TraceRules trace_rules) {
  check_devices(call);
  const Arrays arguments = exact_scalars(call.arguments);
  Arrays results;  // of an ended trace, for the rules to be given their like
  const Traced primal = trace_like(call.arguments, types_of(arguments), [&](const Arrays& in) {
    return results = each(call_user(call, in), settled);
  });
  if (const OpenFunction* open = OpenFunction::find(call, identity)) {
    return open->call_again(arguments, types_of(results));
  }
  OpenFunction open(call, identity);
  if (open.level() == kLibraryLevel) {
    fail("rules have called functions with rules ", kLibraryLevel, " deep.\n",
         "  For a rule to call its own function, it must call the same object with the same types,",
         " or the function and its rules must capture nothing.");
  }
  std::vector<Traced> bodies = inserted(trace_rules(open, results), 0, primal);
  const Arrays consts = share_captures(bodies);
  const auto graphs = each(bodies, [](const Traced& body) { return body.graph; });
  return ir::bind({Op::kCustom, CustomAttrs{kind, count(consts), open.level()}, graphs},
                  join(consts, arguments));
}

}  // namespace

Leaves call_with_jvp(FlatCall& call, const CustomIdentity& identity, const FlatRule& rule,
                     Location where) {
  const OpScope scope("custom_jvp", where);
  const Arrays tangents = each(call.arguments, without_known_value);
  const auto trace_rules = [&](OpenFunction& open, const Arrays& results) {
    return std::vector{
        open.trace_rule(rule, call.arguments, tangents, [&](const Arrays& y, const Arrays& dy) {
          return join(checked_result("jvp", y, types_of(results)),
                      checked_derivatives("tangents", dy, results));
        })};
  };
  return bind_custom(CustomAttrs::Kind::kJvp, call, identity, trace_rules);
}

Leaves call_with_vjp(FlatCall& call, const CustomIdentity& identity, const FlatRule& forward,
                     const FlatRule& backward, Location where) {
  const OpScope scope("custom_vjp", where);
  const Arrays& args = call.arguments;
  const auto trace_rules = [&](OpenFunction& open, const Arrays& results) {
    Arrays residuals;
    const Traced first =
        open.trace_rule(forward, args, {}, [&](const Arrays& y, const Arrays& saved) {
          residuals = saved;
          return join(checked_result("forward", y, types_of(results)), exact_scalars(saved));
        });
    const Traced second =
        open.trace_rule(backward, residuals, results, [&](const Arrays& cts, const Arrays&) {
          return checked_derivatives("cotangents", cts, args);
        });
    return std::vector{first, second};
  };
  return bind_custom(CustomAttrs::Kind::kVjp, call, identity, trace_rules);
}

}  // namespace weft::detail
