#include "backends/src/cpu/workers.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/partitioner.h>
#include <oneapi/tbb/task_group.h>

namespace weft::backends::cpu {

void on_workers(std::int64_t workers, absl::FunctionRef<void(std::int64_t)> work) {
  if (workers == 1) return work(0);
  // Isolated, so that cancelling a user's own TBB algorithm cannot leave results half written.
  tbb::task_group_context context(tbb::task_group_context::isolated,
                                  tbb::task_group_context::fp_settings);
  tbb::parallel_for(std::int64_t{0}, workers, work, tbb::static_partitioner(), context);
}

}  // namespace weft::backends::cpu
