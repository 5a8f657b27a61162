#include "backends/src/machine/executable.h"

#include "ir/src/array/device.h"

namespace weft::backends {

ir::Fingerprint fingerprint(const CompileOptions& options) {
  // Unpacked, so that a new option fails to compile until it is part of the hash.
  const auto& [isa, threads, check_bounds, reuse_buffers, eager_passes, annotate, device, tf32,
               brief_launches, tensor_cores, standalone] = options;
  ir::Fingerprint hash;
  hash.mix(std::vector<int>{static_cast<int>(isa), threads, check_bounds, reuse_buffers,
                            eager_passes, annotate, device.is_cuda(), device.index(), tf32,
                            brief_launches, tensor_cores, standalone});
  return hash;
}

ir::Storage allocate_arena(ir::Accelerator* home, std::int64_t bytes) {
  try {
    return home != nullptr ? home->allocate(bytes) : ir::Storage(bytes);
  } catch (const Error& error) {
    throw NotStarted(error.what());
  }
}

}  // namespace weft::backends
