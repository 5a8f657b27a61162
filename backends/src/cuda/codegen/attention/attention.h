#pragma once

// The composites "attention" and "attention_pullback" as kernels on tensor cores.

#include <string_view>
#include <vector>

#include "backends/src/cuda/codegen/kernel_source.h"
#include "backends/src/plan/launch_note.h"
#include "ir/src/core/graph.h"

namespace weft::backends::cuda {

/// A call, whose operands are the query, the key and the value, those that follow here, and for a
/// pullback the cotangent.
struct AttentionCall {
  /// There must be at least `kAttributes`.
  explicit AttentionCall(const Shape& attributes);
  static constexpr int kAttributes = 5;

  bool causal;
  int offset = -1, mask = -1, bias = -1;  // which operand each is, if any
  int cotangent = 3;
  double scale;
  std::vector<int> wanted;  // the operands whose cotangents a pullback gives
};

/// Whether there are kernels for the composite. It may come from stored text, so this checks all
/// that they rely on.
bool has_attention_kernels(const ir::Primitive& composite);

/// Gives each such pullback the half-precision cotangent that its kernels take, and has it return
/// those of the query, the key and the value.
ir::GraphPtr narrow_attention_pullbacks(const ir::GraphPtr& graph);

struct AttentionKernel {
  KernelSource source;
  LaunchNote note;
};

/// In the order in which they run. They may add a buffer to the plan.
std::vector<AttentionKernel> attention_kernels(const LibraryCall& call, Plan& plan);

/// The device code that they call.
std::string_view attention_library();

}  // namespace weft::backends::cuda
