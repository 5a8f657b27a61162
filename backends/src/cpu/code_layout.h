// Which native function each part of a plan goes in, and which module each function.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "backends/src/cpu/runtime.h"
#include "backends/src/plan/plan.h"

namespace weft::backends::cpu {

using Steps = std::span<const Step>;

/// A native function. Others know it only by name, so its code is the same in any module.
struct Routine {
  enum class Kind : std::uint8_t {
    kEntry,         // runs `block`
    kParallelLoop,  // a Region that runs trips, or stages, of its one step
    kHotLoop,       // a Region that runs the action of its one step
    kPiece,         // a Region that runs `steps`
    kKernel,        // `kernel`, for the launches that do not inline it
    kTasks,         // a Region that calls any kernel with as many pointers as `kernel`
  };

  Kind kind{};
  std::string name;
  std::int64_t size = 0;  // for the time to compile it, roughly; in kernel instructions
  const Block* block = nullptr;
  Steps steps;
  int kernel = -1;
  int depth = 0;  // how many Loops are around it
  int crowd = 1;  // how many workers may be running it
  /// Whether it is, or is inside, a loop of steps so short that the code between them matters.
  bool is_hot = false;

  bool is_cold() const { return kind != Kind::kKernel && kind != Kind::kTasks && !is_hot; }
};

/// Routines that are compiled together.
struct Module {
  std::vector<const Routine*> routines;
  /// It is for LLVM's unoptimising code generator, which cannot be chosen function by function.
  bool is_cold = false;
};

class CodeLayout {
 public:
  CodeLayout(const Plan& plan, int threads);

  /// Shares out the routines, for `threads` to compile at once. A small plan is one module.
  /// Whether a routine's module is cold does not depend on `threads`.
  std::vector<Module> modules(int threads) const;
  const std::vector<Routine>& routines() const { return routines_; }

  std::int64_t workers(const Loop& loop) const;
  std::int64_t workers(const Launch& launch) const;
  bool inlines_when_hot(const Launch& launch) const { return inlines_[launch.kernel]; }

  /// The names of the routines that hold a block that is too long for one function; else none.
  std::vector<std::string> pieces_of(const Block& block) const;
  /// For a loop with several workers.
  const std::string& region_of(const Loop& loop) const { return loop_regions_.at(&loop); }
  /// For a hot loop in cold code; else null.
  const std::string* hot_region_of(const Step& step) const;
  /// For a launch with several workers.
  std::string region_of(const Launch& launch) const;

  const std::vector<HostFunction>& host_functions() const { return host_functions_; }
  /// Of a HostCall or a LibraryCall in the plan.
  int number_of(const void* call) const { return host_numbers_.at(call); }

 private:
  /// These make the routines that are needed, and return the size of what stays with the caller.
  std::int64_t place(const Block& block, int depth, bool is_hot);
  std::int64_t place(const Step& step, int depth, bool is_hot);
  std::int64_t place(const Launch& launch, bool is_hot);
  /// The kernel instructions that one execution takes, roughly.
  double work(const Step& step) const;
  double trip_work(const Step& step) const;
  bool is_hot_loop(const Step& step) const;
  void add(Routine routine);

  const Plan& plan_;
  int threads_;
  int crowd_ = 1;              // of what is being placed
  std::vector<double> work_;   // for each kernel
  std::vector<bool> inlines_;  // likewise
  std::vector<Routine> routines_;
  absl::flat_hash_set<std::string> names_;
  absl::flat_hash_map<const Block*, std::vector<std::string>> pieces_;
  absl::flat_hash_map<const Loop*, std::string> loop_regions_;
  absl::flat_hash_map<const Step*, std::string> hot_regions_;
  std::vector<HostFunction> host_functions_;
  absl::flat_hash_map<const void*, int> host_numbers_;
};

std::string kernel_name(int kernel);

}  // namespace weft::backends::cpu
