// Reading and building programs equation by equation, for transforms of your own.
// Ops and attributes have the names that they have in the IR's text.
#pragma once

#include <weft/function.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weft {

namespace ir {
struct Equation;
struct Graph;
}  // namespace ir

namespace meta {

using Arrays = std::vector<Array>;

/// One op of a Function. It is a cheap handle, and may outlive the Function.
class WEFT_API Equation {
 public:
  /// Users get equations from the functions below.
  Equation(std::shared_ptr<const ir::Graph> graph, const ir::Equation& equation)
      : graph_(std::move(graph)), equation_(&equation) {}

  /// "add", "dot", "scan" and so on.
  std::string op() const;
  /// The line that made it.
  Location where() const;

  /// Values are numbered within their function: its constants, its arguments, and then the outputs
  /// of each equation.
  const std::vector<int>& inputs() const;
  const std::vector<int>& outputs() const;
  std::vector<Type> input_types() const;
  std::vector<Type> output_types() const;

  /// One attribute as text, such as "max", "[0,2]" or "true". Throws if the op has no such one.
  std::string attribute(std::string_view name, Location where = Location::here()) const;
  /// The same as numbers: a list's entries, one integer, or 0 or 1 for a flag.
  std::vector<std::int64_t> integers(std::string_view name,
                                     Location where = Location::here()) const;

  /// A loop's step, a cond's branches, a custom function and its rules.
  std::vector<Function> bodies() const;

  /// Applies the same op, with the same attributes and bodies, to other inputs.
  Arrays apply(const Arrays& inputs, Location where = Location::here()) const;

 private:
  std::shared_ptr<const ir::Graph> graph_;
  const ir::Equation* equation_;
};

/// In the order in which they run, and without those of their bodies.
WEFT_API std::vector<Equation> equations(const Function& function);
/// The arrays that the function captured, which are its first values.
WEFT_API Arrays constants(const Function& function);
/// The numbers of the values that it returns.
WEFT_API std::vector<int> results(const Function& function);

/// Gives the outputs that replace an equation's, at the same types, or nothing to keep it.
using Rule = std::function<std::optional<Arrays>(const Equation& equation, const Arrays& inputs)>;

/// The function with `rule` applied to each equation, and inside the bodies of those that it keeps.
/// A body that is used in several places may be rewritten only once.
WEFT_API Function rewrite(const Function& function, const Rule& rule,
                          Location where = Location::here());

/// As `trace`, from types alone.
WEFT_API Function build(const std::vector<Type>& arguments,
                        const std::function<Arrays(const Arrays&)>& body,
                        Location where = Location::here());

/// Calls `body`, whose ops are put down to `op` at `where` in errors, plans and stored text. It is
/// for a front end in another language. Both strings must last as long as the process.
WEFT_API Arrays attributed(const char* op, Location where, const std::function<Arrays()>& body);

/// Runs one op, or adds it to the trace in progress: `apply("reduce", {x}, "op=max axes=[0]")`.
/// Unlike the array functions, it neither broadcasts nor promotes.
WEFT_API Arrays apply(std::string_view op, const Arrays& inputs, std::string_view attributes = "",
                      const std::vector<Function>& bodies = {}, Location where = Location::here());

}  // namespace meta
}  // namespace weft
