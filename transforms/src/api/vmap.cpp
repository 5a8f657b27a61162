// The front end of vmap: reads the user's axes, traces one example, and batches the graph.
#include <weft/vmap.h>

#include "ir/src/trace/named_axes.h"
#include "ir/src/trace/user_function.h"
#include "transforms/src/api/vmap_axes.h"
#include "transforms/src/batch/chunks.h"
#include "transforms/src/batch/lanes.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// One call of a vmapped function.
class MappedCall {
 public:
  MappedCall(detail::FlatCall& call, const detail::MappedResult& result, const VmapOptions& options)
      : call_(call),
        result_(result),
        options_(options),
        in_axes_(input_axes(call, options.in_axes)),
        size_(batch_size(call, in_axes_, options.axis_size)) {}

  Arrays all_at_once() const {
    AxisName name;
    const Traced example = trace_example({}, name);
    const Batched batched = batch(example.graph, size_, axes_of(inputs(example)), name);
    const BatchAxes out_axes = wanted_axes(example, batched);
    return apply(example, [&](const Arrays& in) {
      return Batch{size_}.at(with_axes(inline_graph(*batched.graph, in), batched.out_axes),
                             out_axes);
    });
  }

  Arrays in_chunks(std::int64_t chunk_size) const {
    const Traced example = trace_with_position();
    const BatchAxes in_axes = axes_of(inputs(example));
    const std::int64_t longest = std::min(chunk_size, size_);
    const Batched batched = batch(example.graph, longest, join(in_axes, BatchAxes{0}));
    const BatchAxes out_axes = wanted_axes(example, batched);
    return apply(example, [&](const Arrays& in) {
      if (longest < size_) return loop(example.graph, with_axes(in, in_axes), out_axes, longest);
      const Arrays out = inline_graph(*batched.graph, join(in, Arrays{ir::iota(i64, size_)}));
      return Batch{size_}.at(with_axes(out, batched.out_axes), out_axes);
    });
  }

 private:
  Arrays loop(const GraphPtr& example, const LanesList& in, const BatchAxes& out_axes,
              std::int64_t chunk_size) const {
    Types types = example->result_types();
    const std::vector<int> all = range(0, count(types));
    for (const int i : all) {
      if (out_axes[i] != kShared) types[i].shape = inserted(types[i].shape, out_axes[i], size_);
    }
    const auto step = [&](const Chunk& chunk, const Arrays& so_far) {
      const LanesList parts = chunk.run(example, in);
      return each(all, [&](int i) { return chunk.write(so_far[i], out_axes[i], parts[i]); });
    };
    const Arrays zeros =
        each(all, [&](int i) { return filled(carried(types[i], out_axes[i]), 0); });
    const Arrays outputs = for_each_chunk(size_, chunk_size, zeros, step);
    return each(all, [&](int i) { return ir::reshape(outputs[i], types[i].shape); });
  }

  Types example_types() const {
    return each(with_axes(call_.arguments, in_axes_),
                [](const Lanes& x) { return Type{x.array.dtype(), x.example_shape()}; });
  }

  /// Sets `name` if the axis has one. `position` is as for an AxisScope.
  Traced trace_example(const Array& position, AxisName& name) const {
    if (options_.axis_name.empty()) return trace_user(call_, example_types());
    const AxisScope axis(options_.axis_name, size_, position);
    name = axis.name();
    return trace_user(call_, example_types());
  }

  /// The example with one more parameter, last: its position in the batch.
  Traced trace_with_position() const {
    return trace_like(
        call_.arguments, join(example_types(), Types{{i64, {}}}), [&](const Arrays& in) {
          AxisName unbound;
          const Traced example = trace_example(in.back(), unbound);
          return inline_graph(*example.graph, inputs_for(example, sublist(in, 0, in.size() - 1)));
        });
  }

  LanesList inputs(const Traced& example) const {
    return with_axes(inputs_for(example, call_.arguments),
                     join(BatchAxes(example.captures.size(), kShared), in_axes_));
  }

  BatchAxes wanted_axes(const Traced& example, const Batched& batched) const {
    return output_axes(result_, options_.out_axes, example.graph->result_types(), batched.out_axes);
  }

  /// Outside a trace, `whole` runs as one program.
  Arrays apply(const Traced& example, ArrayFn whole) const {
    const Arrays in = arrays_of(inputs(example));
    if (is_tracing()) return whole(in);
    return ir::bind({Op::kCall, {}, {build_graph(types_of(in), whole)}}, in);
  }

  detail::FlatCall& call_;
  const detail::MappedResult& result_;
  const VmapOptions& options_;
  BatchAxes in_axes_;
  std::int64_t size_;
};

}  // namespace
}  // namespace weft::transforms

namespace weft::detail {

Leaves run_vmap(FlatCall& call, const MappedResult& result, const VmapOptions& options,
                Location where) {
  const ir::OpScope scope("vmap", where);
  const transforms::MappedCall mapped(call, result, options);
  return options.chunk_size ? mapped.in_chunks(transforms::checked_chunk_size(options.chunk_size))
                            : mapped.all_at_once();
}

}  // namespace weft::detail
