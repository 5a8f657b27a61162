// Calls that never allocate, and programs that run without weft.
#pragma once

#include <weft/call_into.h>
#include <weft/function.h>
#include <weft/jit.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace weft {

/// Where an input will be at each call: `size` row-major elements in the host's memory.
struct Source {
  Source(DType dtype, const void* data, std::int64_t size) : dtype(dtype), data(data), size(size) {}
  /// A span, or a container that will stay where it is.
  template <detail::Numbers R>
  Source(R& values)
      : Source(detail::dtype_of<detail::ElementOf<R>>(), values.data(),
               static_cast<std::int64_t>(values.size())) {}

  DType dtype;
  const void* data;
  std::int64_t size;
};

/// A program with the memory that it runs on. It keeps the code alive, but not that memory.
class WEFT_API BoundProgram {
 public:
  /// Compiles the program for one thread, the first time. There is an input for each leaf of its
  /// arguments, and an output for each of its result. An output may be an input of its own size,
  /// which it then updates. `scratch` must be aligned to 64 bytes; if empty, it is allocated here.
  BoundProgram(const Program& program, const std::vector<Source>& inputs,
               const std::vector<Destination>& outputs, std::span<std::byte> scratch = {},
               Location where = Location::here());

  /// How much scratch it must be given.
  static std::int64_t scratch_bytes(const Program& program, Location where = Location::here());

  /// Runs on the calling thread, with no allocation, lock or system call. Returns 0, or the number
  /// of an assertion that failed, after which the outputs hold nothing of use.
  [[nodiscard]] int operator()() const noexcept {
    return entry_(inputs_.data(), outputs_.data(), scratch_);
  }

  /// "FILE:LINE: MESSAGE" of assertion 1, 2 and so on.
  const std::vector<std::string>& assertions() const { return *assertions_; }

 private:
  int (*entry_)(const void* const*, void* const*, void*) = nullptr;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
  void* scratch_ = nullptr;
  std::shared_ptr<const std::vector<std::string>> assertions_;  // and so the code
  std::shared_ptr<const void> own_scratch_;
};

struct ExportOptions {
  /// "x86_64-linux-gnu" or "aarch64-linux-gnu"; by default, this machine's.
  std::string target = {};
  /// "native" for this processor, or a name such as "x86-64-v3" or "cortex-a76". By default the
  /// code runs on every processor of the target's family.
  std::string cpu = {};
  /// Above 1, there is also NAME_parallel, which gives the caller's parallel-for up to this many
  /// tasks at a time.
  int threads = 1;
  /// Names for the header's macros: none, or one for each.
  std::vector<std::string> input_names = {};
  std::vector<std::string> output_names = {};
};

/// Writes NAME.o and NAME.h into `folder`, which is made if need be. They need only the C library.
WEFT_API void export_program(const Program& program, const std::string& name,
                             const std::string& folder, const ExportOptions& options = {},
                             Location where = Location::here());

/// The same, with the arguments at the positions in `donate` updated in place, as by `jit`.
WEFT_API void export_program(const Function& function, const std::string& name,
                             const std::string& folder, const ExportOptions& options = {},
                             const std::vector<int>& donate = {},
                             Location where = Location::here());

}  // namespace weft
