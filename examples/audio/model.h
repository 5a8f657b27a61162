// An autoregressive model of sound: it predicts each sample from those before it.
#pragma once

#include <weft/weft.h>

namespace audio {

namespace wf = weft;

struct Dense {
  wf::Array w, b;
};

/// A GRU over the last few samples, beside a linear filter of them. A plain struct of arrays is a
/// tree, so every transform takes it, and its gradient is another Model.
struct Model {
  Dense input, recurrent, output;
  wf::Array filter;
};

Model init_model(const wf::Array& key);

/// The mean squared error of the predictions over one clip. `dropout` is the share of the GRU's
/// state that each prediction goes without.
wf::Array clip_loss(const Model& model, const wf::Array& clip, const wf::Array& key,
                    double dropout);

/// Feeds the model its own predictions, with normal noise of variance `noise_power` added to each.
/// `signal_power` is the mean square of the sound that it was trained on.
wf::Array generate(const Model& model, const wf::Array& key, int length, double noise_power,
                   double signal_power);

}  // namespace audio
