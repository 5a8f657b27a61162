// Where a jitted function spends its time.
#pragma once

#include <weft/jit.h>

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace weft {

/// One call, timed from the inside.
struct Profile {
  /// A kernel, a call of C++ code, or a loop whose kernels are too short to time one by one.
  struct Entry {
    std::string name;  ///< As in Program::plan: "kernel3".
    std::string description;
    std::vector<Location> lines;
    std::int64_t launches = 0;
    /// Its part of the call's duration. Time in a parallel loop is divided by the loop's workers.
    double seconds = 0;
    /// Totals over its launches; 0 where they depend on the data.
    std::int64_t bytes = 0;
    std::int64_t operations = 0;
  };

  /// One worker's time in one launch.
  struct Span {
    int entry = 0;
    int worker = 0;
    double start = 0;  ///< In seconds from the start of the call.
    double seconds = 0;
  };

  double seconds = 0;          ///< Of the whole call, timers included.
  std::vector<Entry> entries;  ///< The slowest first.
  std::vector<Span> spans;     ///< In a long loop, only those of the first trips.
};

/// A table with a row for each entry.
WEFT_API std::string to_string(const Profile& profile);
WEFT_API std::ostream& operator<<(std::ostream& out, const Profile& profile);

/// The spans as JSON in Chrome's trace format, which Perfetto opens. Each worker has a track.
WEFT_API std::string to_chrome_trace(const Profile& profile);

namespace detail {
WEFT_API Profile profile(const Program& program, const Leaves& arguments);
}

/// Compiles a copy of `f` with timers in it, calls that several times, and reports the fastest
/// call. Donated arguments stay usable. It needs the CPU back end, and not a GPU.
template <class F, class... Args>
Profile profile(const Jitted<F>& f, const Args&... args) {
  detail::Leaves leaves;
  (detail::flatten(detail::as_tree(args), leaves), ...);
  return detail::profile(f.compile(args...), leaves);
}

}  // namespace weft
