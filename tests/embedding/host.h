// weft-host plays a program that embeds weft. Each scenario needs a process of its own, because it
// watches or changes the whole of one.
#pragma once

#include <weft/array.h>

#include <cstdint>
#include <functional>
#include <string>

namespace host {

namespace wf = weft;
using wf::Array;

/// Throws unless the claim holds.
void expect(bool holds, const std::string& claim);

/// Runs a function in a child of fork, which then exits as a program would. Whether that went well.
bool succeeds_in_child(const std::function<void()>& work);

/// Runs a program that is large enough for threads to share, and checks its result.
void run_parallel_program();

/// A number from /proc/self/status, such as "Threads" or "RssAnon".
std::int64_t process_status(const std::string& field);

void threads_share_everything();
void threads_inside_the_hosts_tasks();
void threads_report_exceptions();
void thread_count();

void first_use();
void use_after_fork();
void use_during_exit();
void warm_start();
void exhaustion();
void compile_with_little_memory();
void no_room_for_workers();
void small_stack();

/// These return a line that says what they measured.
std::string many_calls(int calls);
std::string many_compiles(int compiles);
std::string long_function(int equations);

}  // namespace host
