#include "backends/src/cuda/gpu.h"

#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "ir/src/core/diagnostics.h"

namespace weft::backends::cuda {
namespace {

/// Enough for any scalar.
constexpr std::int64_t kMaxImmediateWords = 4;
constexpr std::int64_t kWordBytes = sizeof(unsigned);

struct OpenGpus {
  std::mutex mutex;
  std::map<int, std::unique_ptr<Gpu>> by_index;
};

/// Never destroyed: an Array with static storage may be freed after it would have been.
OpenGpus& open_gpus() {
  static OpenGpus& instance = *new OpenGpus;
  return instance;
}

}  // namespace

Gpu& Gpu::at(int index) {
  auto& [mutex, by_index] = open_gpus();
  const std::lock_guard lock(mutex);
  if (const auto found = by_index.find(index); found != by_index.end()) return *found->second;
  std::unique_ptr<Gpu> opened(new Gpu(index, find_card(index)));
  return *(by_index[index] = std::move(opened));
}

void Gpu::release_caches() {
  auto& [mutex, by_index] = open_gpus();
  const std::lock_guard lock(mutex);
  for (const auto& [index, gpu] : by_index) gpu->allocator_.release_idle();
}

Gpu::Gpu(int index, Card card)
    : Accelerator(Device::cuda(index)),
      card_(std::move(card)),
      context_(card_.handle),
      allocator_(context_, card_.memory_bytes / 2),
      graphs_(context_, allocator_) {}

Blas& Gpu::blas() {
  const Context::Exclusive exclusive(context_);
  if (!blas_) {
    const std::size_t bytes = Blas::workspace_bytes_for(card_.architecture);
    blas_.emplace(allocator_, context_.stream(), allocate(static_cast<std::int64_t>(bytes)), bytes);
  }
  return *blas_;
}

ir::Storage Gpu::allocate(std::int64_t bytes) {
  const auto block = bytes <= card_.memory_bytes ? allocator_.take(bytes) : std::nullopt;
  if (!block) {
    ir::fail(to_string(device()), " is out of memory: cannot allocate ", bytes,
             " bytes. This process holds ", allocator_.bytes_in_use(), " of its ",
             card_.memory_bytes, ".\n  Use smaller arrays, remat or donation, or drop arrays ",
             "that are no longer needed.");
  }
  return ir::Storage::owned(*this, std::bit_cast<std::byte*>(block->start),
                            [this, taken = *block] { allocator_.give(taken); });
}

void Gpu::upload(std::byte* to, const std::byte* from, std::int64_t bytes) {
  const Context::Current current(context_);
  if (bytes > kMaxImmediateWords * kWordBytes) {
    driver().upload(on_device(to), from, bytes, context_.stream());
    driver().synchronize(context_.stream());  // the driver may read `from` until then
    return;
  }
  // The value travels in the call itself, so a number among a program's arguments waits for
  // nothing.
  std::array<unsigned, kMaxImmediateWords> words{};
  std::memcpy(words.data(), from, bytes);
  for (std::int64_t i = 0; i * kWordBytes < bytes; ++i) {
    driver().set_words(on_device(to) + i * kWordBytes, words[i], 1, context_.stream());
  }
}

void Gpu::download(std::byte* to, const std::byte* from, std::int64_t bytes) {
  const Context::Current current(context_);
  driver().download(to, on_device(from), bytes, context_.stream());
  driver().synchronize(context_.stream());
}

void Gpu::drain() noexcept {
  context_.clean_up([] { driver().synchronize_context(); });
}

void Gpu::copy(std::byte* to, const std::byte* from, std::int64_t bytes) {
  const Context::Current current(context_);
  driver().copy(on_device(to), on_device(from), bytes, context_.stream());
}

}  // namespace weft::backends::cuda
