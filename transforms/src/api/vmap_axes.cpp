#include "transforms/src/api/vmap_axes.h"

#include "ir/src/core/diagnostics.h"

namespace weft::transforms {

using namespace ir;

namespace {

using MappedAxes = std::vector<MappedAxis>;

/// An entry for each leaf, from one for each part, or each leaf, or all. Empty if none of those.
std::optional<MappedAxes> per_leaf(const MappedAxes& given, const std::vector<std::size_t>& parts,
                                   std::size_t num_leaves) {
  if (given.size() == 1) return MappedAxes(num_leaves, given[0]);
  if (!parts.empty() && given.size() == parts.size()) {
    MappedAxes axes;
    for (std::size_t i = 0; i < parts.size(); ++i) axes.insert(axes.end(), parts[i], given[i]);
    return axes;
  }
  return given.size() == num_leaves ? std::optional(given) : std::nullopt;
}

bool in_range(int axis, int rank) { return axis >= -rank && axis < rank; }

}  // namespace

BatchAxes input_axes(const detail::FlatCall& call, const MappedAxes& given) {
  const auto axes = per_leaf(given, call.leaf_counts, call.arguments.size());
  if (!axes) {
    fail("in_axes has ", given.size(), " entries, but there are ", call.leaf_counts.size(),
         " arguments, holding ", call.arguments.size(), " arrays.\n",
         "  Give an entry for each argument, or for each array, or one for all.");
  }
  return each(range(0, count(*axes)), [&](int i) {
    const std::optional<int> axis = (*axes)[i].axis;
    if (!axis) return kShared;
    const Type& type = call.arguments[i].type();
    if (!in_range(*axis, type.rank())) {
      fail(call.argument_paths()[i], " is ", type, ", which has no axis ", *axis, " to map.\n",
           "  Put `none` in in_axes for an argument that the examples share.");
    }
    return *axis < 0 ? *axis + type.rank() : *axis;
  });
}

std::int64_t batch_size(const detail::FlatCall& call, const BatchAxes& axes,
                        std::optional<std::int64_t> size) {
  if (size && *size < 0) fail("axis_size is ", *size, ", but cannot be negative.");
  int first = -1;
  const auto describe = [&](int i) {
    return cat(call.argument_paths()[i], " (", call.arguments[i].type(), ", axis ", axes[i], ")");
  };
  for (int i = 0; i < count(axes); ++i) {
    if (axes[i] == kShared) continue;
    const std::int64_t length = call.arguments[i].shape()[axes[i]];
    if (!size) {
      size = length;
      first = i;
    } else if (length != *size) {
      fail("the batch sizes differ: ", *size, " from ", first < 0 ? "axis_size" : describe(first),
           " and ", length, " from ", describe(i), ".\n",
           "  Put `none` in in_axes for an argument that the examples share.");
    }
  }
  if (!size) fail("no argument is mapped.\n  Map one in in_axes, or give axis_size.");
  return *size;
}

BatchAxes output_axes(const detail::MappedResult& result, const MappedAxes& given,
                      const Types& example, const BatchAxes& found) {
  const auto axes = per_leaf(given, result.leaf_counts(), example.size());
  if (!axes) {
    fail("out_axes has ", given.size(), " entries, but the result holds ", example.size(),
         " arrays.\n  Give an entry for each element of a tuple, or each array, or one for all.");
  }
  return each(range(0, count(*axes)), [&](int i) {
    const std::optional<int> axis = (*axes)[i].axis;
    if (!axis && found[i] != kShared) {
      fail("out_axes is `none` for ", result.paths()[i], ", but it depends on a mapped argument.\n",
           "  Give it an axis.");
    }
    if (!axis) return kShared;
    const int rank = example[i].rank() + 1;
    if (!in_range(*axis, rank)) {
      fail(result.paths()[i], " is ", example[i], " for one example, so the batch cannot be axis ",
           *axis, ".\n  Choose one from ", -rank, " to ", rank - 1, ".");
    }
    return *axis < 0 ? *axis + rank : *axis;
  });
}

}  // namespace weft::transforms
