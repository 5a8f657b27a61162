// Tracing Python code into Functions, and running or storing those.
#include <memory>
#include <set>

#include "bindings.h"

namespace weft::python {
namespace {

using Body = std::function<Arrays(const Arrays&)>;
using Rule = std::function<std::pair<Arrays, Arrays>(const Arrays&, const Arrays&)>;
using NamedType = std::pair<std::string, Shape>;

/// The GIL guards it.
const char* interned(const std::string& text) {
  static auto& texts = *new std::set<std::string>;
  return texts.insert(text).first->c_str();
}

/// A Function under jit. Its arguments are given in order, and some of them are donated.
class Compiled {
 public:
  Compiled(const Function& function, const std::vector<bool>& donated)
      : donated_(donated),
        jitted_(jit(Whole([function, donated](const Arrays& given, const Arrays& kept) {
                      Arrays all;
                      auto next_given = given.begin(), next_kept = kept.begin();
                      for (const bool is_given : donated)
                        all.push_back(is_given ? *next_given++ : *next_kept++);
                      return function(all);
                    }),
                    {.donate = {0}}, {})) {}

  Program compile(const nb::list& arguments) const {
    const auto [given, kept] = take(arguments);
    const nb::gil_scoped_release unlocked;
    return jitted_.compile(given, kept);
  }

  std::string profile(const nb::list& arguments) const {
    const auto [given, kept] = take(arguments);
    const nb::gil_scoped_release unlocked;
    return to_string(weft::profile(jitted_, given, kept));
  }

  Arrays call(const nb::list& arguments) const {
    const auto [given, kept] = take(arguments);
    const nb::gil_scoped_release unlocked;
    return jitted_(given, kept);
  }

  /// The index of their GPU or -1, and the results as capsules.
  nb::tuple call_for_capsules(const nb::list& arguments) const {
    const Arrays results = call(arguments);
    nb::list capsules;
    for (const Array& y : results) capsules.append(to_capsule(y));
    return nb::make_tuple(results.empty() ? -1 : gpu_of(results[0]), capsules);
  }

 private:
  using Whole = std::function<Arrays(const Arrays&, const Arrays&)>;

  /// Each is a capsule or an Array, which is left empty so that its memory can be reused.
  std::pair<Arrays, Arrays> take(const nb::list& arguments) const {
    if (arguments.size() != donated_.size())
      throw Error("the program takes another number of arrays");
    std::pair<Arrays, Arrays> split;
    for (std::size_t i = 0; i < donated_.size(); ++i) {
      const nb::object x = arguments[i];
      (donated_[i] ? split.first : split.second)
          .push_back(nb::isinstance<Array>(x) ? std::move(nb::cast<Array&>(x)) : from_capsule(x));
    }
    return split;
  }

  std::vector<bool> donated_;
  Jitted<Whole> jitted_;
};

void bind_tracing(nb::module_& module) {
  module.def("build", [](const std::vector<NamedType>& named, const Body& body) {
    std::vector<Type> types;
    types.reserve(named.size());
    for (const auto& [dtype, shape] : named) types.push_back({dtype_named(dtype), shape});
    return meta::build(types, body);
  });
  module.def("attributed", [](const std::string& op, const std::string& file, int line,
                              const std::function<Arrays()>& body) {
    return meta::attributed(interned(op), {file.empty() ? nullptr : interned(file), line}, body);
  });
  module.def("apply", [](const std::string& op, const Arrays& inputs, const std::string& attributes,
                         const std::vector<Function>& bodies) {
    return meta::apply(op, inputs, attributes, bodies);
  });
  module.def("vmap", [](const Body& body, const Arrays& inputs) { return vmap(body)(inputs); });
  module.def("assert_that", [](const Array& condition, const std::string& message,
                               const std::string& file, int line) {
    const Location where{interned(file), line};
    assert_that({condition, where}, {message, where});
  });
  module.def("callback", [](const std::function<void(const Arrays&)>& f, const Arrays& values) {
    callback(f, values);
  });
}

void bind_rules(nb::module_& module) {
  module.def("custom_jvp", [](const Body& f, const Rule& rule, const Arrays& in) {
    return custom_jvp(f, rule)(in);
  });
  module.def(
      "custom_vjp",
      [](const Body& f, const std::function<std::pair<Arrays, Arrays>(const Arrays&)>& forward,
         const std::function<Arrays(const Arrays&, const Arrays&)>& backward,
         const Arrays& in) { return custom_vjp(f, forward, backward)(in); });
  module.def("custom_linear_solve",
             [](const Body& matvec, const Arrays& b, const Body& solve, const Body& adjoint_solve) {
               return custom_linear_solve(
                   matvec, b, [&](const auto& /*map*/, const Arrays& y) { return solve(y); },
                   [&](const auto& /*map*/, const Arrays& y) { return adjoint_solve(y); });
             });
}

}  // namespace

void bind_functions(nb::module_& module) {
  nb::class_<Function>(module, "Function")
      .def("__call__", [](const Function& f, const Arrays& in) { return f(in); })
      .def("save", [](const Function& f, const std::string& path) {
        save_function_and_weights(path, f, {});
      });
  nb::class_<Program>(module, "Program")
      .def("plan", [](const Program& program) { return program.plan({}); })
      .def("optimized_ir", [](const Program& program) { return program.optimized_ir({}); });
  nb::class_<Compiled>(module, "Compiled")
      .def(nb::init<const Function&, const std::vector<bool>&>())
      .def("compile", &Compiled::compile)
      .def("profile", &Compiled::profile)
      .def("call_for_capsules", &Compiled::call_for_capsules)
      .def("__call__", &Compiled::call);
  bind_tracing(module);
  bind_rules(module);
}

}  // namespace weft::python
