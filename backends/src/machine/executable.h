// What jit asks of a compiling back end.
#pragma once

#include <weft/device.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/src/array/storage.h"
#include "ir/src/core/graph.h"

namespace weft::backends {

/// The widest x86 instruction set that generated code may use.
enum class IsaLimit : std::uint8_t { kNone, kAvx2, kSse2 };

/// Each thread has scratch memory of its own, so a mistyped count must not be taken at its word.
inline constexpr int kMaxThreads = 1024;

struct CompileOptions {
  IsaLimit isa = IsaLimit::kNone;
  int threads = 1;
  /// Checks each load and store against its buffer, since sanitizers cannot see generated code.
  bool check_bounds = false;
  /// Off, nothing is updated in place and no two buffers share memory. For tests to compare with.
  bool reuse_buffers = true;
  /// Tiles and splits loops however small they are, so that tests of those passes can be quick.
  bool eager_passes = false;
  /// Gives each launch of the plan a note for people to read. It does not change the code.
  bool annotate = false;
  Device device = Device::cpu();
  /// Lets cuBLAS round the factors of f32 products to 10 bits of mantissa.
  bool tf32 = false;
  /// Keeps each of a GPU's launches too short for a display's watchdog. The card decides it.
  bool brief_launches = false;
  /// Whether generated kernels may use tensor cores, from sm_80 on. The card decides it.
  bool tensor_cores = true;
  /// For code that calls nothing of weft's; see Note [Standalone code].
  bool standalone = false;

  bool operator==(const CompileOptions&) const = default;
};

ir::Fingerprint fingerprint(const CompileOptions& options);

/// For each result, the parameter of the same type whose memory it takes over, or -1.
/// Empty when nothing is donated.
using Aliases = std::vector<int>;

class Executable {
 public:
  Executable() = default;
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  virtual ~Executable() = default;

  /// `buffers` holds the row-major inputs, then the outputs. An aliased output has its input's
  /// address, and overlaps nothing else. Any number of threads may call this at once.
  virtual void run(std::span<std::byte* const> buffers) const = 0;

  /// Whose memory the buffers are in; null for the host's. With one, `run` only queues the work.
  virtual ir::Accelerator* accelerator() const { return nullptr; }

  /// Working memory for one call, inputs and outputs aside.
  virtual std::int64_t scratch_bytes() const = 0;
};

/// The run failed before it wrote anything, so donated memory can go back to its owners.
class NotStarted : public Error {
 public:
  using Error::Error;
};

/// Working memory on `home`, or on the host if that is null. Throws NotStarted.
ir::Storage allocate_arena(ir::Accelerator* home, std::int64_t bytes);

}  // namespace weft::backends
