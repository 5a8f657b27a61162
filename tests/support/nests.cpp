#include "tests/support/nests.h"

#include <weft/weft.h>

#include <cmath>
#include <functional>
#include <utility>

#include "tests/support/programs.h"

namespace weft::test {
namespace {

constexpr int kOutermostCount = 3;
constexpr std::int64_t kCheckpointSteps = 4;

/// The carry, as the nearest view around shows it.
struct Form {
  std::int64_t rows, width;
  Layer view = Layer::kScan;  // or any other layer that is no view

  Array from_rows(const Array& x) const {
    if (view == Layer::kRavel) return ravel(x);
    if (view == Layer::kTranspose) return transpose(x);
    if (view == Layer::kFlip) return flip(x, 0);
    return view == Layer::kRavelOfTranspose ? ravel(transpose(x)) : x;
  }

  Array to_rows(const Array& x) const {
    if (view == Layer::kRavel) return x.reshape({rows, width});
    return view == Layer::kRavelOfTranspose ? transpose(x.reshape({width, rows})) : from_rows(x);
  }

  Array read(const Array& x, const Array& i) const {
    if (view == Layer::kRavel) return dynamic_slice(x, {i * width}, {width});
    if (view == Layer::kTranspose) return ravel(dynamic_slice(x, {0, i}, {width, 1}));
    if (view == Layer::kFlip) return x[rows - 1 - i];
    return view == Layer::kRavelOfTranspose ? x[arange(width) * rows + i] : x[i];
  }

  Array write(const Array& x, const Array& i, const Array& row) const {
    if (view == Layer::kRavel) return dynamic_update_slice(x, row, {i * width});
    if (view == Layer::kTranspose) return dynamic_update_slice(x, row.reshape({width, 1}), {0, i});
    if (view == Layer::kFlip) return set_at(x, {rows - 1 - i}, row);
    return set_at(x, {view == Layer::kRavelOfTranspose ? arange(width) * rows + i : i}, row);
  }
};

/// Applies the layers from one on. A state is the carry, x, the row's number and the lane.
class Traced {
 public:
  Traced(const Nest& nest, int depth, Form form) : nest_(nest), depth_(depth), form_(form) {}

  Array operator()(const Arrays& s) const {
    const Array &carry = s[0], &x = s[1], &i = s[2], &lane = s[3];
    if (std::cmp_equal(depth_, nest_.layers.size())) {
      return form_.write(carry, i, sin(form_.read(carry, i - 1) * x + form_.read(carry, i)));
    }
    const Traced inner(nest_, depth_ + 1, form_);
    const Flat flat = [inner](const Arrays& own) { return Arrays{inner(own)}; };
    const Flat on_carry = [&](const Arrays& own) { return flat({own[0], x, i, lane}); };
    const auto step = [&](const Array& j, const Array& own) {
      return inner({own, x, depth_ == 0 ? j : i, lane});
    };
    const std::int64_t end = depth_ == 0 ? nest_.rows : 3;
    const Array sway = i + lane + depth_;
    const Layer layer = nest_.layers[depth_];
    switch (layer) {
      case Layer::kScan: return fori_loop(1, end, step, carry);
      case Layer::kWhile: return fori_loop(1, end - sway % 3, step, carry);
      case Layer::kCheckpoints:
        return fori_loop(1, end, step, carry, {.checkpoint = Checkpoint::every(kCheckpointSteps)});
      case Layer::kReadingWhile: {
        const auto read = [&](const Array& j, const Array& h) {
          return sin(form_.read(carry, i - j) + h);
        };
        return inner({carry, fori_loop(0, sway % 3, read, x), i, lane});
      }
      case Layer::kCond:
        return cond(
            sway % 4 != 0, on_carry, [](const Arrays& own) { return own; }, Arrays{carry})[0];
      case Layer::kAliasingCond:
        return cond(
            sway % 4 == 0, [&](const Arrays&) { return Arrays{carry}; },
            [&](const Arrays& own) { return on_carry({form_.from_rows(own[0])}); },
            Arrays{form_.to_rows(carry)})[0];
      case Layer::kRemat: return remat(flat)(s)[0];
      case Layer::kJit: return jit(flat)(s)[0];
      case Layer::kCustom: {
        const auto rule = [&](const Arrays& at, const Arrays& along) {
          const Flat f = [&](const Arrays& own) { return flat({own[0], own[1], at[2], at[3]}); };
          return jvp(f, Arrays{at[0], at[1]}, Arrays{along[0], along[1]});
        };
        return custom_jvp(flat, rule)(s)[0];
      }
      case Layer::kVmap: return form_.from_rows(by_halves(form_.to_rows(carry), x, i, lane));
      case Layer::kRavel:
      case Layer::kTranspose:
      case Layer::kFlip:
      case Layer::kRavelOfTranspose: break;
    }
    const Form viewed{form_.rows, form_.width, layer};
    const Array there = viewed.from_rows(form_.to_rows(carry));
    return form_.from_rows(viewed.to_rows(Traced(nest_, depth_ + 1, viewed)({there, x, i, lane})));
  }

 private:
  Array by_halves(const Array& rows, const Array& x, const Array& i, const Array& lane) const {
    const std::int64_t parts = form_.width % 2 == 0 ? 2 : 1;
    const Traced inner(nest_, depth_ + 1, {form_.rows, form_.width / parts});
    const Flat half = [&](const Arrays& own) { return Arrays{inner({own[0], own[1], i, lane})}; };
    const Arrays halves = {rows.reshape({form_.rows, parts, -1}), x.reshape({parts, -1})};
    return vmap(half, {.in_axes = {1, 0}, .out_axes = {1}})(halves)[0].reshape(rows.shape());
  }

  const Nest& nest_;
  int depth_;
  Form form_;
};

Jet operator+(const Jet& a, const Jet& b) { return {a[0] + b[0], a[1] + b[1], a[2] + b[2]}; }

Jet operator*(const Jet& a, const Jet& b) {
  return {a[0] * b[0], a[1] * b[0] + a[0] * b[1], a[2] * b[0] + 2 * a[1] * b[1] + a[0] * b[2]};
}

Jet sine(const Jet& a) {
  const double s = std::sin(a[0]);
  const double c = std::cos(a[0]);
  return {s, c * a[1], c * a[2] - s * a[1] * a[1]};
}

void unroll(const Nest& nest, int depth, std::vector<Jet>& carry, Jet x, int i, int lane) {
  if (std::cmp_equal(depth, nest.layers.size())) {
    carry[i] = sine(carry[i - 1] * x + carry[i]);
    return;
  }
  const Layer layer = nest.layers[depth];
  const int sway = i + lane + depth;
  int end = 2;
  if (layer == Layer::kScan || layer == Layer::kWhile || layer == Layer::kCheckpoints) {
    end = (depth == 0 ? static_cast<int>(nest.rows) : 3) - (layer == Layer::kWhile ? sway % 3 : 0);
  }
  if ((layer == Layer::kCond || layer == Layer::kAliasingCond) && sway % 4 == 0) return;
  for (int j = 0; layer == Layer::kReadingWhile && j < sway % 3; ++j) x = sine(carry[i - j] + x);
  for (int j = 1; j < end; ++j) unroll(nest, depth + 1, carry, x, depth == 0 ? j : i, lane);
}

}  // namespace

Array Nest::operator()(const Array& x, const Array& lane) const {
  const Array carry = full({rows, x.size()}, 0.5, x.dtype());
  return sum(Traced(*this, 0, {rows, x.size()})({carry, x, zeros({}, i32), lane}));
}

Jet Nest::unrolled(double x, int lane) const {
  std::vector<Jet> carry(rows, {0.5, 0, 0});
  unroll(*this, 0, carry, {x, 1, 0}, 0, lane);
  Jet total{};
  for (const Jet& element : carry) total = total + element;
  return total;
}

std::string Nest::name() const {
  constexpr std::array<const char*, kLayerCount> kNames = {
      "scan", "while",  "checkpoints", "reading_while", "cond", "aliasing_cond",     "remat", "jit",
      "vmap", "custom", "ravel",       "transpose",     "flip", "ravel_of_transpose"};
  std::string text;
  for (const Layer layer : layers) text += std::string(" ") + kNames[static_cast<int>(layer)];
  return text.substr(1);
}

std::vector<Layer> nesting(int depth, std::int64_t number) {
  std::vector<Layer> layers = {static_cast<Layer>(number % kOutermostCount)};
  for (number /= kOutermostCount; depth > 0; --depth, number /= kLayerCount) {
    layers.push_back(static_cast<Layer>(number % kLayerCount));
  }
  return layers;
}

std::int64_t count_nestings(int depth) {
  return depth == 0 ? kOutermostCount : kLayerCount * count_nestings(depth - 1);
}

}  // namespace weft::test
