// How the emulator says no.
#pragma once

#include <stdexcept>
#include <string>

namespace weft::emulator {

/// CUresult.
enum class Status : int {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNotInitialized = 3,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kInvalidImage = 200,
  kInvalidContext = 201,
  kNoBinaryForGpu = 209,
  kInvalidHandle = 400,
  kNotFound = 500,
  kIllegalAddress = 700,
  kMisalignedAddress = 716,
  kLaunchFailed = 719,
  kNotSupported = 801,
};

/// Thrown inside the emulator, and turned into a return code at its edge.
struct Refusal : std::runtime_error {
  Refusal(Status status, const std::string& why) : std::runtime_error(why), status(status) {}

  Status status;
};

inline void require(bool holds, Status status, const char* otherwise) {
  if (!holds) throw Refusal(status, otherwise);
}

}  // namespace weft::emulator
