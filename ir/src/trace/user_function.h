// Tracing a user's function, whose arguments and results may be C++ numbers; see Note [Numbers].
//
// The stand-in for a scalar number is a number too. Its parameter has the exact dtype if the
// function uses the digits, and otherwise the settled one, so most graphs are what they would be
// for an array.
#pragma once

#include <weft/detail/flat_call.h>

#include "ir/src/trace/number.h"
#include "ir/src/trace/trace.h"

namespace weft::ir {

/// As `trace`, but where `like` has a scalar number, `f` is given one. A parameter that is asked
/// for in the exact dtype keeps it. `like` may be shorter than `params`.
Traced trace_like(const Arrays& like, const Types& params, ArrayFn f);

/// Each argument in the form that a graph so traced wants; and the same after its captures.
Arrays arguments_for(const Traced& traced, Arrays arguments);
Arrays inputs_for(const Traced& traced, const Arrays& arguments);

/// Throws if the arguments are on different devices, while they still have names.
void check_devices(const detail::FlatCall& call);

/// Calls the function, whose ops report their own lines.
Arrays call_user(detail::FlatCall& call, const Arrays& stand_ins);

/// Traces a call, on its own arguments' types unless others are given. Numbers in its result
/// settle.
Traced trace_user(detail::FlatCall& call);
Traced trace_user(detail::FlatCall& call, const Types& params);

/// How the numbers in a function's result get out of its graph: the exact form of each is one more
/// output, after the leaves.
class ResultNumbers {
 public:
  /// Notes which leaves are numbers, and gives the outputs.
  Arrays to_outputs(const Arrays& leaves);
  Arrays to_leaves(Arrays outputs) const;

  bool empty() const { return entries_.empty(); }
  int num_extra_outputs() const;

 private:
  struct Entry {
    int leaf;
    bool has_extra_output;
    bool chosen;
  };

  std::vector<Entry> entries_;
};

/// As `trace_user`, for a transform that will apply the graph to these very arguments; see
/// `trace_readable`. Given `results`, numbers in the result do not settle.
Traced trace_user_readable(detail::FlatCall& call, ResultNumbers* results = nullptr);

}  // namespace weft::ir
