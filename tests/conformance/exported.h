#pragma once

// Running a program as its users would deploy it: exported, and linked into a C program.

#include <weft/jit.h>

#include <string>
#include <vector>

#include "tests/support/files.h"

namespace weft::conformance {

class Exporter {
 public:
  /// For aarch64, under qemu; or for this processor. Throws Unavailable if the tools are missing.
  explicit Exporter(bool aarch64);

  std::vector<Array> run(const Program& program, const std::vector<Array>& inputs) const;

  /// Whether its results must have the bits of jit's.
  bool is_native() const { return !aarch64_; }

 private:
  bool shell(const std::string& command) const;

  bool aarch64_;
  std::string compiler_;
  test::TemporaryDirectory folder_;
};

std::string bytes_of(const Array& x);

}  // namespace weft::conformance
