// Errors that name the op and the user's line, however deep inside the library they arise.
#pragma once

#include <weft/device.h>
#include <weft/error.h>
#include <weft/type.h>

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::ir {

struct Origin;

/// The public op that this thread is in, and where the user called it.
struct CallSite {
  const char* op = nullptr;
  Location where;
  std::optional<Device> device = std::nullopt;  // see Note [The device of an op]
  const Origin* origin = nullptr;               // for the equations made there; see origin.h
};

const CallSite& call_site();
/// Does nothing outside an op.
void set_call_site_device(Device device);

/// Opens every public op. Only the outermost scope counts, so a composite is blamed as a whole.
/// Equations made inside carry its location.
class OpScope {
 public:
  OpScope(const char* op, Location where);
  OpScope(const OpScope&) = delete;
  OpScope& operator=(const OpScope&) = delete;
  ~OpScope();

 private:
  bool outermost_;
};

/// Replaces the call site for a while. A pass sets that of the equation it is rewriting; around a
/// user's function it is cleared, so that the ops inside report their own lines.
class SiteOverride {
 public:
  explicit SiteOverride(CallSite site = {});
  SiteOverride(const SiteOverride&) = delete;
  SiteOverride& operator=(const SiteOverride&) = delete;
  ~SiteOverride();

 private:
  CallSite saved_;
};

void append(std::string& out, std::string_view text);
void append(std::string& out, double number);
void append(std::string& out, DType dtype);
void append(std::string& out, const Type& type);

template <std::integral T>
void append(std::string& out, T number) {
  out += std::to_string(number);
}

template <class T>
void append(std::string& out, const std::vector<T>& list) {
  out += '[';
  for (std::size_t i = 0; i < list.size(); ++i) {
    if (i > 0) out += ',';
    append(out, list[i]);
  }
  out += ']';
}

/// Joins text, numbers, dtypes, types and lists of them.
template <class... Parts>
std::string cat(const Parts&... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

[[noreturn]] void throw_error(const std::string& message);
[[noreturn]] void throw_internal_error(const char* condition, Location where);

/// Reports a user's mistake, after the call site's "FILE:LINE: OP: ".
template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw_error(cat(parts...));
}

/// Reports a state that only a fault in the library can reach.
[[noreturn]] inline void unreachable(const char* what, Location where = Location::here()) {
  throw_internal_error(what, where);
}

}  // namespace weft::ir

/// Checks the library's own invariants, in every build.
#define WEFT_CHECK(condition) ((condition) ? void() : ::weft::ir::unreachable(#condition))
