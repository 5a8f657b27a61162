
#include "backends/src/cuda/codegen/kernel_source.h"
#include "backends/src/cuda/codegen/nest_code.h"
#include "backends/src/cuda/codegen/print_code.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends::cuda {
namespace {

constexpr Team kWholeCard{256, true};

/// Small squares leave blocks for the whole card when there is much to mend.
constexpr Team kMenders{128, true};

}  // namespace

KernelSource wide_kernel(const Launch& launch, const FlatNest& nest) {
  const Shape alignments = alignments_of(launch);
  const Team& team = nest.mends ? kMenders : kWholeCard;
  const Mapping mapping = choose_mapping(nest, team, alignments);
  if (mapping.rounds >= INT32_MAX) {
    ir::fail("an op over ", mapping.points, " elements is more than a GPU can launch.");
  }
  std::vector<std::string> pointers =
      ir::each(ir::range(0, ir::count(alignments)), [](int i) { return ir::cat("p", i); });
  pointers.emplace_back("exchange");

  const std::vector<Instruction> code = nest_code(nest, team, mapping, {nest, alignments});
  Lines body;
  if (uses_exchange(code)) body.add(exchange_declaration(team));
  print_code(code, pointers, body);
  const ir::Mask restricted = ir::each(nest.may_alias, [](bool aliases) { return !aliases; });
  return {body.text(),
          launch.arguments,
          restricted,
          mapping.rounds,
          team.threads,
          {},
          mapping.across >= 0 ? team.threads : 1};
}

}  // namespace weft::backends::cuda
