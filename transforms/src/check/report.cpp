#include "transforms/src/check/report.h"

#include <algorithm>
#include <map>

#include "ir/src/control/effect_call.h"
#include "ir/src/control/faults.h"
#include "transforms/src/check/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

constexpr std::int64_t kUnknown = Fault::kUnknown;

std::int64_t plus_known(std::int64_t a, std::int64_t b) {
  return a == kUnknown || b == kUnknown ? kUnknown : a + b;
}

/// Turns the positions in the program's loops into those in the user's; see Note [Origins].
class Position {
 public:
  void enter(const Equation& loop, std::int64_t position) {
    const Origin& origin = origin_of(loop);
    const std::int64_t number =
        position == kUnknown ? kUnknown : origin.offset + origin.size * position;
    const bool continues = loop.where.file == pieces_of_.file && loop.where.line == pieces_of_.line;
    const std::int64_t step = plus_known(continues ? piece_start_ : 0, number);
    switch (origin.role) {
      case Role::kSteps:
      case Role::kReplay:
        steps_.push_back(origin.role == Role::kSteps ? step : kUnknown);
        piece_start_ = 0;
        return;
      case Role::kPieces:
        pieces_of_ = loop.where;
        piece_start_ = step;
        return;
      case Role::kChunks: chunk_starts_[origin.lanes.size()] += number; return;
      case Role::kPlain:
      case Role::kOwnIndex:
      case Role::kIndexBelow:
      case Role::kIdleWrite: return;
    }
  }

  const std::vector<std::int64_t>& steps() const { return steps_; }

  /// `element` has coordinates in the equation's domain, if the fault is in one element.
  std::vector<std::int64_t> lanes(const std::vector<Lane>& vmaps,
                                  const std::vector<std::int64_t>& element) const {
    return each(range(0, count(vmaps)), [&](int depth) {
      const Lane& lane = vmaps[depth];
      if (lane.axis < 0 || element.empty()) return kUnknown;
      const auto chunk = chunk_starts_.find(depth);
      return element[lane.axis] + lane.offset + (chunk != chunk_starts_.end() ? chunk->second : 0);
    });
  }

 private:
  std::vector<std::int64_t> steps_;
  Location pieces_of_;  // the loop that `piece_start_` belongs to
  std::int64_t piece_start_ = 0;
  std::map<std::size_t, std::int64_t> chunk_starts_;  // by how many vmaps are around theirs
};

/// A walk from a program down to the equation that has a given moment.
class Search {
 public:
  Search(const Timeline& timeline, const Graph& program, std::uint64_t moment)
      : timeline_(timeline), graph_(&program), moment_(moment) {
    for (find_equation(); moment_ > 0 && !equation_->bodies.empty(); find_equation()) enter_body();
  }

  const Graph& graph() const { return *graph_; }
  const Equation& equation() const { return *equation_; }

  Arrays operands_among(const Arrays& witnesses) const {
    return sublist(witnesses, first_witness_, first_witness_ + equation_->inputs.size() - 1);
  }

  Fault place() const {
    const auto element = moment_ == 0 ? std::vector<std::int64_t>{}
                                      : coordinates_of(static_cast<std::int64_t>(moment_ - 1),
                                                       graph_->types[domain(*equation_)].shape);
    return {.file = equation_->where.file != nullptr ? equation_->where.file : "",
            .line = equation_->where.line,
            .steps = position_.steps(),
            .lanes = position_.lanes(lanes_of(*graph_, *equation_), element),
            .backward = origin_of(*equation_).backward};
  }

 private:
  void find_equation() {
    const auto starts = timeline_.starts(*graph_);
    const auto found = std::ranges::upper_bound(*starts, moment_) - starts->begin() - 1;
    for (int i = 0; i < found; ++i)
      first_witness_ += witness_types(*graph_, graph_->equations[i]).size();
    equation_ = &graph_->equations[found];
    moment_ -= (*starts)[found];
  }

  void enter_body() {
    const std::uint64_t span = timeline_.trip_span(*equation_);
    const std::uint64_t trip = (moment_ - 1) / span;
    moment_ = (moment_ - 1) % span;
    if (equation_->op == Op::kScan) {
      const auto& attrs = equation_->as<ScanAttrs>();
      const auto done = static_cast<std::int64_t>(trip);
      position_.enter(*equation_, attrs.reverse ? attrs.length - 1 - done : done);
    } else if (equation_->op == Op::kWhile) {
      const bool counted = trip + 1 < timeline_.while_trips();
      position_.enter(*equation_, counted ? static_cast<std::int64_t>(trip) : kUnknown);
    }
    for (const GraphPtr& body : equation_->bodies) {
      graph_ = body.get();
      if (moment_ < timeline_.span(*body)) return;
      moment_ -= timeline_.span(*body);
      first_witness_ += witness_types(*body).size();
    }
  }

  const Timeline& timeline_;
  const Graph* graph_;
  const Equation* equation_ = nullptr;
  std::uint64_t moment_;  // from the start of the graph, and then of the equation
  std::size_t first_witness_ = 0;
  Position position_;
};

const char* op_name(const Equation& equation) {
  if (equation.op == Op::kExtension) return equation.as<ExtensionAttrs>().extension->name();
  return equation.op == Op::kMap ? info(equation.as<MapAttrs>().op).name : name(equation.op);
}

[[noreturn]] void report_index(const Graph& graph, const Equation& equation, Fault fault) {
  fault.kind = Fault::Kind::kIndex;
  const bool windows = equation.op == Op::kGather || equation.op == Op::kScatter;
  Shape lengths = {origin_of(equation).size};
  if (windows)
    lengths = pick(graph.types[equation.inputs[0]].shape, equation.as<IndexAttrs>().axes);
  const std::string range =
      count(lengths) == 1 ? cat("a length of ", lengths[0]) : cat("lengths of ", lengths);
  throw_fault(std::move(fault), "checked", cat("an index is out of range for ", range),
              "If that is meant, clip the index, or hide the result with where.");
}

}  // namespace

void report(const Timeline& timeline, const Graph& program, const Finding& finding,
            Location where) {
  const std::uint64_t moment = Moment::number_of(finding.mark);
  if (moment >= timeline.span(program)) {
    throw_fault(
        {.file = where.file != nullptr ? where.file : "",
         .line = where.line,
         .lanes = finding.lanes},
        "checked", cat("result ", moment - timeline.span(program), " holds a NaN"),
        "No arithmetic touched it: it is from an argument, a captured array or a constant.");
  }
  const Search search(timeline, program, moment);
  const Equation& equation = search.equation();
  Fault fault = search.place();
  fault.lanes = join(finding.lanes, fault.lanes);
  if (static_cast<Cause>(finding.mark % kLeastFault) != Cause::kOperand) {
    if (const char* culprit = origin_of(equation).culprit) {
      throw_fault(std::move(fault), "checked", cat(culprit, " gives the first NaN"),
                  "Or else it holds a NaN that was passed in.");
    }
    throw_fault(std::move(fault), "checked", cat(op_name(equation), " gives the first NaN"),
                "Either its operands are outside its domain, or one is a NaN that was passed in.");
  }
  if (equation.op == Op::kEffect) {
    throw_assertion(equation.as<EffectAttrs>(), search.operands_among(finding.witnesses),
                    std::move(fault));
  }
  if (equation.is(ScalarOp::kFloorDiv) || equation.is(ScalarOp::kRemainder)) {
    fault.kind = Fault::Kind::kDivision;
    throw_fault(std::move(fault), "checked", "an integer is divided by zero",
                "If that is meant, hide the result with where.");
  }
  report_index(search.graph(), equation, std::move(fault));
}

}  // namespace weft::transforms
