#include "runtime/src/caches/roll_call.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "ir/src/array/transports.h"
#include "ir/src/core/diagnostics.h"

namespace weft::runtime {
namespace {

using backends::Executable;
using ExecutablePtr = std::shared_ptr<const Executable>;

/// One run at a time may use a transport, as nothing would order two threads alike on every rank.
class Turn {
 public:
  explicit Turn(const std::vector<int>& transports) : transports_(transports) {
    const std::lock_guard lock(mutex);
    if (std::ranges::find_first_of(busy, transports) != busy.end()) {
      throw backends::NotStarted(
          "another program is running on these ranks.\n  Call one at a time, or give each thread a "
          "communicator.");
    }
    busy.insert(busy.end(), transports.begin(), transports.end());
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    const std::lock_guard lock(mutex);
    std::erase_if(busy, [&](int number) { return ir::contains(transports_, number); });
  }

 private:
  static inline std::mutex mutex;
  static inline std::vector<int> busy;

  const std::vector<int>& transports_;
};

class RankProgram final : public Executable {
 public:
  RankProgram(ExecutablePtr inner, std::vector<int> transports, std::uint64_t program)
      : inner_(std::move(inner)), transports_(std::move(transports)), program_(program) {}

  void run(std::span<std::byte* const> buffers) const override {
    const auto all = ir::each(transports_, ir::find_transport);
    const Turn turn(transports_);
    for (const auto& transport : all) {
      const std::string reason = transport->call_roll(program_);
      if (reason.empty()) continue;
      // Only the ranks of this transport know of it.
      if (all.size() > 1) transport->end_job(reason);
      throw backends::NotStarted(reason);
    }
    try {
      inner_->run(buffers);
    } catch (const std::exception& error) {
      all[0]->end_job(error.what());
    } catch (...) {
      all[0]->end_job("an exception that is no std::exception was thrown");
    }
  }

  ir::Accelerator* accelerator() const override { return inner_->accelerator(); }
  std::int64_t scratch_bytes() const override { return inner_->scratch_bytes(); }

 private:
  ExecutablePtr inner_;
  std::vector<int> transports_;
  std::uint64_t program_;
};

}  // namespace

ExecutablePtr with_roll_call(ExecutablePtr executable, const std::vector<int>& transports,
                             const ir::Fingerprint& program) {
  std::vector<int> shared = transports;
  std::erase_if(shared, [](int number) { return ir::find_transport(number)->size == 1; });
  if (shared.empty()) return executable;
  return std::make_shared<const RankProgram>(std::move(executable), std::move(shared), program.low);
}

}  // namespace weft::runtime
