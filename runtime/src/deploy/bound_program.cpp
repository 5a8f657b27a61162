#include <weft/deploy.h>

#include <algorithm>
#include <bit>
#include <type_traits>
#include <utility>

#include "backends/src/cpu/linker.h"
#include "backends/src/cpu/standalone.h"
#include "ir/src/array/elements.h"
#include "ir/src/core/diagnostics.h"
#include "runtime/src/caches/compilation.h"

namespace weft {

using namespace backends;

struct runtime::Compilation::BoundCode {
  cpu::Standalone standalone;
  cpu::LinkedCode linked;
};

namespace {

using Code = runtime::Compilation::BoundCode;

std::shared_ptr<const Code> code_of(const Program& program) {
  const runtime::Compilation& compiled = runtime::Compilation::of(program);
  if (program.device().is_cuda())
    ir::fail("this program runs on a GPU.\n  Compile it for arguments on the CPU.");
  const std::lock_guard lock(compiled.bound->mutex);
  if (!compiled.bound->code) {
    CompileOptions options = compiled.options;
    options.threads = 1;
    const auto [traced, aliases] = compiled.only_leaves();
    Code made{cpu::compile_standalone(traced, aliases, options, cpu::host(options.isa),
                                      {.name = cpu::kEntrySymbol, .is_for_this_process = true})};
    made.linked = cpu::link({std::exchange(made.standalone.object, {})});
    compiled.bound->code = std::make_shared<const Code>(std::move(made));
  }
  return compiled.bound->code;
}

/// Some of the caller's memory.
struct Stretch {
  std::string name;
  std::uintptr_t begin, end;
  int input = -1, output = -1;  // neither, for the scratch
};

template <class Place>
std::vector<Stretch> checked(const char* kind, const std::vector<Place>& places,
                             const ir::Types& types) {
  if (places.size() != types.size()) {
    ir::fail("the program's ", kind, "s are ", types, ", but ", places.size(), " were given.");
  }
  return ir::each(ir::range(0, ir::count(types)), [&](int i) {
    const Place& place = places[i];
    const std::string name = ir::cat(kind, " ", i);
    if (place.dtype != types[i].dtype || place.size != types[i].size()) {
      ir::fail(name, " is ", types[i], ", but was given ", place.size, " elements of ", place.dtype,
               ".");
    }
    if (place.size > 0 &&
        (place.data == nullptr ||
         !ir::is_aligned(place.data, ir::alignment_of(ir::real_part(place.dtype)))))
      ir::fail(name, " is a null pointer, or is not aligned for ", place.dtype, ".");
    const auto begin = reinterpret_cast<std::uintptr_t>(place.data);
    constexpr bool kIsInput = std::is_same_v<Place, Source>;
    return Stretch{name, begin, begin + types[i].bytes(), kIsInput ? i : -1, kIsInput ? -1 : i};
  });
}

void check_overlaps(std::vector<Stretch> all, const cpu::Interface& interface) {
  const auto may_overlap = [&](const Stretch& a, const Stretch& b) {
    if (a.input >= 0 && b.input >= 0) return true;
    const int input = std::max(a.input, b.input), output = std::max(a.output, b.output);
    return input >= 0 && output >= 0 && a.begin == b.begin && a.end == b.end &&
           (interface.updated[output] == input || interface.may_be_overwritten(input));
  };
  std::erase_if(all, [](const Stretch& x) { return x.begin == x.end; });
  std::ranges::stable_sort(all, {}, &Stretch::begin);
  for (auto a = all.begin(); a != all.end(); ++a) {
    for (auto b = a + 1; b != all.end() && b->begin < a->end; ++b) {
      if (may_overlap(*a, *b)) continue;
      const int input = std::max(a->input, b->input);
      if (const int heir = ir::position(interface.updated, input); input >= 0 && heir >= 0) {
        ir::fail(a->name, " and ", b->name, " overlap, but output ", heir,
                 " takes over that input.\n",
                 "  A donated argument goes to the first result of its type that is free: reorder "
                 "the results.");
      }
      ir::fail(a->name, " and ", b->name,
               " overlap.\n  An output may only be the whole of an input.");
    }
  }
}

}  // namespace

BoundProgram::BoundProgram(const Program& program, const std::vector<Source>& inputs,
                           const std::vector<Destination>& outputs, std::span<std::byte> scratch,
                           Location where) {
  const ir::OpScope scope("BoundProgram", where);
  const std::shared_ptr<const Code> code = code_of(program);
  const cpu::Standalone& standalone = code->standalone;
  if (scratch.empty()) {
    const auto own = std::make_shared<ir::Storage>(standalone.scratch_bytes);
    scratch = {own->data(), static_cast<std::size_t>(standalone.scratch_bytes)};
    std::ranges::fill(scratch, std::byte{0});  // so that no call meets a fresh page
    own_scratch_ = own;
  }
  if (std::ssize(scratch) < standalone.scratch_bytes ||
      !ir::is_aligned(scratch.data(), ir::Storage::kAlignment)) {
    ir::fail("the scratch must have ", standalone.scratch_bytes, " bytes, and be aligned to ",
             ir::Storage::kAlignment, ".\n  Ask BoundProgram::scratch_bytes, or pass none.");
  }
  if (std::ranges::any_of(outputs, [](const Destination& to) { return to.device.is_cuda(); }))
    ir::fail("the outputs must be in the host's memory.");
  const auto start = reinterpret_cast<std::uintptr_t>(scratch.data());
  check_overlaps(
      ir::join(checked("input", inputs, standalone.interface.inputs),
               checked("output", outputs, standalone.interface.outputs),
               std::vector{Stretch{"the scratch", start, start + standalone.scratch_bytes}}),
      standalone.interface);
  entry_ = std::bit_cast<decltype(entry_)>(code->linked.entry);
  inputs_ = ir::each(inputs, [](const Source& from) { return from.data; });
  outputs_ = ir::each(outputs, [](const Destination& to) { return to.data; });
  scratch_ = scratch.data();
  assertions_ = {code, &standalone.assertions};
}

std::int64_t BoundProgram::scratch_bytes(const Program& program, Location where) {
  const ir::OpScope scope("scratch_bytes", where);
  return code_of(program)->standalone.scratch_bytes;
}

}  // namespace weft
