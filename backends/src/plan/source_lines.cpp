#include "backends/src/plan/source_lines.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "backends/src/plan/launch_note.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends {

std::vector<Location> distinct_lines(std::vector<Location> lines) {
  const auto key = [](const Location& x) { return std::pair(std::string_view(x.file), x.line); };
  std::erase_if(lines, [](const Location& x) { return x.file == nullptr; });
  std::ranges::sort(lines, {}, key);
  lines.erase(std::ranges::unique(lines, {}, key).begin(), lines.end());
  return lines;
}

std::vector<Location> lines_of(const Step& step) {
  const auto* launch = std::get_if<Launch>(&step.action);
  if (launch != nullptr && !launch->note->lines.empty()) return launch->note->lines;
  return distinct_lines({step.where});
}

std::string lines_text(const std::vector<Location>& lines) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < lines.size(); first = ++last) {
    const std::string_view file = lines[first].file;
    while (last + 1 < lines.size() && lines[last + 1].file == file &&
           lines[last + 1].line == lines[last].line + 1) {
      ++last;
    }
    if (first > 0 && lines[first - 1].file == file) {
      text += ',';
    } else {
      text += ir::cat(first > 0 ? " " : "", file.substr(file.rfind('/') + 1), ":");
    }
    text += ir::cat(lines[first].line, last > first ? ir::cat("-", lines[last].line) : "");
  }
  return text;
}

}  // namespace weft::backends
