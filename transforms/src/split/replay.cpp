// The values that a remat's policy has labelled as saved, brought out of loops and branches.
//
// A labelled value at the top of the graph is simply one more residual. For one inside a body, the
// equation gets two forms. That of the first half returns the value as well, and that of the second
// half takes it in place of computing it. For a scan, the one stacks ys that the other reads as xs.
#include "ir/src/analysis/subgraph.h"
#include "ir/src/core/memo.h"
#include "transforms/src/jvp/zeros.h"
#include "transforms/src/split/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

bool is_saved_label(const Primitive& p) { return p.op == Op::kMap && p.as<MapAttrs>().saved; }

/// The labels inside a remat are for that remat, and a while loop has no room to save anything.
bool passes_labels(const Primitive& p) {
  return p.op == Op::kScan || p.op == Op::kCond || p.is_call();
}

bool holds_saved_label(const Equation& equation) {
  const auto inside = [](const GraphPtr& body) {
    return memoize("holds_saved_label", *body,
                   [&] { return std::ranges::any_of(body->equations, holds_saved_label); });
  };
  return is_saved_label(equation) ||
         (passes_labels(equation) && std::ranges::any_of(equation.bodies, inside));
}

/// The two forms of a body.
struct Forms {
  GraphPtr recording;  // (params...) -> (results..., saved...)
  GraphPtr replaying;  // (params..., saved...) -> (results...)
  Types saved;
};

Forms forms_of(const Graph& body, const Stages& params) {
  const Replayable both = replayable(body, stages_of_vars(body, params));
  const Vars own = range(0, body.num_params);
  return {subgraph_with_effects(both.recording, own, join(body.results, both.saved)),
          subgraph(both.replaying, join(own, both.saved), body.results),
          pick(both.recording.types, both.saved)};
}

/// The stages of the parameters of the equation's bodies. A scan stacks none of its invariants.
Stages body_stages(const Equation& equation, const Stages& inputs) {
  if (equation.op != Op::kScan) return sublist(inputs, equation.op == Op::kCond ? 1 : 0);
  Stages stages(equation.as<ScanAttrs>().num_consts, Stage::kInvariant);
  stages.resize(inputs.size(), Stage::kKnown);
  return stages;
}

/// Gives every body the saved values of all of them: each records zeros for those of the others.
std::vector<Forms> with_one_signature(std::vector<Forms> bodies) {
  Types all;
  for (const Forms& body : bodies) all = join(std::move(all), body.saved);
  std::size_t first = 0;
  for (Forms& body : bodies) {
    Mask own = join(Mask(first), Mask(body.saved.size(), true));
    first = own.size();
    own.resize(all.size());
    const Types params = body.recording->param_types();
    const std::size_t num_results = body.replaying->results.size();
    const auto record = [&](const Arrays& in) {
      const Arrays out = inline_graph(*body.recording, in);
      return join(sublist(out, 0, num_results),
                  materialize(spread(sublist(out, num_results), own), all));
    };
    const auto replay = [&](const Arrays& in) {
      return inline_graph(*body.replaying, filter(in, join(Mask(params.size(), true), own)));
    };
    body = {build_graph(params, record), build_graph(join(params, all), replay), all};
  }
  return bodies;
}

/// Puts the two forms of the equation at `position` in the two graphs.
void open_bodies(Replayable& both, int position, const Stages& inputs) {
  Equation& recording = both.recording.equations[position];
  Equation& replaying = both.replaying.equations[position];
  const Stages params = body_stages(recording, inputs);
  const std::vector<Forms> forms = with_one_signature(
      each(recording.bodies, [&](const GraphPtr& body) { return forms_of(*body, params); }));
  recording.bodies = each(forms, [](const Forms& body) { return body.recording; });
  replaying.bodies = each(forms, [](const Forms& body) { return body.replaying; });
  for (Type type : forms[0].saved) {
    if (recording.op == Op::kScan) type = stacked(type, recording.as<ScanAttrs>().length);
    const Var v = count(both.recording.types);
    both.recording.types.push_back(type);
    both.replaying.types.push_back(type);
    recording.outputs.push_back(v);
    replaying.inputs.push_back(v);
    both.saved.push_back(v);
  }
}

}  // namespace

Replayable replayable(const Graph& graph, const Stages& stages) {
  Replayable both{graph, graph, {}};
  Mask is_saved(graph.types.size());
  for (int i = 0; i < count(graph.equations); ++i) {
    const Equation& equation = graph.equations[i];
    if (!holds_saved_label(equation) || !contains(pick(stages, equation.outputs), Stage::kKnown)) {
      continue;
    }
    if (is_saved_label(equation)) {
      // Derivatives read the operand, as tanh's does, so that is the one to save.
      const Var operand = equation.inputs[0];
      is_saved[operand < graph.num_params ? equation.outputs[0] : operand] = true;
    } else {
      open_bodies(both, i, pick(stages, equation.inputs));
    }
  }
  both.saved = join(filter(range(0, count(is_saved)), is_saved), both.saved);
  return both;
}

}  // namespace weft::transforms
