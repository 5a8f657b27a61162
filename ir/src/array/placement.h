// Which device a program runs on, and how arrays get there.
//
// A program runs where its arguments are, and it is an error for them to be in two places. Two
// kinds of host array follow a program instead of leading it: scalars, which is what C++ numbers
// become, and captures. Each keeps its copy on the device, and so is uploaded once.
//
// Note [The device of an op]
// Outside jit, `x + 1` and `tril(x)` are several primitives, and those that make the ones or the
// mask have no operand to say where x is. But an op cannot make anything to match an array without
// first asking for its type. So Array::type notes the array's device in the call site, and for the
// rest of that op new arrays are made there. No composite needs to know about devices.
#pragma once

#include <weft/device.h>

#include "ir/src/array/device.h"

namespace weft::detail {
class FlatCall;
}

namespace weft::ir {

/// Null for an array in host memory, and for one that is being traced.
inline Accelerator* accelerator_of(const Array& x) { return Value::of(x).storage.accelerator(); }

/// A concrete array in the memory of `accelerator`, or of the host if that is null.
Array allocate_on(Accelerator* accelerator, const Type& type);

/// A new array there with the elements of `x`, wherever that is. Nothing else shares its memory.
Array copy_to(Accelerator* accelerator, const Array& x);

/// `x` if it is there, or else a copy.
Array moved_to(Accelerator* accelerator, const Array& x);
Arrays all_moved_to(Device device, const Arrays& arrays);

/// As `moved_to`, but `x` keeps the copy for the next time, unless its memory is borrowed and so
/// may have changed by then.
Array mirrored_on(Accelerator* accelerator, const Array& x);

/// The elements of an array on an accelerator, in host memory that lasts as long as it does.
std::byte* host_mirror(const Array& x);

/// See Note [The device of an op].
void note_device(const Value& value);

/// A new host array, moved to where this op or this thread makes its arrays.
Array placed(const Array& made);

/// Where one primitive runs outside a trace. Throws if its operands are on different devices.
Device device_for(const Primitive& primitive, const Arrays& inputs, const Types& outputs);

/// Where a function runs. Throws, naming the arguments, if they are on different devices.
Device device_for(const detail::FlatCall& call, const Arrays& captures);

/// The arrays, with those on the host mirrored on the accelerator that any of the others is on.
Arrays brought_together(const Arrays& arrays);

}  // namespace weft::ir
