#pragma once

// The instructions that kernels give as inline PTX. Each is read from its text, so a mistake in
// the order of its operands shows here as it would on a card.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "block.h"

namespace weft::emulator {

/// As in kernel_prelude.cuh.
struct PtxOperand {
  void* at;
  std::size_t bytes;
};

/// One launch's.
class Ptx {
 public:
  /// These check an access by the running thread, and give where it lies.
  struct Memory {
    std::function<const std::byte*(const void* at, std::size_t bytes)> global;
    std::function<std::byte*(std::uint32_t address, std::size_t bytes, bool writes)> shared;
  };

  Ptx(Block& block, Memory memory) : block_(block), memory_(std::move(memory)) {}

  void execute(const char* text, std::span<const PtxOperand> operands);

  /// For the end of a thread.
  void check_nothing_is_pending() const;

 private:
  /// An operand of the statement, or a number.
  struct Argument {
    int operand = -1;
    std::uint32_t number = 0;
  };
  struct Decoded {
    std::string name;
    std::vector<Argument> arguments;
  };
  struct Copy {
    std::uint32_t to;
    std::array<std::byte, 16> bytes;
  };
  using Values = std::vector<std::uint64_t>;

  static Decoded decode(const std::string& text);
  /// Each replaces its first arguments with its results, and returns how many there are.
  int run(const std::string& name, Values& x);
  int start_copy(const Values& x);
  int load_matrices(Values& x, bool transposed);
  int multiply(Values& x, bool is_bf16);

  Block& block_;
  Memory memory_;
  std::map<const char*, Decoded> decoded_;
  std::map<int, std::vector<Copy>> pending_;  // by thread; a copy lands only when it is waited for
};

}  // namespace weft::emulator
