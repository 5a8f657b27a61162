// The program is cut into phases at every edge of a loop or a branch, and what passes between them
// is kept in cells, which are the flat loop's carry. A trip offers each phase in turn the chance to
// run, so only a jump backwards ends it.
//
// A carry's cell passes to each update of it, and into inner loops, if nothing else still needs
// what it holds. A free op's output takes no cell, but is made again wherever it is used. A large
// array therefore stays in one cell, and is never copied from one to another.
#include "transforms/src/split/flatten.h"

#include "ir/src/ops/ops.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "ir/src/analysis/holds.h"
#include "ir/src/analysis/order.h"
#include "ir/src/analysis/sources.h"
#include "ir/src/analysis/subgraph.h"
#include "ir/src/control/bind.h"
#include "ir/src/core/limits.h"
#include "ir/src/core/origin.h"
#include "ir/src/trace/named_axes.h"
#include "transforms/src/carries/views.h"
#include "transforms/src/jvp/zeros.h"
#include "transforms/src/split/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// Where to find a value: in `view` of a cell, and then through the ops in `more`.
struct Place {
  int cell = -1;  // or -1 if `more` starts from nothing
  Rearrangement view;
  std::vector<Primitive> more;
};

using Places = std::vector<Place>;
using Cells = std::vector<int>;

Cells cells_of(const Places& places) {
  return each(places, [](const Place& place) { return place.cell; });
}

/// Reads all of `from`, applies the graph if there is one, and writes all of `to`.
struct Action {
  Places from;
  GraphPtr graph;
  Places to;
};

struct Phase {
  std::vector<Action> actions;
  Place choice;              // of the next phase, as a cond's index; not read if there is only one
  std::vector<int> targets;  // none for the last phase
};

bool must_open(const Equation& equation) {
  const std::vector<Op> ops = {Op::kScan, Op::kWhile, Op::kCond, Op::kCall, Op::kRemat};
  if (equation.op == Op::kScan && equation.as<ScanAttrs>().length == 0) return false;
  return contains(ops, equation.op) && holds(equation, Op::kWhile);
}

/// A scan, as a while loop that carries the number of its step and the ys.
Arrays scan_by_while(const Primitive& scan, const Arrays& in) {
  const auto& attrs = scan.as<ScanAttrs>();
  const Graph& body = *scan.bodies[0];
  const int first_x = attrs.num_consts + attrs.num_carry;
  const OriginScope origin(Role::kOwnIndex);
  const auto one_row = [](const Array& stack) {
    return IndexAttrs{.axes = {0}, .sizes = stacked(unstacked(stack.type()), 1).shape};
  };
  const auto test = [&](const Arrays& state) { return Arrays{state.back() < attrs.length}; };
  const auto step = [&](const Arrays& state) {
    const Array row = attrs.reverse ? attrs.length - 1 - state.back() : state.back();
    const Arrays xs = each(sublist(in, first_x), [&](const Array& x) {
      return ir::reshape(ir::gather(x, {row}, one_row(x)), erased(x.shape(), 0));
    });
    Arrays next = inline_graph(
        body, join(sublist(in, 0, attrs.num_consts), sublist(state, 0, attrs.num_carry), xs));
    for (int i = attrs.num_carry; i < count(next); ++i) {
      next[i] = ir::scatter(state[i], broadcast_axis(next[i], 0, 1), {row}, one_row(state[i]));
    }
    return join(next, Arrays{state.back() + 1});
  };
  const Arrays ys = each(sublist(body.result_types(), attrs.num_carry),
                         [&](const Type& y) { return filled(stacked(y, attrs.length), 0); });
  const Arrays init = join(sublist(in, attrs.num_consts, first_x), ys, Arrays{constant(i64, 0)});
  return sublist(bind_while(test, step, init), 0, body.results.size());
}

/// The values of one graph: where each is, and for how long it is needed.
class Scope {
 public:
  /// `pinned` are the cells that the graphs around it still need.
  Scope(const Graph& graph, const Places& arguments, Cells pinned)
      : graph_(graph),
        defined_by_(definitions(graph)),
        places_(arguments),
        placed_(arguments.size(), true),
        last_use_(graph.types.size(), -1),
        pinned_(std::move(pinned)) {
    places_.resize(graph.types.size());
    placed_.resize(graph.types.size());
    for (const Var v : graph.results) last_use_[v] = count(graph.equations);
    for (int i = count(graph.equations) - 1; i >= 0; --i) {
      const Equation& equation = graph.equations[i];
      const int use = is_free(equation) ? last_use_[equation.outputs[0]] : i;
      for (const Var v : equation.inputs) last_use_[v] = std::max(last_use_[v], use);
    }
  }

  void put(const Vars& vars, const Places& places) {
    for (int i = 0; i < count(vars); ++i) {
      places_[vars[i]] = places[i];
      placed_[vars[i]] = true;
    }
  }

  Places find(const Vars& vars) const {
    return each(vars, [&](Var v) { return find(v); });
  }

  /// The values that have been put somewhere, and that equation `position` or a later one needs.
  Vars live_at(int position) const {
    Vars vars = filter(range(0, count(placed_)), placed_);
    std::erase_if(vars, [&](Var v) { return last_use_[v] < position; });
    return vars;
  }

  Cells busy_at(int position) const { return join(pinned_, cells_of(find(live_at(position)))); }

  /// What the equations in [begin, end) compute for those after them.
  Vars outputs_of(int begin, int end) const {
    Vars vars;
    for (const Equation& equation : sublist(graph_.equations, begin, end)) {
      if (!is_free(equation))
        vars.insert(vars.end(), equation.outputs.begin(), equation.outputs.end());
    }
    std::erase_if(vars, [&](Var v) { return last_use_[v] < end; });
    return vars;
  }

 private:
  Place find(Var v) const {
    std::vector<const Equation*> chain;
    while (v >= 0 && defined_by_[v] != nullptr && is_free(*defined_by_[v])) {
      chain.push_back(defined_by_[v]);
      v = chain.back()->inputs.empty() ? -1 : chain.back()->inputs[0];
    }
    std::ranges::reverse(chain);
    Place place = v < 0 ? Place{} : places_[v];
    for (const Equation* equation : chain) {
      const Source source = output_sources(graph_, *equation)[0];
      if (place.more.empty() && source.param == 0 && !source.is_written()) {
        place.view = place.view.then(source.view);
      } else {
        place.more.push_back(*equation);
      }
    }
    return place;
  }

  const Graph& graph_;
  std::vector<const Equation*> defined_by_;
  Places places_;
  Mask placed_;
  std::vector<int> last_use_;
  Cells pinned_;
};

class Machine {
 public:
  explicit Machine(const GraphPtr& graph)
      : axes_(local_axes({Op::kCall, {}, {graph}})), phases_(1) {
    const Places arguments = each(graph->param_types(), [&](const Type& x) { return new_cell(x); });
    results_ = add_graph(*graph, arguments, {});
  }

  /// The first and the last phase run once, and so stay outside the loop.
  Arrays run(const Arrays& arguments) const {
    Arrays state = arguments;
    state.resize(types_.size());
    state = run_phase(0, materialize(state, types_));
    const int last = count(phases_) - 1;
    const Cells carried = written_in(range(1, last));
    const auto test = [&](const Arrays& carry) { return Arrays{carry.back() != last}; };
    const auto step = [&](const Arrays& carry) {
      Arrays now = with(state, carried, carry);
      for (const int phase : range(1, last)) now = offer_phase(phase, now);
      return pick(now, carried);
    };
    state = with(state, carried, bind_while(test, step, pick(state, carried)));
    state.pop_back();
    return load(run_actions(last, state), results_);
  }

 private:
  // Building.

  Place new_cell(const Type& type) {
    types_.push_back(type);
    is_carry_.push_back(false);
    return {count(types_) - 1};
  }

  /// Whether a value may be written there. Its cell then joins the busy ones.
  bool take(const Place& place, Cells& busy) const {
    if (!place.more.empty() || !is_carry_[place.cell] || contains(busy, place.cell)) return false;
    busy.push_back(place.cell);
    return true;
  }

  int current_phase() const { return count(phases_) - 1; }
  int begin_phase() {
    phases_.emplace_back();
    return current_phase();
  }

  Places add_graph(const Graph& given, const Places& arguments, const Cells& pinned) {
    check_stack_room();
    Graph graph = given;
    graph.equations = each(readers_first(given, [](const Equation& /*any*/) { return false; }),
                           [](const Equation* equation) { return *equation; });
    Scope scope(graph, arguments, pinned);
    int begin = 0;
    for (int i = 0; i < count(graph.equations); ++i) {
      const Equation& equation = graph.equations[i];
      if (!must_open(equation)) continue;
      add_plain(graph, scope, std::exchange(begin, i + 1), i);
      const SiteOverride site(site_of(equation));
      scope.put(equation.outputs, add_opened(equation, pick(graph.types, equation.inputs),
                                             scope.find(equation.inputs), scope.busy_at(i + 1)));
    }
    add_plain(graph, scope, begin, count(graph.equations));
    return scope.find(graph.results);
  }

  /// Adds the equations in [begin, end) as they are.
  void add_plain(const Graph& graph, Scope& scope, int begin, int end) {
    const Vars inputs = scope.live_at(begin);
    const Vars outputs = scope.outputs_of(begin, end);
    Action action{scope.find(inputs), subgraph(graph, inputs, outputs)};
    Cells busy = scope.busy_at(end);
    const Sources source = sources(*action.graph);
    for (int i = 0; i < count(outputs); ++i) {
      const Place* old = source[i].param < 0 ? nullptr : &action.from[source[i].param];
      action.to.push_back(old != nullptr && take(*old, busy)
                              ? Place{old->cell, old->view.then(source[i].view)}
                              : new_cell(graph.types[outputs[i]]));
    }
    scope.put(outputs, action.to);
    phases_.back().actions.push_back(std::move(action));
  }

  Places add_opened(const Primitive& p, const Types& types, const Places& in, const Cells& busy) {
    if (p.op == Op::kWhile) return add_while(p, in, busy);
    if (p.op == Op::kCond) return add_cond(p, in, busy);
    if (p.op != Op::kScan) return add_graph(*p.bodies[0], in, busy);
    return add_graph(*build_graph(types, [&](const Arrays& x) { return scan_by_while(p, x); }), in,
                     busy);
  }

  Places add_while(const Primitive& loop, const Places& in, const Cells& busy_after) {
    const int num_consts = loop.as<WhileAttrs>().num_consts;
    const Places consts = sublist(in, 0, num_consts);
    const Cells pinned = join(busy_after, cells_of(consts));
    Cells busy = pinned;
    Places carry = each(range(num_consts, count(in)), [&](int i) {
      return take(in[i], busy) ? in[i] : new_cell(loop.bodies[1]->types[i]);
    });
    for (const Place& place : carry) is_carry_[place.cell] = true;

    const auto move_and_test = [&](const Places& next) {
      phases_.back().actions.push_back({next, nullptr, carry});
      const Places go_on =
          add_graph(*loop.bodies[0], join(consts, carry), join(pinned, cells_of(carry)));
      phases_.back().choice = go_on[0];
      return current_phase();
    };
    const int before = move_and_test(sublist(in, num_consts));
    const int step = begin_phase();
    const int again = move_and_test(add_graph(*loop.bodies[1], join(consts, carry), pinned));
    const int after = begin_phase();
    phases_[before].targets = phases_[again].targets = {after, step};
    return carry;
  }

  Places add_cond(const Primitive& cond, const Places& in, const Cells& busy_after) {
    const int before = current_phase();
    phases_[before].choice = in[0];
    std::vector<int> ends;
    const std::vector<Places> results = each(cond.bodies, [&](const GraphPtr& branch) {
      const int start = begin_phase();
      phases_[before].targets.push_back(start);
      Places own = add_graph(*branch, sublist(in, 1), busy_after);
      ends.push_back(current_phase());
      return own;
    });
    Cells busy = busy_after;
    const Types types = cond.bodies[0]->result_types();
    Places joint = each(range(0, count(types)), [&](int i) {
      for (const Places& own : results) {
        if (contains(cells_of(in), own[i].cell) && take(own[i], busy)) return own[i];
      }
      return new_cell(types[i]);
    });
    const int after = begin_phase();
    for (int b = 0; b < count(ends); ++b) {
      phases_[ends[b]].actions.push_back({results[b], nullptr, joint});
      phases_[ends[b]].targets = {after};
    }
    return joint;
  }

  // Tracing. A state is the cells' values, and after them the number of the next phase.

  static Arrays with(Arrays state, const Cells& cells, const Arrays& values) {
    for (int i = 0; i < count(cells); ++i) state[cells[i]] = values[i];
    return state;
  }

  static Arrays load(const Arrays& state, const Places& places) {
    return each(places, [&](const Place& place) {
      Arrays x = place.cell < 0 ? Arrays{} : Arrays{Viewed{state[place.cell], place.view}.value()};
      for (const Primitive& op : place.more) x = ir::bind(op, x);
      return x[0];
    });
  }

  /// The entries of the state that these phases change.
  Cells written_in(const std::vector<int>& phases) const {
    Mask written(types_.size());
    for (const int phase : phases) {
      for (const Action& action : phases_[phase].actions) {
        for (const Place& place : action.to) written[place.cell] = true;
      }
    }
    written.push_back(true);
    return filter(range(0, count(written)), written);
  }

  Arrays run_actions(int phase, Arrays state) const {
    for (const auto& [from, graph, to] : phases_[phase].actions) {
      const Arrays values = graph ? inline_graph(*graph, load(state, from)) : load(state, from);
      for (int i = 0; i < count(to); ++i) {
        state[to[i].cell] = Viewed::behind(values[i], to[i].view).base;
      }
    }
    return state;
  }

  Arrays run_phase(int phase, const Arrays& before) const {
    Arrays state = run_actions(phase, sublist(before, 0, types_.size()));
    const std::vector<int>& targets = phases_[phase].targets;
    Array next = constant(i32, targets[0]);
    for (int k = 1; k < count(targets); ++k) {
      const Array choice = convert(load(state, {phases_[phase].choice})[0], i32);
      next = where(choice >= k, constant(i32, targets[k]), next);
    }
    state.push_back(next);
    return state;
  }

  Arrays offer_phase(int phase, const Arrays& state) const {
    const Cells written = written_in({phase});
    const Traced pass = ir::trace({}, [&](const Arrays& /*none*/) { return pick(state, written); });
    const Traced run = ir::trace(
        {}, [&](const Arrays& /*none*/) { return pick(run_phase(phase, state), written); });
    Array is_due = state.back() == phase;
    // Lanes that meet in collectives wait for those in earlier phases, as they would under a mask.
    for (const CollectiveAttrs& axis : axes_) {
      is_due = is_due && collective(CollectiveAttrs::Kind::kMin, axis, {state.back()}) == phase;
    }
    return with(state, written, bind_cond(convert(is_due, i32), {pass, run}, {}));
  }

  std::vector<CollectiveAttrs> axes_;
  Types types_;  // of the cells, of which the first are the graph's parameters
  Mask is_carry_;
  std::vector<Phase> phases_;
  Places results_;
};

}  // namespace

GraphPtr flatten(const GraphPtr& graph) {
  const Machine machine(graph);
  return build_graph(graph->param_types(), [&](const Arrays& in) {
    const OriginScope origin(Role::kReplay);
    return machine.run(in);
  });
}

}  // namespace weft::transforms
