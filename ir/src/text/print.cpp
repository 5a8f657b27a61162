#include <absl/container/flat_hash_map.h>

#include <utility>

#include <weft/function.h>
#include <ostream>
#include "ir/src/core/diagnostics.h"
#include "ir/src/text/attributes.h"
#include "ir/src/text/literals.h"
#include "ir/src/text/text.h"

namespace weft::ir {
namespace {

using Texts = std::vector<std::string>;

std::string list(const Vars& vars) {
  std::string text;
  for (const Var v : vars) text += cat(text.empty() ? "%" : ", %", v);
  return text;
}

/// A capture that has no value to print is named for what it is, which the parser then reports.
std::string text_of_capture(const Array& x) {
  if (!is_concrete(x)) return "traced";
  return Value::of(x).storage.data() == nullptr ? "donated" : text_of_elements(x);
}

std::string definitions(const Graph& graph, const Vars& vars, const Texts& captures = {}) {
  std::string text;
  for (std::size_t i = 0; i < vars.size(); ++i) {
    text += cat(i == 0 ? "%" : ", %", vars[i], ": ", graph.types[vars[i]]);
    if (i < captures.size()) text += " = " + captures[i];
  }
  return text;
}

std::string source_of(const Equation& equation) {
  const auto [file, line] = equation.where;
  return cat(file != nullptr ? cat(" at ", in_quotes(file), ":", line) : "",
             equation.origin != nullptr ? " " + text_of(*equation.origin) : "");
}

class Printer {
 public:
  Printer(std::string start, Sources sources) : out_(std::move(start)), sources_(sources) {}

  std::string print_main(const Graph& graph, const Texts& captures) {
    print_function(graph, "main", captures);
    return std::move(out_);
  }

 private:
  std::string name_of(const Graph& body) {
    Fingerprint key = body.fingerprint;
    if (sources_ == Sources::kShow) key.mix(body.provenance);
    if (const auto known = names_.find(key); known != names_.end()) return known->second;
    std::string name = cat("f", names_.size());
    names_[key] = name;
    print_function(body, name, {});
    out_ += '\n';
    return name;
  }

  std::string line_for(const Graph& graph, const Equation& equation) {
    std::string text =
        cat("  ", equation.outputs.empty() ? "()" : definitions(graph, equation.outputs), " = ",
            text_name(equation), "(", list(equation.inputs), ")",
            text_of_attributes(equation, pick(graph.types, equation.outputs)));
    for (const GraphPtr& body : equation.bodies) text += cat(" @", name_of(*body));
    if (sources_ == Sources::kShow) text += source_of(equation);
    return text += '\n';
  }

  void print_function(const Graph& graph, const std::string& name, const Texts& captures) {
    std::string text;
    for (const Equation& equation : graph.equations) text += line_for(graph, equation);
    out_ += cat("fn @", name, "(", definitions(graph, range(0, graph.num_params), captures),
                ") {\n", text, "  return ", list(graph.results), "\n}\n");
  }

  std::string out_;
  Sources sources_;
  absl::flat_hash_map<Fingerprint, std::string> names_;
};

}  // namespace

std::string print(const Graph& graph) { return Printer("", Sources::kHide).print_main(graph, {}); }

std::string print(const Traced& function, Sources sources, const Texts& names) {
  const Texts captures = each(range(0, count(function.captures)), [&](int i) {
    return i < count(names) && !names[i].empty() ? in_quotes(names[i])
                                                 : text_of_capture(function.captures[i]);
  });
  return Printer(cat("weft ", kTextVersion, "\n\n"), sources).print_main(*function.graph, captures);
}

}  // namespace weft::ir

namespace weft {

std::string to_string(const Function& function) {
  return ir::print(ir::Traced::of(function), ir::Sources::kHide);
}

std::ostream& operator<<(std::ostream& out, const Function& function) {
  return out << to_string(function);
}

}  // namespace weft
