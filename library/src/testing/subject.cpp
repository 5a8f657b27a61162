#include "library/src/testing/subject.h"

#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/user_function.h"

namespace weft::library {

using namespace ir;
using testing::Report;

Subject subject_of(detail::FlatCall& call, const Types& params) {
  check_devices(call);
  // The checks vary and batch every argument, so a number among them is an array like the others.
  const auto body = [&](const Arrays& in) { return call_user(call, in); };
  return [traced = ir::trace(params, body)](const Arrays& arguments) {
    return ir::bind({Op::kCall, {}, {traced.graph}}, join(traced.captures, arguments));
  };
}

Report compare_results(const std::string& configuration, const Arrays& got, const Arrays& want,
                       std::optional<double> tolerance) {
  WEFT_CHECK(got.size() == want.size());
  for (std::size_t i = 0; i < want.size(); ++i) {
    const Report report = testing::compare(got[i], want[i], tolerance);
    if (!report) return {cat(configuration, ": result ", i, ": ", report.failure)};
  }
  return {};
}

Report located(Report report) {
  if (report) return report;
  const auto& [op, where, device, origin] = call_site();
  const std::string place = where.file != nullptr ? cat(where.file, ":", where.line, ": ") : "";
  return {cat(place, op, ": ", report.failure)};
}

Shape coordinates(std::int64_t position, Shape shape) {
  for (auto length = shape.rbegin(); length != shape.rend(); ++length) {
    const std::int64_t coordinate = position % *length;
    position /= *length;
    *length = coordinate;
  }
  return shape;
}

}  // namespace weft::library
