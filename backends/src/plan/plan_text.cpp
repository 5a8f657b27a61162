#include "backends/src/plan/plan_text.h"

#include "backends/src/plan/launch_note.h"
#include "backends/src/plan/quantities.h"
#include "backends/src/plan/routines.h"
#include "backends/src/plan/source_lines.h"
#include "backends/src/plan/steps.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"

namespace weft::backends {
namespace {

std::string in_parentheses(const std::vector<Location>& lines) {
  return lines.empty() ? "" : ir::cat("  (", lines_text(lines), ")");
}

std::string details_of(const std::vector<std::string>& sharing, const Launch& launch) {
  const LaunchNote& note = *launch.note;
  const bool is_shared = launch.kernel >= 0 && !sharing[launch.kernel].empty();
  return ir::cat(": ", note.summary, note.inside.empty() ? "; " : "", "reads ",
                 bytes_text(note.work.bytes_read), ", writes ", bytes_text(note.work.bytes_written),
                 is_shared ? "; " + sharing[launch.kernel] : "");
}

/// Nothing for the only block of a Loop.
std::string label_of_block(const Step& step, int block) {
  if (std::holds_alternative<While>(step.action)) return block == 0 ? "test:" : "body:";
  if (std::holds_alternative<Branch>(step.action)) return ir::cat("case ", block, ":");
  if (blocks_of(step).size() == 1) return "";
  return block == 0 ? "ahead:" : "a trip behind, on other threads:";
}

void print(const std::vector<std::string>& sharing, const Block& block, const std::string& indent,
           std::string& text) {
  for (const Step& step : block) {
    const auto* launch = std::get_if<Launch>(&step.action);
    text += ir::cat(indent, name_of(step), launch != nullptr ? details_of(sharing, *launch) : "",
                    in_parentheses(lines_of(step)), "\n");
    if (launch != nullptr) print(sharing, launch->note->inside, indent + "  ", text);
    const std::vector<const Block*> blocks = blocks_of(step);
    for (int i = 0; i < ir::count(blocks); ++i) {
      const std::string label = label_of_block(step, i);
      if (!label.empty()) text += ir::cat(indent, "  ", label, "\n");
      print(sharing, *blocks[i], indent + (label.empty() ? "  " : "    "), text);
    }
  }
}

struct StepNamer {
  std::string operator()(const Launch& launch) const {
    return launch.kernel < 0 ? "nest" : ir::cat("kernel", launch.kernel);
  }
  std::string operator()(const Loop& loop) const {
    return ir::cat(
        "loop of ", counted(loop.trips, "trip"),
        loop.workers > 1 && loop.behind.empty() ? ir::cat(" on ", loop.workers, " workers") : "");
  }
  std::string operator()(const While& /*loop*/) const { return "while"; }
  std::string operator()(const Branch& /*branch*/) const { return "branch"; }
  std::string operator()(const HostCall& /*call*/) const { return "host call"; }
  std::string operator()(const LibraryCall& call) const {
    if (call.name == kStopIf) return "assertion";
    if (call.name == Exchange::kName) {
      constexpr std::array kPhases = {"", "start of ", "wait for "};
      const Exchange exchange = Exchange::of(call);
      return ir::cat(kPhases.at(static_cast<std::size_t>(exchange.phase)),
                     ir::name(exchange.collective.kind), " across ranks, ",
                     bytes_text(exchange.operand.bytes()), " of ", exchange.operand.dtype);
    }
    if (call.name != Gemm::kName) {
      const int tasks = ArrayCall::of(call).tasks;
      return ir::cat("call of ", call.name, tasks > 1 ? ir::cat("; ", tasks, " tasks") : "");
    }
    const Gemm gemm = Gemm::of(call);
    return ir::cat("cuBLAS ", gemm.factors, " product, ", gemm.batch, " of ", gemm.n, " x ", gemm.k,
                   " by ", gemm.k, " x ", gemm.m);
  }
};

}  // namespace

std::string name_of(const Step& step) { return std::visit(StepNamer{}, step.action); }

std::string plan_text(const Plan& plan) {
  return plan_text(plan, ir::each(plan.kernels, [](const Kernel& kernel) {
                     return kernel.tasks > 1 ? ir::cat(kernel.tasks, " tasks") : "";
                   }));
}

std::string plan_text(const Plan& plan, const std::vector<std::string>& sharing) {
  std::string text =
      ir::cat(counted(ir::count(sharing), "kernel"), ", ", bytes_text(plan.arena_bytes),
              " of scratch, ", counted(ir::count(plan.loop_copies), "array"), " copied in loops\n");
  print(sharing, plan.main, "", text);
  for (const LoopCopy& copy : plan.loop_copies) {
    text += ir::cat("copied in each trip of a loop: ", bytes_text(copy.bytes),
                    in_parentheses(distinct_lines({copy.where})), "\n");
  }
  return text;
}

}  // namespace weft::backends
