#include <absl/container/flat_hash_map.h>
#include <weft/meta.h>

#include <algorithm>

#include "ir/src/core/context.h"
#include "ir/src/core/origin.h"
#include "ir/src/text/attributes.h"
#include "ir/src/text/storable.h"
#include "transforms/src/custom/rebind.h"

namespace weft::meta {
namespace {

ir::Attribute find_attribute(const ir::Primitive& primitive, std::string_view name) {
  const std::vector<ir::Attribute> all = ir::attributes_of(primitive);
  const auto found = std::ranges::find(all, name, &ir::Attribute::name);
  if (found != all.end()) return *found;
  ir::fail(ir::text_name(primitive), " has no attribute ", ir::excerpt(name), ". It has ",
           ir::each(all, [](const ir::Attribute& known) { return known.name; }), ".");
}

class Rewriter {
 public:
  explicit Rewriter(const Rule& rule) : rule_(rule) {}

  Arrays apply(const ir::GraphPtr& graph, const Arrays& arguments) {
    return ir::rewrite(*graph, arguments, [&](const ir::Equation& equation, const Arrays& in) {
      if (std::optional<Arrays> out = ask({graph, equation}, in)) return *std::move(out);
      return transforms::rebind(equation, in, [&](const ir::GraphPtr& body) { return redo(body); });
    });
  }

 private:
  std::optional<Arrays> ask(const Equation& equation, const Arrays& in) const {
    std::optional<Arrays> out = [&] {
      const ir::SiteOverride users_own;
      return rule_(equation, in);
    }();
    if (out && ir::types_of(*out) != equation.output_types()) {
      ir::fail("the rule given to meta::rewrite returns ", ir::types_of(*out), " for this ",
               equation.op(), ", which gives ", equation.output_types(),
               ".\n  Convert the outputs back to their types.");
    }
    return out;
  }

  ir::Traced redo(const ir::GraphPtr& body) {
    if (const auto known = done_.find(body); known != done_.end()) return known->second;
    ir::Traced traced =
        ir::trace(body->param_types(), [&](const Arrays& in) { return apply(body, in); });
    // A traced value that it captured may be gone by the next use.
    if (std::ranges::all_of(traced.captures, ir::is_concrete)) done_.emplace(body, traced);
    return traced;
  }

  const Rule& rule_;
  absl::flat_hash_map<ir::GraphPtr, ir::Traced> done_;
};

}  // namespace

std::string Equation::op() const { return ir::text_name(*equation_); }
Location Equation::where() const { return equation_->where; }
const std::vector<int>& Equation::inputs() const { return equation_->inputs; }
const std::vector<int>& Equation::outputs() const { return equation_->outputs; }
std::vector<Type> Equation::input_types() const { return ir::pick(graph_->types, inputs()); }
std::vector<Type> Equation::output_types() const { return ir::pick(graph_->types, outputs()); }

std::string Equation::attribute(std::string_view name, Location where) const {
  const ir::OpScope scope("attribute", where);
  const std::string text = find_attribute(*equation_, name).value;
  return text.starts_with('"') ? ir::Scanner(text).quoted("a string") : text;
}

std::vector<std::int64_t> Equation::integers(std::string_view name, Location where) const {
  const ir::OpScope scope("integers", where);
  const ir::Attribute found = find_attribute(*equation_, name);
  if (found.is_flag) return {found.value == "true" ? 1 : 0};
  ir::Scanner in(found.value);
  std::vector<std::int64_t> numbers;
  const auto read = [&] { numbers.push_back(in.integer<std::int64_t>("an integer")); };
  in.peek() == '[' ? in.list('[', ']', read) : read();
  return numbers;
}

std::vector<Function> Equation::bodies() const {
  return ir::each(equation_->bodies,
                  [](const ir::GraphPtr& body) { return ir::Traced::wrap({body, {}}); });
}

Arrays Equation::apply(const Arrays& inputs, Location where) const {
  ir::CallSite site = ir::site_of(*equation_);
  if (ir::types_of(inputs) != input_types()) site.where = where;  // then a mistake is the caller's
  const ir::SiteOverride as_before(site);
  return ir::bind(*equation_, inputs);
}

std::vector<Equation> equations(const Function& function) {
  const ir::GraphPtr& graph = ir::Traced::of(function).graph;
  return ir::each(graph->equations,
                  [&](const ir::Equation& equation) { return Equation(graph, equation); });
}

Arrays constants(const Function& function) { return ir::Traced::of(function).captures; }

std::vector<int> results(const Function& function) {
  return ir::Traced::of(function).graph->results;
}

Function rewrite(const Function& function, const Rule& rule, Location where) {
  const ir::OpScope scope("meta::rewrite", where);
  const ir::Traced& old = ir::Traced::of(function);
  return ir::Traced::wrap(ir::trace(function.argument_types(), [&](const Arrays& arguments) {
    return Rewriter(rule).apply(old.graph, ir::join(old.captures, arguments));
  }));
}

Function build(const std::vector<Type>& arguments, const std::function<Arrays(const Arrays&)>& body,
               Location where) {
  const ir::OpScope scope("meta::build", where);
  std::ranges::for_each(arguments, ir::check_size);
  return ir::Traced::wrap(ir::trace(arguments, [&](const Arrays& in) {
    const ir::SiteOverride users_own;
    return body(in);
  }));
}

Arrays attributed(const char* op, Location where, const std::function<Arrays()>& body) {
  const ir::SiteOverride site({op, where});
  return body();
}

Arrays apply(std::string_view op, const Arrays& inputs, std::string_view attributes,
             const std::vector<Function>& bodies, Location where) {
  const ir::OpScope scope("meta::apply", where);
  ir::Primitive primitive = ir::primitive_named(op, {});
  ir::Scanner in(attributes);
  ir::parse_attributes(in, primitive, {});
  if (!in.at_end()) in.reject_next("an attribute");
  if (primitive.op == ir::Op::kSelf || primitive.op == ir::Op::kCustom) {
    ir::fail("only custom_jvp and custom_vjp can make a ", op, ".");
  }
  if (primitive.op == ir::Op::kExtension) ir::fail("call the CustomPrimitive itself.");
  ir::StorableCheck().check_locally(primitive);
  return transforms::bind_with_bodies(std::move(primitive), ir::each(bodies, ir::Traced::of),
                                      inputs);
}

}  // namespace weft::meta
