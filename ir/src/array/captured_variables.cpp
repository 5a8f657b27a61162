#include "ir/src/array/captured_variables.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <weft/detail/flat_call.h>

#include <mutex>
#include <utility>

#include "ir/src/array/value.h"

namespace weft::ir {
namespace {

thread_local CapturedVariables::Recording* innermost = nullptr;
thread_local bool paused = false;

struct Registry {
  std::mutex mutex;  // also guards each `addresses_`
  absl::flat_hash_map<const Array*, absl::flat_hash_set<CapturedVariables*>> readers;
};

/// Never destroyed: an Array with static storage may go after it would have.
Registry& registry() {
  static Registry& instance = *new Registry;
  return instance;
}

}  // namespace

CapturedVariables::Recording::Recording(CapturedVariables& variables)
    : variables_(variables), outer_(std::exchange(innermost, this)) {
  ++num_recordings_;
}

CapturedVariables::Recording::~Recording() {
  innermost = outer_;
  --num_recordings_;
  const std::lock_guard lock(registry().mutex);
  for (const auto& [address, assigned] : variables_.addresses_) {
    if (assigned) variables_.changed_ = true;
  }
}

CapturedVariables::~CapturedVariables() {
  const std::lock_guard lock(registry().mutex);
  for (const auto& [address, assigned] : addresses_) {
    const auto found = registry().readers.find(address);
    if (found == registry().readers.end()) continue;  // `add` ran out of memory
    found->second.erase(this);
    if (found->second.empty()) registry().readers.erase(found);
  }
}

void CapturedVariables::pass_to_caller() const {
  if (innermost == nullptr) return;
  const std::lock_guard lock(registry().mutex);
  for (const auto& [address, assigned] : addresses_) innermost->variables_.add(*address);
  if (have_changed()) innermost->variables_.changed_ = true;
}

void CapturedVariables::record(const Array& variable) {
  if (innermost == nullptr || paused || !has_value(variable) || !is_concrete(variable)) return;
  const std::lock_guard lock(registry().mutex);
  innermost->variables_.add(variable);
}

void CapturedVariables::add(const Array& variable) {
  // Written once, because the variable's owner may be reading the flag without the lock.
  if (!variable.captured_) variable.captured_ = true;
  addresses_.try_emplace(&variable, false);
  registry().readers[&variable].insert(this);
}

bool CapturedVariables::is_recording_here() const {
  for (const Recording* open = innermost; open != nullptr; open = open->outer_) {
    if (&open->variables_ == this) return true;
  }
  return false;
}

void CapturedVariables::note_change(const Array& variable, bool lives_on) noexcept {
  const std::lock_guard lock(registry().mutex);
  if (const auto found = registry().readers.find(&variable); found != registry().readers.end()) {
    absl::erase_if(found->second, [&](CapturedVariables* reader) {
      const bool is_running = reader->is_recording_here();
      if (is_running && lives_on) {
        reader->addresses_.find(&variable)->second = true;
        return false;
      }
      reader->addresses_.erase(&variable);
      if (!is_running) reader->changed_ = true;
      return true;
    });
    if (!found->second.empty()) return;
    registry().readers.erase(found);
  }
  variable.captured_ = false;
}

}  // namespace weft::ir

namespace weft {

Array::Array(const Array& other) : value_(other.value_) { ir::CapturedVariables::note_read(other); }

Array& Array::operator=(const Array& other) & { return *this = Array(other); }

void Array::end_capture() noexcept { ir::CapturedVariables::note_change(*this, false); }

void Array::note_assignment() noexcept { ir::CapturedVariables::note_change(*this, true); }

detail::NotCapturing::NotCapturing() : saved_(std::exchange(ir::paused, true)) {}
detail::NotCapturing::~NotCapturing() { ir::paused = saved_; }

}  // namespace weft
