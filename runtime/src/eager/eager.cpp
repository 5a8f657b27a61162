// Ops outside a trace.
//
// On the CPU no single op is compiled for its shape. Elements are moved by the interpreter, and
// arithmetic is done in blocks (blocks.h), or interpreted if it is tiny and exact: sin(x) has the
// same bits with and without jit. Loops, and calls of large functions, are compiled whole.
#include <algorithm>
#include <array>

#include <optional>
#include "backends/src/cpu/sorting/sorting.h"
#include "backends/src/cuda/gpu.h"
#include "backends/src/interpreter/array_ops.h"
#include "backends/src/interpreter/interpreter.h"
#include "backends/src/machine/machine.h"
#include "backends/src/machine/work.h"
#include "ir/src/array/device.h"
#include "ir/src/array/placement.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/memory_limit.h"
#include "ir/src/trace/build.h"
#include "ir/src/trace/named_axes.h"
#include "runtime/src/caches/code_cache.h"
#include "runtime/src/eager/blocks.h"
#include "runtime/src/eager/varying_numbers.h"
#include "runtime/src/jit/budget.h"
#include "runtime/src/jit/launch.h"
#include "runtime/src/settings/settings.h"

namespace weft::runtime {

using namespace backends;

namespace {

/// Whether a function is worth compiling for the work that it does.
bool is_heavy(const Primitive& p) {
  if (p.op == Op::kScan || p.op == Op::kWhile || p.op == Op::kAssociativeScan) return true;
  const auto run = p.op == Op::kCustom ? ir::sublist(p.bodies, 0, 1) : p.bodies;
  return std::ranges::any_of(run, [](const ir::GraphPtr& body) {
    return std::ranges::any_of(body->equations, [&](const ir::Equation& equation) {
      return equation.bodies.empty() ? work(*body, equation) > kCpu.near_terms() * ir::kClearGain
                                     : is_heavy(equation);
    });
  });
}

ExecutablePtr compile(const ir::GraphPtr& graph, Device device,
                      const ir::GraphPtr& as_written = nullptr) {
  CompileOptions options = compile_options();
  options.device = device;
  return executable_for(graph, {}, Backend::kCompiled, options, {}, as_written);
}

ir::GraphPtr alone(const Primitive& p, const Types& in) {
  return ir::build_graph(in, [&](const Arrays& x) { return ir::bind(p, x); });
}

Arrays run_compiled(const Primitive& p, const Arrays& in, const Types& out, Device device) {
  const ir::GraphPtr graph = alone(p, ir::types_of(in));
  const ir::Traced traced =
      p.bodies.empty() ? ir::Traced{graph, {}} : with_varying_numbers_captured(graph);
  return launch(*compile(traced.graph, device, graph), traced.captures, in, out, {});
}

/// Arrays never change, so a large one shares its memory with its reshape. Borrowed memory may.
Array reshaped(const Array& x, const Type& type) {
  const ir::Value& value = ir::Value::of(x);
  const bool is_lent = value.storage.is_borrowed() && !value.referent;
  if (is_lent || type.bytes() < ir::kBytesWorthABranch || value.storage.accelerator() != nullptr)
    return interpreter::copy(x, type);
  return ir::Value::wrap(
      {.type = type,
       .storage = ir::Storage::borrowed(value.storage.data(), {}),
       .referent = value.referent ? value.referent
                                  : std::make_shared<const Array>(ir::convert(x, x.dtype()))});
}

Array argsort(int axis, const Array& x) {
  const int last = x.rank() - 1;
  const Array rows = ir::convert(ir::move_axis(x, axis, last), ir::sort_key_dtype(x.dtype()));
  const Array order = ir::allocate({i32, rows.shape()});
  const int threads = compile_options().threads;
  const auto tasks =
      static_cast<int>(std::clamp<std::int64_t>(x.size() / kCpu.far_terms(), 1, threads));
  cpu::argsort_rows({{}, threads, tasks, {0, x.shape()[axis]}, {rows.type()}},
                    std::array{ir::data_of(rows), ir::data_of(order)});
  return ir::move_axis(order, last, axis);
}

/// The op of a running sum or the like.
std::optional<ir::ScalarOp> sole_op(const Primitive& scan) {
  const ir::Graph& combine = *scan.bodies[0];
  if (scan.as<ir::AssociativeScanAttrs>().reverse || combine.num_params != 2 ||
      combine.equations.size() != 1 || combine.equations[0].inputs != ir::Vars{0, 1})
    return std::nullopt;
  for (const ScalarOp op : {ScalarOp::kAdd, ScalarOp::kMul, ScalarOp::kMax, ScalarOp::kMin}) {
    if (combine.equations[0].is(op)) return op;
  }
  return std::nullopt;
}

/// Nothing if the op is better interpreted.
std::optional<Array> run_fast(const Primitive& p, const Arrays& in, const Type& out) {
  if (out.size() == 0 || in[0].size() == 0) return std::nullopt;
  const bool is_tiny = std::max({in[0].size(), in.back().size(), out.size()}) <= kCpu.lanes;
  if (p.op == Op::kMap) {
    const bool is_exact = ir::info(p.as<ir::MapAttrs>().op).exact && !ir::is_complex(in[0].dtype());
    if (!is_tiny || !is_exact) return map_in_blocks(p, in, out);
  }
  if (p.op == Op::kAssociativeScan && sole_op(p)) return accumulate_in_blocks(*sole_op(p), in[0]);
  if (p.op == Op::kReshape) return reshaped(in[0], out);
  if (is_tiny) return std::nullopt;
  if (p.op == Op::kReduce) return reduce_in_blocks(p.as<ir::ReduceAttrs>(), in[0], out);
  if (p.op == Op::kDot) return multiply_in_blocks(p.as<ir::DotAttrs>(), in[0], in[1], out);
  if (p.op == Op::kArgsort) return argsort(p.as<ir::AxisAttrs>().axis, in[0]);
  if (p.op == Op::kScatter)
    return ir::reporting_exhaustion(
        [&] { return interpreter::scatter(p.as<ir::IndexAttrs>(), in, ir::convert); });
  return std::nullopt;
}

bool is_dense_slice(const Primitive& p, const Arrays& in) {
  return p.op == Op::kSlice && p.as<ir::SliceAttrs>().steps == Shape(in[0].rank(), 1);
}

/// With its starts as data, so that taking batch after batch from one array compiles once.
Array gather_slice(const ir::SliceAttrs& attrs, const Array& x) {
  const ir::AxisList axes = ir::range(0, x.rank());
  const Arrays starts = ir::each(attrs.starts, [](std::int64_t i) { return ir::constant(i64, i); });
  return ir::gather(x, starts, {.axes = axes, .sizes = attrs.sizes});
}

Arrays run_on_cpu(const Primitive& p, const Arrays& in, const Types& out) {
  if (!in.empty() && out.size() == 1) {
    if (std::optional<Array> result = run_fast(p, in, out[0])) return {*std::move(result)};
  }
  if (!p.bodies.empty() && is_heavy(p)) return run_compiled(p, in, out, Device::cpu());
  if (p.op == Op::kCond) return ir::inline_graph(chosen_branch(p, in[0]), ir::sublist(in, 1));
  return p.bodies.empty() ? interpret(p, in, out) : ir::inline_graph(*p.bodies[0], in);
}

/// Nothing is interpreted for a GPU: fetching the operands would make the host wait for it.
Arrays run_on_gpu(Device gpu, const Primitive& p, const Arrays& in, const Types& out) {
  if (p.op == Op::kReshape) {
    Array copy = ir::copy_to(ir::accelerator_for(gpu), in[0]);
    ir::Value::of(copy).type = out[0];
    return {copy};
  }
  if (is_dense_slice(p, in) && out[0].size() > 0) {
    return {gather_slice(p.as<ir::SliceAttrs>(), in[0])};
  }
  if (p.op == Op::kMap) {
    // Its code depends on the number of elements only.
    const Types flat = ir::each(in, [](const Array& x) { return Type{x.dtype(), {x.size()}}; });
    return launch(*compile(alone(p, flat), gpu), {}, in, out, {});
  }
  return run_compiled(p, in, out, gpu);
}

/// Always as a whole program, which the ranks can compare.
Arrays run_on_ranks(const Primitive& p, const Arrays& in, const Types& out, Device device) {
  CompileOptions options = compile_options();
  options.device = device;
  return launch(*executable_for(alone(p, ir::types_of(in)), {}, default_backend(), options), {}, in,
                out, {});
}

Arrays run_now(const Primitive& primitive, const Arrays& inputs, const Types& outputs) {
  const Device device = device_for(primitive, inputs, outputs);
  if (!ir::transports_in(primitive).empty())
    return ir::all_moved_to(device, run_on_ranks(primitive, inputs, outputs, device));
  switch (default_backend()) {
    case Backend::kCompiled:
      return device.is_cuda() ? run_on_gpu(device, primitive, inputs, outputs)
                              : run_on_cpu(primitive, inputs, outputs);
    case Backend::kInterpreter:
      return ir::all_moved_to(device, interpret(primitive, inputs, outputs));
  }
  ir::unreachable("back end");
}

// Before any static object's constructor, which may use an Array.
[[gnu::constructor(101)]] void register_engine() {
  ir::engine = {.gpu = [](int index) -> ir::Accelerator& { return cuda::Gpu::at(index); },
                .run_now = run_now,
                .planned_scratch = planned_scratch};
}

}  // namespace
}  // namespace weft::runtime
