// Running out of memory as an Error, instead of as std::bad_alloc or the kernel's OOM killer.
#pragma once

#include <cstdint>
#include <new>
#include <stdexcept>
#include <string>

namespace weft::ir {

/// The machine's memory and swap, or this process's container's limit if that is lower. Read once.
std::int64_t memory_limit();

/// The lowest limit on this process's control groups, of either version, and those above them;
/// INT64_MAX if there is none. `root` is put before the paths in /proc and /sys.
std::int64_t container_memory_limit(const std::string& root = "");
/// Likewise the cores that their quota of processor time comes to, rounded up.
std::int64_t container_core_limit(const std::string& root = "");

/// What the whole process has touched, less its mapped files, which the kernel can drop.
std::int64_t resident_bytes();

[[noreturn]] void fail_out_of_memory();

/// Returns `work()`. It must not run a user's function, whose exceptions have to pass unchanged.
template <class Work>
decltype(auto) reporting_exhaustion(Work&& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    fail_out_of_memory();
  } catch (const std::length_error&) {
    fail_out_of_memory();
  }
}

}  // namespace weft::ir
