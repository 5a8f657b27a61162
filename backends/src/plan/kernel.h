// The kernel IR: straight-line code, counted loops and conditionals over scalars and short vectors.
//
// A kernel is run once for each of `tasks` indices, in any order and concurrently: a task is a run
// of tiles for a CPU thread, and a block of threads on a GPU.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ir/src/core/dtype.h"

namespace weft::backends {

/// Values are bools, integers, f32 or f64; f16 and bf16 stand for their 16 raw bits, as an unsigned
/// integer. An operand of one lane is repeated to match wider ones.
enum class Opcode : std::uint8_t {
  kLiteral,    // the bits in `immediate`
  kTask,       // i64
  kThread,     // u32; on a GPU only, the number of this thread in its block
  kLaneIndex,  // 0, 1, ..., lanes - 1, in an integer dtype

  // Arithmetic is IEEE or wraps. Signedness comes from the operands' dtype.
  kAdd,
  kSub,
  kMul,
  kDiv,       // integers truncate; the divisor must not be 0, nor -1 under the lowest value
  kRem,       // integers only, with the dividend's sign; the same limits
  kMulAdd,    // floats; one rounding if the target has FMA, else two
  kPairsAdd,  // args[2], an f32, plus the two products of the bf16 halves of two u32s
  kNeg,
  kAbs,  // this and the next four take floats
  kSqrt,
  kFloor,
  kCeil,
  kRound,  // half to even
  kAnd,    // this and the next two take bools or integers
  kOr,
  kXor,
  kShiftLeft,  // the count, of the same dtype, must be below the width
  kShiftRight,
  kRotateLeft,  // of a u32
  kEqual,       // comparisons with NaN are false, except kNotEqual
  kNotEqual,
  kLess,
  kLessEqual,
  kSelect,
  /// As in C; a float must fit the integer, and the result is not bool. On a GPU, if `immediate` is
  /// 1, it is between an f32 and the number that a half type's bits stand for.
  kConvert,
  kBitcast,
  kLibm,      // the LibmFunction in `immediate`, on f64, lane by lane
  kOutlined,  // on a GPU only: the elementwise op in `immediate`, of floats, as a call

  kExtract,     // `lanes` lanes of args[0], from lane `immediate`
  kJoin,        // the lanes of args[0], then those of args[1]
  kInterleave,  // of `immediate` runs of lanes in args[0]: the first of each, the second, ...

  // Memory is addressed in elements from parameter `pointer`. With a scalar i64 offset in args[0],
  // lane i is at offset + i * immediate; an offset with lanes gives each its own. A bool is a byte.
  kLoad,
  kStore,     // of args[1]
  kPrefetch,  // a hint, of a scalar offset that may be out of bounds

  // On a GPU only. Every thread of the block must reach these.
  kShuffle,  // args[0] as it is in the thread of this warp whose number is this one's ^ `immediate`
  kBarrier,  // with args[0], a bool, it gives whether that is set in any thread

  kVariable,  // a mutable register, set to args[0] each time this is reached
  kRead,      // of variable args[0]
  kWrite,     // of args[1] to variable args[0]

  // A value made inside a loop or conditional is not visible after its kEnd.
  kLoop,  // args[0] trips (at least one; i64 on a CPU); its value is the counter, from 0
  kIf,    // any lane of the bool args[0] is set; `immediate` is 1 if that is rare
  kEnd,
};

/// What kLibm can call: the C library's functions, for arguments that inline code cannot take.
enum class LibmFunction : std::uint8_t { kSin, kCos, kTan, kFmod };

/// Operands are positions of earlier instructions.
struct Instruction {
  Opcode opcode{};
  DType dtype = i64;
  int lanes = 1;  // any number, not only a power of two
  std::array<int, 3> args = {-1, -1, -1};
  std::int64_t immediate = 0;
  int pointer = -1;

  bool operator==(const Instruction&) const = default;
};

struct Kernel {
  /// One for each pointer parameter: whether another may reach memory that one of the two writes.
  std::vector<bool> may_alias;
  std::int64_t tasks = 1;
  std::vector<Instruction> code;
};

/// The dtype in which a kernel holds an array's elements: keys and c64 are their 64 bits. No kernel
/// sees a c128; see Note [Parts of a c128].
inline DType register_dtype(DType dtype) { return ir::is_key(dtype) || dtype == c64 ? u64 : dtype; }

}  // namespace weft::backends
