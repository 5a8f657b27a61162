// What an Array points to.
#pragma once

#include <weft/array.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include <optional>
#include "ir/src/array/storage.h"
#include "ir/src/core/dtype.h"

namespace weft::ir {

using Arrays = std::vector<Array>;

/// A C++ number that has met no array; see Note [Numbers].
struct Number {
  Array settled;
  Array exact;  // f64 or c128; for an integer, `settled` again
  /// Empty if it was computed, or stands for the numbers of many calls.
  std::optional<detail::Scalar> value = std::nullopt;
  /// Where `fits` lists the dtypes that it is asked about, or null.
  std::shared_ptr<std::vector<DType>> questions = nullptr;
  /// It came through `where` or the like, so there may be one for each element of an array or each
  /// lane of a vmap. The settled form is then computed from settled forms, which is cheaper.
  bool chosen = false;

  static Array wrap(Number number);
};

struct Value {
  Type type;
  Storage storage;          // row-major elements; empty in a trace, and once donated
  std::uint64_t trace = 0;  // the trace that defines it, or 0 if it is concrete
  int var = -1;             // its number in that trace
  Arrays mirrors = {};      // copies on other devices; see placement.h
  /// What a concrete array stands for and keeps alive, as the number of a callback does.
  std::shared_ptr<const void> referent = nullptr;
  /// If set, the other fields are unused; see number.h.
  std::shared_ptr<const Number> number = nullptr;

  /// Throws if the handle is empty. That of a number is the value in its default dtype.
  static Value& of(const Array& array) {
    if (!array.value_) fail_empty();
    const Number* number = array.value_->number.get();
    return *(number != nullptr ? number->settled : array).value_;
  }
  [[noreturn]] static void fail_empty();
  static Array wrap(Value value);
  /// Null unless the array is a C++ number that has met no other array.
  static const Number* number_of(const Array& array) {
    return array.value_ ? array.value_->number.get() : nullptr;
  }
  /// How many handles share the value; 0 for an empty handle.
  static long owners(const Array& array) { return array.value_.use_count(); }
};

/// False for a default-constructed Array, which passes use for "absent" and "known to be zero".
inline bool has_value(const Array& array) { return Value::owners(array) > 0; }
inline bool is_concrete(const Array& array) { return Value::of(array).trace == 0; }

/// A concrete host array whose elements the caller must write before anyone else sees it.
Array allocate(const Type& type);

/// Throws if `traced` belongs to a trace that has ended, or to another thread's.
void check_in_live_trace(const Array& traced);

/// Throws for an array that is traced or has been donated.
void check_has_data(const Array& array);

/// The elements of a concrete array, in host memory that lasts as long as the array. One on a GPU
/// is waited for and copied, the first time. Throws as `check_has_data` does.
std::byte* data_of(const Array& array);

std::vector<Type> types_of(const Arrays& arrays);

}  // namespace weft::ir
