#include "ir/src/core/primitive.h"

#include <array>
#include <atomic>
#include "ir/src/core/lists.h"

namespace weft::ir {

const char* name(Op op) {
  static constexpr std::array kNames = {
      "constant", "iota",   "map",    "broadcast",        "reshape", "transpose", "slice",
      "concat",   "reduce", "dot",    "argsort",          "gather",  "scatter",   "collective",
      "scan",     "while",  "cond",   "associative_scan", "call",    "composite", "remat",
      "custom",   "self",   "effect", "extension"};
  static_assert(kNames.size() == kOpCount);
  return kNames.at(static_cast<std::size_t>(op));
}

const char* name(CustomAttrs::Kind kind) {
  static constexpr std::array kNames = {"jvp", "vjp", "batched", "transpose", "linear"};
  return kNames.at(static_cast<std::size_t>(kind));
}

const char* name(CollectiveAttrs::Kind kind) {
  static constexpr std::array kNames = {"sum",   "max",     "min",        "gather",
                                        "index", "scatter", "all_to_all", "permute"};
  return kNames.at(static_cast<std::size_t>(kind));
}

const char* name(EffectAttrs::Kind kind) {
  static constexpr std::array kNames = {"print", "assertion", "callback"};
  return kNames.at(static_cast<std::size_t>(kind));
}

Extension::Extension() {
  static std::atomic<std::uint64_t> next_id = 0;
  id_ = next_id++;
}

Literal identity_of(ScalarOp reduction, DType dtype) {
  if (reduction == ScalarOp::kMax) return lowest(dtype);
  if (reduction == ScalarOp::kMin) return highest(dtype);
  return make_literal(dtype, reduction == ScalarOp::kMul ? 1 : 0);
}

std::int64_t IndexAttrs::rivals(const Shape& positions) const {
  return Type{i64, pick(positions, other_axes(count(positions), index_batch))}.size();
}

Type stacked(const Type& type, std::int64_t length) {
  return {type.dtype, inserted(type.shape, 0, length)};
}

Type unstacked(const Type& type) { return {type.dtype, erased(type.shape, 0)}; }

ScalarOp reduction_of(CollectiveAttrs::Kind kind) {
  using Kind = CollectiveAttrs::Kind;
  if (kind == Kind::kMax) return ScalarOp::kMax;
  return kind == Kind::kMin ? ScalarOp::kMin : ScalarOp::kAdd;
}

}  // namespace weft::ir
