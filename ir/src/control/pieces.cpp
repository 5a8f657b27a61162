#include "ir/src/control/pieces.h"

#include "ir/src/ops/ops.h"

#include <cmath>
#include <utility>

#include "ir/src/control/bind.h"
#include "ir/src/control/effect_call.h"
#include "ir/src/core/origin.h"
#include "ir/src/trace/build.h"
#include "ir/src/trace/chunks.h"
#include "ir/src/trace/effects.h"

namespace weft {

Cancelled::Cancelled(const std::string& message, ProgressReport report)
    : Error(message), report_(std::make_shared<const ProgressReport>(std::move(report))) {}

namespace ir {
namespace {

constexpr std::int64_t kDefaultPieces = 100;
constexpr std::int64_t kDefaultWhilePiece = 1000;

/// By default it divides the steps evenly if it can, as a remainder is one more loop to compile.
std::int64_t piece_length(std::int64_t every, std::optional<std::int64_t> total) {
  if (every < 0) fail("progress is asked for every ", every, " steps.\n  Pass 1 or more, or 0.");
  if (!total) return every > 0 ? every : kDefaultWhilePiece;
  if (every > 0) return std::min(every, *total);
  for (std::int64_t pieces = kDefaultPieces; 2 * pieces >= kDefaultPieces; --pieces) {
    if (*total % pieces == 0) return *total / pieces;
  }
  return *total / kDefaultPieces + 1;
}

/// Records the calls of one loop's callback.
class Reporter {
 public:
  Reporter(const Watch& watch, std::optional<std::int64_t> total)
      : progress_(std::make_shared<const Progress>(watch.progress)),
        hidden_(watch.hidden),
        total_(total),
        site_{call_site().op, call_site().where} {}

  void operator()(const Array& done, const Array& finished, const Arrays& carry) const {
    bind_callback(
        [*this](const EffectCall& call) { deliver(call); }, constant(boolean, true),
        join(Arrays{done, finished}, progress_->with_carry ? sublist(carry, hidden_) : Arrays{}));
  }

 private:
  void deliver(const EffectCall& call) const {
    ProgressReport report{.total = total_, .finished = true};
    for (const std::int64_t lane : call.active_lanes()) {
      report.steps_done = std::max(report.steps_done, call.scalar<std::int64_t>(0, lane));
      report.finished = report.finished && call.scalar<bool>(1, lane);
    }
    report.carry =
        each(range(2, call.num_operands()), [&](int k) { return call.in_every_lane(k); });
    if (progress_->callback(report)) return;
    const std::string message =
        cat(site_.where.file != nullptr ? cat(site_.where.file, ":", site_.where.line, ": ") : "",
            site_.op, ": cancelled after ", report.steps_done, " steps.");
    throw Cancelled(message, std::move(report));
  }

  std::shared_ptr<const Progress> progress_;
  int hidden_;
  std::optional<std::int64_t> total_;
  CallSite site_;
};

/// The checkpoints of the loop over the pieces, and of each piece.
struct SharedCheckpoints {
  Checkpointing outer, inner;
};

SharedCheckpoints share_checkpoints(const ScanAttrs& whole, std::int64_t piece) {
  const Checkpointing& asked = whole.checkpoint;
  if (!asked.is_on() || asked.bytes > 0) return {asked, asked};
  const std::int64_t steps =
      asked.automatic ? std::llround(std::sqrt(static_cast<double>(whole.length))) : asked.steps;
  if (steps < piece) return {.inner = {.steps = steps}};
  return {.outer = {.steps = steps / piece}};
}

}  // namespace

Arrays bind_watched_scan(const ScanAttrs& attrs, const Traced& step, const Arrays& state,
                         const Watch& watch) {
  if (!watch.progress.callback || attrs.length == 0) {
    return ir::bind({Op::kScan, attrs, {step.graph}}, join(step.captures, state));
  }
  const Chunks pieces{attrs.length, piece_length(watch.progress.every, attrs.length),
                      attrs.reverse};
  const SharedCheckpoints checkpoints = share_checkpoints(attrs, pieces.length);
  const Reporter report(watch, attrs.length);
  // The first carry counts the steps.
  const auto run_piece = [&](std::int64_t steps, const Arrays& in) {
    const OriginScope origin(Role::kSteps, 1, steps == pieces.length ? 0 : pieces.rest_start());
    ScanAttrs own = attrs;
    own.length = steps;
    own.checkpoint = checkpoints.inner;
    const Arrays out =
        ir::bind({Op::kScan, own, {step.graph}}, join(step.captures, sublist(in, 1)));
    const Array done = in[0] + steps;
    report(done, done == attrs.length, sublist(out, 0, attrs.num_carry));
    return inserted(out, 0, done);
  };
  const OriginScope origin(Role::kPieces, pieces.length, pieces.start());
  const Arrays carry = inserted(sublist(state, 0, attrs.num_carry), 0, constant(i64, 0));
  return sublist(pieces.scan(carry, sublist(state, attrs.num_carry), run_piece, checkpoints.outer),
                 1);
}

// Both loops carry the test's result and the count of steps, so the test runs once for each step.
Arrays bind_watched_while(const Traced& test, const Traced& step, const Arrays& carry,
                          const Watch& watch) {
  if (!watch.progress.callback) return bind_while(test, step, carry);
  const std::int64_t piece = piece_length(watch.progress.every, std::nullopt);
  const Reporter report(watch, std::nullopt);
  const auto state_at = [&](const Array& done, const Arrays& values) {
    const Array go_on = ir::bind({Op::kCall, {}, {test.graph}}, join(test.captures, values))[0];
    return join(Arrays{go_on, done}, values);
  };
  const auto run_step = [&](const Arrays& state) {
    return state_at(state[1] + 1,
                    inline_graph(*step.graph, join(step.captures, sublist(state, 2))));
  };
  const auto run_piece = [&](const Arrays& start) {
    const OriginScope origin(Role::kSteps, 1);
    const auto in_piece = [&](const Arrays& state) {
      return Arrays{state[0] && state[1] - start[1] < piece};
    };
    const Arrays end = bind_while(in_piece, run_step, start);
    report(end[1], !end[0], sublist(end, 2));
    return end;
  };
  const OriginScope origin(Role::kPieces, piece);
  const auto goes_on = [](const Arrays& state) { return Arrays{state[0]}; };
  return sublist(bind_while(goes_on, run_piece, state_at(constant(i64, 0), carry)), 2);
}

}  // namespace ir
}  // namespace weft
