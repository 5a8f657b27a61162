// The loops of one reduction, for a whole tile of results at once.
#include <array>
#include <bit>

#include "backends/src/cpu/schedule/evaluator.h"
#include "backends/src/kernel/scalar_code.h"
#include "ir/src/trace/accumulation.h"

namespace weft::backends::cpu {
namespace {

/// A float sum's error grows with the number of terms that one accumulator takes. Past kMaxChain,
/// the accumulators are emptied into f64 totals at least that often.
using ir::kMaxChain;

class ReductionEmitter {
 public:
  ReductionEmitter(Evaluator& evaluator, const Node& node, const ReductionSchedule& schedule,
                   const std::vector<Site>& results)
      : evaluator_(evaluator),
        builder_(evaluator.builder()),
        node_(node),
        schedule_(schedule),
        identity_(builder_.literal(ir::identity_of(node.op, node.dtype))),
        steps_(node.extents.back() / schedule.lanes),
        leftover_(static_cast<int>(node.extents.back() % schedule.lanes)),
        coordinates_(node.extents.size()) {
    choose_flush_level();
    for (const Site& site : results) {
      Result result{site};
      const int lanes = along() ? schedule.lanes : site.lanes;
      for (int g = 0; g < schedule.groups && steps_ > 0; ++g) {
        result.groups.push_back(builder_.variable(identity_, lanes));
      }
      if (leftover_ > 0) result.groups.push_back(builder_.variable(identity_, leftover_));
      if (flush_level_ > 0 || in_blocks_) {
        result.total = builder_.variable(builder_.literal(f64, 0), site.lanes);
      }
      results_.push_back(std::move(result));
    }
  }

  /// The value of each site, which is made of that many results in turn.
  std::vector<Term> run(const std::vector<int>& counts) {
    emit_level(0);
    std::size_t next = 0;
    return ir::each(counts, [&](int count) {
      const std::vector<Result> own = ir::sublist(results_, next, next + count);
      next += count;
      if (!own[0].total) return collapse(own);
      return joined(ir::each(
          own, [&](const Result& x) { return cast(builder_.read(*x.total), node_.dtype); }));
    });
  }

 private:
  struct Result {
    Site site;
    std::vector<Term> groups;  // variables; the last is for a partial vector, if there is one
    std::optional<Term> total;
  };

  bool along() const { return schedule_.lanes > 1; }
  int innermost() const { return ir::count(node_.extents) - 1; }

  void choose_flush_level() {
    if (node_.op != ScalarOp::kAdd || !ir::is_float(node_.dtype)) return;
    std::int64_t chain = steps_ / schedule_.groups + 1;
    in_blocks_ = chain > kMaxChain + 1;
    flush_level_ = innermost();
    while (!in_blocks_ && flush_level_ > 0 &&
           chain * node_.extents[flush_level_ - 1] <= kMaxChain) {
      chain *= node_.extents[--flush_level_];
    }
  }

  void emit_level(int level) {
    if (level == innermost()) {
      sweep();
    } else {
      builder_.loop(node_.extents[level], [&](Term i) {
        coordinates_[level] = i;
        emit_level(level + 1);
      });
    }
    if (level == flush_level_ && results_[0].total) flush();
  }

  void sweep() {
    const int span = schedule_.groups * schedule_.repeat;
    const std::int64_t trips = steps_ / span;
    const auto run_trips = [&](Term first, std::int64_t count) {
      builder_.loop(count, [&](Term i) { take_steps((first + i) * span, span, false); });
    };
    const std::int64_t block = std::max<std::int64_t>(kCpu.long_run / schedule_.repeat, 1);
    const std::int64_t blocks = in_blocks_ ? trips / block : 0;
    builder_.loop(blocks, [&](Term b) {
      run_trips(b * block, block);
      flush();
    });
    run_trips(builder_.index(blocks * block), trips - blocks * block);
    take_steps(builder_.index(trips * span), static_cast<int>(steps_ % span), leftover_ > 0);
  }

  void take_steps(Term first, int count, bool then_leftover) {
    coordinates_.back() = first * schedule_.lanes;
    Evaluator terms = evaluator_.at_terms(coordinates_);
    for (int step = 0, steps = 0; step < count; step += steps) {
      steps = static_cast<int>(std::bit_floor<unsigned>(std::min(schedule_.abreast, count - step)));
      for (const Result& result : results_) {
        accumulate(terms, result.site, step, ir::each(ir::range(step, step + steps), [&](int i) {
                     return result.groups[i % schedule_.groups];
                   }));
      }
    }
    if (!then_leftover) return;
    for (const Result& result : results_)
      accumulate(terms, result.site, count, {result.groups.back()});
  }

  /// Adds a step's terms to each accumulator in turn.
  void accumulate(Evaluator& terms, const Site& result, int step,
                  const std::vector<Term>& accumulators) const {
    const int lanes = accumulators[0].lanes(), steps = ir::count(accumulators);
    const Site site{result.row, result.column, lanes * steps, std::int64_t{step} * schedule_.lanes,
                    along()};
    for (int i = 0; i < steps; ++i) {
      const std::vector<Term> x = ir::each(node_.args, [&](int arg) {
        const Term all = terms.value(arg, site);
        return all.lanes() <= lanes ? all : builder_.extract(all, i * lanes, lanes);
      });
      const Term so_far = builder_.read(accumulators[i]);
      builder_.write(accumulators[i], x.size() == 1
                                          ? combine(so_far, x[0])
                                          : add_product(so_far, x[0], x[1], node_.zero_wins));
    }
  }

  Term combine(Term a, Term b) const {
    return emit_scalar_op(node_.op, std::array{a, b}, node_.dtype, node_.dtype);
  }

  Term joined(const std::vector<Term>& parts) const {
    Term all = parts[0];
    for (const Term part : ir::sublist(parts, 1)) all = builder_.join(all, part);
    return all;
  }

  /// Combines its halves until `lanes` are left.
  Term fold(Term x, int lanes = 1) const {
    if (x.lanes() == lanes) return x;
    const auto low = static_cast<int>(std::bit_floor(static_cast<unsigned>(x.lanes() - 1)));
    const Term first = builder_.extract(x, 0, low);
    const Term second = builder_.extract(x, low, x.lanes() - low);
    if (second.lanes() == low) return fold(combine(first, second), lanes);
    return combine(fold(first), fold(second));
  }

  /// One vector in which the xs alternate, each folded as far as makes room for the others.
  Term weave(const std::vector<Term>& xs) const {
    if (xs.size() == 1) return xs[0];
    const Mask is_even = ir::each(ir::range(0, ir::count(xs)), [](int i) { return i % 2 == 0; });
    const Term evens = weave(ir::filter(xs, is_even));
    return fold(builder_.interleave({evens, weave(ir::filter(xs, is_even, false))}), evens.lanes());
  }

  /// A lane for each vector's lanes combined. Woven, they share the steps, and keep their order.
  Term combine_lanes(const std::vector<Term>& xs) const {
    const auto lanes = static_cast<unsigned>(xs[0].lanes());
    if (std::has_single_bit(xs.size()) && std::has_single_bit(lanes) && xs.size() <= lanes &&
        lanes >= kCpu.lanes)
      return fold(weave(xs), ir::count(xs));
    return joined(ir::each(xs, [&](Term x) { return fold(x); }));
  }

  Term combine_all(const std::vector<Term>& values) const {
    if (values.size() == 1) return values[0];
    const Term first = combine_all(ir::sublist(values, 0, values.size() / 2));
    return combine(first, combine_all(ir::sublist(values, values.size() / 2)));
  }

  Term collapse(const std::vector<Result>& results) const {
    const auto of_groups = [&](std::size_t first, std::size_t end) {
      const std::vector<Term> values = ir::each(results, [&](const Result& result) {
        return combine_all(ir::each(ir::sublist(result.groups, first, end),
                                    [&](Term group) { return builder_.read(group); }));
      });
      return along() ? combine_lanes(values) : values[0];
    };
    const std::size_t groups = results[0].groups.size();
    if (leftover_ == 0 || steps_ == 0) return of_groups(0, groups);
    const Term partial = of_groups(groups - 1, groups);
    return combine(of_groups(0, groups - 1), partial);
  }

  void flush() {
    for (const Result& result : results_) {
      if (!result.total) continue;
      builder_.write(*result.total, builder_.read(*result.total) + cast(collapse({result}), f64));
      for (const Term group : result.groups) builder_.write(group, identity_);
    }
  }

  Evaluator& evaluator_;
  KernelBuilder& builder_;
  const Node& node_;
  ReductionSchedule schedule_;
  Term identity_;
  std::int64_t steps_;  // whole vectors or single terms, along the last reduced axis
  int leftover_;
  int flush_level_ = 0;     // the loop after which the accumulators are emptied
  bool in_blocks_ = false;  // they are also emptied within the innermost one
  std::vector<Term> coordinates_;
  std::vector<Result> results_;
};

}  // namespace

void emit_reduction(Evaluator& evaluator, int node, const ReductionSchedule& schedule,
                    const std::vector<Site>& sites) {
  const std::vector<Site> distinct = evaluator.distinct(node, sites);
  // With vectors along the terms, each result is computed alone and they are joined afterwards.
  const bool singly = schedule.lanes > 1;
  std::vector<Site> results;
  for (const Site& site : distinct) {
    for (int lane = 0; lane < (singly ? site.lanes : 1); ++lane) {
      results.push_back({site.row, site.column + lane, singly ? 1 : site.lanes});
    }
  }
  const std::vector<Term> values =
      ReductionEmitter(evaluator, evaluator.nest().nodes[node], schedule, results)
          .run(ir::each(distinct, [&](const Site& site) { return singly ? site.lanes : 1; }));
  for (int i = 0; i < ir::count(distinct); ++i) evaluator.set(node, distinct[i], values[i]);
}

}  // namespace weft::backends::cpu
