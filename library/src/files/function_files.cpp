#include "ir/src/text/text.h"

#include <weft/files.h>
#include <weft/text.h>

#include "ir/src/array/placement.h"
#include "ir/src/core/context.h"
#include "ir/src/text/storable.h"
#include "library/src/files/input_file.h"
#include "library/src/files/output_file.h"
#include "transforms/src/custom/user_primitive.h"

namespace weft {
namespace {

/// As text, an array of more elements than this is longer than most functions.
constexpr std::int64_t kMaxInlineElements = 1024;

std::string weights_beside(const std::string& path) { return path + ".safetensors"; }

std::string storable_text(const Function& function, const std::vector<std::string>& names = {}) {
  const ir::Traced& traced = ir::Traced::of(function);
  ir::check_storable(traced);
  return ir::print(traced, ir::Sources::kShow, names);
}

Function parsed(std::string_view text, const std::vector<CustomPrimitive>& primitives,
                const std::function<Array(const std::string&)>& find = {}) {
  return ir::Traced::wrap(
      ir::parse(text, ir::each(primitives, transforms::UserPrimitive::extension_of), find));
}

/// A hash of its elements, so that a text never takes another's weights for its own.
std::string name_for(const Array& x) {
  const Array on_host = ir::moved_to(nullptr, x);
  ir::Fingerprint hash;
  hash.mix(x.type());
  hash.mix(std::string_view(reinterpret_cast<const char*>(ir::data_of(on_host)), x.type().bytes()));
  return ir::cat("array", hash.low);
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

void save_function_and_weights(const std::string& path, const Function& function, Location where) {
  const ir::OpScope scope("save_function_and_weights", where);
  ir::check_storable(ir::Traced::of(function));
  NamedArrays weights;
  const std::vector<std::string> names =
      ir::each(ir::Traced::of(function).captures, [&](const Array& x) {
        return x.size() > kMaxInlineElements ? weights.emplace(name_for(x), x).first->first : "";
      });
  ir::concerning(path, [&] {
    library::OutputFile file(path);
    file.write(storable_text(function, names));
    if (!weights.empty()) save_safetensors(weights_beside(path), weights);
    file.commit();
  });
}

Function load_function(const std::string& path, const std::vector<CustomPrimitive>& primitives,
                       Location where) {
  const ir::OpScope scope("load_function", where);
  return ir::concerning(path, [&] {
    const library::InputFile file(path, library::Format::kFunction);
    std::optional<NamedArrays> weights;
    return parsed(file.read(0, file.size()), primitives, [&](const std::string& name) {
      if (!weights) weights = load_safetensors(weights_beside(path));
      if (!weights->contains(name))
        ir::fail(weights_beside(path),
                 " was saved with another function.\n  Keep the two files together, or save them "
                 "again.");
      return weights->at(name);
    });
  });
}

std::string to_dot(const Function& function) { return ir::print_dot(ir::Traced::of(function)); }

}  // namespace weft
