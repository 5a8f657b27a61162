#pragma once

#include <weft/array.h>

#include <iosfwd>
#include <string>

namespace weft {

/// The elements as NumPy prints them. An array that is being traced prints its type.
WEFT_API std::string to_string(const Array& x);
WEFT_API std::ostream& operator<<(std::ostream& out, const Array& x);

}  // namespace weft
