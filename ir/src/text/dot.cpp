// A function as a Graphviz digraph: a node for each parameter, equation and result, an edge for
// each use of a value, and a cluster for each distinct body.
#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_replace.h>

#include <string>
#include <vector>

#include "ir/src/core/diagnostics.h"
#include "ir/src/text/attributes.h"
#include "ir/src/text/text.h"

namespace weft::ir {
namespace {

std::string label(std::string text) {
  constexpr std::size_t kMaxLength = 120;
  if (text.size() > kMaxLength) text = text.substr(0, kMaxLength) + "...";
  return cat("label=\"", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}),
             "\"");
}

class DotPrinter {
 public:
  std::string print_main(const Traced& function) {
    print_cluster(*function.graph, "main", count(function.captures));
    return cat("digraph weft {\n  compound=true;\n  node [shape=box];\n", clusters_, links_, "}\n");
  }

 private:
  std::string name_of(const Graph& body) {
    if (const auto known = names_.find(body.fingerprint); known != names_.end()) {
      return known->second;
    }
    std::string name = cat("f", names_.size());
    names_[body.fingerprint] = name;
    print_cluster(body, name, 0);
    return name;
  }

  void print_cluster(const Graph& graph, const std::string& name, int num_captures) {
    std::string text = cat("  subgraph cluster_", name, " {\n    ", label("@" + name), ";\n");
    std::vector<std::string> sources(graph.types.size());  // the node that gives each value
    const auto add_node = [&](const std::string& node, const std::string& style, const Vars& uses) {
      text += cat("    ", node, " [", style, "];\n");
      for (std::size_t i = 0; i < uses.size(); ++i) {
        const std::string position = uses.size() > 1 ? cat(i, ": ") : "";
        text += cat("    ", sources[uses[i]], " -> ", node, " [",
                    label(cat(position, graph.types[uses[i]])), "];\n");
      }
    };

    for (Var v = 0; v < graph.num_params; ++v) {
      sources[v] = cat(name, "_p", v);
      const std::string title = v < num_captures ? "constant" : cat("argument ", v - num_captures);
      add_node(sources[v], "shape=ellipse, " + label(title), {});
    }
    for (std::size_t i = 0; i < graph.equations.size(); ++i) {
      const Equation& equation = graph.equations[i];
      const std::string node = cat(name, "_e", i);
      const std::string attributes =
          text_of_attributes(equation, pick(graph.types, equation.outputs));
      add_node(node, label(cat(text_name(equation), attributes.empty() ? "" : "\n", attributes)),
               equation.inputs);
      for (const Var v : equation.outputs) sources[v] = node;
      link_bodies(node, equation);
    }
    add_node(name + "_return", "shape=ellipse, " + label("return"), graph.results);
    clusters_ += text + "  }\n";
  }

  void link_bodies(const std::string& node, const Equation& equation) {
    for (std::size_t i = 0; i < equation.bodies.size(); ++i) {
      const std::string body = name_of(*equation.bodies[i]);
      links_ += cat("  ", body, "_return -> ", node, " [style=dashed, ltail=cluster_", body, ", ",
                    label(cat("body ", i)), "];\n");
    }
  }

  std::string clusters_;
  std::string links_;  // after every cluster, so that they draw no node into the wrong one
  absl::flat_hash_map<Fingerprint, std::string> names_;
};

}  // namespace

std::string print_dot(const Traced& function) { return DotPrinter().print_main(function); }

}  // namespace weft::ir
