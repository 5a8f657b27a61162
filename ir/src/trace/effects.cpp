#include "ir/src/trace/effects.h"

#include <absl/container/flat_hash_map.h>

#include <cstring>
#include <mutex>
#include <random>
#include <utility>

#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/trace.h"

namespace weft::ir {
namespace {

/// The handlers that some program still holds, by number.
class Registry {
 public:
  /// Never destroyed: a program with static storage may go after it would have.
  static Registry& instance() {
    static Registry& registry = *new Registry;
    return registry;
  }

  /// A u64 scalar with a new number, which stands for the handler for as long as the array lives.
  Array add(Handler handler) {
    Array ticket = allocate({u64, {}});
    const std::lock_guard lock(mutex_);
    const std::uint64_t number = next_++;
    const std::shared_ptr<const Handler> owned(new Handler(std::move(handler)),
                                               [this, number](const Handler* dying) {
                                                 const std::unique_ptr<const Handler> last(dying);
                                                 remove(number);
                                               });
    handlers_[number] = owned;
    std::memcpy(data_of(ticket), &number, sizeof number);
    Value::of(ticket).referent = owned;
    return ticket;
  }

  std::shared_ptr<const Handler> find(std::uint64_t number) {
    const std::lock_guard lock(mutex_);
    const auto found = handlers_.find(number);
    return found != handlers_.end() ? found->second.lock() : nullptr;
  }

 private:
  void remove(std::uint64_t number) {
    const std::lock_guard lock(mutex_);
    handlers_.erase(number);
  }

  std::mutex mutex_;
  /// It starts at random, so that a number stored by another process stands for nothing here.
  std::uint64_t next_ = std::uint64_t{std::random_device()()} << 32;
  absl::flat_hash_map<std::uint64_t, std::weak_ptr<const Handler>> handlers_;
};

}  // namespace

void bind_effect(EffectAttrs attrs, const Array& when, const Arrays& operands) {
  ir::bind({Op::kEffect, std::move(attrs)}, inserted(operands, 0, when));
}

void bind_callback(Handler handler, const Array& when, const Arrays& operands) {
  bind_effect({.kind = EffectAttrs::Kind::kCallback}, when,
              inserted(operands, 0, Registry::instance().add(std::move(handler))));
}

std::shared_ptr<const Handler> find_handler(std::uint64_t number) {
  std::shared_ptr<const Handler> handler = Registry::instance().find(number);
  if (handler == nullptr) {
    fail("this program's callback no longer exists, or belongs to another process.\n",
         "  Trace the function again. Prints and assertions can be stored; callbacks cannot.");
  }
  return handler;
}

}  // namespace weft::ir
