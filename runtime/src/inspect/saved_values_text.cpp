#include <weft/remat.h>

#include <ostream>

#include "backends/src/plan/quantities.h"
#include "backends/src/plan/source_lines.h"
#include "ir/src/core/diagnostics.h"

namespace weft {

std::string to_string(const SavedValues& saved) {
  using namespace backends;
  std::vector<std::vector<std::string>> rows;
  rows.reserve(saved.values.size());
  for (const Intermediate& value : saved.values) {
    const std::string what = value.name.empty() ? value.op : value.op + " \"" + value.name + '"';
    rows.push_back({bytes_text(value.type.bytes()), ir::cat(value.type), what,
                    lines_text(distinct_lines({value.where}))});
  }
  const std::string total =
      ir::cat("saves ", counted(std::ssize(rows), "value"), ", ", bytes_text(saved.bytes()), "\n");
  return rows.empty() ? total : total + table_text(rows, 1);
}

std::ostream& operator<<(std::ostream& out, const SavedValues& saved) {
  return out << to_string(saved);
}

}  // namespace weft
