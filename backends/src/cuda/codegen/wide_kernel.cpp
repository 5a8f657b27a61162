
#include <numeric>

#include "backends/src/cuda/codegen/device_plan.h"
#include "backends/src/cuda/codegen/kernel_source.h"
#include "backends/src/cuda/codegen/nest_code.h"
#include "backends/src/cuda/codegen/print_code.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends::cuda {
namespace {

constexpr Team kWholeCard{256, true};

std::int64_t alignment_of(const Address& address) {
  std::int64_t bytes = std::gcd(kBufferAlignment, address.offset);
  for (const std::int64_t stride : address.strides) bytes = std::gcd(bytes, stride);
  return bytes;
}

}  // namespace

KernelSource wide_kernel(const Launch& launch, const FlatNest& nest) {
  const Shape alignments = ir::each(launch.arguments, alignment_of);
  const Mapping mapping = choose_mapping(nest, kWholeCard, alignments);
  if (mapping.rounds >= INT32_MAX) {
    ir::fail("an op over ", mapping.points, " elements is more than a GPU can launch.");
  }
  std::vector<std::string> pointers =
      ir::each(ir::range(0, ir::count(alignments)), [](int i) { return ir::cat("p", i); });
  pointers.emplace_back("exchange");

  const std::vector<Instruction> code = nest_code(nest, kWholeCard, mapping, alignments);
  Lines body;
  if (uses_exchange(code)) body.add(exchange_declaration(kWholeCard));
  print_code(code, pointers, body);
  const ir::Mask restricted = ir::each(nest.may_alias, [](bool aliases) { return !aliases; });
  return {body.text(), launch.arguments, restricted, mapping.rounds, kWholeCard.threads};
}

}  // namespace weft::backends::cuda
