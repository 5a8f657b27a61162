// The front end of vmap: reads the user's axes, traces one example, and batches the graph.
#include <weft/vmap.h>

#include "transforms/src/batch/lanes.h"
#include "transforms/src/vmap_axes.h"

namespace weft::transforms {

using namespace ir;

namespace {

Arrays vmap_call(detail::FlatCall& call, const detail::MappedResult& result,
                 const VmapOptions& options) {
  const BatchAxes in_axes = input_axes(call, options.in_axes);
  const Batch all{batch_size(call, in_axes, options.axis_size)};
  const Traced example = trace_user(call, each(with_axes(call.arguments, in_axes), [](auto& x) {
                                      return Type{x.array.dtype(), x.example_shape()};
                                    }));
  const Batched batched =
      batch(example.graph, all.size, join(BatchAxes(example.captures.size(), kShared), in_axes));
  const BatchAxes out_axes =
      output_axes(result, options.out_axes, example.graph->result_types(), batched.out_axes);

  const auto whole = [&](const Arrays& in) {
    return all.at(with_axes(inline_graph(*batched.graph, in), batched.out_axes), out_axes);
  };
  const Arrays inputs = join(example.captures, call.arguments);
  if (is_tracing()) return whole(inputs);
  return ir::bind({Op::kCall, {}, {build_graph(types_of(inputs), whole)}}, inputs);
}

}  // namespace
}  // namespace weft::transforms

namespace weft::detail {

Leaves run_vmap(FlatCall& call, const MappedResult& result, const VmapOptions& options,
                Location where) {
  const ir::OpScope scope("vmap", where);
  return transforms::vmap_call(call, result, options);
}

}  // namespace weft::detail
