// Code is stored under one of two keys.
//
// Most programs are nothing but their code and the size of their arena. Those are found by the
// graph's fingerprint, and a hit skips every pass.
//
// A host call is a C++ closure, which cannot be stored, and a user's primitive has no identity
// outside its process. A program with either is lowered again, which makes the closures, and its
// code is found by the plan's fingerprint. The code calls each closure by number, so it is right
// for any plan of that form, whatever the closures do. A hit skips LLVM, which is most of the work.
#include "backends/src/cpu/stored_code.h"

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "backends/src/cpu/code_layout.h"
#include "backends/src/cpu/host.h"
#include "backends/src/cpu/pipeline.h"
#include "backends/src/plan/plan_fingerprint.h"

namespace weft::backends::cpu {
namespace {

ir::Fingerprint key_for(std::string_view kind, ir::Fingerprint program,
                        const CompileOptions& options) {
  const Host& own = host(options.isa);
  program.mix(kind);
  program.mix(fingerprint(options));
  program.mix(std::vector{own.triple, own.cpu, own.features});
  return program;
}

Blobs pack(const ObjectCode& code) {
  return ir::join(code.files, Blobs{std::to_string(code.arena_bytes)});
}

ObjectCode unpack(Blobs blobs) {
  const std::int64_t arena_bytes = std::stoll(blobs.back());
  blobs.pop_back();
  return {.files = std::move(blobs), .arena_bytes = arena_bytes};
}

}  // namespace

ObjectCode code_for(const ir::GraphPtr& graph, const Aliases& aliases,
                    const CompileOptions& options, const CodeStore& store) {
  ir::Fingerprint program = graph->fingerprint;
  program.mix(aliases);
  const ir::Fingerprint graph_key = key_for("cpu graph", program, options);
  if (!graph->has_extension) {
    if (std::optional<Blobs> stored = store.load(graph_key)) return unpack(*std::move(stored));
  }

  const Plan plan = lower(graph, aliases, host(options.isa).machine, options);
  std::vector<HostFunction> host_functions = CodeLayout(plan, options.threads).host_functions();
  if (!graph->has_extension && host_functions.empty()) {
    ObjectCode code = generate_code(plan, options);
    store.store(graph_key, pack(code));
    return code;
  }
  return {store.cached(key_for("cpu plan", fingerprint(plan), options),
                       [&] { return generate_code(plan, options).files; }),
          std::move(host_functions), plan.arena_bytes};
}

}  // namespace weft::backends::cpu
