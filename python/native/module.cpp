#include "bindings.h"

NB_MODULE(_native, module) {
  using namespace weft::python;
  nb::set_leak_warnings(false);  // JAX's caches outlive the interpreter's last collection
  const nb::exception<weft::Error> error(module, "Error", PyExc_RuntimeError);
  bind_arrays(module);
  bind_functions(module);
  bind_ops(module);
}
