#include <absl/flags/marshalling.h>
#include <absl/flags/reflection.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <system_error>

#include "common/program.h"
#include "common/progress.h"
#include "gpt2/commands.h"
#include "gpt2/job.h"
#include "gpt2/tale.h"
#include "gpt2/train.h"

ABSL_FLAG(int, steps, 400, "train: optimiser steps in the whole run");
ABSL_FLAG(int, batch, 16, "train: sequences in a batch");
ABSL_FLAG(int, accumulate, 1, "train: batches whose gradients make one step");
ABSL_FLAG(int, context, 64, "train: tokens in a sequence");
ABSL_FLAG(double, rate, 0, "train: peak learning rate; 0 is 2e-3, or 5e-5 to fine-tune");
ABSL_FLAG(bool, bf16, false, "train: compute products in bfloat16; weights stay in f32");
ABSL_FLAG(bool, remat, true, "train: save only each layer's products, and recompute the rest");
ABSL_FLAG(int, layers, 4, "train: layers of a new model");
ABSL_FLAG(int, width, 128, "train: width of a new model");
ABSL_FLAG(int, heads, 4, "train: attention heads of a new model");
ABSL_FLAG(int, vocabulary, 256, "train: tokens of a new model; the first 256 are the bytes");
ABSL_FLAG(std::string, save, "", "train: a new folder for the model and the state of the run");
ABSL_FLAG(int, save_every, 100, "train: steps between saves");
ABSL_FLAG(std::string, resume, "", "train: go on with the run in this folder, and save there");
ABSL_FLAG(int, stop_after, 0, "train: save and stop at this step, to resume later; 0 is never");

namespace gpt2 {
namespace {

using example::flag_within;

constexpr const char* kRunFile = "run.safetensors";

Recipe recipe_from_flags() {
  const double rate = flag_within(FLAGS_rate, 0, 1);
  return {.steps = flag_within(FLAGS_steps, 1, 100'000'000),
          .batch = flag_within(FLAGS_batch, 1, 1 << 16),
          .context = flag_within(FLAGS_context, 1, 1 << 20),
          .accumulate = flag_within(FLAGS_accumulate, 1, 1 << 16),
          .rate = rate > 0                               ? rate
                  : absl::GetFlag(FLAGS_weights).empty() ? 2e-3
                                                         : 5e-5,
          .bf16 = absl::GetFlag(FLAGS_bf16),
          .remat = absl::GetFlag(FLAGS_remat),
          .seed = absl::GetFlag(FLAGS_seed)};
}

int last_step(const Recipe& recipe) {
  const int stop_after = flag_within(FLAGS_stop_after, 0, 100'000'000);
  const auto steps = static_cast<int>(recipe.steps);
  return stop_after > 0 ? std::min(stop_after, steps) : steps;
}

Config config_from_flags(const Recipe& recipe) {
  const Config config{.vocabulary = flag_within(FLAGS_vocabulary, 256, 1 << 20),
                      .context = recipe.context,
                      .width = flag_within(FLAGS_width, 1, 1 << 16),
                      .heads = flag_within(FLAGS_heads, 1, 1 << 16),
                      .layers = flag_within(FLAGS_layers, 1, 1000),
                      .reads_bytes = true};
  check_config(config);
  return config;
}

/// A saved model has its own sizes, which flags may only repeat.
void check_size_flags(const Config& config) {
  const auto check = [](const absl::Flag<int>& flag, std::int64_t size) {
    if (!example::was_given(absl::GetFlagReflectionHandle(flag))) return;
    if (absl::GetFlag(flag) == size) return;
    throw std::runtime_error(example::spelling(flag.Name()) + " is for a new model; this one has " +
                             std::to_string(size));
  };
  check(FLAGS_layers, config.layers);
  check(FLAGS_width, config.width);
  check(FLAGS_heads, config.heads);
  check(FLAGS_vocabulary, config.vocabulary);
}

void check_context(const Recipe& recipe, const Config& config, const Tokens& text) {
  const std::string flag = "--context " + std::to_string(recipe.context);
  if (recipe.context > config.context) {
    throw std::runtime_error(flag + " must be at most the model's " +
                             std::to_string(config.context));
  }
  if (recipe.context >= std::ssize(text)) {
    throw std::runtime_error(flag + " must be below the text's " + std::to_string(text.size()) +
                             " tokens");
  }
}

/// What a resumed run takes from its beginning: flags by their names, and the text's checksum.
wf::Metadata describe(const Recipe& recipe, const Tokens& text) {
  const auto mix = [](std::uint64_t hash, int token) { return hash * 1'000'003 + token; };
  return {
      {"steps", absl::UnparseFlag(recipe.steps)},
      {"batch", absl::UnparseFlag(recipe.batch)},
      {"context", absl::UnparseFlag(recipe.context)},
      {"accumulate", absl::UnparseFlag(recipe.accumulate)},
      {"rate", absl::UnparseFlag(recipe.rate)},
      {"bf16", absl::UnparseFlag(recipe.bf16)},
      {"remat", absl::UnparseFlag(recipe.remat)},
      {"seed", absl::UnparseFlag(recipe.seed)},
      {"text", std::to_string(std::accumulate(text.begin(), text.end(), std::uint64_t{1}, mix))}};
}

/// Flags that are left out take the values that the run was saved with.
void restore_flags(const Path& folder) {
  const wf::Metadata saved = wf::load_safetensors_metadata(folder / kRunFile, {});
  for (const auto& [name, unused] : describe({}, {})) {
    absl::CommandLineFlag* const flag = absl::FindCommandLineFlag(name);
    if (flag == nullptr || example::was_given(*flag)) continue;
    std::string error;
    if (!saved.contains(name) || !flag->ParseFrom(saved.at(name), &error)) {
      throw std::runtime_error((folder / kRunFile).string() + " does not record --" + name);
    }
  }
}

Run load_run(const Path& folder, const Config& config, const Recipe& recipe, const Tokens& text) {
  wf::Metadata saved = wf::load_safetensors_metadata(folder / kRunFile, {});
  const std::string subject = "the run in " + folder.string();
  for (const auto& [name, value] : describe(recipe, text)) {
    if (saved[name] == value || name == "steps" || name == "remat") continue;
    if (name == "text") throw std::runtime_error(subject + " began on another text");
    std::ostringstream message;
    message << subject << " began with --" << name << ' ' << saved[name] << ", not " << value;
    throw std::runtime_error(message.str());
  }
  const Run run = wf::load_safetensors(folder / kRunFile, Run{}, {}, wf::FileAccess::kCopy, {});
  check_model(run.adam.params, config, folder / kRunFile);
  const int done = run.adam.count.item<int>();
  if (done >= last_step(recipe)) {
    throw std::runtime_error(subject + " is at step " + std::to_string(done) +
                             " already; to go on, raise " +
                             (done >= recipe.steps ? "--steps" : "--stop-after"));
  }
  return wf::to_device(run, wf::default_device());
}

/// Makes the folder before any training, so that one that cannot be written costs nothing.
void prepare_folder(const Path& folder, const Path& source, const Config& config) {
  if (exists(weights_file(folder)) || exists(folder / kRunFile)) {
    throw std::runtime_error(folder.string() +
                             " holds a model already: --resume it, or --save elsewhere");
  }
  std::error_code error;
  create_directories(folder, error);
  if (error) throw std::runtime_error("cannot make " + folder.string() + ": " + error.message());
  save_config(folder, config);
  if (config.reads_bytes) return;
  for (const std::string& name : tokenizer_files_in(source)) {
    copy_file(source / name, folder / name, std::filesystem::copy_options::overwrite_existing);
  }
}

void check_finite(const std::string& what, double value) {
  if (!std::isfinite(value)) throw std::runtime_error(what + " is no longer finite; lower --rate");
}

/// Each rank reads its own files. If those differed, the copies of the model would drift apart.
void check_all_start_alike(const wf::Ranks& ranks, const Run& run, const Array& text) {
  if (ranks.size() == 1) return;
  const auto agree = [](const Run& r, const Array& t) {
    Array checksum = wf::zeros({}, wf::u32);
    for (const Array& x : wf::tree::leaves(std::pair{r, t}))
      checksum = checksum + wf::sum(wf::bitcast(wf::ravel(x), wf::u32) *
                                    (2 * wf::arange(x.size(), wf::u32) + 1));
    return wf::pmax(checksum, "ranks") == wf::pmin(checksum, "ranks");
  };
  if (!wf::on_ranks(agree, ranks, "ranks")(run, text).item<bool>())
    throw std::runtime_error("the ranks have read different texts or weights");
}

/// Only the first rank prints and saves.
Run train(const Config& config, const Recipe& recipe, Run run, const Tokens& tokens,
          const Path& folder, const wf::Ranks& ranks) {
  const int save_every = flag_within(FLAGS_save_every, 1, 100'000'000);
  const int end = last_step(recipe);
  const int done = run.adam.count.item<int>();

  const Array text = wf::array(tokens);
  check_all_start_alike(ranks, run, text);
  const auto step =
      wf::jit([&](const Run& r, const Array& t) { return train_step(config, recipe, r, t, ranks); },
              {.donate = {0}});
  step.compile(run, text);
  example::Progress progress(static_cast<int>(recipe.steps),
                             static_cast<double>(recipe.accumulate * recipe.batch * recipe.context),
                             "tokens", done);
  for (int count = done + 1; count <= end; ++count) {
    run = step(run, text);
    const auto loss = run.last_loss.item<double>();
    if (ranks.rank() != 0) continue;
    check_finite("the loss", loss);
    progress.step(loss);
    if (folder.empty() || (count % save_every != 0 && count < end)) continue;
    // The loss is from before the update, which must not spoil the last good save.
    check_finite("the weights' norm", wf::optim::global_norm(run.adam.params).item<double>());
    save_model(folder, config, run.adam.params);
    wf::Metadata metadata = describe(recipe, tokens);
    metadata.merge(metadata_for(config));
    wf::save_safetensors(folder / kRunFile, run, metadata, {});
  }
  return run;
}

}  // namespace

void train_command(const std::optional<Path>& file) {
  const wf::Ranks ranks = job_ranks();
  const bool shares_gpus = ranks.size() > 1 && wf::default_device().is_cuda();
  const wf::DeviceScope own_device(shares_gpus ? ranks.device() : wf::default_device());
  const Path resumed = absl::GetFlag(FLAGS_resume);
  if (!resumed.empty()) restore_flags(resumed);
  const Recipe recipe = recipe_from_flags();
  const Path source = resumed.empty() ? Path(absl::GetFlag(FLAGS_weights)) : resumed;
  const Path folder = absl::GetFlag(FLAGS_save).empty() ? resumed : Path(absl::GetFlag(FLAGS_save));
  for (const absl::Flag<int>* flag : {&FLAGS_stop_after, &FLAGS_save_every}) {
    if (folder.empty() && example::was_given(absl::GetFlagReflectionHandle(*flag))) {
      throw std::runtime_error(example::spelling(flag->Name()) + " needs --save FOLDER");
    }
  }
  const Config config = source.empty() ? config_from_flags(recipe) : load_config(source);
  check_size_flags(config);
  const Tokens tokens =
      encode_for(config, tokenizer_for(source, config), file ? read_file(*file) : kTale);
  check_context(recipe, config, tokens);

  const auto begin = [&] {
    if (!resumed.empty()) return load_run(resumed, config, recipe, tokens);
    if (!source.empty()) return start_run(load_model(source, config));
    return wf::jit([&] { return start_run(init_model(config, wf::random::key(recipe.seed))); })();
  };
  Run run = begin();
  const bool goes_on_in_place = !resumed.empty() && exists(folder) && equivalent(folder, resumed);
  if (ranks.rank() == 0 && !folder.empty() && !goes_on_in_place)
    prepare_folder(folder, source, config);
  run = train(config, recipe, std::move(run), tokens, folder, ranks);
  if (ranks.rank() == 0)
    std::printf("loss %.4f -> %.4f\n", run.first_loss.item<double>(), run.last_loss.item<double>());
}

}  // namespace gpt2
