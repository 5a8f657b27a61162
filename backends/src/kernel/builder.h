// Writing kernel IR as ordinary expressions.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <cstdint>
#include <vector>

#include "backends/src/plan/kernel.h"

namespace weft::backends {

class KernelBuilder;

/// A value in a kernel under construction.
struct Term {
  KernelBuilder* builder = nullptr;
  int id = -1;

  DType dtype() const;
  int lanes() const;
};

/// Appends instructions. A pure instruction that is already visible is reused, not repeated.
class KernelBuilder {
 public:
  explicit KernelBuilder(bool has_fma, bool converts_halves = false)
      : has_fma_(has_fma), converts_halves_(converts_halves) {}

  bool has_fma() const { return has_fma_; }
  bool converts_halves() const { return converts_halves_; }
  const Instruction& operator[](Term term) const { return code_[term.id]; }

  Term emit(const Instruction& instruction);
  /// A lane-wise instruction, as wide as its widest operand.
  Term apply(Opcode opcode, DType dtype, std::initializer_list<Term> operands,
             std::int64_t immediate = 0);

  Term literal(const ir::Literal& value);
  Term literal(DType dtype, const detail::Scalar& number);
  Term index(std::int64_t value) { return literal(i64, value); }

  Term load(int pointer, DType dtype, int lanes, Term offset, std::int64_t stride);
  void store(int pointer, int lanes, Term offset, std::int64_t stride, Term value);
  void prefetch(int pointer, DType dtype, Term offset);
  Term interleave(const std::vector<Term>& runs);
  Term extract(Term vector, int first, int lanes);
  Term join(Term low, Term high);

  Term variable(Term initial, int lanes);
  Term read(Term variable);
  void write(Term variable, Term value);

  void loop(Term trips, absl::FunctionRef<void(Term counter)> body);
  /// Makes no loop for fewer than two trips.
  void loop(std::int64_t trips, absl::FunctionRef<void(Term counter)> body);
  /// Runs `body` if any lane of `condition` is set.
  void when(Term condition, absl::FunctionRef<void()> body);
  /// The same, with `body` kept out of the way of the code around it.
  void when_rarely(Term condition, absl::FunctionRef<void()> body);

  /// The code, less whatever no store depends on.
  std::vector<Instruction> finish() const;

 private:
  struct InstructionHash {
    std::size_t operator()(const Instruction& instruction) const;
  };

  void nest(const Instruction& header, absl::FunctionRef<void(Term)> body);

  bool has_fma_, converts_halves_;
  std::vector<Instruction> code_;
  absl::flat_hash_map<Instruction, int, InstructionHash> visible_;
};

/// A Term, or a number that takes the dtype of the Term beside it.
class TermOrNumber {
 public:
  TermOrNumber(Term term) : term_(term) {}
  template <detail::Number T>
  TermOrNumber(T number) : number_(number) {}

  Term like(const TermOrNumber& other) const {
    if (term_.builder != nullptr) return term_;
    return other.term_.builder->literal(other.term_.dtype(), number_);
  }

 private:
  Term term_;
  detail::Scalar number_;
};

Term operator+(const TermOrNumber& a, const TermOrNumber& b);
Term operator-(const TermOrNumber& a, const TermOrNumber& b);
Term operator*(const TermOrNumber& a, const TermOrNumber& b);
Term operator/(const TermOrNumber& a, const TermOrNumber& b);
Term operator%(const TermOrNumber& a, const TermOrNumber& b);
Term operator&(const TermOrNumber& a, const TermOrNumber& b);
Term operator|(const TermOrNumber& a, const TermOrNumber& b);
Term operator^(const TermOrNumber& a, const TermOrNumber& b);
Term operator<<(const TermOrNumber& a, const TermOrNumber& b);
Term operator>>(const TermOrNumber& a, const TermOrNumber& b);
Term operator==(const TermOrNumber& a, const TermOrNumber& b);
Term operator!=(const TermOrNumber& a, const TermOrNumber& b);
Term operator<(const TermOrNumber& a, const TermOrNumber& b);
Term operator<=(const TermOrNumber& a, const TermOrNumber& b);
Term operator>(const TermOrNumber& a, const TermOrNumber& b);
Term operator>=(const TermOrNumber& a, const TermOrNumber& b);
Term operator-(Term x);

/// At least one of `if_true` and `if_false` must be a Term.
Term choose(Term condition, const TermOrNumber& if_true, const TermOrNumber& if_false);
/// a * b + c
Term mul_add(Term a, const TermOrNumber& b, const TermOrNumber& c);
Term cast(Term x, DType to);
Term reinterpret(Term x, DType to);

}  // namespace weft::backends
