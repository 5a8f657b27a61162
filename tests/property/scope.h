// The values that a random function body can see, and ways to choose among them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "tests/property/choices.h"
#include "tests/property/program.h"

namespace weft::test::property {

using ir::Arrays;

class Scope;

/// Computes some new values from those in scope.
using Statement = Arrays (*)(Scope&);
using Statements = std::vector<Statement>;

/// What the programs of a family are made of. An entry that is repeated is likelier.
struct Menu {
  Statements simple;
  Statements nested;                 // those that have a body
  std::vector<Statements> nestings;  // a program has one of these, from the outermost
  Shape lengths, steps, batches;
  std::int64_t max_elements = 0;  // of one example's value in one step
  std::int64_t max_repeats = 0;   // the product of all steps and batches around a statement
  int max_statements = 0;         // in a body
  int rounded_percent = 0;        // how many programs compute mainly in the rounded dtype
};

/// What all the scopes of one program share.
struct Theme {
  const Recipe& recipe;
  const Menu& menu;
  DType rounded;
  std::vector<DType> dtypes;
  Shape lengths;  // only a few, so that types often agree
  std::vector<std::uint64_t> statements = {};
};

class Scope : public Choices {
 public:
  Scope(Theme& theme, std::uint64_t seed, Statements nesting);

  const Menu& menu() const { return theme_->menu; }
  DType rounded() const { return theme_->rounded; }
  bool is_spelled(Spelling spelling) const { return theme_->recipe.spelling == spelling; }

  /// The scope of a body that runs `repeats` times. A closed one cannot see this one's values.
  Scope nested(std::int64_t repeats = 1, bool closed = false);
  /// A copy with the parameters added and random statements run. It is the same at each call.
  Scope run(const Arrays& parameters) const;
  /// Runs a statement, unless shrinking has cut it out.
  Arrays unless_cut(const std::function<Arrays(Scope&)>& statement);

  std::int64_t any_length() { return one_of(theme_->lengths); }
  Shape any_shape();
  DType any_dtype() { return one_of(theme_->dtypes); }
  /// One of the counts, or fewer if the program would take too long.
  std::int64_t affordable(const Shape& counts);

  /// A new argument of the program.
  Array argument(const Type& type);
  /// Zeros, ones or coordinates, which the compiler can see.
  Array constant(const Type& type);
  /// A value that passes the test, most likely a recent or unused one; or nothing.
  std::optional<Array> find(const std::function<bool(const Type&)>& test);
  Array any_value();
  /// A value with at least one axis and one element, in any dtype but a key's unless one is given.
  Array any_array(std::optional<DType> dtype = {});
  /// A value of this type, made from one of another type if need be.
  Array value(const Type& type);
  /// Positions along an axis of this length. A few are out of range.
  Array indices(const Shape& shape, std::int64_t length);

  /// A result of this type for the body, which tends to depend on what is otherwise unused.
  Array result(const Type& type);
  /// Results of any types: the unused values, and at times a parameter or a duplicate.
  Arrays results();

  /// `x` through random views, repeats and conversions.
  Array fitted(const Array& x, const Type& type);
  /// `x` brought back to where its dtype's arithmetic is exact, or to a moderate size.
  Array tamed(const Array& x) const;

 private:
  struct Entry {
    Array value;
    bool unused = false;
  };

  void add(Statement statement);
  Array replacement(const Type& type, Cut cut);
  bool converts(DType from, DType to) const { return from != rounded() || to == rounded(); }
  Array converted(Array x, DType to) const;
  Array resized(Array x, const Shape& shape);
  Array resized(const Array& x, int axis, std::int64_t length);

  Theme* theme_;
  Statements nesting_;
  std::vector<Entry> entries_;
  int computed_ = 0;  // how many entries, the last ones, are from this body's statements
  std::int64_t repeats_ = 1;
  int depth_ = 0;
};

}  // namespace weft::test::property
