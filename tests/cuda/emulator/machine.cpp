#include "machine.h"

#include <cstdio>
#include <utility>

namespace weft::emulator {
namespace {

/// As with a GPU, a host that gets this far ahead waits.
constexpr std::size_t kQueueDepth = 1024;

/// With no destructor, so that those of a program's static objects may still use it.
struct ContextStack {
  std::array<Context*, 64> entries{};
  std::size_t depth = 0;
};
thread_local ContextStack context_stack;

class MachineControl final : public Control {
 public:
  Counts counts() override {
    const std::scoped_lock lock(machine().mutex);
    return machine().counts;
  }

  std::int64_t pending() override {
    std::int64_t total = 0;
    for_each_context([&](const Context& context) {
      for (const auto& [handle, stream] : context.streams.all()) total += stream->pending();
    });
    return total;
  }

  std::size_t bytes_in_use() override {
    std::size_t total = 0;
    for_each_context([&](const Context& context) { total += context.memory.used(); });
    return total;
  }

  std::size_t set_memory_bytes(std::size_t bytes) override {
    std::size_t before = 0;
    for_each_context([&](Context& context) {
      before = context.memory.capacity();
      context.memory.set_capacity(bytes);
    });
    return before;
  }

  void set_launch_bytes(std::size_t bytes) override {
    const std::scoped_lock lock(machine().mutex);
    machine().launch_bytes = bytes;
  }

  void set_architecture(int architecture) override {
    const std::scoped_lock lock(machine().mutex);
    machine().architecture = architecture;
  }

  Installation set_installation(Installation installation) override {
    const std::scoped_lock lock(machine().mutex);
    return std::exchange(machine().installation, installation);
  }

  std::string recover() override {
    std::string why;
    for_each_context([&](Context& context) {
      if (const auto fault = std::exchange(context.fault, std::nullopt)) why += fault->what();
    });
    return why;
  }

 private:
  static void for_each_context(const std::function<void(Context&)>& visit) {
    const std::scoped_lock lock(machine().mutex);
    for (Context& context : machine().contexts) visit(context);
  }
};

}  // namespace

void Context::submit(Stream* handle, Work work) {
  Stream& queue = stream(handle);
  require(
      work.kernels + work.gemms == 0 || memory.used() + machine().launch_bytes <= memory.capacity(),
      Status::kOutOfMemory, "there is no room to launch");
  machine().counts.kernels += work.kernels;
  machine().counts.gemms += work.gemms;
  queue.submit(std::move(work));
  drain(queue, kQueueDepth);
}

void Context::drain(Stream& stream, std::size_t left) {
  try {
    stream.drain(left);
  } catch (const Refusal& refusal) {
    // A range that was valid when its work was queued has been freed since.
    const bool freed = refusal.status == Status::kInvalidValue;
    fault = freed ? Refusal(Status::kIllegalAddress, "queued work uses freed memory") : refusal;
    throw Refusal(*fault);
  }
}

Machine& machine() {
  static auto& only = *new Machine;  // never destroyed, for the same reason as the stack
  return only;
}

void push_context(Context* context) {
  require(context_stack.depth < context_stack.entries.size(), Status::kNotSupported,
          "contexts are pushed and never popped");
  context_stack.entries[context_stack.depth++] = context;
}

Context* pop_context() {
  require(context_stack.depth > 0, Status::kInvalidContext, "this thread has no context");
  return context_stack.entries[--context_stack.depth];
}

Context& current_context() {
  require(machine().initialized, Status::kNotInitialized, "cuInit has not been called");
  require(context_stack.depth > 0, Status::kInvalidContext, "this thread has no context");
  Context& context = *context_stack.entries[context_stack.depth - 1];
  if (context.fault) throw Refusal(*context.fault);
  return context;
}

Status call(const char* name, const std::function<void()>& body) {
  const std::scoped_lock lock(machine().mutex);
  try {
    body();
    return Status::kSuccess;
  } catch (const Refusal& refusal) {
    if (refusal.status != Status::kOutOfMemory) {
      std::fprintf(stderr, "emulated device: %s: %s\n", name, refusal.what());
    }
    return refusal.status;
  }
}

extern "C" Control* weft_emulator_control() {
  static auto& control = *new MachineControl;
  return &control;
}

}  // namespace weft::emulator
