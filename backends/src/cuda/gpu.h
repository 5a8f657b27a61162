// A card in use: its context and memory, and what all the programs on it share.
#pragma once

#include <optional>

#include "backends/src/cuda/allocator.h"
#include "backends/src/cuda/blas.h"
#include "backends/src/cuda/cards.h"
#include "backends/src/cuda/context.h"
#include "backends/src/cuda/graph_cache.h"
#include "backends/src/cuda/messages.h"
#include "ir/src/array/device.h"

namespace weft::backends::cuda {

class Gpu final : public ir::Accelerator {
 public:
  /// Opens the card on first use. Throws Error, saying why, if it cannot.
  static Gpu& at(int index);
  /// Gives the driver back the idle memory of each card that is open.
  static void release_caches();

  const Card& card() const { return card_; }
  Context& context() { return context_; }
  Allocator& allocator() { return allocator_; }
  GraphCache& graphs() { return graphs_; }
  /// Loads cuBLAS on first use.
  Blas& blas();
  /// It needs Context::Exclusive.
  Messages& messages() { return messages_ ? *messages_ : messages_.emplace(context_.stream()); }

  ir::Storage allocate(std::int64_t bytes) override;
  void upload(std::byte* to, const std::byte* from, std::int64_t bytes) override;
  void download(std::byte* to, const std::byte* from, std::int64_t bytes) override;
  void copy(std::byte* to, const std::byte* from, std::int64_t bytes) override;
  void synchronize() override { context_.synchronize(); }
  void drain() noexcept override;

 private:
  Gpu(int index, Card card);

  Card card_;
  Context context_;
  Allocator allocator_;
  GraphCache graphs_;
  std::optional<Blas> blas_;
  std::optional<Messages> messages_;
};

}  // namespace weft::backends::cuda
