// The splitting rule for scan, and the fixed point that all loops share.
#include <absl/container/flat_hash_map.h>

#include "ir/src/analysis/subgraph.h"
#include "ir/src/core/thresholds.h"
#include "transforms/src/split/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// Scans `body` for its carry and these `ys`, stacking no value twice.
Arrays scan_for(const Graph& body, const ScanAttrs& attrs, const Arrays& in, const Vars& ys) {
  Vars results = sublist(body.results, 0, attrs.num_carry);
  std::vector<int> outputs = range(0, attrs.num_carry);
  absl::flat_hash_map<Var, int> stacked_at;
  for (const Var v : ys) {
    const auto [entry, is_new] = stacked_at.emplace(v, count(results));
    if (is_new) results.push_back(v);
    outputs.push_back(entry->second);
  }
  const GraphPtr step = subgraph_with_effects(body, range(0, body.num_params), results);
  return pick(ir::bind({Op::kScan, attrs, {step}}, in), outputs);
}

/// For each item, how many before it have the `wanted` flag.
Vars ranks(const Mask& flags, bool wanted) {
  int next = 0;
  return each(flags, [&](bool flag) { return flag == wanted ? next++ : next; });
}

std::int64_t bytes_of(const Types& types) {
  std::int64_t total = 0;
  for (const Type& type : types) total += type.bytes();
  return total;
}

/// The flagged consts of a step that it may read little of.
Mask read_in_part(const Graph& step, Mask flags) {
  for (const Equation& equation : step.equations) {
    for (int i = 0; i < count(equation.inputs); ++i) {
      const Var v = equation.inputs[i];
      if (v < count(flags) && !reads_part(equation, i)) flags[v] = false;
    }
  }
  return flags;
}

/// A const that is passed to the second half must be saved, and by a loop around this one, at each
/// of its steps. If it is large, such as that loop's carry, and all the steps together read little
/// of it, they save that little instead.
Split saving_parts_read(const Primitive& loop, const Staged& in, const SplitBody& plain) {
  const auto& attrs = loop.as<ScanAttrs>();
  const Types consts = sublist(types_of(in.values), 0, attrs.num_consts);
  const auto bytes_saved = [&](const Split& halves) {
    const auto each_step = bytes_of(saved_of(halves, halves.first->result_types()));
    return static_cast<double>(each_step) * static_cast<double>(attrs.length) +
           static_cast<double>(bytes_of(filter(consts, sublist(halves.passed, 0, consts.size()))));
  };
  const Mask dropped = read_in_part(*loop.bodies[0], each(range(0, attrs.num_consts), [&](int i) {
    return in.stages[i] == Stage::kKnown && plain.passed[i] &&
           consts[i].size() > kClearGain * attrs.length;
  }));
  if (!contains(dropped, true)) return plain;
  Stages params = plain.params;
  for (const int i : filter(range(0, attrs.num_consts), dropped)) params[i] = Stage::kKnown;
  const Split lean = split(loop.bodies[0], params, plain.linear, Policy::kSaveInlined);
  return bytes_saved(lean) < bytes_saved(plain) ? lean : Split(plain);
}

}  // namespace

StepSize SplitBody::step_size(const Types& param_types) const {
  const Mask is_carry = each(params, [](Stage stage) { return stage == Stage::kKnown; });
  const Types carry = filter(param_types, is_carry);
  return {bytes_of(carry), bytes_of(filter(carry, filter(passed, is_carry))) +
                               bytes_of(saved_of(*this, first->result_types()))};
}

SplitBody split_body(const Feedback& loop, const Mask& linear, const Stages& otherwise) {
  const auto split_with = [&](const Mask& flags) {
    Stages params = otherwise;
    for (int i = 0; i < count(flags); ++i) params[i] = flags[i] ? Stage::kLinear : params[i];
    Mask forced = sublist(flags, loop.firsts[0], loop.firsts[0] + loop.num_carry);
    forced.resize(loop.body->results.size());
    return SplitBody{split(loop.body, params, forced, Policy::kSaveInlined), params};
  };
  return split_with(settle(
      loop, linear, [](const Equation& equation) { return equation.bodies.empty(); },
      [&](const Mask& flags) { return split_with(flags).linear; }));
}

SplitBody split_scan_body(const Primitive& loop, const Stages& inputs) {
  const auto& attrs = loop.as<ScanAttrs>();
  Stages otherwise =
      join(Stages(attrs.num_consts, Stage::kInvariant), Stages(attrs.num_carry, Stage::kKnown));
  otherwise.resize(inputs.size(), Stage::kHeld);
  return split_body({loop.bodies[0], attrs.num_carry, {attrs.num_consts}}, linear_flags(inputs),
                    otherwise);
}

SplitBody split_while_body(const Primitive& loop, const GraphPtr& step, const Stages& inputs) {
  const int num_consts = loop.as<WhileAttrs>().num_consts;
  Stages otherwise(num_consts, Stage::kInvariant);
  otherwise.resize(inputs.size(), Stage::kKnown);
  return split_body({step, count(inputs) - num_consts, {num_consts}}, linear_flags(inputs),
                    otherwise);
}

// The first scan stacks what the body saves. The second takes that as xs, beside whichever of the
// original consts and xs it reads.
Staged split_scan(const Primitive& loop, const Staged& in) {
  const auto& attrs = loop.as<ScanAttrs>();
  SplitBody body = split_scan_body(loop, in.stages);
  const Mask linear = linear_flags(body.params);
  const auto first_scan = [&](int num_results, const Vars& to_stack) {
    const ScanAttrs known{attrs.length, body.count_of(Stage::kInvariant),
                          body.count_of(Stage::kKnown), attrs.reverse};
    const Vars& results = body.first->results;
    return scan_for(*body.first, known, filter(in.values, linear, false),
                    join(sublist(results, known.num_carry, num_results), to_stack));
  };
  if (const GraphPtr flat = flat_replay(loop, in, body)) {
    const Arrays first = first_scan(count(filter(body.linear, body.linear, false)), {});
    return merge(body.linear, first, separate(*flat, in, Policy::kSaveInlined).values);
  }

  body = {saving_parts_read(loop, in, body), body.params};

  // The inputs that the second half is passed, by the role that each has in the second scan.
  const int first_x = attrs.num_consts + attrs.num_carry;
  const auto passed_in = [&](int begin, int end) {
    return filter(range(begin, end), sublist(body.passed, begin, end));
  };
  const Vars consts = passed_in(0, attrs.num_consts);
  const Vars xs = passed_in(first_x, count(linear));
  const Vars any_carry = passed_in(attrs.num_consts, first_x);
  const Vars carry = filter(any_carry, pick(linear, any_carry));
  const Vars old_carry = filter(any_carry, pick(linear, any_carry), false);

  const Arrays first =
      first_scan(count(body.first->results), pick(ranks(linear, false), old_carry));
  const Vars second_param = ranks(body.passed, true);
  const Vars direct = join(consts, carry, xs);
  const Vars params = join(pick(second_param, direct),
                           range(count(direct) + count(old_carry), body.second->num_params),
                           pick(second_param, old_carry));
  const ScanAttrs second_attrs{attrs.length, count(consts), count(carry), attrs.reverse};
  const Arrays second =
      ir::bind({Op::kScan, second_attrs, {subgraph(*body.second, params, body.second->results)}},
               join(pick(in.values, direct), saved_of(body, first)));
  return merge(body.linear, first, second);
}

}  // namespace weft::transforms
