// A profile as a table, and as a trace.
#include <llvm/Support/JSON.h>
#include <weft/profile.h>

#include <ostream>
#include <set>

#include "backends/src/plan/quantities.h"
#include "backends/src/plan/source_lines.h"
#include "ir/src/core/diagnostics.h"

namespace weft {
namespace {

using backends::seconds_text;
using backends::with_decimals;

std::string percent(double part, double whole) {
  return with_decimals(whole > 0 ? 100 * part / whole : 0, 1) + "%";
}

std::string billions_a_second(std::int64_t count, double seconds) {
  if (count == 0 || seconds <= 0) return "-";
  return with_decimals(static_cast<double>(count) / seconds / 1e9, 1);
}

std::vector<std::string> row_of(const Profile::Entry& entry, double total_seconds) {
  return {seconds_text(entry.seconds),
          percent(entry.seconds, total_seconds),
          ir::cat(entry.launches),
          billions_a_second(entry.bytes, entry.seconds),
          billions_a_second(entry.operations, entry.seconds),
          ir::cat(entry.name, entry.description.empty() ? "" : ": ", entry.description),
          backends::lines_text(entry.lines)};
}

/// A file's name can be any bytes, but JSON must be UTF-8.
std::string as_utf8(const std::string& text) {
  return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
}

void write_track_name(llvm::json::OStream& json, int worker) {
  json.attribute("ph", "M");
  json.attribute("name", "thread_name");
  json.attribute("pid", 1);
  json.attribute("tid", worker + 1);
  json.attributeObject("args", [&] { json.attribute("name", ir::cat("worker ", worker)); });
}

void write_microseconds(llvm::json::OStream& json, const char* key, double seconds) {
  json.attributeBegin(key);
  json.rawValue(with_decimals(seconds * 1e6, 3));
  json.attributeEnd();
}

void write_span(llvm::json::OStream& json, const Profile::Span& span, const Profile::Entry& entry) {
  json.attribute("ph", "X");
  json.attribute("name", as_utf8(entry.name));
  json.attribute("pid", 1);
  json.attribute("tid", span.worker + 1);
  write_microseconds(json, "ts", span.start);
  write_microseconds(json, "dur", span.seconds);
  json.attributeObject("args", [&] {
    json.attribute("computes", as_utf8(entry.description));
    json.attribute("source", as_utf8(backends::lines_text(entry.lines)));
  });
}

}  // namespace

std::string to_string(const Profile& profile) {
  std::vector<std::vector<std::string>> rows = {
      {"time", "share", "launches", "GB/s", "Gop/s", "what", "source"}};
  double measured = 0;
  for (const Profile::Entry& entry : profile.entries) {
    rows.push_back(row_of(entry, profile.seconds));
    measured += entry.seconds;
  }
  return ir::cat("The call took ", seconds_text(profile.seconds), ", of which ",
                 percent(measured, profile.seconds),
                 " is below; the rest is timers and idle workers.\n",
                 backends::table_text(rows, /*numeric_columns=*/5));
}

std::ostream& operator<<(std::ostream& out, const Profile& profile) {
  return out << to_string(profile);
}

std::string to_chrome_trace(const Profile& profile) {
  std::string text;
  llvm::raw_string_ostream out(text);
  llvm::json::OStream json(out);
  json.object([&] {
    json.attribute("displayTimeUnit", "ns");
    json.attributeArray("traceEvents", [&] {
      std::set<int> named;
      for (const Profile::Span& span : profile.spans) {
        if (named.insert(span.worker).second) {
          json.object([&] { write_track_name(json, span.worker); });
        }
        json.object([&] { write_span(json, span, profile.entries.at(span.entry)); });
      }
    });
  });
  return text;
}

}  // namespace weft
