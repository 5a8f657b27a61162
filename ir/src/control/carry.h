// Tracing a loop's step, and finding the dtype of each carry that starts as a C++ number.
//
// Such a carry takes the dtype that the step gives it, or stays a number if it meets no array. That
// may change what the step gives to other carries, so it is traced again until nothing changes.
#pragma once

#include <weft/detail/outline.h>

#include "ir/src/trace/user_function.h"

namespace weft::ir {

class Carry {
 public:
  /// The step's parameters have the types `params`: one for each of `before`, which they are like,
  /// then the carry, then any others. Its results start with the carry.
  Carry(detail::FlatCall& step, const detail::Outline& initial, Types params,
        const Arrays& before = {});

  const Traced& step() const { return step_; }
  /// The values that go into the loop.
  Arrays initial() const;
  /// Traces another function of the carry alone.
  Traced trace_on_carry(detail::FlatCall& call) const;
  /// The loop's outputs, with the carries that are still numbers as such.
  Arrays finish(Arrays outputs) const;

 private:
  /// Moves a carry toward what the step returned for it. True if the step must be traced again.
  bool follow(int i, const Array& next);

  const detail::Outline& given_;
  int first_;
  Types params_;
  Arrays carry_;
  Traced step_;
};

}  // namespace weft::ir
