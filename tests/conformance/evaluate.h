// Turns a case's functions into C++ callables that make one call of the public API per statement.
#pragma once

#include <weft/array.h>
#include <weft/ops/axes.h>

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "case.h"

namespace weft::conformance {

using Arrays = std::vector<Array>;

/// The values that one call of a function has named.
struct Scope {
  std::map<std::string, Array> values;
  const Scope* outer = nullptr;
};

/// A function of a case, with the scope that it was written in.
struct Closure {
  const Body* body = nullptr;
  const Scope* outer = nullptr;

  Arrays operator()(const Arrays& arguments) const;
  /// Passes the two lists as one.
  Arrays operator()(Arrays first, const Arrays& second) const;
};

/// A statement that is about to run: its operands, and its attributes by name.
class Call {
 public:
  Call(const Statement& statement, const Scope& scope) : statement_(statement), scope_(scope) {}

  Operand operator[](std::size_t i) const;
  std::vector<Operand> operands(std::size_t first) const;
  Arrays arrays(std::size_t first = 0) const;

  bool has(const char* name) const { return statement_.attributes.contains(name); }
  const Term& term(const char* name) const;
  const std::vector<Term>& list(const char* name) const;
  std::int64_t integer(const char* name) const { return term(name).as<std::int64_t>(); }
  int required_axis() const { return static_cast<int>(integer("axis")); }
  Shape shape(const char* name = "shape") const;
  DType dtype() const { return parse_dtype(term("dtype").as<std::string>()); }
  Closure function(const Term& term) const;
  Closure function(const char* name = "fn") const { return function(term(name)); }
  /// A name's value, or a C++ int or double.
  Operand operand(const Term& term) const;

  // These attributes may be left out.
  bool flag(const char* name) const { return has(name) && term(name).as<bool>(); }
  std::optional<int> axis() const;
  Axes axes(const char* name = "axis") const;

 private:
  const Statement& statement_;
  const Scope& scope_;
};

template <class Result>
using OpTable = std::map<std::string, Result (*)(const Call&)>;

const OpTable<Array>& ops_with_one_result();
const OpTable<Arrays>& ops_with_many_results();

}  // namespace weft::conformance
