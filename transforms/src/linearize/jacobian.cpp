#include "transforms/src/linearize/jacobian.h"

#include "ir/src/ops/ops.h"

#include <utility>

#include "ir/src/analysis/silence.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/origin.h"
#include "transforms/src/batch/chunks.h"
#include "transforms/src/batch/rules.h"
#include "transforms/src/linearize/linearize.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// Whether the axis that runs over unit vectors comes before an output's own axes, or after them.
enum class Basis : std::uint8_t { kFirst, kLast };

/// A linear map applied to each unit vector over all the elements of its inputs. A unit vector is
/// only ever a comparison with its number, so the basis is never stored.
class BasisImages {
 public:
  BasisImages(const Types& inputs, ArrayFn f, Basis place) : inputs_(inputs), place_(place) {
    for (const Type& type : inputs) starts_.push_back(std::exchange(total_, total_ + type.size()));
    image_ = ir::trace({{i64, {}}}, [&](const Arrays& hot) {
      return f(each(range(0, count(inputs)), [&](int i) { return unit_vector(i, hot[0]); }));
    });
    outputs_ = image_.graph->result_types();
  }

  /// A block for each input and, within that, each output.
  Arrays blocks(std::int64_t chunk_size) const {
    const Arrays flat = chunk_size < total_ ? in_chunks(chunk_size) : all_at_once();
    return each_block([&](int i, int j) {
      return ir::reshape(flat[i * count(outputs_) + j], shape_of(inputs_[i].shape, j));
    });
  }

 private:
  Array unit_vector(int i, const Array& hot) const {
    const Type& type = inputs_[i];
    if (!is_inexact(type.dtype)) return {};
    const DType narrow = total_ > INT32_MAX ? i64 : i32;  // twice as many fit in a vector
    const Array here = ir::iota(narrow, type.size()) == convert(hot - starts_[i], narrow);
    return ir::reshape(convert(here, type.dtype), type.shape);
  }

  int axis_in(int j) const { return place_ == Basis::kFirst ? 0 : outputs_[j].rank(); }

  Shape shape_of(const Shape& basis, int j) const {
    const Shape& own = outputs_[j].shape;
    return place_ == Basis::kFirst ? join(basis, own) : join(own, basis);
  }

  /// The shape in which a loop carries a block, for the reason given at `carried`.
  Shape matrix_of(std::int64_t vectors, int j) const {
    return carried({outputs_[j].dtype, shape_of({vectors}, j)},
                   place_ == Basis::kFirst ? 1 : axis_in(j))
        .shape;
  }

  Arrays each_block(absl::FunctionRef<Array(int i, int j)> block) const {
    Arrays all;
    for (int i = 0; i < count(inputs_); ++i) {
      for (int j = 0; j < count(outputs_); ++j) all.push_back(block(i, j));
    }
    return all;
  }

  LanesList captures() const {
    return each(image_.captures, [](const Array& x) { return Lanes{x}; });
  }

  Arrays all_at_once() const {
    const Batch all{total_};
    const LanesList out =
        inline_batched(all, image_.graph, join(captures(), LanesList{{ir::iota(i64, total_), 0}}));
    return each_block([&](int i, int j) {
      return slice_axis(all.at(out[j], axis_in(j)), axis_in(j), starts_[i], inputs_[i].size());
    });
  }

  /// A chunk may span several inputs. Each block takes the images that are its own, and drops the
  /// rest, so one loop fills them all.
  Arrays in_chunks(std::int64_t chunk_size) const {
    const Arrays zeros = each_block([&](int i, int j) {
      return filled({outputs_[j].dtype, matrix_of(inputs_[i].size(), j)}, 0);
    });
    return for_each_chunk(total_, chunk_size, zeros, [&](const Chunk& chunk, const Arrays& so_far) {
      const Arrays images = Batch{chunk.size}.at(chunk.run(image_.graph, captures()), 0);
      return each_block([&](int i, int j) {
        const Array& block = so_far[i * count(outputs_) + j];
        if (block.size() == 0 || !is_inexact(block.dtype())) return block;
        const IndexAttrs rows{.axes = {place_ == Basis::kFirst ? 0 : 1},
                              .sizes = matrix_of(1, j),
                              .drop = true,
                              .add = true};
        const OriginScope origin(Role::kOwnIndex);
        return ir::scatter(block, ir::reshape(images[j], inserted(rows.sizes, 0, chunk.size)),
                           {chunk.positions() - starts_[i]}, rows);
      });
    });
  }

  Types inputs_, outputs_;
  Basis place_;
  std::vector<std::int64_t> starts_;  // of each input's unit vectors
  std::int64_t total_ = 0;
  Traced image_;  // of the unit vector with a given number
};

}  // namespace

Arrays jacobian_by_columns(const GraphPtr& graph, const Arrays& in, const Mask& wrt,
                           std::int64_t chunk_size) {
  const Types varied = filter(types_of(in), wrt);
  const Types results = graph->result_types();
  inline_graph(*graph, in);  // for its effects, which happen once and not for each column
  const auto push_forward = [&](const Arrays& tangents) {
    const Duals out =
        call_jvp(Op::kCall, without_effects(graph), {in, spread(tangents, wrt)}, Purpose::kRun);
    return materialize(out.tangents, results);
  };
  const Arrays by_input = BasisImages(varied, push_forward, Basis::kLast).blocks(chunk_size);
  Arrays blocks;
  for (int j = 0; j < count(results); ++j) {
    for (int i = 0; i < count(varied); ++i) blocks.push_back(by_input[i * count(results) + j]);
  }
  return blocks;
}

Arrays jacobian_by_rows(const GraphPtr& graph, const Arrays& in, const Mask& wrt,
                        std::int64_t chunk_size) {
  const Types results = graph->result_types();
  for (const Type& type : results) {
    if (!ir::is_complex(type.dtype)) continue;
    fail("the function returns ", type, ".\n  Return its real and imaginary parts, or use jacfwd.");
  }
  const Linearization at(graph, in, wrt, Purpose::kTranspose);
  const auto pull_back = [&](const Arrays& cts) { return at.pull_back(cts); };
  return BasisImages(results, pull_back, Basis::kFirst).blocks(chunk_size);
}

}  // namespace weft::transforms
