#include "recording.h"

#include <sndfile.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>
#include <memory>
#include <numbers>
#include <numeric>
#include <stdexcept>

namespace audio {
namespace {

namespace fs = std::filesystem;

/// Nearly six minutes at 48 kHz. It bounds memory, and so small a model needs no more.
constexpr std::size_t kMaxSamples = std::size_t{1} << 24;

using SoundFile = std::unique_ptr<SNDFILE, int (*)(SNDFILE*)>;

[[noreturn]] void reject(const fs::path& path, const std::string& reason) {
  throw std::runtime_error(path.string() + ": " + reason);
}

/// The path is made absolute because libsndfile takes "-" for a standard stream.
SoundFile open(const fs::path& path, int mode, SF_INFO& info) {
  return {sf_open(fs::absolute(path).c_str(), mode, &info), sf_close};
}

/// Finds the mistakes that libsndfile would report as an unknown format.
void check_readable(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) reject(path, "cannot be read: " + error.message());
  if (fs::is_directory(status)) reject(path, "is a directory, not an audio file");
  if (fs::is_regular_file(status) && fs::file_size(path) == 0) reject(path, "is empty");
}

/// Reads until the data ends, as a damaged header may promise any length.
std::vector<double> read_mixed(SNDFILE* file, int channels) {
  constexpr sf_count_t kBlockFrames = 1024;
  std::vector<double> block(kBlockFrames * channels);
  std::vector<double> mixed;
  while (mixed.size() < kMaxSamples) {
    const sf_count_t frames = sf_readf_double(file, block.data(), kBlockFrames);
    if (frames <= 0) break;
    for (sf_count_t frame = 0; frame < frames; ++frame) {
      double sample = 0;
      for (int c = 0; c < channels; ++c) sample += block[frame * channels + c] / channels;
      mixed.push_back(sample);
    }
  }
  return mixed;
}

template <class T>
T peak(const std::vector<T>& samples) {
  const auto [low, high] = std::ranges::minmax(samples);
  return std::max(-low, high);
}

/// Shifts and scales to mean 0 and variance 1. The samples must not all be equal.
std::vector<float> standardize(std::vector<double> samples) {
  const auto count = static_cast<double>(samples.size());
  // A floating-point file may have any scale, at which the sums could overflow or underflow.
  const double scale = peak(samples);
  for (double& sample : samples) sample /= scale;
  const double mean = std::accumulate(samples.begin(), samples.end(), 0.0) / count;
  for (double& sample : samples) sample -= mean;
  const double deviation =
      std::sqrt(std::inner_product(samples.begin(), samples.end(), samples.begin(), 0.0) / count);
  for (double& sample : samples) sample /= deviation;
  return {samples.begin(), samples.end()};
}

}  // namespace

Recording read_recording(const fs::path& path, int min_samples) {
  check_readable(path);
  SF_INFO info{};
  const SoundFile file = open(path, SFM_READ, info);
  if (!file) reject(path, std::string("cannot be read as audio: ") + sf_strerror(nullptr));

  std::vector<double> samples = read_mixed(file.get(), info.channels);
  const std::string count = std::to_string(samples.size());
  if (std::ssize(samples) < min_samples) {
    reject(path, "is too short: it has " + count + " samples, and a clip needs " +
                     std::to_string(min_samples));
  }
  if (!std::ranges::all_of(samples, [](double sample) { return std::isfinite(sample); })) {
    reject(path, "holds samples that are NaN or infinite");
  }
  if (std::ranges::min(samples) == std::ranges::max(samples)) {
    reject(path, info.channels == 1 ? "is silent" : "is silent once its channels are mixed");
  }

  std::string caveat;
  if (std::ssize(samples) < info.frames) {
    caveat = samples.size() >= kMaxSamples ? "the file is long" : "the file is cut short";
    caveat += ", so only its first " + count + " samples are used";
  }
  return {standardize(std::move(samples)), info.samplerate, caveat};
}

Recording synthesize_recording(int min_samples) {
  constexpr int kRate = 16'000;
  constexpr int kNoteSamples = kRate / 4;
  constexpr std::array kSemitones = {0, 4, 7, 12, 9, 5, 7, 2};
  std::vector<double> samples(std::max(min_samples, 4 * kRate));
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const double pitch = 220 * std::exp2(kSemitones[i / kNoteSamples % kSemitones.size()] / 12.0);
    const double time = static_cast<double>(i % kNoteSamples) / kRate;
    for (int harmonic = 1; harmonic <= 4; ++harmonic) {
      const double loudness = std::exp(-6 * harmonic * time) / harmonic;
      samples[i] += loudness * std::sin(2 * std::numbers::pi * harmonic * pitch * time);
    }
  }
  return {standardize(std::move(samples)), kRate, ""};
}

void check_writable(const fs::path& path) {
  std::error_code ignored;
  const bool existed = fs::exists(fs::symlink_status(path, ignored));
  if (!std::ofstream(path, std::ios::app)) {
    reject(path, std::string("cannot be written: ") + std::strerror(errno));
  }
  if (!existed) fs::remove(path, ignored);
}

void write_wav(const fs::path& path, std::vector<float> samples, int rate) {
  if (const float loudest = peak(samples); loudest > 0) {
    for (float& sample : samples) sample = 0.9F * (sample / loudest);
  }
  SF_INFO info{.samplerate = rate, .channels = 1, .format = SF_FORMAT_WAV | SF_FORMAT_PCM_16};
  const SoundFile file = open(path, SFM_WRITE, info);
  const sf_count_t count = std::ssize(samples);
  if (!file || sf_writef_float(file.get(), samples.data(), count) != count) {
    reject(path, std::string("cannot be written: ") + sf_strerror(file.get()));
  }
}

}  // namespace audio
