#include "runtime/src/caches/signature.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <memory>
#include <utility>

#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/named_axes.h"
#include "ir/src/trace/number.h"

namespace weft::runtime {

namespace {

using detail::Structure;
using detail::TreePart;

/// Where two lists differ, as far as both go.
template <class T, class Equal = std::equal_to<>>
std::vector<int> mismatches(const std::vector<T>& a, const std::vector<T>& b, Equal equal = {}) {
  std::vector<int> found = ir::range(0, std::min(ir::count(a), ir::count(b)));
  std::erase_if(found, [&](int i) { return equal(a[i], b[i]); });
  return found;
}

/// For trees of one C++ type and equal sizes, whose static values then have the same types too.
std::vector<int> changed_statics(const Structure& a, const Structure& b) {
  return mismatches(a.statics(), b.statics(), [](const auto& x, const auto& y) {
    return x.equal(x.value.get(), y.value.get());
  });
}

std::string static_change(const std::string& path, const Structure::Erased& before,
                          const Structure::Erased& now) {
  const std::string what = "a static value in " + path;
  const std::string old_text = before.text(before.value.get());
  if (old_text.empty()) return what + " has changed";
  return was_and_is(what, old_text, now.text(now.value.get()));
}

detail::UnlistedMembers members_of(const Structure::Unlisted& x) { return x.members(x.node); }

}  // namespace

Signature::Signature(const detail::JitCall& call)
    : cpp_type_(call.cpp_type),
      structure_(call.flat.structure),
      types_(ir::types_of(call.flat.arguments)),
      numbers_(ir::each(call.flat.arguments, ir::is_scalar_number)),
      unlisted_(ir::each(call.flat.structure.unlisted(), members_of)),
      can_match_(changed_unlisted(call.flat.structure).empty()),
      named_axes_(ir::AxisScope::all()) {}

ir::Arrays Signature::questioned(const ir::Arrays& arguments) {
  return ir::each(arguments, [](const Array& x) {
    if (!ir::is_scalar_number(x)) return x;
    ir::Number number = *ir::Value::number_of(x);
    number.questions = std::make_shared<std::vector<DType>>();
    return ir::Number::wrap(std::move(number));
  });
}

void Signature::add_answers(const ir::Arrays& questioned, const ir::Arrays& arguments) {
  for (const int leaf : ir::filter(ir::range(0, ir::count(arguments)), numbers_)) {
    // Asking the argument itself passes the question on to a jit around this one.
    for (const DType dtype : *ir::Value::number_of(questioned[leaf])->questions) {
      answers_.push_back({leaf, dtype, ir::fits(*ir::Value::number_of(arguments[leaf]), dtype)});
    }
  }
}

bool Signature::Answer::holds_for(const ir::Arrays& arguments) const {
  const ir::Number* number = ir::Value::number_of(arguments[leaf]);
  return number != nullptr && ir::fits(*number, dtype) == fits;
}

std::vector<int> Signature::changed_numbers(const ir::Arrays& arguments) const {
  std::vector<int> changed;
  for (int i = 0; i < ir::count(arguments); ++i) {
    if (ir::is_scalar_number(arguments[i]) != numbers_[i]) changed.push_back(i);
  }
  for (const Answer& answer : answers_) {
    if (!answer.holds_for(arguments) && !ir::contains(changed, answer.leaf)) {
      changed.push_back(answer.leaf);
    }
  }
  return changed;
}

std::vector<int> Signature::changed_unlisted(const Structure& structure) const {
  std::vector<int> changed;
  for (int i = 0; i < ir::count(unlisted_); ++i) {
    if (members_of(structure.unlisted()[i]) != unlisted_[i]) changed.push_back(i);
  }
  return changed;
}

bool Signature::matches(const detail::JitCall& call) const {
  return call.cpp_type == cpp_type_ &&
         std::ranges::equal(call.flat.arguments, types_, {}, &Array::type) &&
         call.flat.structure == structure_ && ir::AxisScope::all() == named_axes_ &&
         std::ranges::equal(call.flat.arguments, numbers_, {}, ir::is_scalar_number) &&
         std::ranges::all_of(
             answers_,
             [&](const Answer& answer) { return answer.holds_for(call.flat.arguments); }) &&
         (unlisted_.empty() || changed_unlisted(call.flat.structure).empty());
}

std::vector<std::string> Signature::changes(const detail::JitCall& call) const {
  if (call.cpp_type != cpp_type_) return {"the arguments have other C++ types"};
  const Structure& now = call.flat.structure;
  // After one length differs, the two trees' parts no longer correspond.
  if (const auto sizes = mismatches(structure_.sizes(), now.sizes()); !sizes.empty()) {
    const int i = sizes[0];
    return {was_and_is("the length of " + call.flat.paths_of(TreePart::kSize)[i],
                       structure_.sizes()[i], now.sizes()[i])};
  }
  const auto static_paths = call.flat.paths_of(TreePart::kStatic);
  std::vector<std::string> found = ir::each(changed_statics(structure_, now), [&](int i) {
    return static_change(static_paths[i], structure_.statics()[i], now.statics()[i]);
  });
  const auto paths = call.flat.argument_paths();
  const ir::Types types = ir::types_of(call.flat.arguments);
  for (const int i : mismatches(types_, types)) {
    found.push_back(was_and_is(paths[i], types_[i], types[i]));
  }
  for (const int i : changed_numbers(call.flat.arguments)) {
    if (types_[i] != types[i]) continue;
    const bool is_number = ir::is_scalar_number(call.flat.arguments[i]);
    const auto kind = [](bool number) { return number ? "a C++ number" : "an array"; };
    found.push_back(is_number != numbers_[i]
                        ? was_and_is(paths[i], kind(numbers_[i]), kind(is_number))
                        : paths[i] + " is a number of another range");
  }
  for (const int i : changed_unlisted(now)) {
    found.push_back("a member that WEFT_TREE leaves out of " +
                    call.flat.paths_of(TreePart::kUnlisted)[i] + " has changed");
  }
  if (ir::AxisScope::all() != named_axes_) found.emplace_back("the named axes around it differ");
  return found;
}

std::size_t Signature::distance(const detail::JitCall& call) const {
  constexpr std::size_t kFarthest = std::numeric_limits<std::size_t>::max();
  if (call.cpp_type != cpp_type_) return kFarthest;
  if (call.flat.structure.sizes() != structure_.sizes()) return kFarthest - 1;
  return changed_statics(structure_, call.flat.structure).size() +
         mismatches(types_, ir::types_of(call.flat.arguments)).size() +
         changed_numbers(call.flat.arguments).size() +
         changed_unlisted(call.flat.structure).size() +
         (ir::AxisScope::all() != named_axes_ ? 1 : 0);
}

}  // namespace weft::runtime
