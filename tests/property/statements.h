// The statements that random programs are made of.
#pragma once

#include "tests/property/scope.h"

namespace weft::test::property {

// array_statements.cpp
Arrays elementwise(Scope& scope);
Arrays comparison(Scope& scope);
Arrays conversion(Scope& scope);
Arrays view(Scope& scope);
Arrays concatenation(Scope& scope);
/// Moves the elements of an array along, within the same type.
Arrays shuffle(Scope& scope);
Arrays read(Scope& scope);
Arrays update(Scope& scope);
Arrays reduction(Scope& scope);
Arrays ordering(Scope& scope);
Arrays product(Scope& scope);
Arrays draw(Scope& scope);
Arrays dense_layer(Scope& scope);
Arrays normalization(Scope& scope);
Arrays self_attention(Scope& scope);

// science_statements.cpp
Arrays factorisation(Scope& scope);
Arrays spectrum(Scope& scope);
Arrays special_function(Scope& scope);
/// Pads, runs along or scatters by something other than a sum.
Arrays rearrangement(Scope& scope);

// nested_statements.cpp
Arrays scanned(Scope& scope);
Arrays repeated_while(Scope& scope);
Arrays branched(Scope& scope);
Arrays scanned_associatively(Scope& scope);
Arrays mapped(Scope& scope);
Arrays pushed_forward(Scope& scope);
Arrays pulled_back(Scope& scope);
Arrays rematerialized(Scope& scope);
Arrays jitted(Scope& scope);
Arrays with_custom_rule(Scope& scope);

}  // namespace weft::test::property
