#include "backends/src/cpu/emit_kernel.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>

#include <algorithm>

#include "backends/src/cpu/function_builder.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"

namespace weft::backends::cpu {
namespace {

using llvm::CmpInst;
using llvm::Value;
using Op = llvm::Instruction;
namespace intrinsic = llvm::Intrinsic;

/// The half types are raw bits here.
bool is_real(DType dtype) { return dtype == f32 || dtype == f64; }
bool is_signed(DType dtype) { return ir::is(dtype, ir::kSignedKind); }

template <class T>
T by_kind(DType dtype, T if_real, T if_signed, T if_unsigned) {
  if (is_real(dtype)) return if_real;
  return is_signed(dtype) ? if_signed : if_unsigned;
}

/// Where the lanes of a load or store are, in elements: lane i at `base + i * stride`, or, if there
/// are `offsets`, at `base + offsets[i]`.
struct Place {
  Value* base = nullptr;
  Value* stride = nullptr;
  Value* offsets = nullptr;
};

class KernelEmitter {
 public:
  KernelEmitter(llvm::Module& module, const Kernel& kernel, const KernelOptions& options)
      : kernel_(kernel),
        options_(options),
        b_(module, options.name, kernel_type(module.getContext(), kernel, options.check_bounds)) {}

  llvm::Function* emit_function() {
    for (int i = 0; i < pointers(); ++i) {
      b_.parameter(i)->addAttr(llvm::Attribute::NoCapture);
      if (!kernel_.may_alias[i]) b_.parameter(i)->addAttr(llvm::Attribute::NoAlias);
    }
    if (options_.check_bounds) prepare_checks();
    const unsigned parameters = b_.function()->arg_size();
    if (kernel_.tasks > 1) task_ = b_.open_loop(b_.parameter(parameters - 2));
    for (const Instruction& instruction : kernel_.code) values_.push_back(emit(instruction));
    WEFT_CHECK(open_.empty());
    if (task_ != nullptr) b_.close_loop(task_, b_.parameter(parameters - 1));
    b_.CreateRet(status());
    return b_.function();
  }

 private:
  /// A loop, with its counter and trips, or a conditional, with the block that follows it.
  struct Nest {
    llvm::PHINode* counter = nullptr;
    Value* trips = nullptr;
    llvm::BasicBlock* after = nullptr;
  };

  Value* emit(const Instruction& in) {
    switch (in.opcode) {
      case Opcode::kLiteral: return splat(constant(in.dtype, in.immediate), in.lanes);
      case Opcode::kTask: return task_ != nullptr ? task_ : static_cast<Value*>(b_.getInt64(0));
      case Opcode::kLaneIndex: return lane_index(in);
      case Opcode::kAdd: return binary(in, by_kind(in.dtype, Op::FAdd, Op::Add, Op::Add));
      case Opcode::kSub: return binary(in, by_kind(in.dtype, Op::FSub, Op::Sub, Op::Sub));
      case Opcode::kMul: return binary(in, by_kind(in.dtype, Op::FMul, Op::Mul, Op::Mul));
      case Opcode::kDiv: return binary(in, by_kind(in.dtype, Op::FDiv, Op::SDiv, Op::UDiv));
      case Opcode::kRem: return binary(in, is_signed(in.dtype) ? Op::SRem : Op::URem);
      case Opcode::kMulAdd: return mul_add(arg(in, 0), arg(in, 1), arg(in, 2));
      case Opcode::kPairsAdd: return pairs_add(in);
      case Opcode::kNeg:
        return is_real(in.dtype) ? b_.CreateFNeg(arg(in, 0)) : b_.CreateNeg(arg(in, 0));
      case Opcode::kAbs: return b_.CreateUnaryIntrinsic(intrinsic::fabs, arg(in, 0));
      case Opcode::kSqrt: return b_.CreateUnaryIntrinsic(intrinsic::sqrt, arg(in, 0));
      case Opcode::kFloor: return b_.CreateUnaryIntrinsic(intrinsic::floor, arg(in, 0));
      case Opcode::kCeil: return b_.CreateUnaryIntrinsic(intrinsic::ceil, arg(in, 0));
      case Opcode::kRound: return b_.CreateUnaryIntrinsic(intrinsic::rint, arg(in, 0));
      case Opcode::kAnd: return binary(in, Op::And);
      case Opcode::kOr: return binary(in, Op::Or);
      case Opcode::kXor: return binary(in, Op::Xor);
      case Opcode::kShiftLeft: return binary(in, Op::Shl);
      case Opcode::kShiftRight: return binary(in, is_signed(in.dtype) ? Op::AShr : Op::LShr);
      case Opcode::kRotateLeft: return rotate(in);
      case Opcode::kEqual:
        return compare(in, CmpInst::FCMP_OEQ, CmpInst::ICMP_EQ, CmpInst::ICMP_EQ);
      case Opcode::kNotEqual:
        return compare(in, CmpInst::FCMP_UNE, CmpInst::ICMP_NE, CmpInst::ICMP_NE);
      case Opcode::kLess:
        return compare(in, CmpInst::FCMP_OLT, CmpInst::ICMP_SLT, CmpInst::ICMP_ULT);
      case Opcode::kLessEqual:
        return compare(in, CmpInst::FCMP_OLE, CmpInst::ICMP_SLE, CmpInst::ICMP_ULE);
      case Opcode::kSelect: return b_.CreateSelect(arg(in, 0), arg(in, 1), arg(in, 2));
      case Opcode::kConvert: return convert(arg(in, 0), source(in, 0).dtype, in);
      case Opcode::kBitcast: return b_.CreateBitCast(arg(in, 0), type_of(in));
      case Opcode::kLibm: return libm(in);
      case Opcode::kExtract: return extract(in);
      case Opcode::kJoin: return join(in);
      case Opcode::kLoad: return load(in);
      case Opcode::kStore: store(in); return nullptr;
      case Opcode::kPrefetch: prefetch(in); return nullptr;
      case Opcode::kThread:
      case Opcode::kOutlined:
      case Opcode::kShuffle:
      case Opcode::kBarrier: ir::unreachable("an instruction for a GPU");
      case Opcode::kInterleave: return interleave(in);
      case Opcode::kVariable: return variable(in);
      case Opcode::kRead: return b_.CreateLoad(type_of(in), value(in, 0));
      case Opcode::kWrite: return b_.CreateStore(arg(in, 1), value(in, 0));
      case Opcode::kLoop: return open_loop(value(in, 0));
      case Opcode::kIf: open_conditional(in); return nullptr;
      case Opcode::kEnd: close(); return nullptr;
    }
    ir::unreachable("opcode");
  }

  // Types and operands.

  int pointers() const { return ir::count(kernel_.may_alias); }
  const Instruction& source(const Instruction& in, int i) const { return kernel_.code[in.args[i]]; }
  Value* value(const Instruction& in, int i) const { return values_.at(in.args[i]); }
  /// An operand, as wide as its instruction.
  Value* arg(const Instruction& in, int i) { return splat(value(in, i), in.lanes); }

  llvm::Type* stored_type(DType dtype) {
    if (is_real(dtype)) return dtype == f32 ? b_.getFloatTy() : b_.getDoubleTy();
    return b_.getIntNTy(8 * ir::byte_width(dtype));
  }

  static llvm::Type* with_lanes(llvm::Type* element, int lanes) {
    return lanes == 1 ? element : llvm::FixedVectorType::get(element, lanes);
  }

  llvm::Type* type_of(const Instruction& in) {
    return with_lanes(in.dtype == boolean ? b_.getInt1Ty() : stored_type(in.dtype), in.lanes);
  }

  llvm::Constant* constant(DType dtype, std::int64_t bits) {
    if (dtype == boolean) return b_.getInt1(bits != 0);
    return llvm::ConstantExpr::getBitCast(b_.getIntN(8 * ir::byte_width(dtype), bits),
                                          stored_type(dtype));
  }

  Value* splat(Value* x, int lanes) {
    return lanes == 1 || x->getType()->isVectorTy() ? x : b_.CreateVectorSplat(lanes, x);
  }

  // Arithmetic.

  Value* lane_index(const Instruction& in) {
    return in.lanes == 1 ? constant(in.dtype, 0) : b_.CreateStepVector(type_of(in));
  }

  Value* binary(const Instruction& in, Op::BinaryOps op) {
    Value* left = arg(in, 0);
    return b_.CreateBinOp(op, left, arg(in, 1));
  }

  Value* ternary(intrinsic::ID id, Value* x, Value* y, Value* z) {
    return b_.CreateIntrinsic(id, {x->getType()}, {x, y, z});
  }

  /// Without a rotating instruction it becomes shifts, and LLVM would spend half of its time on a
  /// hash tracing known bits through those. A fence, which is no instruction, stops the search.
  Value* rotate(const Instruction& in) {
    const auto fenced = [&](Value* x) {
      if (in.lanes == 1) return x;
      llvm::Type* real = with_lanes(b_.getFloatTy(), in.lanes);
      return b_.CreateBitCast(b_.CreateArithmeticFence(b_.CreateBitCast(x, real), real),
                              x->getType());
    };
    Value* x = fenced(arg(in, 0));
    return fenced(ternary(intrinsic::fshl, x, x, arg(in, 1)));
  }

  Value* mul_add(Value* x, Value* y, Value* z) {
    return options_.has_fma ? ternary(intrinsic::fma, x, y, z)
                            : b_.CreateFAdd(b_.CreateFMul(x, y), z);
  }

  /// The instruction takes whole registers.
  Value* pairs_add(const Instruction& in) {
    constexpr int kLanes = 16;
    llvm::SmallVector<Value*> sums;
    for (int first = 0; first < in.lanes; first += kLanes) {
      const int lanes = std::min(in.lanes - first, kLanes);
      const auto part = [&](int i) {
        Value* x = value(in, i);
        if (!x->getType()->isVectorTy()) return b_.CreateVectorSplat(kLanes, x);
        return b_.CreateShuffleVector(x, llvm::createSequentialMask(first, lanes, kLanes - lanes));
      };
      const auto halves = [&](int i) {
        return b_.CreateBitCast(part(i), with_lanes(b_.getBFloatTy(), 2 * kLanes));
      };
      sums.push_back(b_.CreateIntrinsic(intrinsic::x86_avx512bf16_dpbf16ps_512, {},
                                        {part(2), halves(0), halves(1)}));
    }
    if (in.lanes == 1) return b_.CreateExtractElement(sums[0], std::uint64_t{0});
    return b_.CreateShuffleVector(sums.size() == 1 ? sums[0] : llvm::concatenateVectors(b_, sums),
                                  llvm::createSequentialMask(0, in.lanes, 0));
  }

  Value* compare(const Instruction& in, CmpInst::Predicate if_real, CmpInst::Predicate if_signed,
                 CmpInst::Predicate if_unsigned) {
    Value* left = arg(in, 0);
    return b_.CreateCmp(by_kind(source(in, 0).dtype, if_real, if_signed, if_unsigned), left,
                        arg(in, 1));
  }

  Value* convert(Value* x, DType from, const Instruction& to) {
    llvm::Type* type = type_of(to);
    return b_.CreateCast(
        llvm::CastInst::getCastOpcode(x, is_signed(from), type, is_signed(to.dtype)), x, type);
  }

  /// One call serves all lanes, so that the code does not grow with their number.
  Value* libm(const Instruction& in) {
    const auto in_memory = [&](int i) {
      Value* slot = b_.stack_slot(type_of(in));
      b_.CreateStore(arg(in, i), slot);
      return slot;
    };
    Value* x = in_memory(0);
    Value* y = in.args[1] < 0 ? x : in_memory(1);
    b_.call_runtime(kCallLibmSymbol, b_.getVoidTy(),
                    {b_.getInt64(in.immediate), b_.getInt64(in.lanes), x, y})
        ->setOnlyAccessesArgMemory();
    return b_.CreateLoad(type_of(in), x);
  }

  // Lanes.

  Value* extract(const Instruction& in) {
    if (source(in, 0).lanes == 1) return arg(in, 0);
    if (in.lanes == 1) return b_.CreateExtractElement(value(in, 0), in.immediate);
    return b_.CreateShuffleVector(value(in, 0),
                                  llvm::createSequentialMask(in.immediate, in.lanes, 0));
  }

  Value* join(const Instruction& in) {
    // A shuffle's two operands must have one type, so both are padded to the result's.
    const auto padded = [&](int i) {
      const int lanes = source(in, i).lanes;
      if (lanes == 1) return arg(in, i);
      return b_.CreateShuffleVector(value(in, i),
                                    llvm::createSequentialMask(0, lanes, in.lanes - lanes));
    };
    auto mask = llvm::createSequentialMask(0, source(in, 0).lanes, 0);
    mask.append(llvm::createSequentialMask(in.lanes, source(in, 1).lanes, 0));
    Value* low = padded(0);
    return b_.CreateShuffleVector(low, padded(1), mask);
  }

  // Memory.

  static llvm::Align alignment(const Instruction& in) {
    return llvm::Align(ir::byte_width(in.dtype));
  }

  Value* advance(const Instruction& in, Value* pointer, Value* elements) {
    return b_.CreateGEP(stored_type(in.dtype), pointer, elements);
  }

  Value* lane_address(const Instruction& in, const Place& place, int lane) {
    return advance(in, place.base, b_.CreateMul(place.stride, b_.getInt64(lane)));
  }

  Value* tagged(const Instruction& in, Op* access) const {
    if (!options_.alias_tags.empty()) {
      access->setMetadata(llvm::LLVMContext::MD_tbaa, options_.alias_tags[in.pointer]);
    }
    return access;
  }

  Value* read(const Instruction& in, Value* address, int lanes) {
    llvm::Type* type = with_lanes(stored_type(in.dtype), lanes);
    return tagged(in, b_.CreateAlignedLoad(type, address, alignment(in)));
  }

  void write(const Instruction& in, Value* address, Value* x) {
    tagged(in, b_.CreateAlignedStore(x, address, alignment(in)));
  }

  Value* load(const Instruction& in) {
    Value* x = load_from(in, locate(in));
    return in.dtype == boolean ? b_.CreateIsNotNull(x) : x;
  }

  Value* load_from(const Instruction& in, const Place& place) {
    llvm::Type* type = with_lanes(stored_type(in.dtype), in.lanes);
    if (place.offsets != nullptr) {
      Value* addresses = advance(in, place.base, place.offsets);
      return tagged(in, b_.CreateMaskedGather(type, addresses, alignment(in)));
    }
    if (in.lanes == 1 || in.immediate == 1) return read(in, place.base, in.lanes);
    if (in.immediate == 0) return splat(read(in, place.base, 1), in.lanes);
    if (in.immediate == -1) {
      return b_.CreateVectorReverse(read(in, lane_address(in, place, in.lanes - 1), in.lanes));
    }
    Value* x = llvm::PoisonValue::get(type);
    for (int lane = 0; lane < in.lanes; ++lane) {
      x = b_.CreateInsertElement(x, read(in, lane_address(in, place, lane), 1), lane);
    }
    return x;
  }

  /// Of lanes that share an address, the last wins.
  void store(const Instruction& in) {
    const Place place = locate(in);
    Value* x = arg(in, 1);
    if (in.dtype == boolean) x = b_.CreateZExt(x, with_lanes(b_.getInt8Ty(), in.lanes));
    if (place.offsets != nullptr) {
      tagged(in, b_.CreateMaskedScatter(x, advance(in, place.base, place.offsets), alignment(in)));
    } else if (in.lanes == 1 || in.immediate == 1) {
      write(in, place.base, x);
    } else if (in.immediate == -1) {
      Value* lowest = lane_address(in, place, in.lanes - 1);
      write(in, lowest, b_.CreateVectorReverse(x));
    } else {
      for (int lane = 0; lane < in.lanes; ++lane) {
        Value* address = lane_address(in, place, lane);
        write(in, address, b_.CreateExtractElement(x, lane));
      }
    }
  }

  void prefetch(const Instruction& in) {
    // For reading data, into the second level of cache.
    Value* address = b_.CreateGEP(stored_type(in.dtype), b_.parameter(in.pointer), value(in, 0));
    b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {b_.getPtrTy()},
                       {address, b_.getInt32(0), b_.getInt32(2), b_.getInt32(1)});
  }

  Value* interleave(const Instruction& in) {
    const auto runs = static_cast<int>(in.immediate);
    std::vector<int> sources(in.lanes);
    for (int lane = 0; lane < in.lanes; ++lane)
      sources[lane] = lane % runs * (in.lanes / runs) + lane / runs;
    return b_.CreateShuffleVector(value(in, 0), sources);
  }

  Place locate(const Instruction& in) {
    WEFT_CHECK(in.pointer >= 0 && in.pointer < pointers());
    const Instruction& index = source(in, 0);
    Value* pointer = b_.parameter(in.pointer);
    Value* offset = convert(value(in, 0), index.dtype, {.dtype = i64, .lanes = index.lanes});
    const Place place = index.lanes > 1
                            ? Place{.base = pointer, .offsets = offset}
                            : Place{advance(in, pointer, offset), b_.getInt64(in.immediate)};
    return options_.check_bounds ? confine(in, place, offset) : place;
  }

  // Bounds checks. They add no branches, which would be slow to compile: a stray access is noted
  // and diverted to a decoy on the stack, and the kernel reports it when it returns.

  void prepare_checks() {
    int lanes = 1;
    for (const Instruction& in : kernel_.code) lanes = std::max(lanes, in.lanes);
    // A reversed access extends downwards, so the decoy has room on both sides.
    const std::uint64_t side = sizeof(std::uint64_t) * lanes;
    Value* room = b_.stack_slot(llvm::ArrayType::get(b_.getInt64Ty(), 2 * std::uint64_t(lanes)));
    // Stray loads must give a definite value, or LLVM may reason the check away.
    b_.CreateMemSet(room, b_.getInt8(0), 2 * side, llvm::Align(sizeof(std::uint64_t)));
    decoy_ = b_.CreatePtrAdd(room, b_.getInt64(side));
    all_inside_ = b_.stack_slot(b_.getInt1Ty());
    b_.CreateStore(b_.getTrue(), all_inside_);
  }

  Value* is_inside(const Instruction& in, Value* offset) {
    const std::int64_t span = source(in, 0).lanes > 1 ? 0 : in.immediate * (in.lanes - 1);
    const int shift = llvm::Log2(alignment(in));
    Value* before = b_.CreateAShr(b_.parameter(pointers() + 2 * in.pointer), shift);
    Value* size = b_.CreateAShr(b_.parameter(pointers() + 2 * in.pointer + 1), shift);
    // Where the lowest lane is, and the number of places at which it may be.
    const int lanes = source(in, 0).lanes;
    Value* shifted = b_.CreateAdd(before, b_.getInt64(std::min<std::int64_t>(span, 0)));
    Value* lowest = b_.CreateAdd(offset, splat(shifted, lanes));
    Value* places = b_.CreateBinaryIntrinsic(
        intrinsic::smax, b_.CreateSub(size, b_.getInt64(std::abs(span))), b_.getInt64(0));
    Value* inside = b_.CreateICmpULT(lowest, splat(places, lanes));
    return lanes > 1 ? b_.CreateAndReduce(inside) : inside;
  }

  Place confine(const Instruction& in, Place place, Value* offset) {
    Value* inside = is_inside(in, offset);
    b_.CreateStore(b_.CreateAnd(b_.CreateLoad(b_.getInt1Ty(), all_inside_), inside), all_inside_);
    const auto or_zero = [&](Value* x) {
      return b_.CreateSelect(inside, x, llvm::Constant::getNullValue(x->getType()));
    };
    place.base = b_.CreateSelect(inside, place.base, decoy_);
    if (place.offsets != nullptr) {
      place.offsets = or_zero(place.offsets);
    } else if (std::abs(in.immediate) > 1) {
      place.stride = or_zero(place.stride);
    }
    return place;
  }

  Value* status() {
    if (!options_.check_bounds) return b_.getInt32(kSuccess);
    return b_.CreateSelect(b_.CreateLoad(b_.getInt1Ty(), all_inside_), b_.getInt32(kSuccess),
                           b_.getInt32(kOutOfBounds + options_.number));
  }

  // Variables and control flow.

  Value* variable(const Instruction& in) {
    Value* slot = b_.stack_slot(type_of(in));
    b_.CreateStore(arg(in, 0), slot);
    return slot;
  }

  Value* open_loop(Value* trips) {
    open_.push_back({.counter = b_.open_loop(b_.getInt64(0)), .trips = trips});
    return open_.back().counter;
  }

  void open_conditional(const Instruction& in) {
    Value* any = source(in, 0).lanes > 1 ? b_.CreateOrReduce(value(in, 0)) : value(in, 0);
    llvm::BasicBlock* body = b_.new_block();
    open_.push_back({.after = b_.new_block()});
    llvm::MDNode* odds = in.immediate != 0
                             ? llvm::MDBuilder(b_.getContext()).createUnlikelyBranchWeights()
                             : nullptr;
    b_.CreateCondBr(any, body, open_.back().after, odds);
    b_.SetInsertPoint(body);
  }

  void close() {
    WEFT_CHECK(!open_.empty());
    const Nest nest = open_.back();
    open_.pop_back();
    if (nest.counter != nullptr) {
      b_.close_loop(nest.counter, nest.trips);
    } else {
      b_.continue_in(nest.after);
    }
  }

  const Kernel& kernel_;
  const KernelOptions& options_;
  FunctionBuilder b_;
  std::vector<Value*> values_;
  std::vector<Nest> open_;
  llvm::PHINode* task_ = nullptr;
  Value* decoy_ = nullptr;
  Value* all_inside_ = nullptr;
};

}  // namespace

llvm::FunctionType* kernel_type(llvm::LLVMContext& context, const Kernel& kernel,
                                bool check_bounds) {
  const std::size_t pointers = kernel.may_alias.size();
  std::vector<llvm::Type*> types(pointers, llvm::PointerType::get(context, 0));
  types.resize(pointers * (check_bounds ? 3 : 1) + (kernel.tasks > 1 ? 2 : 0),
               llvm::Type::getInt64Ty(context));
  return status_function(context, types);
}

llvm::Function* emit_kernel(llvm::Module& module, const Kernel& kernel,
                            const KernelOptions& options) {
  return KernelEmitter(module, kernel, options).emit_function();
}

}  // namespace weft::backends::cpu
