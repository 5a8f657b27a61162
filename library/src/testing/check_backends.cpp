#include <weft/jit.h>

#include "ir/src/array/placement.h"
#include "ir/src/core/diagnostics.h"
#include "library/src/testing/subject.h"

namespace weft::detail {

testing::Report run_check_backends(FlatCall& call, const testing::CheckOptions& options,
                                   Location where) {
  const ir::OpScope scope("check_backends", where);
  const library::Subject f = library::subject_of(call, ir::types_of(call.arguments));
  const auto run_on = [&](Backend backend) { return jit(f, {.backend = backend})(call.arguments); };
  const Device device = ir::device_for(call, {});
  return library::located(library::compare_results(
      device.is_cuda() ? "on " + to_string(device) : "on the CPU", run_on(Backend::kCompiled),
      run_on(Backend::kInterpreter), options.tolerance));
}

}  // namespace weft::detail
