// Types, elements and arrays as text. What is printed parses to the same bits.
#pragma once

#include <string>

#include "ir/src/array/value.h"
#include "ir/src/text/scanner.h"

namespace weft::ir {

/// The fewest digits that identify it. A NaN other than the usual one is its bits in hexadecimal.
std::string text_of(const Literal& literal);
/// "[1, 2, 3]", in row-major order whatever the rank, and over several lines if it is long.
std::string text_of_elements(const Array& x);
/// In double quotes, and in ASCII.
std::string in_quotes(const std::string& text);

DType parse_dtype(Scanner& in);
Type parse_type(Scanner& in);
Literal parse_literal(Scanner& in, DType dtype);
Array parse_elements(Scanner& in, const Type& type);

}  // namespace weft::ir
