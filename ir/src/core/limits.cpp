#include "ir/src/core/limits.h"

#include <pthread.h>

#include <cstddef>
#include <cstdint>
#include <future>
#include <system_error>

#include "ir/src/core/diagnostics.h"

namespace weft::ir {
namespace {

/// Enough for one more level of any pass, and then for throwing.
constexpr std::uintptr_t kSpareStackBytes = 48 << 10;

/// For `on_deep_stack`: what will do, and what a new thread gets.
constexpr std::uintptr_t kAmpleStackBytes = 1 << 20;
constexpr std::size_t kDeepStackBytes = 8 << 20;

struct Stack {
  std::uintptr_t lowest = 0;
  std::size_t bytes = 0;

  /// On a fibre's stack, which is elsewhere, this is more than `bytes`.
  std::uintptr_t room() const {
    return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - lowest;
  }
};

Stack find_stack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  std::size_t bytes = 0;
  pthread_attr_getstack(&attributes, &lowest, &bytes);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<std::uintptr_t>(lowest), bytes};
}

const Stack& own_stack() {
  thread_local const Stack stack = find_stack();
  return stack;
}

}  // namespace

void on_deep_stack(absl::FunctionRef<void()> work) {
  const Stack& stack = own_stack();
  if (stack.room() >= kAmpleStackBytes && stack.room() <= stack.bytes) return work();
  using Task = std::packaged_task<void()>;
  Task task([&, site = call_site()] {
    const SiteOverride same(site);
    work();
  });
  const auto start = [](void* given) -> void* { return (*static_cast<Task*>(given))(), nullptr; };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kDeepStackBytes);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, start, &task);
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    fail("this thread's stack is too small to compile on, and another cannot start: ",
         std::generic_category().message(error), ".\n  Call from a thread with a larger stack.");
  }
  pthread_join(thread, nullptr);
  task.get_future().get();
}

void check_stack_room() {
  const Stack& stack = own_stack();
  if (stack.room() < kSpareStackBytes) {
    fail("the program is nested too deeply for this thread's stack of ", stack.bytes >> 10,
         " KiB.\n  Call it from a thread with a larger stack, or nest fewer functions.");
  }
}

}  // namespace weft::ir
