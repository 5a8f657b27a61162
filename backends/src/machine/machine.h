// What a program is planned for. Thresholds are formulas over one of these.
#pragma once

#include <cstdint>
#include "backends/src/machine/vocabulary.h"

namespace weft::backends {

/// The defaults are a CPU. A worker is a core, or a GPU's multiprocessor.
struct Machine {
  // These four are the processor's own, and steer only how a kernel is written.
  int vector_bytes = 16;
  int vector_registers = 16;
  bool has_fma = false;
  bool has_pairs = false;  ///< See Note [Pairs].

  // The rest are nominal. They decide the order of sums, so they follow neither the processor nor
  // the number of threads, and nor does any result.
  std::int64_t lanes = 8;  ///< The fewest elements that are worth a vector, or adjacent threads.
  std::int64_t register_rows = 4;  ///< The fewest that fill a product's register tile; 0 if none.
  std::int64_t line_bytes = 64;
  std::int64_t near_bytes = 32 << 10;  ///< A worker's first level of cache,
  std::int64_t far_bytes = 512 << 10;  ///< and all that it has to itself.
  std::int64_t workers = 64;
  /// Those of one worker. They keep no order among themselves, and can share one sum.
  std::int64_t threads_per_worker = 1;
  /// Operations that a worker does in a microsecond, and the microseconds that it takes to hand
  /// work to the others and see it pay.
  double worker_rate = 4e4;
  double dispatch_time = 10;

  std::int64_t tasks_per_worker = 4;  ///< With fewer, one slow task holds up the rest.
  int chains = 8;               ///< Independent multiply-adds, or loads, that keep a thread busy.
  int loop_instructions = 160;  ///< The longest loop that is decoded only once.
  int call_instructions = 16;   ///< What it costs to enter a kernel.
  std::int64_t long_run = 256;  ///< Rows, terms or steps that hide what each tile costs.
  std::int64_t cache_ways = 8;

  bool has_blas = false;
  bool runs_host_code = true;
  bool routines_take_strides = false;
  /// Instructions that take as long as moving a byte to or from memory; 0 if that is never worth
  /// computing a value twice.
  int instructions_per_byte = 0;
  std::int64_t arena_alignment = 64;

  constexpr double dispatch_work() const { return worker_rate * dispatch_time; }
  constexpr std::int64_t busy_tasks() const { return workers * tasks_per_worker; }
  constexpr std::int64_t line_elements() const { return line_bytes / sizeof(float); }
  /// The terms of a product for which a vector's worth of columns stays in the first level.
  constexpr std::int64_t near_terms() const { return near_bytes / sizeof(float) / lanes; }
  /// Those for which a line's worth stays in the second.
  constexpr std::int64_t far_terms() const { return far_bytes / line_bytes; }
};

inline constexpr Machine kCpu;

struct Card : Machine {
  int warp_threads = 32;
  std::int64_t thread_bytes = 1 << 10;   ///< Of registers.
  std::int64_t shared_bytes = 48 << 10;  ///< What every card gives a block without being asked.
  std::int64_t cache_bytes = 32 << 20;   ///< The second level, which the workers share.
  std::int64_t graph_launches = 1024;    ///< As many as are worth one graph, or one kernel.

  constexpr std::int64_t threads() const { return workers * threads_per_worker; }
  constexpr std::int64_t small_block() const { return threads_per_worker / tasks_per_worker; }
};

/// Orders of magnitude for a data-centre card, not measurements. Its lanes are a sector of memory.
inline constexpr Card kCard{{.register_rows = 0,
                             .far_bytes = 64 << 10,
                             .workers = 128,
                             .threads_per_worker = 512,
                             .worker_rate = 1.5e5,
                             .dispatch_time = 2.5,
                             .chains = 16,
                             .has_blas = true,
                             .runs_host_code = false,
                             .routines_take_strides = true,
                             .instructions_per_byte = 8,
                             .arena_alignment = 256}};

}  // namespace weft::backends
