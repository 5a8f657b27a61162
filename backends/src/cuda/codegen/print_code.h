// Kernel IR as CUDA C++.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backends/src/plan/kernel.h"

namespace weft::backends::cuda {

/// Source text, indented by its braces.
class Lines {
 public:
  explicit Lines(int depth = 1) : depth_(depth) {}

  void add(std::string_view line);
  /// Adds `header {`.
  void open(std::string_view header);
  /// Adds `}end`.
  void close(std::string_view end = "");

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  int depth_;
};

/// The types and functions that printed code uses.
std::string_view prelude();

/// `pointers` are the names of the code's pointers, each to bytes.
void print_code(const std::vector<Instruction>& code, const std::vector<std::string>& pointers,
                Lines& out);

}  // namespace weft::backends::cuda
