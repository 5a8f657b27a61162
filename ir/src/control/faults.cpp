#include "ir/src/control/faults.h"

#include <algorithm>
#include <utility>

#include <weft/ops/print.h>
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/format.h"
#include "ir/src/core/lists.h"

namespace weft {

CheckError::CheckError(const std::string& message, Fault fault)
    : Error(message), fault_(std::make_shared<const Fault>(std::move(fault))) {}

namespace ir {
namespace {

/// "step 3" for one loop, "steps (3, 0)" for nested ones, and nothing if no number is known.
std::string numbered(std::string_view noun, const std::vector<std::int64_t>& numbers) {
  if (std::ranges::all_of(numbers, [](std::int64_t n) { return n == Fault::kUnknown; })) return "";
  if (numbers.size() == 1) return cat(noun, " ", numbers[0]);
  std::string list;
  for (const std::int64_t n : numbers) {
    list += cat(list.empty() ? "" : ", ", n == Fault::kUnknown ? "?" : cat(n));
  }
  return cat(noun, "s (", list, ")");
}

std::string place_of(const Fault& fault) {
  std::string place;
  for (const std::string& part :
       {numbered(" at step", fault.steps), numbered(" in lane", fault.lanes),
        std::string(fault.backward ? " in the backward pass" : "")}) {
    if (!part.empty()) place += cat(place.empty() ? "" : ",", part);
  }
  return place;
}

}  // namespace

void throw_fault(Fault fault, std::string_view op, std::string_view what, std::string_view advice) {
  const std::string message =
      cat(fault.file.empty() ? "" : cat(fault.file, ":", fault.line, ": "), op, ": ", what,
          place_of(fault), ".", advice.empty() ? "" : "\n  ", advice);
  throw CheckError(message, std::move(fault));
}

void throw_assertion(const EffectAttrs& assertion, const Arrays& operands, Fault place) {
  place.kind = Fault::Kind::kAssertion;
  place.file = assertion.file;
  place.line = assertion.line;
  throw_fault(std::move(place), "assert_that", "the assertion fails",
              fill_in(assertion.format, operands));
}

std::string fill_in(std::string_view format, const Arrays& arrays) {
  const std::vector<std::string> parts = literal_parts(format);
  std::string text = parts[0];
  for (int i = 0; i < count(arrays); ++i) text += to_string(arrays[i]) + parts[i + 1];
  return text;
}

}  // namespace ir
}  // namespace weft
