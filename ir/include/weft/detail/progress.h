// Watching a long loop, and stopping it.
#pragma once

#include <weft/array.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace weft {

/// How far a loop has come. Under vmap one report speaks for all the lanes.
struct ProgressReport {
  std::int64_t steps_done = 0;
  /// Empty for a loop whose length depends on data.
  std::optional<std::int64_t> total;
  bool finished = false;
  /// The carry's leaves, if they were asked for. Each vmap around the loop adds a leading axis.
  std::vector<Array> carry;
};

/// An option of loops. The loop runs in pieces, and reports after each of them.
struct Progress {
  /// The steps in a piece. 0 makes about 100 pieces, or pieces of 1,000 if there is no total.
  std::int64_t every = 0;
  /// Returns false to cancel the run. Without one, the loop runs whole.
  std::function<bool(const ProgressReport&)> callback = nullptr;
  /// Gives each report a copy of the carry.
  bool with_carry = false;
};

/// What the caller of a program gets when a loop's callback has returned false.
class WEFT_API Cancelled : public Error {
 public:
  Cancelled(const std::string& message, ProgressReport report);

  /// The report that the callback was given last.
  const ProgressReport& report() const { return *report_; }

 private:
  std::shared_ptr<const ProgressReport> report_;
};

}  // namespace weft
