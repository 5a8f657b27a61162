#include "evaluate.h"

#include <stdexcept>
#include <utility>

namespace weft::conformance {
namespace {

const Array& look_up(const Scope& innermost, const std::string& name) {
  for (const Scope* scope = &innermost; scope != nullptr; scope = scope->outer) {
    const auto found = scope->values.find(name);
    if (found != scope->values.end()) return found->second;
  }
  throw std::runtime_error("unknown value " + name);
}

void define(Scope& scope, const std::vector<std::string>& names, const Arrays& values) {
  if (names.size() != values.size()) {
    throw std::runtime_error(std::to_string(values.size()) + " values for " +
                             std::to_string(names.size()) + " names");
  }
  for (std::size_t i = 0; i < names.size(); ++i) scope.values[names[i]] = values[i];
}

Arrays run(const Statement& statement, const Scope& scope) {
  const Call call(statement, scope);
  const std::string& op = statement.op;
  if (ops_with_one_result().contains(op)) return {ops_with_one_result().at(op)(call)};
  if (ops_with_many_results().contains(op)) return ops_with_many_results().at(op)(call);
  throw std::runtime_error("unknown op " + op);
}

}  // namespace

Arrays Closure::operator()(const Arrays& arguments) const {
  Scope scope{{}, outer};
  define(scope, body->params, arguments);
  for (const Statement& statement : body->statements) {
    define(scope, statement.out, run(statement, scope));
  }
  Arrays results;
  results.reserve(body->results.size());
  for (const std::string& name : body->results) results.push_back(look_up(scope, name));
  return results;
}

Arrays Closure::operator()(Arrays first, const Arrays& second) const {
  first.insert(first.end(), second.begin(), second.end());
  return (*this)(first);
}

Operand Call::operand(const Term& term) const {
  if (term.is<std::string>()) return look_up(scope_, term.as<std::string>());
  if (term.is<double>()) return term.as<double>();
  if (term.is<bool>()) return term.as<bool>();
  // The cases' integers are Python's, whose default dtype is that of an int.
  const auto integer = term.as<std::int64_t>();
  if (std::in_range<int>(integer)) return static_cast<int>(integer);
  return integer;
}

Operand Call::operator[](std::size_t i) const { return operand(statement_.in.at(i)); }

std::vector<Operand> Call::operands(std::size_t first) const {
  std::vector<Operand> result;
  for (std::size_t i = first; i < statement_.in.size(); ++i) result.push_back((*this)[i]);
  return result;
}

Arrays Call::arrays(std::size_t first) const {
  Arrays result;
  for (const Operand& x : operands(first)) result.push_back(x.array());
  return result;
}

const Term& Call::term(const char* name) const {
  if (!has(name)) throw std::runtime_error(statement_.op + " needs the attribute " + name);
  return statement_.attributes.at(name);
}

const std::vector<Term>& Call::list(const char* name) const {
  return term(name).as<std::vector<Term>>();
}

Shape Call::shape(const char* name) const {
  Shape result;
  for (const Term& length : list(name)) result.push_back(length.as<std::int64_t>());
  return result;
}

Closure Call::function(const Term& term) const {
  return {term.as<std::shared_ptr<const Body>>().get(), &scope_};
}

std::optional<int> Call::axis() const {
  if (!has("axis") || term("axis").is<std::monostate>()) return std::nullopt;
  return required_axis();
}

Axes Call::axes(const char* name) const {
  if (!has(name) || term(name).is<std::monostate>()) return {};
  if (term(name).is<std::int64_t>()) return static_cast<int>(integer(name));
  const Shape listed = shape(name);
  return std::vector<int>(listed.begin(), listed.end());
}

}  // namespace weft::conformance
