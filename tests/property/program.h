// Random programs.
//
// A program is a pure function of its recipe. It makes its own arguments as it goes, by capturing
// random arrays, and every decision depends on seeds and types alone. So a body may be traced any
// number of times, and the same program can be spelled in several ways.
//
// Note [Sharp comparisons]
//
// A program has one rounded dtype, f32 or f64, and nothing of another dtype is computed from it.
// All else is exact: integers, keys, and small whole numbers in the half and complex types. Indices
// and predicates are exact, so a difference in rounding never sends two runs down different paths.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "ir/src/trace/trace.h"

namespace weft::test::property {

enum class Family : std::uint8_t {
  kMixed,         ///< Everything, on small arrays, under any stack of transforms.
  kUpdates,       ///< Views and updates of a few like arrays, carried through loops and branches.
  kRecurrences,   ///< Long scans with thin products, keys and accumulators, for loop fission.
  kBatchedLoops,  ///< Loops over a batch, and their gradients, for tiles and partial sums.
  kLayers,        ///< Norms, softmax, attention and products over many rows, and their gradients.
  kScience,       ///< Factorisations, FFTs and special functions, under transforms.
  kLarge,         ///< A few ops on arrays that are large enough for threads and packed products.
};

/// Ways to write a program that must not change what it computes.
enum class Spelling : std::uint8_t {
  kUsual,
  kUnrolledScans,
  kLoopsForVmap,
  kPlainCalls,  ///< Without remat, jit and custom rules.
};

/// What shrinking puts in place of a statement's results.
enum class Cut : std::uint8_t { kArgument, kEarlierValue };

struct Recipe {
  Family family = Family::kMixed;
  std::uint64_t seed = 0;
  Spelling spelling = Spelling::kUsual;
  std::map<std::uint64_t, Cut> cuts = {};  // by statement
};

struct RandomProgram {
  ir::GraphPtr graph;
  ir::Arrays arguments;
  DType rounded = f64;
  std::vector<std::uint64_t> statements;  // that could be cut, each after those inside it
};

RandomProgram generate(const Recipe& recipe);

}  // namespace weft::test::property
