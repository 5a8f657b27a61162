// Arrays, and the ways in and out for their elements.
#include <dlpack/dlpack.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/complex.h>

#include <complex>

#include "bindings.h"

namespace weft::python {
namespace {

constexpr const char* kUnused = "dltensor";
constexpr const char* kUsed = "used_dltensor";

using Bytes = nb::ndarray<const std::uint8_t, nb::c_contig, nb::device::cpu>;
using Binary = Array (*)(const Operand&, const Operand&);

Array from_memory(const std::string& dtype, const Shape& shape, const Bytes& bytes, bool copies) {
  const Type type{dtype_named(dtype), shape};
  if (static_cast<std::int64_t>(bytes.size()) != type.bytes())
    throw Error("those are not the bytes of " + to_string(type));
  return copies || type.size() == 0 ? Array::from_bytes(type, bytes.data())
                                    : borrow(type, bytes.data(), [bytes] {});
}

}  // namespace

DType dtype_named(const std::string& name) {
  for (int i = 0; i <= static_cast<int>(DType::kKey); ++i) {
    if (to_string(static_cast<DType>(i)) == name) return static_cast<DType>(i);
  }
  throw Error("weft has no dtype " + name);
}

Operand operand(nb::handle x) {
  if (nb::isinstance<Array>(x)) return nb::cast<const Array&>(x);
  if (PyBool_Check(x.ptr())) return nb::cast<bool>(x);
  if (PyComplex_Check(x.ptr())) return nb::cast<std::complex<double>>(x);
  if (PyFloat_Check(x.ptr())) return nb::cast<double>(x);
  if (int small = 0; nb::try_cast(x, small)) return small;
  if (std::int64_t wide = 0; nb::try_cast(x, wide)) return wide;
  return nb::cast<std::uint64_t>(x);
}

Array from_capsule(nb::handle capsule) {
  auto* tensor = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), kUnused));
  if (tensor == nullptr || PyCapsule_SetName(capsule.ptr(), kUsed) != 0) throw nb::python_error();
  return from_dlpack(tensor, {});
}

nb::object to_capsule(const Array& x) {
  const auto release_if_unused = [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, kUnused) == 0) return;
    auto* tensor = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, kUnused));
    tensor->deleter(tensor);
  };
  return nb::steal(PyCapsule_New(to_legacy_dlpack(x, Sharing::kShare), kUnused, release_if_unused));
}

void bind_arrays(nb::module_& module) {
  nb::class_<Array> array(module, "Array", nb::dynamic_attr());
  array.def_prop_ro("dtype", [](const Array& x) { return to_string(x.dtype()); })
      .def_prop_ro("shape", [](const Array& x) { return x.shape(); })
      .def_prop_ro("rank", &Array::rank)
      .def_prop_ro("gpu", gpu_of)
      .def("to_dlpack", to_capsule)
      .def("astype",
           [](const Array& x, const std::string& to) { return x.astype(dtype_named(to)); })
      .def("bitcast",
           [](const Array& x, const std::string& to) { return bitcast(x, dtype_named(to)); })
      .def("reshape", [](const Array& x, const Shape& shape) { return x.reshape(shape); })
      .def("__neg__", [](const Array& x) { return -x; })
      .def("__invert__", [](const Array& x) { return bitwise_not(x); });
  for (const auto& [name, op] :
       std::initializer_list<std::pair<const char*, Binary>>{{"__add__", add},
                                                             {"__sub__", subtract},
                                                             {"__mul__", multiply},
                                                             {"__truediv__", divide},
                                                             {"__and__", bitwise_and},
                                                             {"__or__", bitwise_or},
                                                             {"__xor__", bitwise_xor},
                                                             {"__lshift__", left_shift},
                                                             {"__rshift__", right_shift},
                                                             {"__lt__", less},
                                                             {"__le__", less_equal},
                                                             {"__gt__", greater},
                                                             {"__ge__", greater_equal}}) {
    array.def(name, [call = op](const Array& a, nb::handle b) { return call(a, operand(b)); });
  }
  module.def("from_memory", from_memory);
}

}  // namespace weft::python
