// The front end of custom_jvp and custom_vjp. The rules are traced at once, while what they capture
// by reference is alive. A call of the function from inside its own rules becomes a kSelf, or
// tracing would never end; see Note [Custom rules].
#include <weft/detail/derivatives.h>

#include "ir/src/build.h"
#include "ir/src/diagnostics.h"

namespace weft::detail {

using namespace ir;

namespace {

/// Far more than rules that call other functions with rules need, and little stack.
constexpr int kMaxNesting = 32;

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
          types_of(open->call_.arguments) == types_of(call.arguments)) {
        return open;
      }
    }
    return nullptr;
  }

  int level() const { return level_; }

  Arrays call_again(const Arrays& arguments, const Types& results) const {
    return ir::bind({Op::kSelf, SelfAttrs{level_, results}}, inserted(arguments, 0, anchor_));
  }

  /// `finish` checks the rule's two groups of results, and makes one list of them.
  Traced trace_rule(const FlatRule& rule, const Types& first, const Types& second,
                    absl::FunctionRef<Arrays(const Arrays&, const Arrays&)> finish) {
    return ir::trace(join(first, second), [&](const Arrays& in) {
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

Arrays checked_result(const char* rule, const Arrays& given, const Types& types) {
  if (types_of(given) != types) {
    fail("the ", rule, " rule's result is ", types_of(given), ", but the function's is ", types,
         ".\n  Return what the function returns as the first of the pair.");
  }
  return given;
}

/// Whatever a rule gives for a value that is not inexact is ignored.
Arrays checked_derivatives(const char* what, const Arrays& given, const Types& types) {
  bool match = given.size() == types.size();
  for (int i = 0; match && i < count(types); ++i) {
    match = !is_inexact(types[i].dtype) || given[i].type() == types[i];
  }
  if (!match) {
    fail("the rule returns ", what, " of ", types_of(given), " for values of ", types,
         ".\n  Return one for each, with its shape and dtype.");
  }
  return each(range(0, count(types)),
              [&](int i) { return is_inexact(types[i].dtype) ? given[i] : filled(types[i], 0); });
}

using TraceRules = absl::FunctionRef<std::vector<Traced>(OpenFunction&, const Types& results)>;

Arrays bind_custom(CustomAttrs::Kind kind, FlatCall& call, const CustomIdentity& identity,
                   TraceRules trace_rules) {
  const Traced primal = trace_user(call);
  const Types results = primal.graph->result_types();
  if (const OpenFunction* open = OpenFunction::find(call, identity)) {
    return open->call_again(call.arguments, results);
  }
  OpenFunction open(call, identity);
  if (open.level() == kMaxNesting) {
    fail("rules have called functions with rules ", kMaxNesting, " deep.\n",
         "  For a rule to call its own function, it must call the same object with the same types,",
         " or the function and its rules must capture nothing.");
  }
  std::vector<Traced> bodies = inserted(trace_rules(open, results), 0, primal);
  const Arrays consts = share_captures(bodies);
  const auto graphs = each(bodies, [](const Traced& body) { return body.graph; });
  return ir::bind({Op::kCustom, CustomAttrs{kind, count(consts), open.level()}, graphs},
                  join(consts, call.arguments));
}

}  // namespace

Leaves call_with_jvp(FlatCall& call, const CustomIdentity& identity, const FlatRule& rule,
                     Location where) {
  const OpScope scope("custom_jvp", where);
  const Types args = types_of(call.arguments);
  const auto trace_rules = [&](OpenFunction& open, const Types& results) {
    return std::vector{open.trace_rule(rule, args, args, [&](const Arrays& y, const Arrays& dy) {
      return join(checked_result("jvp", y, results), checked_derivatives("tangents", dy, results));
    })};
  };
  return bind_custom(CustomAttrs::Kind::kJvp, call, identity, trace_rules);
}

Leaves call_with_vjp(FlatCall& call, const CustomIdentity& identity, const FlatRule& forward,
                     const FlatRule& backward, Location where) {
  const OpScope scope("custom_vjp", where);
  const Types args = types_of(call.arguments);
  const auto trace_rules = [&](OpenFunction& open, const Types& results) {
    const Traced first =
        open.trace_rule(forward, args, {}, [&](const Arrays& y, const Arrays& saved) {
          return join(checked_result("forward", y, results), saved);
        });
    const Types residuals = sublist(first.graph->result_types(), results.size());
    const Traced second =
        open.trace_rule(backward, residuals, results, [&](const Arrays& cts, const Arrays&) {
          return checked_derivatives("cotangents", cts, args);
        });
    return std::vector{first, second};
  };
  return bind_custom(CustomAttrs::Kind::kVjp, call, identity, trace_rules);
}

}  // namespace weft::detail
