#include "translate.h"

#include <algorithm>
#include <cctype>
#include <regex>
#include <sstream>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "device_limits.h"

namespace weft::emulator {
namespace {

using Text = std::string_view;

constexpr std::size_t kNowhere = Text::npos;

bool is_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

/// The last identifier before any array bounds.
Text declared_name(Text declaration) {
  declaration = declaration.substr(0, declaration.find('['));
  while (!declaration.empty() && !is_word(declaration.back())) declaration.remove_suffix(1);
  std::size_t start = declaration.size();
  while (start > 0 && is_word(declaration[start - 1])) --start;
  return declaration.substr(start);
}

/// The parts of a list, cut at the commas outside a template's arguments.
std::vector<Text> split_list(Text list) {
  std::vector<Text> parts;
  int depth = 0;
  std::size_t start = 0;
  for (std::size_t i = 0; i <= list.size(); ++i) {
    const char c = i < list.size() ? list[i] : ',';
    depth += static_cast<int>(c == '<') - static_cast<int>(c == '>');
    if (c != ',' || depth > 0) continue;
    const Text part = list.substr(start, i - start);
    if (std::ranges::any_of(part, is_word)) parts.push_back(part);
    start = i + 1;
  }
  return parts;
}

/// Takes "BEFORE(INSIDE)" off the front of `text`.
std::pair<Text, Text> take_call(Text& text) {
  const std::size_t open = std::min(text.find('('), text.size());
  const std::size_t close = std::min(text.find(')', open), text.size());
  const std::pair parts{text.substr(0, open), text.substr(open, close - open).substr(open < close)};
  text.remove_prefix(std::min(close + 1, text.size()));
  return parts;
}

std::string without_line_comments(Text source) {
  std::string code;
  for (std::size_t at; (at = source.find("//")) != kNowhere;) {
    code += source.substr(0, at);
    source.remove_prefix(std::min(source.find('\n', at), source.size()));
  }
  return code += source;
}

/// `asm("text" : "=r"(a) : "r"(b) : "memory");` becomes `weft_asm("text", (a), (b));`.
std::string with_calls_for_ptx(Text code) {
  static const std::regex kStart(R"(\basm( volatile)?\()");
  static const std::regex kOperand(R"([:,]\s*"[=+]?[hrlf]"(?=\())");
  static const std::regex kEmptyList(R"(:(?=\s*,)|(:\s*)*: "memory")");
  std::string result;
  for (std::size_t start; (start = code.find(" asm")) != kNowhere;) {
    const std::size_t end = code.find(");\n", start);
    std::string statement(code.substr(start, end - start));
    statement = std::regex_replace(statement, kStart, "weft_asm(");
    statement = std::regex_replace(statement, kOperand, ",");
    result.append(code.substr(0, start)).append(std::regex_replace(statement, kEmptyList, ""));
    code.remove_prefix(std::min(end, code.size()));
  }
  return result += code;
}

void write_with_shared_variables(std::ostream& out, Text code) {
  constexpr Text kKeyword = "__shared__";
  for (int site = 0;; ++site) {
    const std::size_t start = code.find(kKeyword);
    const std::size_t end = code.find(';', start);
    if (end == kNowhere) break;
    const Text declaration = code.substr(0, end).substr(start + kKeyword.size());
    const Text name = declared_name(declaration);
    const std::string type = "WeftShared" + std::to_string(site);
    out << code.substr(0, start) << "struct " << type << " {" << declaration << "; }; "
        << "static_assert(sizeof(" << type << ") <= " << kMaxSharedBytes
        << ", \"too much shared data\"); auto& " << name << " = ((" << type << "*)weft_shared("
        << site << ", sizeof(" << type << "::" << name << "), alignof(" << type << ")))->" << name;
    code.remove_prefix(end);
  }
  out << code;
}

/// `header` starts just after `__global__`.
void write_descriptor(std::ostream& out, Text header) {
  std::string max_threads = std::to_string(kMaxThreadsPerBlock);
  auto [before, inside] = take_call(header);
  if (declared_name(before) == "__launch_bounds__") {
    max_threads = inside.substr(0, inside.find(','));
    std::tie(before, inside) = take_call(header);
  }
  const Text name = declared_name(before);
  const std::vector<Text> parameters = split_list(inside);

  out << "\nnamespace weft_" << name << " {\nstruct Parameters {";
  for (const Text parameter : parameters) out << parameter << ';';
  out << "};\nstatic_assert(sizeof(Parameters) <= " << kMaxParameterBytes
      << ", \"formal parameter space overflowed\");\n"
      << "WEFT_INTRINSIC void run(const void* p) { ::" << name << '(';
  for (const Text& parameter : parameters) {
    out << (&parameter == parameters.data() ? "" : ",") << "((Parameters*)p)->"
        << declared_name(parameter);
  }
  out << "); }\nconst WeftParameter parameters[] = {";
  for (const Text parameter : parameters) {
    const Text member = declared_name(parameter);
    out << "{__builtin_offsetof(Parameters," << member << "),sizeof(Parameters::" << member << "),"
        << (parameter.find('*') != kNowhere) << "},";
  }
  out << "{}};\nextern \"C\" __attribute__((visibility(\"default\"))) const WeftKernel "
      << kDescriptorPrefix << name << " = {run, " << max_threads << ", " << parameters.size()
      << ", parameters};\n}\n";
}

}  // namespace

std::string translate(const std::string& source) {
  constexpr Text kKernel = "extern \"C\" __global__";
  const std::string code = with_calls_for_ptx(without_line_comments(source));
  std::ostringstream out;
  out << "#line 1 \"kernels.cu\"\n";
  write_with_shared_variables(out, code);
  for (std::size_t at = 0; (at = code.find(kKernel, at)) != kNowhere;) {
    at += kKernel.size();
    write_descriptor(out, Text(code).substr(at));
  }
  return out.str();
}

}  // namespace weft::emulator
