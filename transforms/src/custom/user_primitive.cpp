#include "transforms/src/custom/user_primitive.h"

#include <algorithm>
#include <utility>

#include "ir/src/array/table.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/build.h"

namespace weft::transforms {

using namespace ir;

namespace {

Array embed(const Array& table) {
  return bind_one({Op::kExtension, ExtensionAttrs{std::make_shared<const Table>(table)}}, {});
}

}  // namespace

UserPrimitive::UserPrimitive(CustomPrimitive::Definition definition)
    : definition_(std::move(definition)) {
  if (definition_.name.empty()) fail("a primitive needs a name.");
  if (!definition_.shape) fail("the primitive ", name(), " needs a shape rule.");
  if (!definition_.kernel) fail("the primitive ", name(), " needs a kernel.");
}

const UserPrimitive& UserPrimitive::of(const Primitive& call) {
  const auto* user = dynamic_cast<const UserPrimitive*>(call.as<ExtensionAttrs>().extension.get());
  WEFT_CHECK(user != nullptr);
  return *user;
}

Types UserPrimitive::infer(const Types& inputs) const { return definition_.shape(inputs); }

void UserPrimitive::run(const Types& input_types, std::span<const void* const> inputs,
                        const Types& output_types, std::span<void* const> outputs) const {
  const auto in = each(range(0, count(input_types)),
                       [&](int i) { return InputBuffer{input_types[i], inputs[i]}; });
  const auto out = each(range(0, count(output_types)),
                        [&](int i) { return OutputBuffer{output_types[i], outputs[i]}; });
  definition_.kernel(in, out);
}

Arrays UserPrimitive::batch(std::int64_t size, const Arrays& inputs, const Mask& batched) const {
  require(definition_.batch != nullptr, "batch",
          "Write one, or set it to weft::loop_over_batch to call the kernel for each example.");
  const Types example = each(range(0, count(inputs)), [&](int i) {
    return batched[i] ? unstacked(inputs[i].type()) : inputs[i].type();
  });
  const auto call = [&](const Arrays& in) { return definition_.batch(handle(), in, batched); };
  return apply("batch", call, inputs,
               each(infer(example), [&](const Type& type) { return stacked(type, size); }));
}

Arrays UserPrimitive::jvp(const Arrays& inputs, const Arrays& outputs,
                          const Arrays& tangents) const {
  require(definition_.jvp != nullptr, "jvp",
          "Write one, or pass its inputs through stop_gradient.");
  const std::size_t first_tangent = inputs.size() + outputs.size();
  const auto call = [&](const Arrays& in) {
    return definition_.jvp(handle(), sublist(in, 0, inputs.size()),
                           sublist(in, inputs.size(), first_tangent), sublist(in, first_tangent));
  };
  return apply("jvp", call, join(inputs, outputs, tangents), types_of(outputs));
}

Arrays UserPrimitive::transpose(const Arrays& inputs, const Mask& linear,
                                const Arrays& cotangents) const {
  require(definition_.transpose != nullptr, "transpose",
          "Reverse mode needs one, because a jvp rule applies the primitive to tangents.");
  const auto call = [&](const Arrays& in) {
    return definition_.transpose(handle(), sublist(in, 0, inputs.size()), linear,
                                 sublist(in, inputs.size()));
  };
  return apply("transpose", call, join(inputs, cotangents), filter(types_of(inputs), linear));
}

void UserPrimitive::require(bool present, const char* rule, const char* remedy) const {
  if (present) return;
  const SiteOverride site({name(), call_site().where});
  fail("this primitive has no ", rule, " rule.\n  ", remedy);
}

Arrays UserPrimitive::apply(const char* rule, ArrayFn call, const Arrays& arguments,
                            const Types& expected) const {
  const SiteOverride site({name(), call_site().where});
  const Traced traced = ir::trace(types_of(arguments), [&](const Arrays& in) {
    const SiteOverride users_own;
    return call(in);
  });
  if (const Types returned = traced.graph->result_types(); returned != expected) {
    fail("the ", rule, " rule returns ", returned, ", but must return ", expected, ".");
  }
  if (!std::all_of(traced.captures.begin(), traced.captures.end(), is_concrete)) {
    fail("the ", rule, " rule captures a traced value.\n  Pass it to the primitive as an input.");
  }
  return inline_graph(*traced.graph, join(each(traced.captures, embed), arguments));
}

}  // namespace weft::transforms

namespace weft {

void detail::check_element_type(const Type& type, DType asked, Location where) {
  if (type.dtype == asked) return;
  const ir::SiteOverride site({"as", where});
  ir::fail("the buffer is ", type, ", not ", asked, ".\n",
           "  Handle that dtype in the kernel, or refuse it in the shape rule.");
}

CustomPrimitive::CustomPrimitive(Definition definition, Location where) {
  const ir::OpScope scope("CustomPrimitive", where);
  primitive_ = std::make_shared<const transforms::UserPrimitive>(std::move(definition));
}

CustomPrimitive::CustomPrimitive(std::shared_ptr<const transforms::UserPrimitive> primitive)
    : primitive_(std::move(primitive)) {}

std::vector<Array> CustomPrimitive::operator()(const Arrays& inputs, Location where) const {
  const ir::OpScope scope(primitive_->name(), where);
  return ir::bind({ir::Op::kExtension, ir::ExtensionAttrs{primitive_}}, inputs);
}

std::vector<Array> loop_over_batch(const CustomPrimitive& self, const std::vector<Array>& inputs,
                                   const std::vector<bool>& batched) {
  const ir::OpScope scope("loop_over_batch", {});
  if (batched.size() != inputs.size() || !ir::contains(batched, true)) {
    ir::fail("there must be a flag for each input, and at least one must be set.");
  }
  const ir::Arrays stacks = ir::filter(inputs, batched);
  for (const Array& stack : stacks) {
    if (stack.rank() == 0) ir::fail("a batched input is ", stack.type(), ", which has no axis 0.");
  }
  return ir::scan(stacks[0].shape()[0], {}, stacks, [&](const ir::Arrays& slices) {
    ir::Arrays example = inputs;
    auto slice = slices.begin();
    for (std::size_t i = 0; i < example.size(); ++i) {
      if (batched[i]) example[i] = *slice++;
    }
    return self(example);
  });
}

}  // namespace weft
