#include <llvm/Support/Error.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/raw_ostream.h>
#include <weft/deploy.h>

#include <algorithm>

#include "ir/src/core/diagnostics.h"
#include "runtime/src/caches/compilation.h"
#include "runtime/src/deploy/header.h"
#include "runtime/src/jit/launch.h"
#include "runtime/src/settings/settings.h"

namespace weft {

using namespace backends;

namespace {

std::vector<std::string> numbered(const char* word, std::size_t count) {
  return ir::each(ir::range(0, static_cast<int>(count)),
                  [&](int i) { return ir::cat(word, " ", i); });
}

/// Through a temporary file, so that no build ever reads half of one.
void write_file(const std::string& path, const std::string& contents) {
  llvm::Error error = llvm::writeToOutput(path, [&](llvm::raw_ostream& out) {
    out << contents;
    return llvm::Error::success();
  });
  if (error) ir::fail("cannot write ", llvm::toString(std::move(error)), ".");
}

void write_export(const ir::Traced& traced, const Aliases& aliases,
                  const std::vector<std::string>& paths, const std::string& name,
                  const std::string& folder, const ExportOptions& asked) {
  runtime::check_function_name(name);
  if (asked.threads < 1 || asked.threads > kMaxThreads)
    ir::fail("threads must be from 1 to ", kMaxThreads, ", not ", asked.threads, ".");
  if (!std::ranges::all_of(traced.captures, ir::is_concrete))
    ir::fail("the function captures a value of another trace, which has no elements to export.");
  const auto inputs = runtime::names_for("input", asked.input_names, paths);
  const auto outputs = runtime::names_for("output", asked.output_names,
                                          numbered("result", traced.graph->results.size()));
  CompileOptions options = runtime::compile_options();
  options.threads = asked.threads;
  const cpu::Processor processor = cpu::find_processor(asked.target, asked.cpu, options.isa);
  const cpu::Standalone program = cpu::compile_standalone(
      traced, aliases, options, processor, {.name = name, .is_parallel = asked.threads > 1});
  const std::string place = folder.empty() ? "." : folder;
  if (const std::error_code error = llvm::sys::fs::create_directories(place))
    ir::fail("cannot make the folder ", place, ": ", error.message(), ".");
  write_file(ir::cat(place, "/", name, ".o"), program.object);
  write_file(ir::cat(place, "/", name, ".h"),
             runtime::header_text(program, processor, asked.threads, inputs, outputs));
}

}  // namespace

void export_program(const Program& program, const std::string& name, const std::string& folder,
                    const ExportOptions& options, Location where) {
  const ir::OpScope scope("export_program", where);
  const runtime::Compilation& compiled = runtime::Compilation::of(program);
  const auto [traced, aliases] = compiled.only_leaves();
  write_export(traced, aliases, compiled.argument_paths, name, folder, options);
}

void export_program(const Function& function, const std::string& name, const std::string& folder,
                    const ExportOptions& options, const std::vector<int>& donate, Location where) {
  const ir::OpScope scope("export_program", where);
  const ir::Traced& traced = ir::Traced::of(function);
  const int captures = ir::count(traced.captures), arity = traced.graph->num_params - captures;
  ir::Mask donated(traced.graph->num_params);
  for (const int position : donate) {
    if (position < 0 || position >= arity) {
      ir::fail("donate lists argument ", position, ", but the function has ", arity,
               ".\n  Positions count from 0.");
    }
    donated[captures + position] = true;
  }
  write_export(traced, runtime::pair_donations(*traced.graph, donated), numbered("argument", arity),
               name, folder, options);
}

}  // namespace weft
