#include "ir/src/text/storable.h"

#include "ir/src/array/table.h"
#include "ir/src/core/context.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/limits.h"

namespace weft::ir {
namespace {

template <class A>
const A* attrs_if(const Primitive& primitive) {
  return std::get_if<A>(&primitive.attrs);
}

}  // namespace

void StorableCheck::check_locally(const Primitive& primitive) {
  const auto* scan = attrs_if<ScanAttrs>(primitive);
  if (scan != nullptr && scan->parallel) fail("only lowering may set the attribute parallel.");
  const auto* collective = attrs_if<CollectiveAttrs>(primitive);
  if (collective != nullptr && (collective->axis.ranks != 0 || collective->ordered)) {
    fail("a collective across ranks means nothing outside this job.\n",
         "  Store the functions between the collectives.");
  }
  const auto* custom = attrs_if<CustomAttrs>(primitive);
  if (custom != nullptr && custom->kind == CustomAttrs::Kind::kTranspose) {
    fail("a custom of kind transpose exists only inside reverse mode.");
  }
  const auto* effect = attrs_if<EffectAttrs>(primitive);
  if (effect != nullptr && effect->kind == EffectAttrs::Kind::kCallback) {
    fail("a callback, a progress report or `checked` runs C++ code, which text cannot hold.\n",
         "  Trace the function without it, and apply `checked` after loading.\n",
         "  Prints and assertions can be stored.");
  }
  const auto* call = attrs_if<ExtensionAttrs>(primitive);
  if (call != nullptr && dynamic_cast<const Table*>(call->extension.get()) == nullptr) {
    const Extension* extension = call->extension.get();
    if (extensions_.emplace(extension->name(), extension).first->second != extension) {
      fail("two primitives are named ", excerpt(extension->name()),
           ", and text knows them only by name.\n  Make it once, or give each its own name.");
    }
  }
}

void StorableCheck::check(const Primitive& primitive, const Types& inputs) {
  if (const Selves unbound = free_in(primitive, inputs); !unbound.empty()) {
    fail("a self of level ", unbound.begin()->first, " is not inside a custom rule of that level.");
  }
}

void StorableCheck::merge(Selves& into, const Selves& more) {
  for (const auto& [level, signature] : more) {
    auto& known = into.emplace(level, signature).first->second;
    if (known != signature && *known != *signature) {
      fail("two selves of level ", level, " have different types.");
    }
  }
}

StorableCheck::Selves StorableCheck::free_in(const Primitive& primitive, const Types& inputs) {
  check_locally(primitive);
  if (const auto* self = attrs_if<SelfAttrs>(primitive)) {
    return {
        {self->level, std::make_shared<Signature>(Signature{sublist(inputs, 1), self->results})}};
  }
  Selves selves;
  for (const GraphPtr& body : primitive.bodies) merge(selves, free_in(body));

  const auto* custom = attrs_if<CustomAttrs>(primitive);
  if (custom == nullptr || custom->kind == CustomAttrs::Kind::kBatched) return selves;
  if (free_in(primitive.bodies[0]).contains(custom->level)) {
    fail("only the rules of a custom may hold a self of its level, not its function.");
  }
  if (const auto bound = selves.extract(custom->level)) {
    const Signature own{sublist(inputs, custom->num_consts), primitive.bodies[0]->result_types()};
    if (*bound.mapped() != own) {
      fail("a self takes ", bound.mapped()->arguments, " to ", bound.mapped()->results,
           ", but its function takes ", own.arguments, " to ", own.results, ".");
    }
  }
  return selves;
}

StorableCheck::Selves StorableCheck::free_in(const GraphPtr& body) {
  if (const auto known = bodies_.find(body); known != bodies_.end()) return known->second;
  check_stack_room();
  Selves selves;
  for (const Equation& equation : body->equations) {
    merge(selves, free_in(equation, pick(body->types, equation.inputs)));
  }
  return bodies_[body] = selves;
}

void check_storable(const Traced& function) {
  const Graph& graph = *function.graph;
  StorableCheck storable;
  for (const Equation& equation : graph.equations) {
    storable.check(equation, pick(graph.types, equation.inputs));
  }
  for (const Array& x : function.captures) {
    if (!is_concrete(x)) {
      fail("the function captures a traced ", x.type(), ", which has no value to store.\n",
           "  Pass it as an argument.");
    }
    check_has_data(x);
  }
}

}  // namespace weft::ir
