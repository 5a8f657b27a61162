// A kernel that runs a stretch of the plan by itself. Its loops and branches are C++'s own, and all
// the threads of a block take the same path through them, since they all read the same flags.
// Between two nests there is a barrier only if one writes memory that the other touches.
#include <algorithm>
#include <bit>
#include <utility>

#include "backends/src/cuda/codegen/estimates.h"
#include "backends/src/cuda/codegen/kernel_source.h"
#include "backends/src/cuda/codegen/nest_code.h"
#include "backends/src/cuda/codegen/one_pass.h"
#include "backends/src/cuda/codegen/print_code.h"
#include "backends/src/cuda/codegen/registers.h"
#include "backends/src/cuda/codegen/tile_memory.h"
#include "backends/src/machine/machine.h"
#include "backends/src/plan/footprint.h"
#include "backends/src/plan/steps.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends::cuda {
namespace {

using ir::cat;

/// With more, a thread would have under 128 registers.
constexpr std::int64_t kMaxBlockThreads = kCard.threads_per_worker;
/// Once there are this many tiles they hide each other's latency, and fewer threads each do.
constexpr std::int64_t kManyTiles = kCard.busy_tasks();
/// Tiles beyond these take turns, so that private global memory stays in the second-level cache.
constexpr std::int64_t kMaxScratchBytes = kCard.cache_bytes;
constexpr std::int64_t kMaxBlocks = 1 << 20;
/// A kernel and its riders each have an exchange, and the riders as much again for their buffers.
constexpr std::int64_t kExchangeBytes = kCard.threads_per_worker * sizeof(double);
constexpr std::int64_t kMaxSharedBytes = kCard.shared_bytes - 3 * kExchangeBytes;
constexpr std::int64_t kMaxRidersSharedBytes = kExchangeBytes;

/// The independent loops that are wrapped directly around a tile.
struct Tiling {
  const Block* tile;
  Shape trips;

  Tiling(const Block& steps, bool has_grid) : tile(&steps) {
    while (has_grid && tile->size() == 1) {
      const auto* loop = std::get_if<Loop>(&tile->front().action);
      if (loop == nullptr || !loop->independent) break;
      trips.push_back(loop->trips);
      tile = &loop->body;
    }
  }

  std::int64_t tiles() const { return product(trips); }
};

int block_threads(const Estimate& tile, std::int64_t tiles) {
  const std::int64_t wanted = tile.parallelism / (tiles < kManyTiles ? 1 : 2 * kCard.chains);
  return static_cast<int>(std::bit_ceil<std::uint64_t>(
      std::clamp<std::int64_t>(wanted, kWarpThreads, kMaxBlockThreads)));
}

class ResidentKernel {
 public:
  /// With a `host`, the steps ride in one of its blocks, and their parameters follow its own.
  ResidentKernel(const Block& steps, const Setting& setting, const KernelSource* host)
      : plan_(setting.plan),
        tiling_(steps, host == nullptr),
        outer_depth_(setting.depth),
        depth_(setting.depth),
        rides_(host != nullptr),
        first_parameter_(rides_ ? ir::count(host->arguments) : 0),
        out_(rides_ ? 2 : 1) {
    const Estimate tile = estimate(*tiling_.tile, plan_.nests);
    const bool on_a_thread = !rides_ && suits_threads(tile, tiling_.tiles());
    team_.threads = rides_ ? host->threads : on_a_thread ? 1 : block_threads(tile, tiling_.tiles());
    if (team_.threads > 1) team_.vector = team_vector(*tiling_.tile, plan_.nests);
    rows_ = hold_rows(*tiling_.tile, team_, setting);
    if (team_.threads > 1)
      find_peaks_in_passing(rows_.tile, plan_.nests, kMaxRowSlots * team_.threads);
    std::vector<int> own = private_buffers(*tiling_.tile, setting);
    std::erase_if(own, [&](int buffer) { return rows_.bytes.contains(buffer); });
    memory_ = place_private_buffers(rows_.tile, own, setting,
                                    rides_        ? kMaxRidersSharedBytes
                                    : on_a_thread ? 0
                                                  : kMaxSharedBytes);
  }

  KernelSource run() {
    const int threads = std::max(team_.threads, kWarpThreads);
    const std::int64_t teams_in_block = threads / team_.threads;
    std::int64_t blocks = std::min((tiling_.tiles() - 1) / teams_in_block + 1, kMaxBlocks);
    if (memory_.scratch_bytes > 0) {
      const std::int64_t fitting = kMaxScratchBytes / (memory_.scratch_bytes * teams_in_block);
      blocks = std::min(blocks, std::max(fitting, kCard.workers));
    }
    const std::int64_t teams = std::min(blocks * teams_in_block, tiling_.tiles());
    Lines head(rides_ ? 2 : 1);
    head.add(cat("const i64 team = ",
                 rides_              ? "0"
                 : team_.threads > 1 ? "blockIdx.x"
                                     : cat("blockIdx.x * ", threads, "ll + threadIdx.x"),
                 ";"));
    declare_memory(teams, head);
    emit_tiles(teams);
    if (exchanges_) head.add(exchange_declaration(team_));
    std::vector<int> on_chip;
    on_chip.reserve(rows_.bytes.size() + memory_.places.size());
    for (const auto& [buffer, bytes] : rows_.bytes) on_chip.push_back(buffer);
    for (const auto& [buffer, place] : memory_.places) {
      if (place.space != Space::kScratch) on_chip.push_back(buffer);
    }
    return {head.text() + out_.text(), arguments_, restricted(), blocks, threads, on_chip};
  }

 private:
  void declare_memory(std::int64_t teams, Lines& head) {
    if (memory_.shared_bytes > 0) {
      head.add(cat("__shared__ __align__(16) u8 shared[", memory_.shared_bytes, "];"));
    }
    if (memory_.scratch_bytes > 0) {
      std::vector<Buffer>& buffers = plan_.plan.buffers;
      buffers.push_back({memory_.scratch_bytes * teams});
      arguments_.push_back({ir::count(buffers) - 1});
      all_.add(ir::count(buffers) - 1, true);
      head.add(
          cat("u8* const scratch = p", first_parameter_, " + team * ", memory_.scratch_bytes, ";"));
    }
    for (const auto& [buffer, place] : memory_.places) {
      if (place.space != Space::kLocal) continue;
      head.add(cat("__align__(8) u8 local", place.offset, "[", place.bytes, "];"));
    }
  }

  /// Threads talk through the memory that they write, which `restrict` would let a compiler cache.
  ir::Mask restricted() const {
    return ir::each(arguments_, [&](const Address& x) { return !all_.writes(x.buffer); });
  }

  void emit_tiles(std::int64_t teams) {
    out_.open(cat("for (i64 tile = team; tile < ", tiling_.tiles(), "; tile += ", teams, ")"));
    std::int64_t inside = tiling_.tiles();
    for (const std::int64_t trips : tiling_.trips) {
      inside /= trips;
      out_.add(cat("const i64 trip", depth_ - outer_depth_, " = tile / ", inside,
                   depth_ > outer_depth_ ? cat(" % ", trips) : "", ";"));
      ++depth_;
    }
    for (const auto& [buffer, bytes] : rows_.bytes)
      out_.add(cat("__align__(8) u8 row", buffer_name(buffer), "[", bytes, "];"));
    emit(rows_.tile);
    if (teams < tiling_.tiles()) settle();
    out_.close();
  }

  /// It does not depend on the plan around, so that equal kernels have equal text.
  std::int64_t buffer_name(int held) const {
    return std::distance(rows_.bytes.begin(), rows_.bytes.find(held));
  }

  /// The start of the memory that an address is counted from, and the bytes from there to it.
  std::pair<std::string, std::int64_t> base_of(const Address& address) {
    if (rows_.bytes.contains(address.buffer)) return {cat("row", buffer_name(address.buffer)), 0};
    if (const auto own = memory_.places.find(address.buffer); own != memory_.places.end()) {
      const auto& [space, offset, bytes] = own->second;
      if (space == Space::kLocal) return {cat("local", offset), address.offset};
      return {space == Space::kShared ? "shared" : "scratch", offset + address.offset};
    }
    Address outer = address;
    outer.strides.resize(outer_depth_);
    const auto known = std::ranges::find_if(arguments_, [&](const Address& x) {
      return x.buffer == outer.buffer && x.strides == outer.strides;
    });
    const auto parameter = known - arguments_.begin();
    if (known == arguments_.end()) arguments_.push_back(outer);
    return {cat("p", first_parameter_ + parameter), address.offset - arguments_[parameter].offset};
  }

  /// What the kernel's own loops add to an address, as a sum that starts with `first`.
  std::string moving(std::string first, std::int64_t offset, const Address& address) const {
    if (offset != 0) first += cat(" + ", offset);
    for (int depth = outer_depth_; depth < ir::count(address.strides); ++depth) {
      const std::int64_t stride = address.strides[depth];
      if (stride != 0) first += cat(" + trip", depth - outer_depth_, " * ", stride);
    }
    return first;
  }

  std::string pointer(const Address& address) {
    const auto [base, offset] = base_of(address);
    return moving(base, offset, address);
  }

  bool overlap(int a, int b) const {
    if (rows_.bytes.contains(a)) return false;
    const auto first = memory_.places.find(a);
    const auto second = memory_.places.find(b);
    if (first == memory_.places.end() || second == memory_.places.end()) return a == b;
    const Place& x = first->second;
    const Place& y = second->second;
    return x.space == y.space && x.offset < y.offset + y.bytes && y.offset < x.offset + x.bytes;
  }

  void settle() {
    if (!std::exchange(touched_, {}).empty() && team_.threads > 1) out_.add("__syncthreads();");
  }

  /// Waits for whatever the next step must follow.
  void touch(const Footprint& next) {
    if (next.conflicts_with(touched_, [&](int a, int b) { return overlap(a, b); })) settle();
    touched_.add(next);
    all_.add(next);
  }

  void emit(const Block& block) {
    for (const Step& step : block) {
      std::visit([&](const auto& action) { emit(action); }, step.action);
    }
  }

  /// Every path into or out of a block passes a barrier, so what is pending never depends on it.
  void emit_settled(const Block& block) {
    emit(block);
    settle();
  }

  /// A table of the numbers of a loop's trips need not be read where the loop is the kernel's own.
  void declare_argument(const Launch& launch, int i) {
    const Address& at = launch.arguments[i];
    const auto counter = plan_.counters.find(at.buffer);
    if (counter == plan_.counters.end() || ir::count(at.strides) <= outer_depth_)
      return out_.add(cat("u8* const a", i, " = ", pointer(at), ";"));
    const auto [dtype, step] = counter->second;
    out_.add(cat(dtype, " index", i, " = (", moving("0", at.offset, at), ") / ",
                 ir::byte_width(dtype), " * ", step, "ll;"));
    out_.add(cat("u8* const a", i, " = (u8*)&index", i, ";"));
  }

  /// The nest itself, or only the reading of its weights.
  void print_nest(const Launch& launch, bool only_holds) {
    const FlatNest& nest = plan_.nests[launch.kernel];
    Access access(nest, alignments_of(launch));
    const auto held = weights_.find(&launch);
    const Weights weights = held != weights_.end()
                                ? held->second.weights
                                : Weights{choose_mapping(nest, team_, access.alignments)};
    out_.open("");
    std::vector<std::string> pointers =
        ir::each(ir::range(0, ir::count(launch.arguments)), [](int i) { return cat("a", i); });
    for (int i = 0; i < ir::count(launch.arguments); ++i) {
      const auto is_used = [&](int load) { return nest.nodes[load].pointer == i; };
      if (!only_holds || std::ranges::any_of(weights.loads, is_used)) declare_argument(launch, i);
    }
    pointers.emplace_back("exchange");
    for (int i = 0; i < ir::count(nest.nodes); ++i) {
      const int own = nest.nodes[i].pointer;
      if (own >= 0 && rows_.bytes.contains(launch.arguments[own].buffer)) access.held[i] = own;
    }
    for (int k = 0; k < ir::count(weights.loads); ++k) {
      access.held[weights.loads[k]] = ir::count(pointers);
      pointers.push_back(cat("weights", held->second.first_name + k));
    }
    const std::vector<Instruction> code =
        only_holds ? holding_code(nest, team_, weights.mapping, access, weights.loads)
                   : nest_code(nest, team_, weights.mapping, access);
    exchanges_ |= uses_exchange(code);
    print_code(code, pointers, out_);
    out_.close();
  }

  void emit(const Launch& launch) {
    touch(Footprint(Step{launch}));
    print_nest(launch, false);
  }

  /// Before an innermost loop, reads what each trip of it would read again from global memory.
  void read_weights(const Block& body, const Footprint& loop) {
    const auto is_loop = [](const Step& step) {
      return !blocks_of(step).empty() && !std::holds_alternative<Branch>(step.action);
    };
    if (std::ranges::any_of(body, is_loop)) return;
    const auto is_fixed = [&](const Address& at) {
      const auto own = memory_.places.find(at.buffer);
      const bool is_near = rows_.bytes.contains(at.buffer) ||
                           (own != memory_.places.end() && own->second.space != Space::kScratch);
      return !is_near && !loop.writes(at.buffer) && ir::count(at.strides) <= depth_;
    };
    std::int64_t spare = spare_register_bytes(team_) - rows_.live_bytes;
    for (const Step& step : body) {
      const auto* launch = std::get_if<Launch>(&step.action);
      if (launch == nullptr) continue;
      const FlatNest& nest = plan_.nests[launch->kernel];
      const Weights weights =
          hold_weights(*launch, nest, team_, ir::each(launch->arguments, is_fixed), spare);
      if (weights.loads.empty()) continue;
      spare -= weights.bytes;
      weights_[launch] = {weights, weight_names_};
      for (const Node& load : ir::pick(nest.nodes, weights.loads)) {
        out_.add(cat("__align__(8) u8 weights", weight_names_++, "[",
                     held_bytes(nest, weights.mapping, load), "];"));
      }
      print_nest(*launch, true);
    }
  }

  void emit(const Loop& loop) {
    settle();
    if (loop.trips > 1) read_weights(loop.body, Footprint(Step{loop}));
    const std::string trip = cat("trip", depth_++ - outer_depth_);
    if (team_.threads > 1) out_.add("#pragma unroll 1");
    out_.open(cat("for (i64 ", trip, " = 0; ", trip, " < ", loop.trips, "; ++", trip, ")"));
    emit_settled(loop.body);
    out_.close();
    --depth_;
  }

  /// Reads a value that steers the block into a variable. No thread goes on until all have it.
  std::string read_for_all(const char* type, const Address& address) {
    touch(Footprint(Step{Branch{address}}));
    std::string name = cat("choice", choices_++);
    out_.add(cat("const ", type, " ", name, " = *(", type, "*)(", pointer(address), ");"));
    settle();
    return name;
  }

  void emit(const While& loop) {
    settle();
    read_weights(loop.body, Footprint(Step{loop}));
    out_.open("for (;;)");
    emit(loop.test);
    out_.add(cat("if (!", read_for_all("u8", loop.flag), ") break;"));
    emit_settled(loop.body);
    out_.close();
  }

  void emit(const Branch& branch) {
    const std::string index = read_for_all("i32", branch.index);
    const int last = ir::count(branch.cases) - 1;
    for (int i = 0; i <= last; ++i) {
      const std::string test = i < last ? cat("if (", index, " <= ", i, ")") : "";
      out_.open(i == 0 ? test : cat("else", i < last ? " " : "", test));
      emit_settled(branch.cases[i]);
      out_.close();
    }
  }

  static void emit(const HostCall& /*call*/) { ir::unreachable("a host call in a kernel"); }
  static void emit(const LibraryCall& /*call*/) { ir::unreachable("a library call in a kernel"); }

  NestPlan& plan_;
  Tiling tiling_;
  int outer_depth_, depth_;
  bool rides_;
  int first_parameter_;
  Team team_;
  struct NamedWeights {
    Weights weights;
    int first_name = 0;
  };
  Rows rows_;
  TileMemory memory_;
  std::map<const Launch*, NamedWeights> weights_;
  int weight_names_ = 0;

  Lines out_;
  std::vector<Address> arguments_;
  Footprint all_, touched_;  // so far, and since the last barrier
  int choices_ = 0;
  bool exchanges_ = false;
};

}  // namespace

KernelSource resident_kernel(const Block& steps, const Setting& setting) {
  return ResidentKernel(steps, setting, nullptr).run();
}

KernelSource with_riders(const KernelSource& kernel, const Block& riders, const Setting& setting) {
  const KernelSource riding = ResidentKernel(riders, setting, &kernel).run();
  return {cat("  if (blockIdx.x == ", kernel.blocks, ") {\n", riding.body, "    return;\n  }\n",
              kernel.body),
          ir::join(kernel.arguments, riding.arguments),
          ir::join(kernel.restricted, riding.restricted),
          kernel.blocks + 1,
          kernel.threads,
          ir::join(kernel.on_chip, riding.on_chip),
          kernel.sampling};
}

}  // namespace weft::backends::cuda
