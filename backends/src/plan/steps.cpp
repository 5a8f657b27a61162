#include "backends/src/plan/steps.h"
#include "ir/src/core/lists.h"

namespace weft::backends {
namespace {

template <class B, class S>
std::vector<B*> inner_blocks(S& step) {
  if (auto* loop = std::get_if<Loop>(&step.action)) {
    if (loop->behind.empty()) return {&loop->body};
    return {&loop->body, &loop->behind};
  }
  if (auto* loop = std::get_if<While>(&step.action)) return {&loop->test, &loop->body};
  std::vector<B*> blocks;
  if (auto* branch = std::get_if<Branch>(&step.action)) {
    for (B& block : branch->cases) blocks.push_back(&block);
  }
  return blocks;
}

}  // namespace

std::vector<const Block*> blocks_of(const Step& step) { return inner_blocks<const Block>(step); }
std::vector<Block*> blocks_of(Step& step) { return inner_blocks<Block>(step); }

std::vector<Address> addresses_of(const Step& step) {
  if (const auto* launch = std::get_if<Launch>(&step.action)) return launch->arguments;
  if (const auto* call = std::get_if<HostCall>(&step.action)) return call->arguments;
  if (const auto* loop = std::get_if<While>(&step.action)) return {loop->flag};
  if (const auto* branch = std::get_if<Branch>(&step.action)) return {branch->index};
  if (const auto* call = std::get_if<LibraryCall>(&step.action)) {
    return ir::join(call->reads, call->writes);
  }
  return {};
}

int workers_of(const Step& step) {
  const auto* loop = std::get_if<Loop>(&step.action);
  return loop != nullptr ? loop->workers : 1;
}

void for_each_step(const Block& block, absl::FunctionRef<void(const Step&)> visit) {
  for (const Step& step : block) {
    visit(step);
    for (const Block* inner : blocks_of(step)) for_each_step(*inner, visit);
  }
}

}  // namespace weft::backends
