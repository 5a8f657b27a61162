#include "launch.h"

#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <numeric>
#include <string>

#include "block.h"
#include "device_limits.h"
#include "ptx.h"
#include "races.h"
#include "refusal.h"

namespace weft::emulator {
namespace {

std::uint64_t setting(const char* variable, std::uint64_t otherwise) {
  const char* value = std::getenv(variable);
  return value != nullptr ? std::strtoull(value, nullptr, 10) : otherwise;
}

Dim position(std::uint64_t index, Dim size) {
  if (size.y == 1 && size.z == 1) return {static_cast<unsigned>(index), 0, 0};
  return {static_cast<unsigned>(index % size.x), static_cast<unsigned>(index / size.x % size.y),
          static_cast<unsigned>(index / size.x / size.y)};
}

/// A kernel's `__shared__` variables, each placed when it is first declared.
class SharedMemory {
 public:
  std::byte* variable(int site, std::size_t bytes, std::size_t alignment) {
    const auto found = std::ranges::find(variables_, site, &Variable::site);
    if (found != variables_.end()) return found->start;
    total_ += bytes;
    require(total_ <= kMaxSharedBytes, Status::kLaunchFailed, "it uses too much shared data");
    // No more aligned than was asked for, and with a gap on either side.
    const std::size_t offset = (end_ + kGap) / kGap * kGap + kGap + alignment;
    end_ = offset + bytes;
    require(end_ <= kSpan, Status::kNotSupported, "it has too many shared variables to emulate");
    variables_.push_back({site, memory().data() + offset, bytes});
    std::memset(variables_.back().start, kPoison, bytes);
    return variables_.back().start;
  }

  static std::uint32_t address_of(const void* at) {
    return static_cast<std::uint32_t>(static_cast<const std::byte*>(at) - memory().data());
  }
  static std::byte* at(std::uint32_t address) { return memory().data() + address; }

  void poison() const {
    for (const Variable& variable : variables_)
      std::memset(variable.start, kPoison, variable.bytes);
  }

  bool allows(const std::byte* at, std::size_t bytes) const {
    return std::ranges::any_of(variables_, [&](const Variable& variable) {
      return at >= variable.start && at + bytes <= variable.start + variable.bytes;
    });
  }

 private:
  static constexpr std::size_t kGap = 4096;
  static constexpr std::size_t kSpan = 4 << 20;

  struct Variable {
    int site;
    std::byte* start;
    std::size_t bytes;
  };

  static const Reservation& memory() {
    static const auto& kMemory = *new Reservation(kSpan);
    return kMemory;
  }

  std::vector<Variable> variables_;
  std::size_t total_ = 0, end_ = 0;
};

enum class Access : std::uint8_t { kRead, kWrite };

/// The launch that is running.
struct Execution {
  Execution(const KernelDescriptor& kernel, Dim grid, Dim size, const Memory& memory)
      : kernel(kernel), grid(grid), size(size), memory(memory) {}

  void touch(const void* pointer, std::size_t bytes, Access access);
  void check_stray(const void* pointer, std::size_t bytes, Access access) const;

  static RaceDetector& detector() {
    static auto& races = *new RaceDetector;
    return races;
  }

  const KernelDescriptor& kernel;
  Dim grid, size;
  const Memory& memory;
  bool finds_races = setting("WEFT_EMULATOR_RACES", 1) != 0;
  RaceDetector& races = detector();
  Random random{setting("WEFT_EMULATOR_SEED", 0)};
  Block block{static_cast<int>(size.count()), random, [this] { races.pass_barrier(); }};
  std::uint64_t block_index = 0;
  SharedMemory shared;
  Ptx ptx{block,
          {.global =
               [this](const void* at, std::size_t bytes) {
                 touch(at, bytes, Access::kRead);
                 return static_cast<const std::byte*>(at);
               },
           .shared =
               [this](std::uint32_t address, std::size_t bytes, bool writes) {
                 touch(SharedMemory::at(address), bytes, writes ? Access::kWrite : Access::kRead);
                 return SharedMemory::at(address);
               }}};
};

Execution* running = nullptr;

std::string describe(Access access, std::size_t bytes) {
  return (access == Access::kRead ? "it reads " : "it writes ") + std::to_string(bytes) + " bytes";
}

void Execution::touch(const void* pointer, std::size_t bytes, Access access) {
  const auto* at = static_cast<const std::byte*>(pointer);
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  const bool global = memory.allows(address, bytes);
  if (!global && !shared.allows(at, bytes)) {
    if (!Block::is_on_a_stack(address)) check_stray(pointer, bytes, access);
    return;
  }
  if ((address & (bytes - 1)) != 0) {
    throw Refusal(Status::kMisalignedAddress, describe(access, bytes) + " at a misaligned address");
  }
  if (!finds_races) return;
  const Space space = global ? Space::kGlobal : Space::kShared;
  if (access == Access::kRead) {
    races.read(at, bytes, space, block.thread());
  } else {
    races.write(at, bytes, space, block.thread());
  }
}

/// Outside the device's memory and its stack, a thread may only read its module's constants.
void Execution::check_stray(const void* pointer, std::size_t bytes, Access access) const {
  Dl_info target{};
  Dl_info own{};
  if (access == Access::kRead && dladdr(pointer, &target) != 0 && dladdr(&kernel, &own) != 0 &&
      target.dli_fbase == own.dli_fbase) {
    return;
  }
  throw Refusal(Status::kIllegalAddress, describe(access, bytes) + " out of bounds");
}

/// Of a structure that is less aligned than it is long.
void touch_range(const void* pointer, std::size_t bytes, Access access) {
  for (std::size_t i = 0; i < bytes; ++i) {
    running->touch(static_cast<const std::byte*>(pointer) + i, 1, access);
  }
}

}  // namespace

Launch::Launch(const Function& function, Dim grid, Dim block, void** arguments,
               const Memory& memory)
    : function_(&function), grid_(grid), block_(block), memory_(&memory) {
  require(function.descriptor != nullptr, Status::kNotSupported,
          "the emulator cannot run code from the real NVRTC");
  const KernelDescriptor& kernel = *function.descriptor;
  require(grid.count() > 0 && grid.x <= kMaxGridX && std::max(grid.y, grid.z) <= kMaxGridYZ,
          Status::kInvalidValue, "the grid's size is out of range");
  require(block.count() > 0 && block.count() <= kMaxThreadsPerBlock && block.z <= kMaxBlockZ,
          Status::kInvalidValue, "the block's size is out of range");
  require(static_cast<int>(block.count()) <= kernel.max_threads, Status::kInvalidValue,
          "the block is larger than the kernel's launch bounds");
  require(arguments != nullptr || kernel.parameter_count == 0, Status::kInvalidValue,
          "the kernel's arguments are missing");

  for (unsigned i = 0; i < kernel.parameter_count; ++i) {
    const auto [offset, bytes, is_pointer] = kernel.parameters[i];
    parameters_.resize(offset + bytes);
    std::memcpy(&parameters_[offset], arguments[i], bytes);
    if (!is_pointer) continue;
    DeviceAddress address = 0;
    std::memcpy(&address, arguments[i], sizeof address);
    if (!memory.contains(address)) continue;  // a fault only if it is followed
    const std::byte* located = memory.locate(address);
    std::memcpy(&parameters_[offset], static_cast<const void*>(&located), sizeof located);
  }
}

void Launch::run() const {
  Execution execution(*function_->descriptor, grid_, block_, *memory_);
  std::vector<std::uint64_t> order(grid_.count());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, execution.random);
  const std::function<void()> thread = [&] {
    execution.kernel.run(parameters_.data());
    execution.races.settle();
    execution.ptx.check_nothing_is_pending();
  };

  running = &execution;
  execution.races.start_launch();
  try {
    for (const std::uint64_t block : order) {
      execution.block_index = block;
      execution.shared.poison();
      execution.races.start_block();
      execution.block.run(thread);
    }
  } catch (const Refusal& fault) {
    throw Refusal(fault.status, "kernel " + function_->name + ", block " +
                                    std::to_string(execution.block_index) + ", thread " +
                                    std::to_string(execution.block.thread()) + ": " + fault.what());
  }
}

// What kernels call: the functions of kernel_prelude.cuh, then the compiler's instrumentation.
extern "C" {

Dim weft_thread_index() { return position(running->block.thread(), running->size); }
Dim weft_block_index() { return position(running->block_index, running->grid); }
Dim weft_block_size() { return running->size; }
Dim weft_grid_size() { return running->grid; }

bool weft_barrier(int site, int line, bool flag) {
  running->races.settle();
  return running->block.barrier({site, line}, flag);
}

void weft_ptx(const char* text, const PtxOperand* operands, std::size_t count) {
  running->races.settle();
  running->ptx.execute(text, {operands, count});
}

unsigned long long weft_shuffle_xor(unsigned mask, unsigned long long bits, int lanes) {
  running->races.settle();
  return running->block.shuffle(mask, bits, (running->block.thread() % kWarpSize) ^ lanes);
}

void* weft_shared(int site, std::size_t bytes, std::size_t alignment) {
  return running->shared.variable(site, bytes, alignment);
}

// NOLINTBEGIN(readability-identifier-naming)
unsigned __cvta_generic_to_shared(const void* at) { return SharedMemory::address_of(at); }
void __tsan_init() {}
void __tsan_read1(const void* at) { running->touch(at, 1, Access::kRead); }
void __tsan_read2(const void* at) { running->touch(at, 2, Access::kRead); }
void __tsan_read4(const void* at) { running->touch(at, 4, Access::kRead); }
void __tsan_read8(const void* at) { running->touch(at, 8, Access::kRead); }
void __tsan_read16(const void* at) { running->touch(at, 16, Access::kRead); }
void __tsan_read_range(const void* at, std::size_t bytes) { touch_range(at, bytes, Access::kRead); }
void __tsan_write1(const void* at) { running->touch(at, 1, Access::kWrite); }
void __tsan_write2(const void* at) { running->touch(at, 2, Access::kWrite); }
void __tsan_write4(const void* at) { running->touch(at, 4, Access::kWrite); }
void __tsan_write8(const void* at) { running->touch(at, 8, Access::kWrite); }
void __tsan_write16(const void* at) { running->touch(at, 16, Access::kWrite); }
void __tsan_write_range(const void* at, std::size_t bytes) {
  touch_range(at, bytes, Access::kWrite);
}
// NOLINTEND(readability-identifier-naming)
}

}  // namespace weft::emulator
