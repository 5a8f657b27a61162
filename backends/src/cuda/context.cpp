#include "backends/src/cuda/context.h"

#include <weft/error.h>

#include <tuple>

namespace weft::backends::cuda {

Context::Context(CuDevice device) {
  driver().retain_primary_context(&context_, device);
  const Current current(*this);
  // A blocking stream would wait for other libraries' work on the default stream.
  driver().create_stream(&stream_, Driver::kNonBlocking);
}

Context::Current::Current(const Context& context) { driver().push_context(context.context_); }

Context::Current::~Current() {
  CuContext popped = nullptr;
  std::ignore = driver().pop_context.attempt(&popped);  // after a push, it fails only at exit
}

void Context::synchronize() const {
  const Current current(*this);
  driver().synchronize(stream_);
}

void Context::clean_up(absl::FunctionRef<void()> release) noexcept {
  try {
    const Exclusive exclusive(*this);
    release();
  } catch (const Error&) {
    return;
  }
}

}  // namespace weft::backends::cuda
