// GPT-2. The fields have the names that its published checkpoint gives them.
#pragma once

#include <weft/weft.h>

#include <cstdint>
#include <functional>
#include <optional>

namespace gpt2 {

namespace wf = weft;
using wf::Array;

struct Config {
  std::int64_t vocabulary = 0, context = 0, width = 0, heads = 0, layers = 0;
  std::optional<std::int64_t> inner = std::nullopt;  // the MLP's width, if not four times the other
  double epsilon = 1e-5;
  bool reads_bytes = false;  // its first 256 tokens are the bytes, and it has no tokenizer
};

/// A dense layer or a layer norm.
struct Affine {
  Array weight, bias;
};

struct Attention {
  Affine c_attn, c_proj;
};

struct Mlp {
  Affine c_fc, c_proj;
};

struct Block {
  Affine ln_1;
  Attention attn;
  Affine ln_2;
  Mlp mlp;
};

struct Table {
  Array weight;
};

template <class Blocks>
struct Weights {
  Table wte, wpe;  // for tokens, in and out; and for positions
  Blocks h;
  Affine ln_f;
};

/// Each array of `h` has the layers along a first axis, for `scan` to run over.
using Model = Weights<Block>;

Model init_model(const Config& config, const Array& key);

/// From queries, keys and values, each [..., time, heads, depth], to what the queries read.
using Attend = std::function<Array(const Array&, const Array&, const Array&)>;

// Activations are [..., time, width], in f32. Products are in the dtype of their weights.

Array embed(const Model& model, const Array& tokens, const Array& positions);
Array apply_block(const Config& config, const Block& block, Array x, const Attend& attend);
Array logits_of(const Config& config, const Model& model, const Array& x);

}  // namespace gpt2
