// The wording of what `checked` and assertions find.
#pragma once

#include <weft/debug.h>

#include <string_view>

#include "ir/src/array/value.h"
#include "ir/src/core/primitive.h"

namespace weft::ir {

/// Throws a CheckError: "FILE:LINE: OP: WHAT at step 3, in lane 2.", and then the advice, if any.
[[noreturn]] void throw_fault(Fault fault, std::string_view op, std::string_view what,
                              std::string_view advice);

/// `place` has the steps, the lanes and the pass; the assertion gives the rest.
[[noreturn]] void throw_assertion(const EffectAttrs& assertion, const Arrays& operands,
                                  Fault place);

/// A message with its arrays in their places. The format must have been checked.
std::string fill_in(std::string_view format, const Arrays& arrays);

}  // namespace weft::ir
