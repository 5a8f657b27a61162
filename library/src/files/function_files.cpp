#include "ir/src/text/text.h"

#include <weft/text.h>

#include "ir/src/core/context.h"
#include "ir/src/text/storable.h"
#include "library/src/files/input_file.h"
#include "library/src/files/output_file.h"
#include "transforms/src/custom/user_primitive.h"

namespace weft {
namespace {

std::string storable_text(const Function& function) {
  const ir::Traced& traced = ir::Traced::of(function);
  ir::check_storable(traced);
  return ir::print(traced, ir::Sources::kShow);
}

Function parsed(std::string_view text, const std::vector<CustomPrimitive>& primitives) {
  return ir::Traced::wrap(
      ir::parse(text, ir::each(primitives, transforms::UserPrimitive::extension_of)));
}

}  // namespace

std::string to_text(const Function& function, Location where) {
  const ir::OpScope scope("to_text", where);
  return storable_text(function);
}

Function parse_function(std::string_view text, const std::vector<CustomPrimitive>& primitives,
                        Location where) {
  const ir::OpScope scope("parse_function", where);
  return parsed(text, primitives);
}

void save_function(const std::string& path, const Function& function, Location where) {
  const ir::OpScope scope("save_function", where);
  ir::concerning(path, [&] {
    const std::string text = storable_text(function);
    library::OutputFile file(path);
    file.write(text);
    file.commit();
  });
}

Function load_function(const std::string& path, const std::vector<CustomPrimitive>& primitives,
                       Location where) {
  const ir::OpScope scope("load_function", where);
  return ir::concerning(path, [&] {
    const library::InputFile file(path, library::Format::kFunction);
    return parsed(file.read(0, file.size()), primitives);
  });
}

std::string to_dot(const Function& function) { return ir::print_dot(ir::Traced::of(function)); }

}  // namespace weft
