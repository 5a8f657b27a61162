#include "library/src/files/named.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <iterator>
#include <string_view>

#include "ir/src/array/placement.h"
#include "ir/src/core/context.h"
#include "ir/src/core/lists.h"

namespace weft::library {

using namespace ir;

namespace {

using Names = std::vector<std::string>;

Names renamed(const Names& names, const Rename& rename) {
  return rename ? each(names, rename) : names;
}

/// The names in `a` and not in `b`. Both are sorted.
Names difference(const Names& a, const Names& b) {
  Names result;
  std::set_difference(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(result));
  return result;
}

std::string first_few(const Names& names) {
  const std::size_t shown = std::min<std::size_t>(names.size(), 3);
  return cat(absl::StrJoin(each(sublist(names, 0, shown), excerpt), ", "),
             shown < names.size() ? cat(" and ", names.size() - shown, " more") : "");
}

void check_names(Names wanted, const Names& available, bool ignore_unused) {
  std::sort(wanted.begin(), wanted.end());
  wanted.erase(std::unique(wanted.begin(), wanted.end()), wanted.end());  // tied weights
  const Names missing = difference(wanted, available);
  const Names unused = difference(available, wanted);
  if (!missing.empty()) {
    fail("there is no array for ", first_few(missing), ".",
         unused.empty() ? ""
                        : cat("\n  No leaf takes ", first_few(unused),
                              ". To match other names, set NameOptions::rename."));
  }
  if (!unused.empty() && !ignore_unused) {
    fail("the tree has no leaf for ", first_few(unused),
         ".\n  Size its vectors and maps to match, or set NameOptions::ignore_unused.");
  }
}

}  // namespace

NamedArrays by_name(const detail::NamedLeaves& tree, const Rename& rename) {
  const Names names = renamed(tree.names, rename);
  NamedArrays arrays;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!has_value(tree.leaves[i])) {
      fail("the leaf ", excerpt(names[i]), " is an empty Array.\n  Assign it a value first.");
    }
    if (!arrays.emplace(names[i], tree.leaves[i]).second) {
      fail("two leaves are named ", excerpt(names[i]), ".\n  Change a key, or rename one.");
    }
  }
  return arrays;
}

NamedArrays fetch_all(const Names& names, Fetch fetch) {
  NamedArrays arrays;
  for (const std::string& name : names) arrays.emplace(name, fetch(name, std::nullopt));
  return arrays;
}

Arrays match_names(const detail::NamedLeaves& like, const Names& available,
                   const NameOptions& options, Fetch fetch,
                   const std::map<std::string, std::string>& skipped) {
  const Names names = renamed(like.names, options.rename);
  for (const std::string& name : names) {
    if (skipped.contains(name)) fail(excerpt(name), ": ", skipped.at(name));
  }
  check_names(names, available, options.ignore_unused);
  Arrays found;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Array& leaf = like.leaves[i];
    Array& x = found.emplace_back(
        fetch(names[i], has_value(leaf) ? std::optional(leaf.dtype()) : std::nullopt));
    if (!has_value(leaf)) continue;
    if (leaf.type() != x.type()) {
      fail(excerpt(names[i]), " is ", x.type(), ", but the tree has ", leaf.type(),
           " there.\n  A leaf that is an empty Array takes any type, which you can then convert.");
    }
    if (accelerator_of(leaf) != nullptr && is_concrete(x)) x = moved_to(accelerator_of(leaf), x);
  }
  return found;
}

}  // namespace weft::library

namespace weft::detail {

std::string last_identifiers(std::initializer_list<const char*> spellings) {
  std::vector<std::string> names;
  for (std::string_view text : spellings) {
    text = text.substr(0, text.find_last_not_of(")}]") + 1);
    names.emplace_back(text.substr(text.find_last_of(".:") + 1));
  }
  return absl::StrJoin(names, ",");
}

void NamedLeaves::enter(const PathStep& step) {
  const bool is_field = step.field_names != nullptr;
  path_.push_back(key_.value_or(is_field ? to_string(step).substr(1) : ir::cat(step.index)));
  key_.reset();
}

void NamedLeaves::leave() {
  path_.pop_back();
  key_.reset();  // a Static's value is not a key
}

void NamedLeaves::leaf(const Array& x) {
  names.push_back(absl::StrJoin(path_, "."));
  leaves.push_back(x);
}

NamedArrays to_named(const NamedLeaves& tree, const Rename& rename, Location where) {
  const ir::OpScope scope("tree::to_named", where);
  return library::by_name(tree, rename);
}

Leaves from_named(const NamedLeaves& like, const NamedArrays& arrays, const NameOptions& options,
                  Location where) {
  const ir::OpScope scope("tree::from_named", where);
  return library::match_names(
      like, library::keys_of(arrays), options,
      [&](const std::string& name, std::optional<DType> /*hint*/) { return arrays.at(name); });
}

}  // namespace weft::detail
