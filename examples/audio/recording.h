// Sound on the host: reading, synthesising and writing it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace audio {

/// One channel of sound, with mean 0 and variance 1.
struct Recording {
  std::vector<float> samples;
  int rate = 0;
  /// Why this is less than the whole file, if it is.
  std::string caveat;
};

/// Reads any file that libsndfile knows, and mixes its channels. Throws a one-line
/// std::runtime_error unless that gives at least `min_samples` finite samples that are not silence.
Recording read_recording(const std::filesystem::path& path, int min_samples);

/// A tune of plucked notes, at least `min_samples` long.
Recording synthesize_recording(int min_samples);

/// Throws if `write_wav` could not create the file. Leaves what is there untouched.
void check_writable(const std::filesystem::path& path);

/// Writes 16-bit samples, scaled so that the loudest nearly fills the range.
void write_wav(const std::filesystem::path& path, std::vector<float> samples, int rate);

}  // namespace audio
