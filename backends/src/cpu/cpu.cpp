#include "backends/src/cpu/cpu.h"

#include <array>
#include <utility>

#include "backends/src/cpu/codegen.h"
#include "backends/src/cpu/host.h"
#include "backends/src/cpu/linker.h"
#include "backends/src/cpu/recorder.h"
#include "backends/src/cpu/stored_code.h"
#include "ir/src/array/storage.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends::cpu {
namespace {

/// Small enough for any thread's stack, even when host calls run further programs.
constexpr std::int64_t kMaxStackArenaBytes = 4096;

class NativeProgram final : public Executable {
 public:
  NativeProgram(ObjectCode object, int threads, Recorder* recorder)
      : code_(link(object.files)),
        host_functions_(std::move(object.host_functions)),
        arena_bytes_(object.arena_bytes),
        threads_(threads),
        recorder_(recorder) {}

  void run(std::span<std::byte* const> buffers) const override {
    if (arena_bytes_ <= kMaxStackArenaBytes) {
      alignas(ir::Storage::kAlignment) std::array<std::byte, kMaxStackArenaBytes> arena;
      run_in(arena.data(), buffers);
    } else {
      run_in(allocate_arena(nullptr, arena_bytes_).data(), buffers);
    }
  }

  std::int64_t scratch_bytes() const override { return arena_bytes_; }

 private:
  void run_in(std::byte* arena, std::span<std::byte* const> buffers) const {
    Run run{.host_functions = host_functions_, .threads = threads_, .recorder = recorder_};
    if (recorder_ != nullptr) recorder_->start();
    const Status status = code_.entry(&run, buffers.data(), arena);
    if (recorder_ != nullptr) recorder_->stop();
    if (status == kSuccess) return;
    if (run.exception) std::rethrow_exception(run.exception);
    ir::unreachable(ir::cat("kernel ", status - kOutOfBounds, " went out of bounds").c_str());
  }

  LinkedCode code_;
  std::vector<HostFunction> host_functions_;
  std::int64_t arena_bytes_;
  int threads_;
  Recorder* recorder_;
};

}  // namespace

Machine host_machine(IsaLimit limit) { return host(limit).machine; }

std::shared_ptr<const Executable> compile(const Plan& plan, const CompileOptions& options,
                                          Recorder* recorder) {
  return std::make_shared<NativeProgram>(generate_code(plan, options), options.threads, recorder);
}

std::shared_ptr<const Executable> load_or_compile(const ir::GraphPtr& graph, const Aliases& aliases,
                                                  const CompileOptions& options,
                                                  const CodeStore& store) {
  return std::make_shared<NativeProgram>(code_for(graph, aliases, options, store), options.threads,
                                         nullptr);
}

}  // namespace weft::backends::cpu
