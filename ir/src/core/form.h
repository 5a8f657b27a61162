// What each op takes, types aside.
#pragma once

#include <limits>

#include "ir/src/core/primitive.h"

namespace weft::ir {

struct Form {
  struct Count {
    int least = 0;
    int most = std::numeric_limits<int>::max();
  };

  Attrs defaults;
  Count operands;
  Count bodies = {0, 0};
};

Form form_of(Op op);

/// Fails unless the primitive has a number of operands and bodies that its op can take.
void check_form(const Primitive& primitive, int num_operands);

void check_count(const char* what, int given, Form::Count allowed);

}  // namespace weft::ir
