// The driver of `checked`: applies the rule of every equation.
#include "ir/src/core/memo.h"
#include "transforms/src/check/rules.h"
#include "transforms/src/jvp/zeros.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// An op that only moves elements moves their marks in the same way.
Marked mark_view(const Primitive& view, const MarkedList& in, const Array& y) {
  const Layout layout = Layout::of(in);
  if (!contains(layout.marked, true)) return {y};
  return {y, bind_one(view, each(in, [](const Marked& x) { return x.dense_marks(); })),
          contains(layout.lasting, true)};
}

Outcome apply_rule(const Visit& visit, const MarkedList& in) {
  const Equation& e = visit.equation;
  const auto first_order = [&](absl::FunctionRef<Marked(const Array&)> rule) {
    const Arrays out = ir::bind(e, values_of(in));
    const OriginScope origin(
        Role::kOwnIndex);  // so that a `checked` around this finds no fault in it
    return Outcome{each(out, rule)};
  };
  switch (e.op) {
    case Op::kConstant:
    case Op::kIota:
    case Op::kBroadcast:
    case Op::kReshape:
    case Op::kTranspose:
    case Op::kSlice:
    case Op::kConcat: return first_order([&](const Array& y) { return mark_view(e, in, y); });
    case Op::kMap: return first_order([&](const Array& y) { return mark_map(visit, in, y); });
    case Op::kReduce:
      return first_order([&](const Array& y) { return mark_reduce(visit, in[0], y); });
    case Op::kDot: return first_order([&](const Array& y) { return mark_dot(visit, in, y); });
    case Op::kArgsort:
      return first_order(
          [&](const Array& y) { return mark_argsort(e.as<AxisAttrs>().axis, in[0], y); });
    case Op::kGather: return first_order([&](const Array& y) { return mark_gather(visit, in, y); });
    case Op::kScatter:
      return first_order([&](const Array& y) { return mark_scatter(visit, in, y); });
    case Op::kCollective:
      return first_order([&](const Array& y) { return mark_collective(visit, in, y); });
    case Op::kSelf:
    case Op::kExtension:
      return first_order([&](const Array& y) { return mark_opaque(visit, in, y); });
    case Op::kScan: return check_scan(visit, in);
    case Op::kWhile: return check_while(visit, in);
    case Op::kCond: return check_cond(visit, in);
    case Op::kAssociativeScan: return check_associative_scan(visit, in);
    case Op::kCall:
    case Op::kComposite:
    case Op::kRemat: return check_call(visit, in);
    case Op::kCustom: return check_custom(visit, in);
    case Op::kEffect: return {{}, check_effect(visit, in)};
  }
  unreachable("op");
}

Outcome check_equations(const Timeline& timeline, const Graph& graph, const Moment& start,
                        const MarkedList& arguments) {
  const auto starts = timeline.starts(graph);
  MarkedList values = arguments;
  values.resize(graph.types.size());
  Alarm alarm;
  for (int i = 0; i < count(graph.equations); ++i) {
    const Equation& equation = graph.equations[i];
    const SiteOverride site(site_of(equation));
    const Outcome out = apply_rule({timeline, graph, equation, start.after((*starts)[i])},
                                   pick(values, equation.inputs));
    for (int k = 0; k < count(out.results); ++k) values[equation.outputs[k]] = out.results[k];
    const OriginScope origin(Role::kPlain);
    alarm.append(out.alarm);
  }
  return {pick(values, graph.results), alarm};
}

}  // namespace

Array Visit::marks(const Shape& shape, Cause cause) const {
  const Var v = domain(equation);
  if (equation.bodies.empty() && graph.types[v].shape == shape) {
    return start.after(1).marks(shape, cause);
  }
  return ir::broadcast(start.marks({}, cause), shape, {});
}

Moment Visit::body_start(int body) const {
  return start.after(1 + timeline.body_start(equation, body));
}

void Alarm::append(const Alarm& next) {
  mark = earlier(mark, next.mark);
  witnesses = join(std::move(witnesses), next.witnesses);
}

Layout Layout::of(const MarkedList& list) {
  return {each(list, [](const Marked& x) { return x.is_marked(); }),
          each(list, [](const Marked& x) { return x.lasting; })};
}

Arrays Layout::pack(const MarkedList& list) const {
  return join(values_of(list),
              each(filter(list, marked), [](const Marked& x) { return x.dense_marks(); }));
}

MarkedList Layout::unpack(const Arrays& packed) const {
  const Arrays marks = spread(sublist(packed, marked.size(), packed_size()), marked);
  return each(range(0, count(marked)),
              [&](int i) { return Marked{packed[i], marks[i], lasting[i]}; });
}

int Layout::packed_size() const { return count(marked) + count(filter(marked, marked)); }

Outcome Instrumented::unpack(const Arrays& out) const {
  const int size = results.packed_size();
  return {results.unpack(out),
          size < count(out) ? Alarm{out[size], sublist(out, size + 1)} : Alarm{}};
}

Instrumented instrument(const Timeline& timeline, const Graph& graph, const Layout& params) {
  const auto compute = [&] {
    const Types types = graph.param_types();
    const Types marks =
        each(filter(types, params.marked), [](const Type& x) { return Type{u64, x.shape}; });
    Instrumented result;
    result.graph = build_graph(join(Types{{u64, {}}}, types, marks), [&](const Arrays& in) {
      const auto [results, alarm] =
          check_equations(timeline, graph, Moment(in[0]), params.unpack(sublist(in, 1)));
      result.results = Layout::of(results);
      Arrays packed = result.results.pack(results);
      if (!graph.has_effects) return packed;
      return join(packed, Arrays{materialize(alarm.mark, {u64, {}})}, alarm.witnesses);
    });
    return result;
  };
  return memoize("instrument", graph, compute, params.marked, params.lasting,
                 timeline.while_trips());
}

Outcome inline_instrumented(const Timeline& timeline, const Graph& graph, const Moment& start,
                            const MarkedList& in) {
  const Layout params = Layout::of(in);
  const Instrumented body = instrument(timeline, graph, params);
  return body.unpack(inline_graph(*body.graph, inserted(params.pack(in), 0, start.mark())));
}

}  // namespace weft::transforms
