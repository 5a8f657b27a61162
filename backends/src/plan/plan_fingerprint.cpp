// Every struct is unpacked, so that a new field fails to compile until it is hashed or passed over.
#include "backends/src/plan/plan_fingerprint.h"

#include <cstdint>
#include <type_traits>
#include <variant>
#include <vector>

namespace weft::backends {
namespace {

class PlanHasher {
 public:
  ir::Fingerprint hash(const Plan& plan) {
    const auto& [buffers, kernels, main, arena_bytes, loop_copies] = plan;
    add_all(buffers, kernels, main, arena_bytes);
    return hash_;
  }

 private:
  void add_all(const auto&... parts) { (add(parts), ...); }

  template <class T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  void add(T number) {
    hash_.mix(static_cast<std::uint64_t>(number));
  }

  template <class T>
  void add(const std::vector<T>& list) {
    add(list.size());
    for (const auto& item : list) add(item);
  }

  void add(const Buffer& buffer) {
    const auto& [bytes, external, offset, copies, alternates] = buffer;
    add_all(bytes, external, offset, alternates);
    for (const auto& [workers, stride] : copies) add_all(workers, stride);
  }

  void add(const Address& address) {
    const auto& [buffer, offset, strides] = address;
    add_all(buffer, offset, strides);
  }

  void add(const Instruction& instruction) {
    const auto& [opcode, dtype, lanes, args, immediate, pointer] = instruction;
    add_all(opcode, dtype, lanes, immediate, pointer);
    for (const int arg : args) add(arg);
  }

  void add(const Kernel& kernel) {
    const auto& [may_alias, tasks, code] = kernel;
    add_all(may_alias, tasks, code);
  }

  void add(const Step& step) {
    const auto& [action, where, probe] = step;
    add_all(action.index(), probe);
    std::visit([this](const auto& chosen) { this->add(chosen); }, action);
  }

  void add(const Launch& launch) {
    const auto& [kernel, arguments, note, written] = launch;
    add_all(kernel, arguments);
  }

  void add(const Loop& loop) {
    const auto& [trips, workers, body, independent, launches_each_trip, behind] = loop;
    add_all(trips, workers, body, independent, launches_each_trip, behind);
  }

  void add(const While& loop) {
    const auto& [test, flag, body] = loop;
    add_all(test, flag, body);
  }

  void add(const Branch& branch) {
    const auto& [index, cases] = branch;
    add_all(index, cases);
  }

  void add(const HostCall& call) {
    const auto& [function, arguments, bytes_read] = call;
    add_all(arguments, bytes_read);
  }

  void add(const LibraryCall& call) {
    const auto& [name, attributes, reads, writes] = call;
    hash_.mix(name);
    add_all(attributes, reads, writes);
  }

  ir::Fingerprint hash_;
};

}  // namespace

ir::Fingerprint fingerprint(const Plan& plan) { return PlanHasher().hash(plan); }

}  // namespace weft::backends
