// Numbers for people to read.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft::backends {

std::string with_decimals(double number, int decimals);
/// Three figures and a unit: "512 B", "1.25 MB".
std::string bytes_text(std::int64_t bytes);
/// Likewise: "40.0 ns", "125 ms".
std::string seconds_text(double seconds);
/// "1 kernel", "2 kernels".
std::string counted(std::int64_t count, const char* noun);

/// Lines up the cells of rows of equal length: to the right in the first `numeric_columns`.
std::string table_text(const std::vector<std::vector<std::string>>& rows, int numeric_columns);

}  // namespace weft::backends
