#include "backends/src/plan/quantities.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"

namespace weft::backends {
namespace {

/// Each unit is a thousand of the one before it, and `amount` is in the first.
std::string in_best_unit(double amount, const std::vector<const char*>& units) {
  std::size_t unit = 0;
  for (; amount >= 999.5 && unit + 1 < units.size(); ++unit) amount /= 1000;
  const int decimals = amount < 9.995 ? 2 : amount < 99.95 ? 1 : 0;
  return ir::cat(with_decimals(amount, decimals), " ", units[unit]);
}

}  // namespace

std::string with_decimals(double number, int decimals) {
  std::array<char, 400> digits{};  // the largest double has 309
  return {
      digits.data(),
      std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed, decimals).ptr};
}

std::string bytes_text(std::int64_t bytes) {
  if (bytes < 1000) return ir::cat(bytes, " B");
  return in_best_unit(static_cast<double>(bytes), {"B", "kB", "MB", "GB", "TB"});
}

std::string seconds_text(double seconds) {
  return in_best_unit(seconds * 1e9, {"ns", "us", "ms", "s"});
}

std::string counted(std::int64_t count, const char* noun) {
  return ir::cat(count, " ", noun, count == 1 ? "" : "s");
}

std::string table_text(const std::vector<std::vector<std::string>>& rows, int numeric_columns) {
  std::vector<std::size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (int i = 0; i < ir::count(row); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (int i = 0; i < ir::count(row); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      line += ir::cat(i < numeric_columns ? padding + row[i] : row[i] + padding, "  ");
    }
    text += ir::cat(line.substr(0, line.find_last_not_of(' ') + 1), "\n");
  }
  return text;
}

}  // namespace weft::backends
