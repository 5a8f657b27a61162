// NumPy's format for one array, as numpy.lib.format describes it.
#pragma once

#include <absl/functional/function_ref.h>
#include <weft/array.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace weft::library {

/// Each call fills its argument with the next bytes of a stream.
using ReadBytes = absl::FunctionRef<void(std::span<std::byte>)>;

/// Reads the header of a stream of `size` bytes. If that is sound, but describes elements for which
/// weft has no dtype, says what they are and what to do.
std::optional<std::string> why_npy_is_unreadable(std::int64_t size, ReadBytes read);

/// Memory is allocated only for data that the stream is long enough to hold. 8-bit floats take the
/// dtype that is `wanted`, if that holds them.
Array read_npy(std::int64_t size, ReadBytes read, std::optional<DType> wanted = std::nullopt);

}  // namespace weft::library
