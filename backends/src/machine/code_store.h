// Where a back end may keep compiled code for later processes.
#pragma once

#include <absl/functional/function_ref.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ir/src/core/graph.h"

namespace weft::backends {

/// Object files, a cubin: any bytes, but at least one in each.
using Blobs = std::vector<std::string>;

/// A key must cover all that its code depends on outside this library: the program, the options,
/// the device, any compiler that is loaded at run time.
struct CodeStore {
  std::optional<Blobs> (*load)(const ir::Fingerprint& key);
  void (*store)(const ir::Fingerprint& key, const Blobs& blobs);

  /// What is stored under `key`; or else what `make` gives, which is then stored.
  Blobs cached(const ir::Fingerprint& key, absl::FunctionRef<Blobs()> make) const {
    if (std::optional<Blobs> stored = load(key)) return *std::move(stored);
    Blobs made = make();
    store(key, made);
    return made;
  }
};

}  // namespace weft::backends
