#include "ir/src/core/diagnostics.h"

#include <array>
#include <charconv>
#include <utility>

namespace weft::ir {
namespace {

thread_local CallSite current_site;

}  // namespace

const CallSite& call_site() { return current_site; }

void set_call_site_device(Device device) {
  if (current_site.op != nullptr) current_site.device = device;
}

OpScope::OpScope(const char* op, Location where) : outermost_(current_site.op == nullptr) {
  if (outermost_) current_site = {op, where};
}

OpScope::~OpScope() {
  if (outermost_) current_site = {};
}

SiteOverride::SiteOverride(CallSite site) : saved_(std::exchange(current_site, site)) {}
SiteOverride::~SiteOverride() { current_site = saved_; }

void append(std::string& out, std::string_view text) { out += text; }
void append(std::string& out, DType dtype) { out += to_string(dtype); }
void append(std::string& out, const Type& type) { out += to_string(type); }

void append(std::string& out, double number) {
  std::array<char, 32> digits{};
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

void throw_error(const std::string& message) {
  const auto& [op, where, device, origin] = current_site;
  throw Error(cat(where.file != nullptr ? cat(where.file, ":", where.line, ": ") : "",
                  op != nullptr ? cat(op, ": ") : "", message));
}

void throw_internal_error(const char* condition, Location where) {
  fail("internal error at ", where.file, ":", where.line, " (", condition,
       ").\n  This is a fault in weft; please report it.");
}

}  // namespace weft::ir
