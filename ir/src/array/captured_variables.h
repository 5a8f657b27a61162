// Which Array variables a trace has read, so that jit knows when the trace is out of date.
//
// A variable is known by its address, and not by the value that it holds, so assigning to a copy
// of it changes nothing. It counts as read when it is copied or asked for its type, which every op
// does first. It counts as changed when it is assigned, moved from or destroyed: that is all that
// an element sees of an assignment to its vector. Whatever ends while the function is still
// running is one of its locals, and is forgotten. What it assigns and leaves behind has changed.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <weft/array.h>

#include <atomic>

namespace weft::ir {

/// Thread-safe.
class CapturedVariables {
 public:
  /// While it lives, what this thread reads is added to `variables`, and not to any outer ones.
  class Recording {
   public:
    explicit Recording(CapturedVariables& variables);
    Recording(const Recording&) = delete;
    Recording& operator=(const Recording&) = delete;
    ~Recording();

   private:
    friend class CapturedVariables;

    CapturedVariables& variables_;
    Recording* outer_;
  };

  CapturedVariables() = default;
  CapturedVariables(const CapturedVariables&) = delete;
  CapturedVariables& operator=(const CapturedVariables&) = delete;
  ~CapturedVariables();

  bool have_changed() const { return changed_.load(std::memory_order_relaxed); }

  /// Adds these to this thread's recording, if it has one: a caller depends on what its callee
  /// does.
  void pass_to_caller() const;

  static void note_read(const Array& variable) {
    if (num_recordings_.load(std::memory_order_relaxed) > 0) record(variable);
  }
  /// Unless it `lives_on`, it has been moved from or destroyed.
  static void note_change(const Array& variable, bool lives_on) noexcept;

 private:
  static void record(const Array& variable);
  /// These need the lock.
  void add(const Array& variable);
  bool is_recording_here() const;

  /// On all threads. It spares the others a look at their thread-local state.
  static inline std::atomic<int> num_recordings_ = 0;  // NOLINT(readability-identifier-naming)

  absl::flat_hash_map<const Array*, bool> addresses_;  // whether the function assigned each
  std::atomic<bool> changed_ = false;
};

}  // namespace weft::ir
