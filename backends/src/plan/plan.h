// A plan: the kernels of a program, the control flow around them, and the memory they use.
#pragma once

#include <weft/error.h>

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "backends/src/plan/kernel.h"

namespace weft::backends {

/// Each worker of a Loop has its own copy of a buffer, `stride` bytes after the one before.
struct Copies {
  int workers = 1;
  std::int64_t stride = 0;

  auto operator<=>(const Copies&) const = default;
};

/// Inputs and outputs overlap no other buffer that is written: an output that takes over an input's
/// memory is that input's Buffer. Buffers in the arena may overlap each other.
struct Buffer {
  std::int64_t bytes = 0;
  /// Its position among the program's inputs and outputs; or -1 if it is in the run's arena.
  int external = -1;
  std::int64_t offset = 0;
  /// For each Loop around it that has several workers, from the outermost.
  std::vector<Copies> copies;
  /// The depth of a Loop whose odd trips use its second half, or -1.
  int alternates = -1;
};

/// A buffer's start, plus `offset` bytes, plus `strides[d]` bytes for each trip that the Loop at
/// depth `d` has made. Missing strides are 0.
struct Address {
  int buffer = -1;
  std::int64_t offset = 0;
  std::vector<std::int64_t> strides;

  bool operator==(const Address&) const = default;
};

struct LaunchNote;
struct Step;
using Block = std::vector<Step>;

/// Runs every task of a kernel.
struct Launch {
  int kernel = -1;
  std::vector<Address> arguments;
  std::shared_ptr<const LaunchNote> note;  // only if the options ask to annotate
  std::vector<int> written;                // which of the arguments, while it stands for a nest
};

/// Runs `body` `trips` times, at least once. Its depth is the number of Loops around it.
struct Loop {
  std::int64_t trips = 0;
  /// Above 1, the trips are independent and shared among this many workers. Each has its
  /// share of the threads, for the steps inside.
  int workers = 1;
  Block body;
  bool independent = false;  // the trips may run in any order, however many workers there are
  bool launches_each_trip = false;  // on a GPU, no kernel may hold the loop itself
  /// On a CPU, the rest of each trip. If there is any, the workers do not share the trips: one runs
  /// this while the other runs the next trip's `body`.
  Block behind;
};

/// Runs `test`, and then, if the bool at `flag` is set, `body` and all this again.
struct While {
  Block test;
  Address flag;
  Block body;
};

/// Runs the case numbered by the i32 at `index`, clamped to the range.
struct Branch {
  Address index;
  std::vector<Block> cases;
};

/// Calls a closure: an effect, or a user's kernel. If it throws, the run stops and its caller gets
/// the exception.
struct HostCall {
  std::function<void(std::span<std::byte* const>)> function;
  std::vector<Address> arguments;
  /// The size of each argument, if the function only reads them. Only such a call can be part of a
  /// GPU's plan: it is given copies in host memory.
  std::vector<std::int64_t> bytes_read;
};

/// Calls a routine that the back end knows by name. Unlike a HostCall it is plain data, and can be
/// stored with the code.
struct LibraryCall {
  std::string name;
  std::vector<std::int64_t> attributes;
  std::vector<Address> reads, writes;
};

struct Step {
  std::variant<Launch, Loop, While, Branch, HostCall, LibraryCall> action;
  Location where;
  int probe = -1;  // in a plan that is being profiled, the timer around this step
};

/// A whole array that is moved in every trip of a loop, because it could not be updated in place.
struct LoopCopy {
  std::int64_t bytes = 0;
  Location where;
};

struct Plan {
  std::vector<Buffer> buffers;
  std::vector<Kernel> kernels;  // no two alike
  Block main;
  std::int64_t arena_bytes = 0;
  std::vector<LoopCopy> loop_copies;
};

}  // namespace weft::backends
