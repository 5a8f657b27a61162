// Each instruction is one statement. Signed arithmetic goes through unsigned, which C++ lets wrap.
#include "backends/src/cuda/codegen/print_code.h"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <set>

#include "backends/src/kernel/scalar_code.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"

namespace weft::backends::cuda {
namespace {

using ir::cat;

std::string type_name(DType dtype) {
  return dtype == boolean ? "bool" : ir::is_half(dtype) ? "u16" : to_string(dtype);
}
std::string stored_name(DType dtype) { return dtype == boolean ? "u8" : type_name(dtype); }
const char* unsigned_name(DType dtype) { return ir::byte_width(dtype) == 8 ? "u64" : "u32"; }
bool is_arithmetic_float(DType dtype) { return dtype == f32 || dtype == f64; }

const char* libm_name(LibmFunction function) {
  switch (function) {
    case LibmFunction::kSin: return "far_sin";
    case LibmFunction::kCos: return "far_cos";
    case LibmFunction::kTan: return "far_tan";
    case LibmFunction::kFmod: return "far_fmod";
  }
  ir::unreachable("libm function");
}

std::string from_bits(DType dtype, const std::string& bits) {
  if (dtype == f32) return cat("__uint_as_float((u32)", bits, ")");
  return dtype == f64 ? cat("__longlong_as_double((i64)", bits, ")") : bits;
}

std::string to_bits(DType dtype, const std::string& value) {
  if (dtype == f32) return cat("__float_as_uint(", value, ")");
  return dtype == f64 ? cat("__double_as_longlong(", value, ")") : value;
}

template <class Float>
std::string float_literal(Float value, const char* suffix, const std::string& exact) {
  if (!std::isnormal(value) && value != 0) return exact;
  std::array<char, 32> digits{};
  char* end = std::to_chars(digits.begin(), digits.end(), value, std::chars_format::scientific).ptr;
  return std::string(digits.data(), end) + suffix;
}

std::string literal(DType dtype, std::int64_t immediate) {
  const auto bits = static_cast<std::uint64_t>(immediate);
  const auto low = static_cast<std::uint32_t>(bits);
  const std::string exact = from_bits(dtype, cat(bits, bits == low ? "u" : "ull"));
  if (dtype == f32) return float_literal(std::bit_cast<float>(low), "f", exact);
  return dtype == f64 ? float_literal(std::bit_cast<double>(bits), "", exact) : exact;
}

class Printer {
 public:
  Printer(const std::vector<Instruction>& code, const std::vector<std::string>& pointers,
          Lines& out)
      : code_(code), pointers_(pointers), out_(out) {}

  void run() {
    std::set<std::string> defined;
    for (const Instruction& in : code_) {
      if (in.opcode == Opcode::kOutlined && defined.insert(outlined_name(in)).second)
        define_outlined(in);
    }
    for (int i = 0; i < ir::count(code_); ++i) print(code_[i], cat("v", i));
  }

 private:
  static std::string outlined_name(const Instruction& in) {
    return cat(ir::info(static_cast<ir::ScalarOp>(in.immediate)).name, "_", in.dtype);
  }

  /// As a member of a local class, so that a kernel's text needs nothing before it.
  void define_outlined(const Instruction& in) {
    const auto op = static_cast<ir::ScalarOp>(in.immediate);
    KernelBuilder builder(/*has_fma=*/true);
    const std::vector<Term> operands = ir::each(ir::range(0, ir::info(op).arity), [&](int i) {
      return builder.load(i, in.dtype, 1, builder.index(0), 1);
    });
    builder.store(0, 1, builder.index(0), 1, emit_scalar_op(op, operands, in.dtype, in.dtype));
    out_.open("struct " + outlined_name(in));
    out_.open(cat("static __device__ __noinline__ ", in.dtype, " of(", in.dtype, " x, ", in.dtype,
                  " y)"));
    print_code(builder.finish(), {"&x", "&y"}, out_);
    out_.add("return x;");
    out_.close();
    out_.close(";");
  }

  static std::string arg(const Instruction& in, int k) { return cat("v", in.args.at(k)); }

  static std::string call(const std::string& function, const Instruction& in) {
    std::string text = cat(function, "(", arg(in, 0));
    for (int k = 1; k < 3 && in.args.at(k) >= 0; ++k) text += cat(", ", arg(in, k));
    return text + ")";
  }

  static std::string float_call(const char* function, const Instruction& in) {
    return call(cat(function, in.dtype == f32 ? "f" : ""), in);
  }

  static std::string infix(const char* sign, const Instruction& in) {
    return cat(arg(in, 0), " ", sign, " ", arg(in, 1));
  }

  static std::string wrapping(const char* sign, const Instruction& in) {
    if (is_arithmetic_float(in.dtype)) return infix(sign, in);
    const std::string text = cat("(", unsigned_name(in.dtype), ")", infix(sign, in));
    return in.dtype == boolean ? cat("(", text, ") & 1") : text;
  }

  static std::string vector_name(const Instruction& in) {
    return cat("Vector<", stored_name(in.dtype), ", ", in.lanes, ">");
  }

  std::string element(const Instruction& in) const {
    const std::string scalar =
        cat("((", stored_name(in.dtype), "*)", pointers_[in.pointer], ")[", arg(in, 0), "]");
    return in.lanes == 1 ? scalar : cat("*(", vector_name(in), "*)&", scalar);
  }

  /// The scalars that were joined to make a vector.
  std::string lanes_of(int value) const {
    const Instruction& in = code_[value];
    if (in.opcode != Opcode::kJoin) return cat("v", value);
    return cat(lanes_of(in.args[0]), ", ", lanes_of(in.args[1]));
  }

  void print(const Instruction& in, const std::string& name) {
    const std::string type = type_name(in.dtype);
    const auto define = [&](const std::string& value) {
      out_.add(cat("const ", in.lanes > 1 ? vector_name(in) : type, " ", name, " = ", value, ";"));
    };
    switch (in.opcode) {
      case Opcode::kLiteral: return define(literal(in.dtype, in.immediate));
      case Opcode::kTask: return define("blockIdx.x");
      case Opcode::kThread: return define("threadIdx.x");
      case Opcode::kAdd: return define(wrapping("+", in));
      case Opcode::kSub: return define(wrapping("-", in));
      case Opcode::kMul: return define(wrapping("*", in));
      case Opcode::kDiv: return define(infix("/", in));
      case Opcode::kRem: return define(infix("%", in));
      case Opcode::kMulAdd: return define(float_call("fma", in));
      case Opcode::kNeg:
        return define(is_arithmetic_float(in.dtype)
                          ? "-" + arg(in, 0)
                          : cat("0 - (", unsigned_name(in.dtype), ")", arg(in, 0)));
      case Opcode::kAbs: return define(float_call("fabs", in));
      case Opcode::kSqrt: return define(float_call("sqrt", in));
      case Opcode::kFloor: return define(float_call("floor", in));
      case Opcode::kCeil: return define(float_call("ceil", in));
      case Opcode::kRound: return define(float_call("rint", in));
      case Opcode::kAnd: return define(infix("&", in));
      case Opcode::kOr: return define(infix("|", in));
      case Opcode::kXor: return define(infix("^", in));
      case Opcode::kShiftLeft: return define(wrapping("<<", in));
      case Opcode::kShiftRight: return define(infix(">>", in));
      case Opcode::kRotateLeft:
        WEFT_CHECK(ir::byte_width(in.dtype) == 4);
        return define(cat("__funnelshift_l(", arg(in, 0), ", ", arg(in, 0), ", ", arg(in, 1), ")"));
      case Opcode::kEqual: return define(infix("==", in));
      case Opcode::kNotEqual: return define(infix("!=", in));
      case Opcode::kLess: return define(infix("<", in));
      case Opcode::kLessEqual: return define(infix("<=", in));
      case Opcode::kSelect: return define(cat(arg(in, 0), " ? ", arg(in, 1), " : ", arg(in, 2)));
      case Opcode::kConvert:
        if (in.immediate == 0) return define(arg(in, 0));
        return define(call(in.dtype == f32 ? "from_f16" : cat("to_", in.dtype), in));
      case Opcode::kRead: return define(arg(in, 0));
      case Opcode::kBitcast:
        return define(from_bits(in.dtype, to_bits(code_[in.args[0]].dtype, arg(in, 0))));
      case Opcode::kLibm:
        return define(call(libm_name(static_cast<LibmFunction>(in.immediate)), in));
      case Opcode::kOutlined: return define(call(outlined_name(in) + "::of", in));
      case Opcode::kExtract: return define(cat(arg(in, 0), ".lanes[", in.immediate, "]"));
      case Opcode::kJoin: return;  // the store spells it out
      case Opcode::kLoad: return define(element(in));
      case Opcode::kStore:
        return out_.add(cat(element(in), " = ",
                            in.lanes > 1 ? cat("{{", lanes_of(in.args[1]), "}}") : arg(in, 1),
                            ";"));
      case Opcode::kShuffle:
        return define(cat("__shfl_xor_sync(0xffffffff, ",
                          ir::byte_width(in.dtype) < 4 ? "(u32)" : "", arg(in, 0), ", ",
                          in.immediate, ")"));
      case Opcode::kBarrier:
        return in.args[0] < 0 ? out_.add("__syncthreads();") : define(call("__syncthreads_or", in));
      case Opcode::kVariable: return out_.add(cat(type, " ", name, " = ", arg(in, 0), ";"));
      case Opcode::kWrite: return out_.add(cat(infix("=", in), ";"));
      case Opcode::kLoop:
        return out_.open(
            cat("for (", type, " ", name, " = 0; ", name, " < ", arg(in, 0), "; ++", name, ")"));
      case Opcode::kIf: return out_.open(cat("if (", arg(in, 0), ")"));
      case Opcode::kEnd: return out_.close();
      case Opcode::kLaneIndex:
      case Opcode::kPairsAdd:
      case Opcode::kInterleave:
      case Opcode::kPrefetch: ir::unreachable("an instruction for a CPU");
    }
  }

  const std::vector<Instruction>& code_;
  const std::vector<std::string>& pointers_;
  Lines& out_;
};

}  // namespace

void Lines::add(std::string_view line) {
  text_.append(2 * static_cast<std::size_t>(depth_), ' ').append(line).append("\n");
}

void Lines::open(std::string_view header) {
  add(cat(header, header.empty() ? "{" : " {"));
  ++depth_;
}

void Lines::close(std::string_view end) {
  --depth_;
  add(cat("}", end));
}

std::string_view prelude() {
  return
#include "prelude.inc"
      ;
}

void print_code(const std::vector<Instruction>& code, const std::vector<std::string>& pointers,
                Lines& out) {
  Printer(code, pointers, out).run();
}

}  // namespace weft::backends::cuda
