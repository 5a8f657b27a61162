// weft._native: as much of weft's public API as the translation of jaxprs needs.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <weft/weft.h>

namespace weft::python {

namespace nb = nanobind;
using Arrays = std::vector<Array>;

/// By its name in the IR's text.
DType dtype_named(const std::string& name);

/// An Array, or a Python number as a C++ one.
Operand operand(nb::handle x);

inline int gpu_of(const Array& x) { return x.device().is_cuda() ? x.device().index() : -1; }

/// From a DLPack capsule, which it uses up, and to one.
Array from_capsule(nb::handle capsule);
nb::object to_capsule(const Array& x);

void bind_arrays(nb::module_& module);
void bind_functions(nb::module_& module);
void bind_ops(nb::module_& module);

}  // namespace weft::python
