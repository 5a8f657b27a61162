// NVIDIA's shared libraries, found at run time, and calls into them that cannot go unchecked.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace weft::backends::cuda {

/// What each of those libraries returns: a C enum, in which 0 is success.
using Status = int;

/// Where to look for a library, in order: under CUDA_HOME or CUDA_PATH; and then for each soname,
/// on the loader's path, in /usr/local/cuda, and among the packages that pip gave any Python in
/// sight.
std::vector<std::string> places_of(std::span<const std::string> sonames);

/// Stays loaded for as long as the process lives.
class Library {
 public:
  /// Takes one of `sonames` that is loaded already, or else opens the first of their places. Throws
  /// Error, ending in `advice`, if there is none.
  Library(std::span<const std::string> sonames, const char* advice);
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  virtual ~Library() = default;

  /// Throws Error if the library is too old to have it.
  void* symbol(const char* name) const;
  /// Throws Error unless `status`, which the function named `call` returned, is success.
  void check(Status status, const char* call) const;

 private:
  virtual std::string describe(Status status) const = 0;

  void* handle_ = nullptr;
  std::string path_;
};

/// One exported function that returns a Status.
template <class... Args>
class Call {
 public:
  Call(const Library* library, const char* name)
      : library_(library),
        name_(name),
        function_(reinterpret_cast<Status (*)(Args...)>(library->symbol(name))) {}

  /// Throws Error if the call fails.
  void operator()(Args... args) const { check(attempt(args...)); }

  /// For a caller that can recover from some failures, and then checks the rest.
  [[nodiscard]] Status attempt(Args... args) const { return function_(args...); }
  void check(Status status) const {
    if (status != 0) library_->check(status, name_);
  }

 private:
  const Library* library_;
  const char* name_;
  Status (*function_)(Args...);
};

}  // namespace weft::backends::cuda
