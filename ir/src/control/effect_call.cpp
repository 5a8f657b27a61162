#include "ir/src/control/effect_call.h"

#include <algorithm>
#include <cstring>
#include <iostream>
#include <mutex>

#include "ir/src/control/faults.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/effects.h"

namespace weft::ir {
namespace {

void print_lanes(const EffectAttrs& attrs, const EffectCall& call) {
  std::string lines;
  for (const std::int64_t lane : call.active_lanes()) {
    lines += fill_in(attrs.format, call.operands(lane)) + '\n';
  }
  static std::mutex whole_lines;
  const std::lock_guard lock(whole_lines);
  std::cout << lines << std::flush;
}

[[noreturn]] void fail_assertion(const EffectAttrs& attrs, const EffectCall& call) {
  const std::int64_t lane = call.active_lanes()[0];
  throw_assertion(attrs, call.operands(lane), {.lanes = call.coordinates(lane)});
}

void call_handler(const std::byte* ticket, const EffectCall& call) {
  std::uint64_t number = 0;
  std::memcpy(&number, ticket, sizeof number);
  const std::shared_ptr<const Handler> handler = find_handler(number);
  const SiteOverride users_own;
  (*handler)(call);
}

}  // namespace

std::vector<std::int64_t> coordinates_of(std::int64_t index, const Shape& shape) {
  std::vector<std::int64_t> coordinates(shape.size());
  for (int axis = count(shape) - 1; axis >= 0; --axis) {
    coordinates[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return coordinates;
}

EffectCall::EffectCall(const Types& types, HostBuffers buffers, int first)
    : types_(types), buffers_(buffers), first_(first) {
  for (std::int64_t lane = 0, lanes = types[0].size(); lane < lanes; ++lane) {
    if (buffers[0][lane] != std::byte{0}) active_.push_back(lane);
  }
}

std::vector<std::int64_t> EffectCall::coordinates(std::int64_t lane) const {
  return coordinates_of(lane, types_[0].shape);
}

int EffectCall::num_operands() const { return count(types_) - first_; }

Type EffectCall::example_type(int k) const {
  const Type& type = types_[first_ + k];
  return {type.dtype, sublist(type.shape, types_[0].rank())};
}

const std::byte* EffectCall::example(int k, std::int64_t lane) const {
  const Shape& shape = types_[first_ + k].shape;
  const std::vector<std::int64_t> at = coordinates(lane);
  std::int64_t row = 0;
  for (int axis = 0; axis < count(at); ++axis) row = row * shape[axis] + at[axis] % shape[axis];
  return buffers_[first_ + k] + row * example_type(k).bytes();
}

Array EffectCall::operand(int k, std::int64_t lane) const {
  Array copy = allocate(example_type(k));
  std::copy_n(example(k, lane), copy.type().bytes(), data_of(copy));
  return copy;
}

Arrays EffectCall::operands(std::int64_t lane) const {
  return each(range(0, num_operands()), [&](int k) { return operand(k, lane); });
}

Array EffectCall::in_every_lane(int k) const {
  const Type one = example_type(k);
  Array all = allocate({one.dtype, join(types_[0].shape, one.shape)});
  for (std::int64_t lane = 0; lane < types_[0].size(); ++lane) {
    std::copy_n(example(k, lane), one.bytes(), data_of(all) + lane * one.bytes());
  }
  return all;
}

void run_effect(const EffectAttrs& attrs, const Types& types, HostBuffers buffers) {
  const EffectCall call(types, buffers, attrs.first_operand());
  if (call.active_lanes().empty()) return;
  switch (attrs.kind) {
    case EffectAttrs::Kind::kPrint: return print_lanes(attrs, call);
    case EffectAttrs::Kind::kAssertion: fail_assertion(attrs, call);
    case EffectAttrs::Kind::kCallback: return call_handler(buffers[1], call);
  }
}

}  // namespace weft::ir
