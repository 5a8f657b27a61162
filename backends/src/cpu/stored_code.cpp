// Code is stored under one of two keys.
//
// Most programs are only their code, their library calls and the size of their arena. Those are
// found by the graph's fingerprint, and a hit skips every pass.
//
// A host call is a C++ closure, which cannot be stored, and a user's primitive has no identity
// outside its process. A program with either is lowered again, which makes the closures, and its
// code is found by the plan's fingerprint. The code calls each closure by number, so it is right
// for any plan of that form, whatever the closures do. A hit skips LLVM, which is most of the work.
#include "backends/src/cpu/stored_code.h"

#include <optional>
#include <string>
#include <string_view>

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include "backends/src/cpu/code_layout.h"
#include "backends/src/cpu/host.h"
#include "backends/src/cpu/pipeline.h"
#include "backends/src/cpu/routines.h"
#include "backends/src/plan/plan_fingerprint.h"
#include "backends/src/plan/steps.h"

namespace weft::backends::cpu {
namespace {

ir::Fingerprint key_for(std::string_view kind, ir::Fingerprint program,
                        const CompileOptions& options) {
  const Processor& own = host(options.isa);
  program.mix(kind);
  program.mix(fingerprint(options));
  program.mix(std::vector{own.triple, own.cpu, own.features});
  return program;
}

/// The arena's size, and then a line for each library call, in the order that the code numbers
/// them. Nothing if the plan has a host call.
std::optional<std::string> manifest_of(const Plan& plan, const CodeLayout& layout) {
  std::vector<std::string> lines(layout.host_functions().size());
  for_each_step(plan.main, [&](const Step& step) {
    if (const auto* call = std::get_if<LibraryCall>(&step.action)) {
      lines[layout.number_of(call)] = call->name + " " + absl::StrJoin(call->attributes, " ");
    }
  });
  if (ir::contains(lines, "")) return std::nullopt;
  return absl::StrJoin(ir::inserted(lines, 0, std::to_string(plan.arena_bytes)), "\n");
}

/// From the object files, and then the manifest.
ObjectCode unpack(const Blobs& blobs) {
  const std::vector<std::string> lines = absl::StrSplit(blobs.back(), '\n');
  const auto routine = [](const std::string& line) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ');
    const auto number = [](const std::string& word) -> std::int64_t { return std::stoll(word); };
    return routine_for({words[0], ir::each(ir::sublist(words, 1), number)});
  };
  return {ir::sublist(blobs, 0, blobs.size() - 1), ir::each(ir::sublist(lines, 1), routine),
          std::stoll(lines[0])};
}

}  // namespace

ObjectCode code_for(const ir::GraphPtr& graph, const Aliases& aliases,
                    const CompileOptions& options, const CodeStore& store) {
  ir::Fingerprint program = graph->fingerprint;
  program.mix(aliases);
  const ir::Fingerprint graph_key = key_for("cpu graph", program, options);
  if (!graph->has_extension) {
    if (std::optional<Blobs> stored = store.load(graph_key)) return unpack(*stored);
  }

  const Plan plan = lower(graph, aliases, host(options.isa).machine, options);
  const CodeLayout layout(plan, options.threads);
  if (const auto manifest = manifest_of(plan, layout); manifest && !graph->has_extension) {
    ObjectCode code = generate_code(plan, options);
    store.store(graph_key, ir::join(code.files, Blobs{*manifest}));
    return code;
  }
  return {store.cached(key_for("cpu plan", fingerprint(plan), options),
                       [&] { return generate_code(plan, options).files; }),
          layout.host_functions(), plan.arena_bytes};
}

}  // namespace weft::backends::cpu
