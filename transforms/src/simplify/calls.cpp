// Folding rules for calls and branches.
#include "transforms/src/simplify/folder.h"
#include "transforms/src/simplify/simplify.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// The body applied to `operands`, which it captures: each once, and only those that it reads.
Traced specialize(const Folder& folder, const Graph& body, const Arrays& operands) {
  Traced traced = ir::trace({}, [&](const Arrays& /*none*/) {
    return inline_graph(body, each(operands, [&](const Array& x) { return folder.sink(x); }));
  });
  traced.graph = simplify(traced.graph);
  return traced;
}

/// Replaces each output that, in every body, is the same operand or the same earlier output.
Arrays forward(const std::vector<GraphPtr>& bodies, const Arrays& operands, Arrays outputs) {
  absl::flat_hash_map<Vars, Array> known;
  for (int i = 0; i < count(operands); ++i) known[Vars(bodies.size(), i)] = operands[i];
  for (int i = 0; i < count(outputs); ++i) {
    const Vars results = each(bodies, [&](const GraphPtr& body) { return body->results[i]; });
    outputs[i] = known.try_emplace(results, outputs[i]).first->second;
  }
  return outputs;
}

Arrays call_and_forward(Op op, const GraphPtr& body, const Arrays& operands) {
  return forward({body}, operands, ir::bind({op, {}, {body}}, operands));
}

}  // namespace

Arrays fold_cond(Folder& folder, const Primitive& cond, const Arrays& in) {
  const Arrays operands = sublist(in, 1);
  const std::optional<Literal> index = folder.uniform_value(in[0]);
  if (index || count(cond.bodies) == 1) {
    const auto wanted = index ? static_cast<std::int64_t>(to_scalar(*index).integer) : 0;
    const std::int64_t taken = std::clamp<std::int64_t>(wanted, 0, count(cond.bodies) - 1);
    return folder.emit(*cond.bodies[taken], operands);
  }
  std::vector<Traced> branches =
      each(cond.bodies, [&](const GraphPtr& body) { return specialize(folder, *body, operands); });
  const Arrays captures = share_captures(branches);
  const auto bodies = each(branches, [](const Traced& branch) { return branch.graph; });
  return forward(bodies, captures, ir::bind({Op::kCond, {}, bodies}, inserted(captures, 0, in[0])));
}

Arrays fold_remat(const Folder& folder, const Primitive& remat, const Arrays& in) {
  const Traced body = specialize(folder, *remat.bodies[0], in);
  return call_and_forward(Op::kRemat, body.graph, body.captures);
}

// A call is not specialised, so that all the calls of one function go on sharing its graph.
Arrays fold_call(const Primitive& call, const Arrays& in) {
  return call_and_forward(Op::kCall, simplify(call.bodies[0]), in);
}

Arrays fold_inside(Primitive primitive, const Arrays& in) {
  primitive.bodies[0] = simplify(primitive.bodies[0]);
  return ir::bind(std::move(primitive), in);
}

}  // namespace weft::transforms
