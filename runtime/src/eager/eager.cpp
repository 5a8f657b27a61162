// Ops outside a trace.
//
// Compiling takes milliseconds and interpreting takes tens of nanoseconds an element, so small ops
// are interpreted, and large ones and loops are compiled as programs of one equation. Inexact
// elementwise ops are compiled at any size, so that sin(x) has the same bits with and without jit.
#include <algorithm>
#include <array>
#include <cstring>

#include "backends/src/cuda/gpu.h"
#include "backends/src/interpreter/interpreter.h"
#include "ir/src/array/device.h"
#include "ir/src/array/placement.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/build.h"
#include "runtime/src/caches/code_cache.h"
#include "runtime/src/jit/budget.h"
#include "runtime/src/jit/launch.h"
#include "runtime/src/settings/settings.h"

namespace weft::runtime {

using namespace backends;

namespace {

using ir::Arrays;
using ir::Op;
using ir::Primitive;
using ir::Types;

/// Up to here, interpreting an op costs a few percent of compiling it.
constexpr std::int64_t kMaxInterpretedElements = 4096;
/// The interpreter does about this many terms of a sum of products in the time of one element.
constexpr std::int64_t kTermsPerElement = 16;
/// Small elementwise ops run in blocks of this length, so that one program serves every size.
constexpr std::int64_t kBlockLength = 64;

bool is_large(std::int64_t elements) { return elements > kMaxInterpretedElements; }

bool is_heavy(const ir::Graph& graph);

/// Whether the primitive is worth compiling for the work that it does.
bool is_heavy(const Primitive& p, const Types& in, const Types& out) {
  switch (p.op) {
    case Op::kConstant:
    case Op::kReshape:  // one memcpy either way
    case Op::kCollective:
    case Op::kSelf:
    case Op::kEffect:
    case Op::kExtension: return false;
    case Op::kIota:
    case Op::kMap:
    case Op::kBroadcast:
    case Op::kTranspose:
    case Op::kSlice:
    case Op::kConcat:
    case Op::kArgsort:
    case Op::kGather: return is_large(out[0].size());
    case Op::kReduce: return is_large(in[0].size());
    case Op::kScatter: return is_large(in[1].size());
    case Op::kDot: {
      const Type terms{out[0].dtype, ir::pick(in[0].shape, p.as<ir::DotAttrs>().lhs_contract)};
      return is_large(std::max({in[0].size(), in[1].size(), out[0].size()})) ||
             is_large(out[0].size() * terms.size() / kTermsPerElement);
    }
    case Op::kScan:
    case Op::kWhile:
    case Op::kAssociativeScan: return true;
    case Op::kCond:
      return std::ranges::any_of(p.bodies, [](const auto& branch) { return is_heavy(*branch); });
    case Op::kCall:
    case Op::kComposite:
    case Op::kRemat:
    case Op::kCustom: return is_heavy(*p.bodies[0]);
  }
  ir::unreachable("op");
}

bool is_heavy(const ir::Graph& graph) {
  return std::ranges::any_of(graph.equations, [&](const ir::Equation& equation) {
    return is_heavy(equation, ir::pick(graph.types, equation.inputs),
                    ir::pick(graph.types, equation.outputs));
  });
}

ExecutablePtr compile_alone(const Primitive& p, const Types& in, Device device) {
  const ir::GraphPtr graph = ir::build_graph(in, [&](const Arrays& x) { return ir::bind(p, x); });
  CompileOptions options = compile_options();
  options.device = device;
  return executable_for(graph, {}, Backend::kCompiled, options);
}

Arrays run_compiled(const Primitive& p, const Arrays& in, const Types& out, Device device) {
  return launch(*compile_alone(p, ir::types_of(in), device), {}, in, out, {});
}

/// An elementwise op's code depends on the number of elements only.
ExecutablePtr compile_flat(const Primitive& p, const Arrays& in, std::int64_t length,
                           Device device) {
  return compile_alone(p, ir::each(in, [&](const Array& x) { return Type{x.dtype(), {length}}; }),
                       device);
}

Array map_in_blocks(const Primitive& p, const Arrays& in, const Type& type) {
  struct alignas(ir::Storage::kAlignment) Block {
    std::array<std::byte, kBlockLength * 2 * sizeof(double)> bytes{};  // room for c128
  };
  std::vector<Block> blocks(in.size() + 1);
  std::vector<std::byte*> buffers(blocks.size());
  std::ranges::transform(blocks, buffers.begin(), [](Block& block) { return block.bytes.data(); });

  const ExecutablePtr executable = compile_flat(p, in, kBlockLength, Device::cpu());
  Array result = ir::allocate(type);
  for (std::int64_t start = 0; start < type.size(); start += kBlockLength) {
    const std::int64_t length = std::min(kBlockLength, type.size() - start);
    for (std::size_t k = 0; k < in.size(); ++k) {
      const int width = ir::byte_width(in[k].dtype());
      std::memcpy(buffers[k], ir::data_of(in[k]) + start * width, length * width);
    }
    executable->run(buffers);
    const int width = ir::byte_width(type.dtype);
    std::memcpy(ir::data_of(result) + start * width, buffers.back(), length * width);
  }
  return result;
}

Arrays run_map(const Primitive& p, const Arrays& in, const Types& out) {
  const std::int64_t size = out[0].size();
  if (is_large(size)) return launch(*compile_flat(p, in, size, Device::cpu()), {}, in, out, {});
  const bool exact = ir::info(p.as<ir::MapAttrs>().op).exact && !ir::is_complex(in[0].dtype());
  return exact ? interpret(p, in, out) : Arrays{map_in_blocks(p, in, out[0])};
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
  if (p.op == Op::kMap) return run_map(p, in, out);
  if (is_heavy(p, ir::types_of(in), out)) {
    if (is_dense_slice(p, in)) return {gather_slice(p.as<ir::SliceAttrs>(), in[0])};
    return run_compiled(p, in, out, Device::cpu());
  }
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
  if (p.op == Op::kMap) return launch(*compile_flat(p, in, out[0].size(), gpu), {}, in, out, {});
  return run_compiled(p, in, out, gpu);
}

Arrays run_now(const Primitive& primitive, const Arrays& inputs, const Types& outputs) {
  const Device device = device_for(primitive, inputs, outputs);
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
