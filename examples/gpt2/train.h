// One step of training. It depends on nothing but its arguments, so a saved run resumes exactly.
#pragma once

#include <cstdint>

#include "gpt2/model.h"

namespace gpt2 {

struct Recipe {
  std::int64_t steps = 1;  // over which the rate warms up and decays
  std::int64_t batch = 1, context = 1;
  std::int64_t accumulate = 1;  // batches in a step
  double rate = 0;
  bool bf16 = false;
  bool remat = true;
  std::int64_t seed = 0;
};

struct Run {
  wf::optim::Adam<Model> adam;
  Array first_loss, last_loss;
};

Run start_run(const Model& model);

/// `text` is all the tokens, from which the step draws its batches. The ranks divide each batch,
/// and all get the same run.
Run train_step(const Config& config, const Recipe& recipe, const Run& run, const Array& text,
               const wf::Ranks& ranks = {});

}  // namespace gpt2
