// Fits a Model to a recording.
#pragma once

#include <vector>

#include "model.h"

namespace audio {

struct TrainOptions {
  int steps;
  int batch;  ///< Clips in each step.
  int clip;   ///< Samples in each clip; the recording has at least as many.
};

/// Both losses are measured without dropout, on the same clips, spread evenly over the recording.
struct Trained {
  Model model;
  double first_loss;
  double last_loss;
};

/// Prints its progress to standard output.
Trained train(const std::vector<float>& samples, const wf::Array& key, const TrainOptions& options);

}  // namespace audio
