#include "backends/src/kernel/builder.h"

#include <algorithm>
#include <optional>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"

namespace weft::backends {
namespace {

/// Whether the value depends on the operands alone, and nothing else on the instruction.
bool is_pure(Opcode opcode) { return opcode < Opcode::kLoad; }

bool must_stay(Opcode opcode) {
  return opcode == Opcode::kStore || opcode == Opcode::kPrefetch || opcode == Opcode::kBarrier ||
         opcode >= Opcode::kWrite;
}

std::optional<std::int64_t> known_index(Term x) {
  const Instruction& instruction = (*x.builder)[x];
  if (instruction.opcode != Opcode::kLiteral || instruction.dtype != i64) return std::nullopt;
  return instruction.immediate;
}

/// Folds the sums and products of address arithmetic, most of which involve a 0 or a 1.
std::optional<Term> fold_index(Opcode opcode, Term a, Term b) {
  if (opcode != Opcode::kAdd && opcode != Opcode::kMul) return std::nullopt;
  if (known_index(a)) std::swap(a, b);
  const std::optional<std::int64_t> x = known_index(a);
  const std::optional<std::int64_t> y = known_index(b);
  if (!y) return std::nullopt;
  if (*y == (opcode == Opcode::kAdd ? 0 : 1)) return a;
  if (!x) return opcode == Opcode::kMul && *y == 0 ? std::optional(b) : std::nullopt;
  const auto left = static_cast<std::uint64_t>(*x);
  const auto right = static_cast<std::uint64_t>(*y);
  return a.builder->literal(i64, opcode == Opcode::kAdd ? left + right : left * right);
}

Term binary(Opcode opcode, const TermOrNumber& left, const TermOrNumber& right) {
  const Term a = left.like(right);
  const Term b = right.like(left);
  WEFT_CHECK(a.dtype() == b.dtype());
  if (const std::optional<Term> folded = fold_index(opcode, a, b)) return *folded;
  const bool compares = opcode >= Opcode::kEqual && opcode <= Opcode::kLessEqual;
  return a.builder->apply(opcode, compares ? boolean : a.dtype(), {a, b});
}

}  // namespace

DType Term::dtype() const { return (*builder)[*this].dtype; }
int Term::lanes() const { return (*builder)[*this].lanes; }

std::size_t KernelBuilder::InstructionHash::operator()(const Instruction& instruction) const {
  return absl::HashOf(instruction.opcode, instruction.dtype, instruction.lanes, instruction.args,
                      instruction.immediate);
}

Term KernelBuilder::emit(const Instruction& instruction) {
  if (is_pure(instruction.opcode)) {
    const auto [entry, is_new] = visible_.emplace(instruction, ir::count(code_));
    if (!is_new) return {this, entry->second};
  }
  code_.push_back(instruction);
  return {this, ir::count(code_) - 1};
}

Term KernelBuilder::apply(Opcode opcode, DType dtype, std::initializer_list<Term> operands,
                          std::int64_t immediate) {
  Instruction instruction{.opcode = opcode, .dtype = dtype, .immediate = immediate};
  std::size_t next = 0;
  for (const Term operand : operands) {
    WEFT_CHECK(operand.lanes() == 1 || instruction.lanes == 1 ||
               operand.lanes() == instruction.lanes);
    instruction.lanes = std::max(instruction.lanes, operand.lanes());
    instruction.args.at(next++) = operand.id;
  }
  return emit(instruction);
}

Term KernelBuilder::literal(const ir::Literal& value) {
  return apply(Opcode::kLiteral, register_dtype(value.dtype), {},
               static_cast<std::int64_t>(value.bits));
}

Term KernelBuilder::literal(DType dtype, const detail::Scalar& number) {
  return literal(ir::make_literal(dtype, number));
}

Term KernelBuilder::load(int pointer, DType dtype, int lanes, Term offset, std::int64_t stride) {
  return emit({Opcode::kLoad, register_dtype(dtype), lanes, {offset.id, -1, -1}, stride, pointer});
}

void KernelBuilder::store(int pointer, int lanes, Term offset, std::int64_t stride, Term value) {
  emit({Opcode::kStore, value.dtype(), lanes, {offset.id, value.id, -1}, stride, pointer});
}

void KernelBuilder::prefetch(int pointer, DType dtype, Term offset) {
  emit({Opcode::kPrefetch, register_dtype(dtype), 1, {offset.id, -1, -1}, 0, pointer});
}

Term KernelBuilder::interleave(const std::vector<Term>& runs) {
  Term all = runs[0];
  for (const Term run : ir::sublist(runs, 1)) all = join(all, run);
  return apply(Opcode::kInterleave, all.dtype(), {all}, ir::count(runs));
}

Term KernelBuilder::extract(Term vector, int first, int lanes) {
  if (vector.lanes() == lanes) return vector;
  return emit({Opcode::kExtract, vector.dtype(), lanes, {vector.id, -1, -1}, first});
}

Term KernelBuilder::join(Term low, Term high) {
  return emit({Opcode::kJoin, low.dtype(), low.lanes() + high.lanes(), {low.id, high.id, -1}});
}

Term KernelBuilder::variable(Term initial, int lanes) {
  return emit({Opcode::kVariable, initial.dtype(), lanes, {initial.id, -1, -1}});
}

Term KernelBuilder::read(Term variable) {
  return apply(Opcode::kRead, variable.dtype(), {variable});
}

void KernelBuilder::write(Term variable, Term value) {
  apply(Opcode::kWrite, variable.dtype(), {variable, value});
}

void KernelBuilder::nest(const Instruction& header, absl::FunctionRef<void(Term)> body) {
  const Term start = emit(header);
  body(start);
  for (int i = start.id; i < ir::count(code_); ++i) {
    if (is_pure(code_[i].opcode)) visible_.erase(code_[i]);
  }
  emit({Opcode::kEnd});
}

void KernelBuilder::loop(Term trips, absl::FunctionRef<void(Term)> body) {
  nest({Opcode::kLoop, trips.dtype(), 1, {trips.id, -1, -1}}, body);
}

void KernelBuilder::loop(std::int64_t trips, absl::FunctionRef<void(Term)> body) {
  if (trips == 1) body(index(0));
  if (trips > 1) loop(index(trips), body);
}

void KernelBuilder::when(Term condition, absl::FunctionRef<void()> body) {
  nest({Opcode::kIf, boolean, 1, {condition.id, -1, -1}}, [&](Term) { body(); });
}

void KernelBuilder::when_rarely(Term condition, absl::FunctionRef<void()> body) {
  nest({Opcode::kIf, boolean, 1, {condition.id, -1, -1}, 1}, [&](Term) { body(); });
}

std::vector<Instruction> KernelBuilder::finish() const {
  ir::Mask needed(code_.size());
  for (int i = ir::count(code_) - 1; i >= 0; --i) {
    if (!needed[i] && !must_stay(code_[i].opcode)) continue;
    needed[i] = true;
    for (const int arg : code_[i].args) {
      if (arg >= 0) needed[arg] = true;
    }
  }
  std::vector<Instruction> kept;
  std::vector<int> renamed(code_.size());
  for (int i = 0; i < ir::count(code_); ++i) {
    if (!needed[i]) continue;
    renamed[i] = ir::count(kept);
    kept.push_back(code_[i]);
    for (int& arg : kept.back().args) arg = arg < 0 ? arg : renamed[arg];
  }
  return kept;
}

using Side = const TermOrNumber&;

Term operator+(Side a, Side b) { return binary(Opcode::kAdd, a, b); }
Term operator-(Side a, Side b) { return binary(Opcode::kSub, a, b); }
Term operator*(Side a, Side b) { return binary(Opcode::kMul, a, b); }
Term operator/(Side a, Side b) { return binary(Opcode::kDiv, a, b); }
Term operator%(Side a, Side b) { return binary(Opcode::kRem, a, b); }
Term operator&(Side a, Side b) { return binary(Opcode::kAnd, a, b); }
Term operator|(Side a, Side b) { return binary(Opcode::kOr, a, b); }
Term operator^(Side a, Side b) { return binary(Opcode::kXor, a, b); }
Term operator<<(Side a, Side b) { return binary(Opcode::kShiftLeft, a, b); }
Term operator>>(Side a, Side b) { return binary(Opcode::kShiftRight, a, b); }
Term operator==(Side a, Side b) { return binary(Opcode::kEqual, a, b); }
Term operator!=(Side a, Side b) { return binary(Opcode::kNotEqual, a, b); }
Term operator<(Side a, Side b) { return binary(Opcode::kLess, a, b); }
Term operator<=(Side a, Side b) { return binary(Opcode::kLessEqual, a, b); }
Term operator>(Side a, Side b) { return b < a; }
Term operator>=(Side a, Side b) { return b <= a; }
Term operator-(Term x) { return x.builder->apply(Opcode::kNeg, x.dtype(), {x}); }

Term choose(Term condition, Side if_true, Side if_false) {
  const Term a = if_true.like(if_false);
  const Term b = if_false.like(if_true);
  WEFT_CHECK(condition.dtype() == boolean && a.dtype() == b.dtype());
  return a.builder->apply(Opcode::kSelect, a.dtype(), {condition, a, b});
}

Term mul_add(Term a, Side b, Side c) {
  return a.builder->apply(Opcode::kMulAdd, a.dtype(), {a, b.like(a), c.like(a)});
}

Term cast(Term x, DType to) {
  return x.dtype() == to ? x : x.builder->apply(Opcode::kConvert, to, {x});
}

Term reinterpret(Term x, DType to) {
  return x.dtype() == to ? x : x.builder->apply(Opcode::kBitcast, to, {x});
}

}  // namespace weft::backends
