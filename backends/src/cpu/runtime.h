// The C++ that generated code calls. Nothing here throws: generated code cannot be unwound.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>
#include <vector>

#include "backends/src/plan/plan.h"

namespace weft::backends::cpu {

/// What generated functions return. Anything but kSuccess stops the run.
using Status = std::int32_t;
inline constexpr Status kSuccess = 0;
inline constexpr Status kThrew = 1;
/// Plus the number of the kernel at fault.
inline constexpr Status kOutOfBounds = 2;

using HostFunction = decltype(HostCall::function);

class Recorder;

/// The state of one call of a program.
struct Run {
  std::span<const HostFunction> host_functions;
  int threads = 1;
  Recorder* recorder = nullptr;  // if the plan has probes
  std::atomic_flag threw;
  std::exception_ptr exception;  // the first one
};

using Entry = Status (*)(Run* run, std::byte* const* buffers, std::byte* arena);
/// Runs the trips or tasks in [begin, end), which is not empty. `frame` holds what it captured.
using Region = Status (*)(void* frame, std::int64_t begin, std::int64_t end, std::int64_t worker);

/// Covers [0, count) with calls of `region`, in the caller's floating-point mode. The caller is
/// number `caller` of a `crowd`, and its helpers are `caller + crowd * i` for i below `workers`. So
/// a worker's number has a digit for each parallel loop around it, and no two at work share one.
Status parallel_for(Run* run, Region region, void* frame, std::int64_t count, std::int64_t workers,
                    std::int64_t caller, std::int64_t crowd) noexcept;

Status call_host(Run* run, std::int64_t function, std::byte* const* arguments,
                 std::int64_t count) noexcept;

/// Called around a step that has a probe.
void enter_probe(Run* run, std::int64_t probe, std::int64_t worker) noexcept;
void leave_probe(Run* run, std::int64_t worker) noexcept;

/// Replaces each x[i] with the LibmFunction of x[i] and, if it takes two operands, y[i].
void call_libm(std::int64_t function, std::int64_t lanes, double* x, const double* y) noexcept;

inline constexpr const char* kEntrySymbol = "weft_main";
inline constexpr const char* kParallelForSymbol = "weft_parallel_for";
inline constexpr const char* kCallHostSymbol = "weft_call_host";
inline constexpr const char* kCallLibmSymbol = "weft_call_libm";
inline constexpr const char* kEnterProbeSymbol = "weft_enter_probe";
inline constexpr const char* kLeaveProbeSymbol = "weft_leave_probe";

struct Symbol {
  const char* name;
  std::uintptr_t address;
};

/// All that generated code may link to. The process's own symbols are never searched.
std::vector<Symbol> runtime_symbols();

}  // namespace weft::backends::cpu
