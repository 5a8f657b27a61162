// The state behind the emulated driver and cuBLAS: two devices, and what has been made on each.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "control.h"
#include "memory.h"
#include "module.h"
#include "refusal.h"
#include "stream.h"

namespace weft::emulator {

/// Objects whose addresses are handed out as opaque handles.
template <class T>
class Handles {
 public:
  T* add(std::shared_ptr<T> object) {
    T* handle = object.get();
    objects_[handle] = std::move(object);
    return handle;
  }
  const std::shared_ptr<T>& at(const T* handle) const {
    const auto found = objects_.find(handle);
    require(found != objects_.end(), Status::kInvalidHandle,
            "that handle has been destroyed, or is not of the current context");
    return found->second;
  }
  void remove(const T* handle) { objects_.erase(at(handle).get()); }
  const auto& all() const { return objects_; }

 private:
  std::map<const T*, std::shared_ptr<T>> objects_;
};

/// A device and its primary context, the only kind here.
class Context {
 public:
  Context() : default_stream_(streams.add(std::make_shared<Stream>())) {}

  /// The default stream for null. It does not wait for the others, which are all non-blocking.
  Stream& stream(Stream* handle) const {
    return *streams.at(handle != nullptr ? handle : default_stream_);
  }
  void submit(Stream* handle, Work work);
  void drain(Stream& stream, std::size_t left = 0);

  bool retained = false;
  std::optional<Refusal> fault;
  Memory memory;
  Handles<Stream> streams;
  Handles<Event> events;
  Handles<Module> modules;
  Handles<Graph> graphs, executable_graphs;

 private:
  Stream* default_stream_;
};

struct Machine {
  std::mutex mutex;
  bool initialized = false;
  int architecture = 90;
  std::size_t launch_bytes = 0;
  Installation installation;
  std::array<Context, 2> contexts;
  Counts counts;
};

Machine& machine();

/// The calling thread's stack of contexts.
void push_context(Context* context);
Context* pop_context();
/// Throws if there is none, or if a kernel has faulted in it.
Context& current_context();

/// Runs an entry point's body under the machine's lock. Since a return code says so little, the
/// reason for a refusal goes to standard error.
Status call(const char* name, const std::function<void()>& body);

}  // namespace weft::emulator
