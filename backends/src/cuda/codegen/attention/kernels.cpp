// Each kernel is a few lines that give attention.cuh its constants, and say where each head lies.

#include <algorithm>
#include <bit>
#include <string>

#include "backends/src/cuda/codegen/attention/attention.h"
#include "backends/src/cuda/codegen/device_plan.h"
#include "backends/src/cuda/codegen/print_code.h"
#include "backends/src/plan/routines.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends::cuda {
namespace {

using ir::cat;

constexpr int kThreads = 128;
constexpr std::int64_t kSummaryBytes = 16;

enum class Pass : std::uint8_t { kForward, kPullQueries, kPullKeys };

/// An array as one matrix for each head. Strides are in bytes.
struct Matrices {
  const char* field;  // of Head
  Address start;
  Shape heads;  // along the leading axes, then the groups, then the heads of a group
  std::int64_t row = 0, column = 0;
  std::int64_t bytes = 0;
};

class Writer {
 public:
  explicit Writer(const LibraryCall& step)
      : details_(ArrayCall::of(step)),
        call_(details_.attributes),
        addresses_(ir::join(step.reads, step.writes)),
        query_(details_.operands[0]),
        key_(details_.operands[1]),
        t_(query_.rank() - 3),
        group_(query_.shape[t_ + 1] / key_.shape[t_ + 1]),
        lengths_(ir::join(ir::sublist(query_.shape, 0, t_), Shape{key_.shape[t_ + 1], group_})) {
    for (int axis = 0; axis <= t_ + 1; ++axis) {
      const bool is_shared = axis > t_ || (axis < t_ && key_.shape[axis] == 1);
      (is_shared ? sharing_ : separate_).push_back(axis);
    }
  }

  std::vector<AttentionKernel> run(Plan& plan) const {
    const Type& value = details_.operands[2];
    Type out = query_;
    out.shape.back() = value.shape.back();
    std::vector<Matrices> read = {rows("query", 0, query_), rows("key", 1, key_),
                                  rows("value", 2, value)};
    if (call_.mask >= 0) read.push_back(pairs("mask", call_.mask));
    if (call_.bias >= 0) read.push_back(pairs("bias", call_.bias));
    const int next = call_.cotangent;
    if (details_.name == "attention")
      return {kernel(Pass::kForward, read, {rows("out", next, out)})};

    read.push_back(rows("out", next, out));
    const Matrices summaries = new_summaries(plan);
    const auto slopes = [&](const char* field, int k) {
      return rows(field, next + 1 + k,
                  {query_.dtype == f16 ? f32 : bf16, details_.operands[k].shape});
    };
    return {kernel(Pass::kPullQueries, read, {slopes("d_query", 0), summaries}),
            kernel(Pass::kPullKeys, ir::join(read, std::vector{summaries}),
                   {slopes("d_key", 1), slopes("d_value", 2)})};
  }

 private:
  Matrices matrices(const char* field, int k, const Type& type, int heads, int row,
                    int column) const {
    const Shape strides = ir::each(details_.strides[k], [&](std::int64_t stride) {
      return stride * ir::byte_width(type.dtype);
    });
    const bool is_grouped = type.shape[heads] == query_.shape[t_ + 1];
    const std::int64_t head = strides[heads];
    return {field,
            addresses_[k],
            ir::join(ir::sublist(strides, 0, t_),
                     is_grouped ? Shape{head * group_, head} : Shape{head, 0}),
            strides[row],
            strides[column],
            ir::byte_width(type.dtype) *
                product(ir::filter(type.shape, ir::each(strides, [](auto s) { return s != 0; })))};
  }

  Matrices rows(const char* field, int k, const Type& type) const {
    return matrices(field, k, type, t_ + 1, t_, t_ + 2);
  }

  Matrices pairs(const char* field, int k) const {
    return matrices(field, k, details_.operands[k], t_, t_ + 1, t_ + 2);
  }

  Matrices new_summaries(Plan& plan) const {
    Matrices made{"summaries", {ir::count(plan.buffers)}, lengths_, kSummaryBytes};
    made.bytes = query_.shape[t_] * kSummaryBytes;
    for (int axis = t_ + 1; axis >= 0; --axis) {
      made.heads[axis] = made.bytes;
      made.bytes *= lengths_[axis];
    }
    plan.buffers.push_back({made.bytes});
    return made;
  }

  /// Where head `n` starts.
  std::string start_of(int parameter, const Shape& strides) const {
    std::string text = cat("p", parameter);
    std::int64_t inside = product(lengths_);
    for (const int axis : ir::join(separate_, sharing_)) {
      inside /= lengths_[axis];
      if (lengths_[axis] > 1 && axis < ir::count(strides) && strides[axis] != 0)
        text += cat(" + n / ", inside, " % ", lengths_[axis], " * ", strides[axis], "ll");
    }
    return text;
  }

  static bool is_aligned(const Matrices& x) {
    const Shape steps = ir::join(x.heads, x.start.strides, Shape{x.start.offset, x.row});
    return x.column == 2 &&
           std::ranges::all_of(steps, [](auto bytes) { return bytes % kBufferAlignment == 0; });
  }

  AttentionKernel kernel(Pass pass, const std::vector<Matrices>& read,
                         const std::vector<Matrices>& written) const {
    const std::vector<Matrices> all = ir::join(read, written);
    const std::int64_t depth = query_.shape.back(), value_depth = details_.operands[2].shape.back();
    const bool wide_results = pass != Pass::kForward && query_.dtype == f16;
    const bool aligned =
        depth % 8 == 0 && value_depth % 8 == 0 && std::ranges::all_of(all, [&](const Matrices& x) {
          const std::string_view field = x.field;
          return field == "mask" || field == "bias" || field == "summaries" ||
                 (wide_results && field.starts_with("d_")) || is_aligned(x);
        });
    // As much at once as leaves ptxas no spills.
    const bool is_deep = std::max(depth, value_depth) > 64;
    const bool is_plain = aligned && call_.mask < 0 && call_.bias < 0;
    const int tiles = pass == Pass::kForward && !is_deep && is_plain ? 2 : 1;
    const int step = (is_deep ? 32 : 64) / (pass == Pass::kForward || is_plain ? 1 : 2);
    const std::int64_t sharers = product(ir::pick(lengths_, sharing_));

    Lines body;
    body.open("struct P");
    const auto constant = [&](const char* name, std::int64_t value) {
      body.add(cat("enum { ", name, " = ", value, " };"));
    };
    const auto flag = [&](const char* name, bool value) { constant(name, value ? 1 : 0); };
    constant("kThreads", kThreads);
    constant("kTiles", tiles);
    constant("kStep", step);
    constant("kQueries", query_.shape[t_]);
    constant("kKeys", key_.shape[t_]);
    constant("kDepth", depth);
    constant("kValueDepth", value_depth);
    constant("kSharers", sharers);
    flag("kBf16", query_.dtype == bf16);
    flag("kAligned", aligned);
    flag("kWideResults", wide_results);
    flag("kCausal", call_.causal);
    flag("kMasked", call_.mask >= 0);
    flag("kBiased", call_.bias >= 0);
    body.close(";");
    const char* name = pass == Pass::kForward       ? "kForward"
                       : pass == Pass::kPullQueries ? "kPullQueries"
                                                    : "kPullKeys";
    body.open(cat("attend<P, ", name, ">(__uint_as_float(",
                  std::bit_cast<std::uint32_t>(static_cast<float>(call_.scale)), "u), [&](u32 n)"));
    body.add("Head head = {};");
    AttentionKernel made;
    std::vector<Address>& arguments = made.source.arguments;
    for (const Matrices& x : all) {
      body.add(cat("head.", x.field, " = {", start_of(ir::count(arguments), x.heads), ", ", x.row,
                   "ll, ", x.column, "ll};"));
      arguments.push_back(x.start);
    }
    if (call_.offset >= 0) {
      const Shape strides =
          ir::each(details_.strides[call_.offset], [](std::int64_t stride) { return 4 * stride; });
      body.add(cat("head.offset = clamped_offset(", start_of(ir::count(arguments), strides), ");"));
      arguments.push_back(addresses_[call_.offset]);
    }
    body.add("return head;");
    body.close(");");

    const bool owns_keys = pass == Pass::kPullKeys;
    made.source.body = body.text();
    made.source.restricted.resize(arguments.size());
    made.source.threads = kThreads;
    made.source.blocks = product(lengths_) / (owns_keys ? sharers : 1) *
                         ceil_div((owns_keys ? key_ : query_).shape[t_], kThreads / 2 * tiles);
    made.note.summary = cat(owns_keys ? key_ : query_, " attention on tensor cores",
                            pass == Pass::kForward ? ""
                            : owns_keys            ? ", pulled back to keys and values"
                                                   : ", pulled back to queries");
    for (const Matrices& x : read) made.note.work.bytes_read += x.bytes;
    for (const Matrices& x : written) made.note.work.bytes_written += x.bytes;
    return made;
  }

  ArrayCall details_;
  AttentionCall call_;
  std::vector<Address> addresses_;
  const Type &query_, &key_;
  int t_;  // the axis of positions
  std::int64_t group_;
  Shape lengths_;                // of the axes of Matrices::heads
  AxisList separate_, sharing_;  // those along which heads have their own keys, and the others
};

}  // namespace

std::vector<AttentionKernel> attention_kernels(const LibraryCall& call, Plan& plan) {
  return Writer(call).run(plan);
}

std::string_view attention_library() {
  return
#include "attention_library.inc"
      ;
}

}  // namespace weft::backends::cuda
