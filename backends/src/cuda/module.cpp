#include "backends/src/cuda/module.h"

#include <absl/container/inlined_vector.h>

#include <utility>

#include "backends/src/cuda/compiler.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends::cuda {
namespace {

std::string image_for(const Card& card, const std::string& source, const CodeStore& store) {
  ir::Fingerprint key;
  key.mix(card.name);
  key.mix(std::vector<int>{card.architecture, compiler_version()});
  key.mix(source);
  const auto compile = [&] { return Blobs{compile_source(source, {card.architecture}).image}; };
  return std::move(store.cached(key, compile).at(0));
}

}  // namespace

Module::Module(Gpu& gpu, const std::string& source, const std::vector<DeviceKernel>& kernels,
               const CodeStore& store)
    : module_(nullptr, Unload{&gpu.context()}) {
  if (kernels.empty()) return;
  const std::string image = image_for(gpu.card(), source, store);

  const Context::Exclusive exclusive(gpu.context());
  Allocator& allocator = gpu.allocator();
  CuModule module = nullptr;
  allocator.call_with_room(driver().load_module, &module, image.data());
  module_.reset(module);
  for (const DeviceKernel& kernel : kernels) {
    WEFT_CHECK(std::in_range<int>(kernel.blocks));  // a grid's x is at most 2^31 - 1
    // The driver may load lazily: asking for a function puts its code on the card.
    CuFunction function = nullptr;
    allocator.call_with_room(driver().function, &function, module, kernel.name.c_str());
    entries_.push_back(
        {function, static_cast<unsigned>(kernel.blocks), static_cast<unsigned>(kernel.threads)});
  }
}

void Module::Unload::operator()(CuModule module) const {
  context->clean_up([&] {
    context->synchronize();  // its kernels may still be queued
    driver().unload_module(module);
  });
}

void Module::enqueue(int kernel, std::span<CuPointer> arguments, GraphCache::Take take) const {
  absl::InlinedVector<void*, kUsualArguments> parameters;
  for (CuPointer& argument : arguments) parameters.push_back(&argument);
  const auto& [function, blocks, threads] = entries_[kernel];
  take({.function = function,
        .grid = {blocks, 1, 1},
        .block = {threads, 1, 1},
        .parameters = parameters.data()});
}

}  // namespace weft::backends::cuda
