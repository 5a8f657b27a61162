#include "ptx.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <regex>

#include "fragments.h"
#include "memory.h"
#include "refusal.h"

namespace weft::emulator {
namespace {

using Half = std::uint16_t;
constexpr Half kHalfNaN = 0x7fff;

float as_float(std::uint64_t bits) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
}
std::uint64_t bits_of(float x) { return std::bit_cast<std::uint32_t>(x); }

float widen(std::uint64_t bits, bool is_bf16) {
  return is_bf16 ? as_float(bits << 16)
                 : static_cast<float>(std::bit_cast<_Float16>(static_cast<Half>(bits)));
}

std::uint64_t round_to_half(std::uint64_t bits, bool is_bf16) {
  if (std::isnan(as_float(bits))) return kHalfNaN;
  return is_bf16 ? (bits + (bits >> 16 & 1) + 0x7fff) >> 16
                 : std::bit_cast<Half>(static_cast<_Float16>(as_float(bits)));
}

float flushed(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? 0 : x; }

}  // namespace

Ptx::Decoded Ptx::decode(const std::string& text) {
  Decoded made{text.substr(0, text.find_first_of(" ;"))};
  const std::string rest = text.substr(made.name.size());
  static const std::regex kArgument("(%?)([0-9]+)");
  for (std::sregex_iterator next(rest.begin(), rest.end(), kArgument), end; next != end; ++next) {
    const int number = std::stoi((*next)[2]);
    made.arguments.push_back(next->length(1) > 0 ? Argument{number}
                                                 : Argument{-1, static_cast<unsigned>(number)});
  }
  return made;
}

void Ptx::execute(const char* text, std::span<const PtxOperand> operands) {
  if (!decoded_.contains(text)) decoded_[text] = decode(text);
  const auto& [name, arguments] = decoded_[text];
  Values values;
  for (const auto& [operand, number] : arguments) {
    values.push_back(number);
    if (operand >= 0) std::memcpy(&values.back(), operands[operand].at, operands[operand].bytes);
  }
  for (int i = 0, results = run(name, values); i < results; ++i) {
    const PtxOperand& result = operands[arguments[i].operand];
    std::memcpy(result.at, &values[i], result.bytes);
  }
}

int Ptx::run(const std::string& name, Values& x) {
  const auto give = [&](std::uint64_t bits) {
    x[0] = bits;
    return 1;
  };
  const bool is_bf16 = name.find("bf16") != std::string::npos;
  if (name == "mov.b32") return give(x[1]);
  if (name == "cvt.f32.f16") return give(bits_of(widen(x[1], false)));
  if (name == "cvt.rn.f16.f32" || name == "cvt.rn.bf16.f32")
    return give(round_to_half(x[1], is_bf16));
  if (name == "cvt.rn.f16x2.f32" || name == "cvt.rn.bf16x2.f32")
    return give(round_to_half(x[1], is_bf16) << 16 | round_to_half(x[2], is_bf16));
  if (name == "ex2.approx.ftz.f32")
    return give(bits_of(flushed(std::exp2(flushed(as_float(x[1]))))));
  if (name == "cp.async.cg.shared.global") return start_copy(x);
  if (name == "cp.async.wait_all") {
    for (const auto& [to, bytes] : std::exchange(pending_[block_.thread()], {}))
      std::memcpy(memory_.shared(to, bytes.size(), true), bytes.data(), bytes.size());
    return 0;
  }
  if (name == "ldmatrix.sync.aligned.m8n8.x4.shared.b16") return load_matrices(x, false);
  if (name == "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16") return load_matrices(x, true);
  if (name == "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32" ||
      name == "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32") {
    return multiply(x, is_bf16);
  }
  throw Refusal(Status::kNotSupported, "the emulator does not know the instruction " + name);
}

// The bytes may change at any time from now on, so they are spoiled at once.
int Ptx::start_copy(const Values& x) {
  Copy copy{static_cast<std::uint32_t>(x[0]), {}};
  const std::size_t size = copy.bytes.size();
  require(x[2] == size && (x[3] == 0 || x[3] == size), Status::kNotSupported,
          "the emulator copies 16 bytes or none");
  if (x[3] > 0)
    std::memcpy(copy.bytes.data(), memory_.global(std::bit_cast<void*>(x[1]), size), size);
  std::memset(memory_.shared(copy.to, size, true), kPoison, size);
  pending_[block_.thread()].push_back(copy);
  return 0;
}

void Ptx::check_nothing_is_pending() const {
  const auto own = pending_.find(block_.thread());
  require(own == pending_.end() || own->second.empty(), Status::kLaunchFailed,
          "it ends with a copy that it has not waited for");
}

int Ptx::load_matrices(Values& x, bool transposed) {
  struct Lane {
    std::array<Half, 8> row, got;
  } own{};
  std::memcpy(own.row.data(), memory_.shared(x[4], sizeof own.row, false), sizeof own.row);
  block_.together<Lane>(own, [&](std::span<Lane* const> lanes) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      for (int i = 0; i < 8; ++i) {
        const Cell from = loaded(lane, i, transposed);
        lanes[lane]->got.at(i) = lanes[from.row]->row.at(from.column);
      }
    }
  });
  for (std::size_t i = 0; i < 4; ++i)
    x[i] = own.got.at(2 * i) | std::uint64_t{own.got.at(2 * i + 1)} << 16;
  return 4;
}

// The arguments are four results, four registers of a, two of b, and four sums.
int Ptx::multiply(Values& x, bool is_bf16) {
  block_.together<Values>(x, [&](std::span<Values* const> lanes) {
    std::array<std::array<float, 16>, 16> a{}, b{};
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const auto element = [&](int first, int i) {
        return widen((*lanes[lane])[first + i / 2] >> i % 2 * 16 & 0xffff, is_bf16);
      };
      for (int i = 0; i < 8; ++i)
        a.at(mma_a(lane, i).row).at(mma_a(lane, i).column) = element(4, i);
      for (int i = 0; i < 4; ++i)
        b.at(mma_b(lane, i).column).at(mma_b(lane, i).row) = element(8, i);
    }
    for (int lane = 0; lane < kWarpSize; ++lane) {
      for (int i = 0; i < 4; ++i) {
        const auto [row, column] = mma_c(lane, i);
        float sum = as_float((*lanes[lane])[10 + i]);
        for (int k = 0; k < 16; ++k) sum += a.at(row).at(k) * b.at(column).at(k);
        (*lanes[lane])[i] = bits_of(sum);
      }
    }
  });
  return 4;
}

}  // namespace weft::emulator
