// A primitive of your own: a kernel in C++, and the rules that let transforms pass through it.
//
// The rules are ordinary array code, and may call the primitive itself. Each is needed only by the
// transform that uses it, and one that is missing is an error. <weft/testing.h> checks them.
#pragma once

#include <weft/array.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace weft {

namespace transforms {
class UserPrimitive;
}

namespace detail {
WEFT_API void check_element_type(const Type& type, DType asked, Location where);
}

/// An input of a kernel: row-major elements in host memory, valid until the kernel returns.
struct InputBuffer {
  Type type;
  const void* data = nullptr;

  /// The elements. Throws unless T is the C++ type of the dtype.
  template <detail::Number T>
  std::span<const T> as(Location where = Location::here()) const {
    detail::check_element_type(type, detail::dtype_of<T>(), where);
    return {static_cast<const T*>(data), static_cast<std::size_t>(type.size())};
  }
};

/// An output of a kernel, every element of which it must write. It overlaps no other buffer.
struct OutputBuffer {
  Type type;
  void* data = nullptr;

  /// The elements. Throws unless T is the C++ type of the dtype.
  template <detail::Number T>
  std::span<T> as(Location where = Location::here()) const {
    detail::check_element_type(type, detail::dtype_of<T>(), where);
    return {static_cast<T*>(data), static_cast<std::size_t>(type.size())};
  }
};

/// A cheap handle on a primitive. Each one constructed is a different op, so make it once.
class WEFT_API CustomPrimitive {
 public:
  using Arrays = std::vector<Array>;
  using Flags = std::vector<bool>;

  struct Definition {
    /// For error messages and printed programs.
    std::string name;

    /// The outputs' types. It may throw to refuse its inputs.
    std::function<std::vector<Type>(const std::vector<Type>& inputs)> shape;

    /// Computes the outputs from the inputs alone. Calls may be merged, dropped, repeated or made
    /// from several threads at once. Under vmap of a branch or a loop it also runs for examples
    /// that are not meant to reach it, with zeros for their floating-point inputs.
    std::function<void(std::span<const InputBuffer> in, std::span<const OutputBuffer> out)> kernel;

    /// For vmap. The inputs flagged in `batched` have a batch on axis 0, and so must every output.
    std::function<Arrays(const CustomPrimitive& self, const Arrays& inputs, const Flags& batched)>
        batch = nullptr;

    /// For every derivative: a tangent for each output, as a linear function of `tangents`.
    std::function<Arrays(const CustomPrimitive& self, const Arrays& inputs, const Arrays& outputs,
                         const Arrays& tangents)>
        jvp = nullptr;

    /// For reverse mode, if a jvp rule applies this primitive to tangents. Returns a cotangent for
    /// each input flagged in `linear`, in order. Those inputs have no value yet, and hold zeros.
    std::function<Arrays(const CustomPrimitive& self, const Arrays& inputs, const Flags& linear,
                         const Arrays& cotangents)>
        transpose = nullptr;
  };

  explicit CustomPrimitive(Definition definition, Location where = Location::here());

  /// Runs the primitive, or adds it to the trace in progress.
  Arrays operator()(const Arrays& inputs, Location where = Location::here()) const;

 private:
  friend class transforms::UserPrimitive;

  explicit CustomPrimitive(std::shared_ptr<const transforms::UserPrimitive> primitive);

  std::shared_ptr<const transforms::UserPrimitive> primitive_;
};

/// A batching rule that suits any primitive: it calls the kernel once for each example.
WEFT_API std::vector<Array> loop_over_batch(const CustomPrimitive& self,
                                            const std::vector<Array>& inputs,
                                            const std::vector<bool>& batched);

}  // namespace weft
