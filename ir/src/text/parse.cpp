// Reads the text form. It is flat: a body is a function defined earlier, so nothing here recurses,
// and no function can hold itself. Each equation goes through its shape rule as it is read, so what
// comes out is as well typed as anything traced.
#include <absl/container/flat_hash_map.h>

#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "ir/src/core/context.h"
#include "ir/src/text/attributes.h"
#include "ir/src/text/literals.h"
#include "ir/src/text/storable.h"
#include "ir/src/text/text.h"

namespace weft::ir {
namespace {

/// A Location does not own its file's name, and may be copied anywhere. So each distinct name is
/// kept for the life of the process, as a compiler's are.
const char* interned(std::string file) {
  static std::mutex mutex;
  static auto& names = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return names.insert(std::move(file)).first->c_str();
}

template <class T>
using ByName =
    absl::flat_hash_map<std::string_view, T, std::hash<std::string_view>, std::equal_to<>>;

/// What the functions of one text share.
struct Module {
  Scanner in;
  const Extensions& extensions;
  const std::function<Array(const std::string&)>& find;
  ByName<GraphPtr> functions = {};
  StorableCheck storable = {};
};

/// Reads one function, from the parenthesis after its name.
class FunctionParser {
 public:
  FunctionParser(Module& module, bool is_main)
      : module_(module), in_(module.in), is_main_(is_main) {}

  Traced parse() {
    in_.list('(', ')', [&] { parse_parameter(); });
    const Vars params = range(0, count(graph_.types));
    in_.expect('{');
    while (!in_.accept("return")) parse_equation();
    if (in_.peek() != '}') {
      do {
        graph_.results.push_back(parse_use());
      } while (in_.accept(','));
    }
    in_.expect('}');
    return {finish(std::move(graph_), params), std::move(captures_)};
  }

 private:
  std::string_view parse_name() {
    in_.expect('%');
    return in_.word("a value's name");
  }

  Var parse_definition() {
    const std::string_view name = parse_name();
    const Var v = count(graph_.types);
    if (!vars_.emplace(name, v).second) fail("the value ", excerpt(name), " is defined twice.");
    in_.expect(':');
    graph_.types.push_back(parse_type(in_));
    return v;
  }

  Var parse_use() {
    const std::string_view name = parse_name();
    const auto found = vars_.find(name);
    if (found == vars_.end() || found->second >= num_defined_) {
      fail("the value ", excerpt(name), " is not defined before this.");
    }
    return found->second;
  }

  void parse_parameter() {
    const Var v = parse_definition();
    num_defined_ = v + 1;
    if (!in_.accept('=')) return;
    if (!is_main_ || v != count(captures_)) {
      fail("only the first parameters of @main may have values.");
    }
    captures_.push_back(in_.peek() == '"' ? find_named(graph_.types[v])
                                          : parse_elements(in_, graph_.types[v]));
  }

  Array find_named(const Type& type) {
    const std::string name = in_.quoted("an array's name");
    if (!module_.find) fail("this array is in a file beside the text.\n  Use load_function.");
    Array found = module_.find(name);
    if (found.type() != type)
      fail("the array ", excerpt(name), " is ", found.type(), ", not ", type, ".");
    return found;
  }

  Vars parse_outputs() {
    Vars outputs;
    if (in_.accept('(')) {
      in_.expect(')');
      return outputs;
    }
    if (in_.peek() != '%') in_.reject_next("an equation or \"return\"");
    do {
      outputs.push_back(parse_definition());
    } while (in_.accept(','));
    return outputs;
  }

  GraphPtr parse_body() {
    const std::string_view name = in_.word("a function's name");
    const auto found = module_.functions.find(name);
    if (found == module_.functions.end()) {
      fail("the function ", excerpt(name), " is not defined before this.");
    }
    return found->second;
  }

  void parse_source(Equation& equation) {
    if (in_.accept("at")) {
      std::string file = in_.quoted("a file's name");
      in_.expect(':');
      equation.where.line = in_.integer<int>("a line's number");
      equation.where.file = interned(file.substr(0, file.find('\0')));
    }
    if (in_.peek() == '{') equation.origin = parse_origin(in_);
  }

  void parse_equation() {
    const Vars outputs = parse_outputs();
    const Types declared = pick(graph_.types, outputs);
    in_.expect('=');
    const std::size_t start = in_.offset();
    Equation equation{primitive_named(in_.word("an op"), declared), {}, outputs};
    in_.list('(', ')', [&] { equation.inputs.push_back(parse_use()); });
    parse_attributes(in_, equation, module_.extensions);
    while (in_.accept('@')) equation.bodies.push_back(parse_body());
    parse_source(equation);

    in_.blame(start);
    concerning(text_name(equation), [&] { check(equation, declared); });
    graph_.equations.push_back(std::move(equation));
    num_defined_ = count(graph_.types);
  }

  void check(const Equation& equation, const Types& declared) {
    const Types inputs = pick(graph_.types, equation.inputs);
    if (const Types given = infer(equation, inputs); given != declared) {
      fail("it gives ", given, ", not ", declared, ".");
    }
    if (is_main_) {
      module_.storable.check(equation, inputs);
    } else {
      module_.storable.check_locally(equation);
    }
  }

  Module& module_;
  Scanner& in_;
  bool is_main_;
  Graph graph_;
  Arrays captures_;
  ByName<Var> vars_;
  int num_defined_ = 0;  // an equation's outputs are named before its inputs, but exist only after
};

void parse_version(Scanner& in) {
  if (!in.accept("weft")) in.reject_next("\"weft\" and a version");
  const int version = in.integer<int>("a version");
  if (version != kTextVersion) {
    fail("this is version ", version, " of the text form; this release of weft reads version ",
         kTextVersion, ".");
  }
}

Traced parse_module(Module& module) {
  Scanner& in = module.in;
  parse_version(in);
  while (true) {
    if (!in.accept("fn")) in.reject_next("a function, the last of which is @main");
    in.expect('@');
    const std::string_view name = in.word("a function's name");
    if (module.functions.contains(name)) fail("the function ", excerpt(name), " is defined twice.");
    Traced function = FunctionParser(module, name == "main").parse();
    if (name == "main") {
      if (!in.at_end()) in.reject_next("the end, after @main");
      return function;
    }
    module.functions.emplace(name, std::move(function.graph));
  }
}

void check_names_differ(const Extensions& extensions) {
  StorableCheck storable;
  for (const ExtensionPtr& extension : extensions) {
    storable.check_locally({Op::kExtension, ExtensionAttrs{extension}});
  }
}

}  // namespace

Traced parse(std::string_view text, const Extensions& extensions,
             const std::function<Array(const std::string&)>& find) {
  check_names_differ(extensions);
  Module module{Scanner(text), extensions, find};
  return concerning([&] { return module.in.position(); }, [&] { return parse_module(module); });
}

}  // namespace weft::ir
