#include "tests/support/engines.h"

#include <weft/jit.h>
#include <weft/transfer.h>

#include <array>
#include <ostream>

#include "tests/support/cuda.h"

namespace weft::test {
namespace {

Arrays results_on(Engine engine, const Flat& f, const Arrays& arguments) {
  if (engine == Engine::kEager) return f(arguments);
  if (engine == Engine::kCuda) return jit(f)(to_device(arguments, cuda_device()));
  return jit(f, {.backend = engine == Engine::kJit ? Backend::kCompiled : Backend::kInterpreter})(
      arguments);
}

}  // namespace

std::ostream& operator<<(std::ostream& out, Engine engine) {
  return out << std::array{"the interpreter", "eager ops", "jit", "CUDA"}.at(
             static_cast<int>(engine));
}

std::vector<Engine> engines() {
  cuda_device();
  return {Engine::kInterpreter, Engine::kEager, Engine::kJit, Engine::kCuda};
}

std::vector<double> run_on(Engine engine, const Flat& f, const Arrays& arguments) {
  std::vector<double> elements;
  for (const Array& result : results_on(engine, f, arguments)) {
    elements = ir::join(std::move(elements), result.to_vector<double>());
  }
  return elements;
}

}  // namespace weft::test
