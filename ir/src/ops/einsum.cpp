// Einstein summation, as a sequence of dots.
//
// Each axis has a label: its letter, or for the axes under an ellipsis -1, -2, ... from the right.
// An operand first loses its repeated labels (a diagonal) and its broadcast axes. Operands are then
// contracted in pairs, and a label is summed as soon as nothing else needs it.
#include "ir/src/ops/einsum.h"

#include "ir/src/ops/ops.h"

#include <algorithm>
#include <map>

#include "ir/src/ops/operands.h"
#include "ir/src/trace/accumulation.h"

namespace weft {
namespace {

using ir::AxisList;
using ir::contains;
using ir::count;
using ir::fail;

using Labels = std::vector<int>;
using Lengths = std::map<int, std::int64_t>;

constexpr std::string_view kEllipsis = "...";

struct Term {
  Array x;
  Labels labels;

  AxisList axes_of(const Labels& wanted) const {
    return ir::each(wanted, [&](int label) { return ir::position(labels, label); });
  }
};

template <class Predicate>
Labels those(Labels labels, Predicate keep) {
  std::erase_if(labels, [&](int label) { return !keep(label); });
  return labels;
}

std::string label_name(int label) {
  return label < 0 ? "an axis under the ellipsis"
                   : std::string{'\'', static_cast<char>(label), '\''};
}

Labels parse_letters(std::string_view text) {
  Labels labels;
  for (const char c : text) {
    if ((c < 'a' || c > 'z') && (c < 'A' || c > 'Z')) {
      fail("'", std::string(1, c),
           "' is not a label.\n  Use letters, and one \"...\" for each operand.");
    }
    labels.push_back(c);
  }
  return labels;
}

/// The labels of one operand or of the result, with `hidden` axes for an ellipsis.
Labels parse_labels(std::string_view text, int hidden) {
  const std::size_t dots = text.find(kEllipsis);
  if (dots == std::string_view::npos) return parse_letters(text);
  return ir::join(parse_letters(text.substr(0, dots)), ir::range(-hidden, 0),
                  parse_letters(text.substr(dots + kEllipsis.size())));
}

std::vector<Term> parse_terms(std::string_view text, const ir::Arrays& operands) {
  const auto wanted = std::count(text.begin(), text.end(), ',') + 1;
  if (wanted != count(operands)) {
    fail("\"", text, "\" describes ", wanted, " operands, but there are ", operands.size(), ".");
  }
  return ir::each(operands, [&](const Array& x) {
    const std::string_view own = text.substr(0, text.find(','));
    text.remove_prefix(std::min(own.size() + 1, text.size()));
    Term term{x, parse_labels(own, x.rank() - count(parse_labels(own, 0)))};
    if (count(term.labels) != x.rank())
      fail("\"", own, "\" does not label each axis of ", x.type(), ".");
    return term;
  });
}

/// Each label's length. A length of 1 broadcasts.
Lengths measure(const std::vector<Term>& terms) {
  Lengths lengths;
  for (const auto& [x, labels] : terms) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      const std::int64_t length = x.shape()[axis];
      std::int64_t& known = lengths.try_emplace(labels[axis], 1).first->second;
      if (known == 1) known = length;
      const bool repeats_unevenly = length != x.shape()[ir::position(labels, labels[axis])];
      if ((length != 1 && length != known) || repeats_unevenly) {
        fail(label_name(labels[axis]), " cannot have the length ", length, " at axis ", axis,
             " of ", x.type(), ": elsewhere it has ",
             repeats_unevenly ? x.shape()[ir::position(labels, labels[axis])] : known, ".");
      }
    }
  }
  return lengths;
}

Labels labels_of(const std::vector<Term>& terms) {
  Labels all;
  for (const Term& term : terms) all = ir::join(std::move(all), term.labels);
  return all;
}

/// With no "->": the ellipsis, then the letters that appear once, in alphabetical order.
Labels implicit_result(const Labels& all, const Lengths& lengths) {
  Labels result;
  for (const auto& [label, length] : lengths) {
    if (label < 0 || std::count(all.begin(), all.end(), label) == 1) result.push_back(label);
  }
  return result;
}

Labels explicit_result(std::string_view text, const Lengths& lengths) {
  const int hidden = lengths.empty() ? 0 : std::max(-lengths.begin()->first, 0);
  Labels result = parse_labels(text, hidden);
  for (int i = 0; i < count(result); ++i) {
    if (!lengths.contains(result[i])) fail("no operand has the label ", label_name(result[i]), ".");
    if (ir::position(result, result[i]) != i) {
      fail("the result has the label ", label_name(result[i]), " twice.");
    }
  }
  return result;
}

Term take_diagonals(Term term) {
  for (int axis = 0; axis < count(term.labels); ++axis) {
    const int first = ir::position(term.labels, term.labels[axis]);
    if (first == axis) continue;
    const AxisList order = ir::join(ir::other_axes(term.x.rank(), {first, axis}), AxisList{first});
    return take_diagonals({diagonal(ir::transpose(term.x, ir::join(order, AxisList{axis}))),
                           ir::pick(term.labels, order)});
  }
  return term;
}

Term drop_broadcast_axes(const Term& term, const Lengths& lengths) {
  const Labels kept = those(term.labels, [&](int label) {
    return term.x.shape()[ir::position(term.labels, label)] == lengths.at(label);
  });
  return {ir::reshape(term.x, ir::pick(term.x.shape(), term.axes_of(kept))), kept};
}

Term sum_all_but(const Term& term, const Labels& needed) {
  const Labels kept = those(term.labels, [&](int label) { return contains(needed, label); });
  const AxisList summed = ir::other_axes(term.x.rank(), term.axes_of(kept));
  return {ir::reduce(ir::ScalarOp::kAdd, term.x, summed), kept};
}

Term contract(const Term& left, const Term& right, const Labels& needed, bool zero_wins) {
  const Term a = sum_all_but(left, ir::join(needed, right.labels));
  const Term b = sum_all_but(right, ir::join(needed, left.labels));
  const Labels shared = those(a.labels, [&](int label) { return contains(b.labels, label); });
  const Labels batch = those(shared, [&](int label) { return contains(needed, label); });
  const Labels summed = those(shared, [&](int label) { return !contains(needed, label); });
  const Labels own =
      those(ir::join(a.labels, b.labels), [&](int label) { return !contains(shared, label); });
  return {ir::dot(a.x, b.x,
                  {a.axes_of(batch), b.axes_of(batch), a.axes_of(summed), b.axes_of(summed),
                   zero_wins}),
          ir::join(batch, own)};
}

/// The terms that are still to be contracted.
class Network {
 public:
  Network(std::vector<Term> terms, Labels result, const Lengths& lengths)
      : terms_(std::move(terms)), result_(std::move(result)), lengths_(lengths) {
    for (const int label : ir::join(labels_of(terms_), result_)) ++holders_[label];
  }

  Array evaluate(bool zero_wins) && {
    // One product rounds once by itself.
    const auto is_summed_alone = [&](int label) { return holders_.at(label) == 1; };
    if (terms_.size() > 2 || std::ranges::any_of(labels_of(terms_), is_summed_alone)) {
      for (Term& term : terms_) term.x = ir::accumulable(term.x);
    }
    for (int j = 0; j < count(terms_); ++j) {
      growth_.push_back(ir::each(ir::range(0, j), [&](int i) { return growth(i, j); }));
    }
    while (terms_.size() > 1) {
      const auto [i, j] = best_pair();
      const Labels needed = needed_beyond(terms_[i], terms_[j]);
      for (const int label : ir::join(terms_[i].labels, terms_[j].labels)) --holders_[label];
      for (const int label : needed) ++holders_[label];
      terms_[i] = contract(terms_[i], terms_[j], needed, zero_wins);
      terms_.erase(terms_.begin() + j);
      update_growth(i, j);
    }
    const Term last = sum_all_but(terms_[0], result_);
    return ir::transpose(last.x, last.axes_of(result_));
  }

 private:
  /// Those of two terms' labels that the result or another term has too, once each.
  Labels needed_beyond(const Term& a, const Term& b) const {
    Labels needed;
    for (const int label : a.labels) {
      if (holders_.at(label) > (contains(b.labels, label) ? 2 : 1)) needed.push_back(label);
    }
    for (const int label : b.labels) {
      if (holders_.at(label) > 1 && !contains(a.labels, label)) needed.push_back(label);
    }
    return needed;
  }

  /// How many more elements there are once these two are contracted.
  double growth(int i, int j) const {
    double size = 1;
    for (const int label : needed_beyond(terms_[i], terms_[j])) {
      size *= static_cast<double>(lengths_.at(label));
    }
    return size - static_cast<double>(terms_[i].x.size() + terms_[j].x.size());
  }

  /// The merged term has every label that another needs, so only its own pairs change.
  void update_growth(int merged, int removed) {
    growth_.erase(growth_.begin() + removed);
    for (int j = removed; j < count(growth_); ++j) growth_[j].erase(growth_[j].begin() + removed);
    for (int i = 0; i < merged; ++i) growth_[merged][i] = growth(i, merged);
    for (int j = merged + 1; j < count(growth_); ++j) growth_[j][merged] = growth(merged, j);
  }

  /// The greedy choice: the pair whose contraction frees the most elements.
  std::pair<int, int> best_pair() const {
    std::pair best{0, 1};
    for (int j = 2; j < count(growth_); ++j) {
      const auto least = std::ranges::min_element(growth_[j]);
      if (*least < growth_[best.second][best.first]) best = {least - growth_[j].begin(), j};
    }
    return best;
  }

  std::vector<Term> terms_;
  Labels result_;
  const Lengths& lengths_;
  std::vector<std::vector<double>> growth_;  // [j][i], for i < j
  std::map<int, int> holders_;  // how many terms have each label, with the result as one more
};

}  // namespace

Array einsum(std::string_view spec, const std::vector<Array>& operands, Location where) {
  const ir::OpScope scope("einsum", where);
  return ir::einsum(spec, operands, /*zero_wins=*/false);
}

Array ir::einsum(std::string_view spec, const Arrays& operands, bool zero_wins) {
  const DType dtype = ir::common_dtype(operands);
  std::string text(spec);
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  std::vector<Term> terms = parse_terms(text.substr(0, arrow), operands);
  const Lengths lengths = measure(terms);
  const Labels result = arrow == std::string::npos
                            ? implicit_result(labels_of(terms), lengths)
                            : explicit_result(text.substr(arrow + 2), lengths);
  for (Term& term : terms) {
    term.x = ir::convert(term.x, ir::at_least_integer(dtype));
    term = drop_broadcast_axes(take_diagonals(term), lengths);
  }
  return ir::convert(Network(std::move(terms), result, lengths).evaluate(zero_wins), dtype);
}

}  // namespace weft
