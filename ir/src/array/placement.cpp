#include "ir/src/array/placement.h"

#include <weft/detail/flat_call.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <optional>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"

namespace weft::ir {
namespace {

/// Guards the mirrors of every Value. It is never held during a transfer.
std::mutex mirrors_mutex;

Array kept_mirror(Accelerator* accelerator, const Array& x) {
  Arrays& mirrors = Value::of(x).mirrors;
  const auto find = [&] { return std::ranges::find(mirrors, accelerator, accelerator_of); };
  {
    const std::lock_guard lock(mirrors_mutex);
    if (const auto found = find(); found != mirrors.end()) return *found;
  }
  const Array made = copy_to(accelerator, x);
  const std::lock_guard lock(mirrors_mutex);
  const auto found = find();
  return found != mirrors.end() ? *found : mirrors.emplace_back(made);
}

/// The device that a value draws a program to: none for a host scalar, or one with no elements of
/// its own because it is traced or was donated.
std::optional<Device> pull_of(const Value& value) {
  if (const Accelerator* accelerator = value.storage.accelerator()) return accelerator->device();
  if (value.storage.data() == nullptr || value.type.rank() == 0) return std::nullopt;
  return Device::cpu();
}

Device device_for_new_arrays() { return call_site().device.value_or(default_device()); }

/// The one device that `arrays` pull to, if any. Only the first `num_leaders` may pull to the CPU.
template <class Name>
std::optional<Device> common_pull(const Arrays& arrays, int num_leaders, const Name& name) {
  std::optional<Device> device;
  int first = 0;
  for (int i = 0; i < count(arrays); ++i) {
    if (!has_value(arrays[i])) continue;  // a placeholder, such as the counter of a fori_loop
    const std::optional<Device> pull = pull_of(Value::of(arrays[i]));
    if (!pull || pull == device || (i >= num_leaders && !pull->is_cuda())) continue;
    if (device) {
      fail(name(first), " (", arrays[first].type(), ") is on ", to_string(*device), ", but ",
           name(i), " (", arrays[i].type(), ") is on ", to_string(*pull),
           ".\n  Move them to one device with to_device.");
    }
    device = pull;
    first = i;
  }
  return device;
}

}  // namespace

Array allocate_on(Accelerator* accelerator, const Type& type) {
  if (accelerator == nullptr) return allocate(type);
  return Value::wrap({type, accelerator->allocate(type.bytes())});
}

Array copy_to(Accelerator* accelerator, const Array& x) {
  check_has_data(x);
  const Value& value = Value::of(x);
  Accelerator* source = value.storage.accelerator();
  if (source != nullptr && accelerator != nullptr && source != accelerator) {
    return copy_to(accelerator, copy_to(nullptr, x));
  }
  Array result = allocate_on(accelerator, value.type);
  std::byte* to = Value::of(result).storage.data();
  const std::byte* from = value.storage.data();
  const std::int64_t bytes = value.type.bytes();
  if (bytes == 0) return result;
  if (source != nullptr && value.storage.is_borrowed()) source->drain();
  if (source == nullptr && accelerator == nullptr) {
    std::memcpy(to, from, bytes);
  } else if (source == nullptr) {
    accelerator->upload(to, from, bytes);
  } else if (accelerator == nullptr) {
    source->download(to, from, bytes);
  } else {
    accelerator->copy(to, from, bytes);
  }
  return result;
}

Array moved_to(Accelerator* accelerator, const Array& x) {
  check_has_data(x);
  return accelerator_of(x) == accelerator ? x : copy_to(accelerator, x);
}

Arrays all_moved_to(Device device, const Arrays& arrays) {
  Accelerator* accelerator = accelerator_for(device);
  return each(arrays, [&](const Array& x) { return moved_to(accelerator, x); });
}

Array mirrored_on(Accelerator* accelerator, const Array& x) {
  const bool keeps = accelerator_of(x) != accelerator && !Value::of(x).storage.is_borrowed();
  return keeps ? kept_mirror(accelerator, x) : moved_to(accelerator, x);
}

std::byte* host_mirror(const Array& x) { return data_of(kept_mirror(nullptr, x)); }

void note_device(const Value& value) {
  const std::optional<Device> pull = pull_of(value);
  if (pull && (pull->is_cuda() || !call_site().device)) set_call_site_device(*pull);
}

Array placed(const Array& made) {
  if (!Accelerator::any_exists || Value::of(made).type.rank() == 0) return made;
  return moved_to(accelerator_for(device_for_new_arrays()), made);
}

Device device_for(const Primitive& primitive, const Arrays& inputs, const Types& outputs) {
  if (!Accelerator::any_exists) return Device::cpu();
  const auto name = [](int i) { return cat("operand ", i); };
  const bool has_body = !primitive.bodies.empty();
  if (has_body) {
    // Any operand may be a capture. The user's own arguments were checked as the body was traced.
    if (const std::optional<Device> gpu = common_pull(inputs, 0, name)) return *gpu;
  }
  const bool makes_scalars =
      !has_body && std::ranges::all_of(outputs, [](const Type& t) { return t.rank() == 0; });
  return common_pull(inputs, count(inputs), name)
      .value_or(makes_scalars ? Device::cpu() : device_for_new_arrays());
}

Device device_for(const detail::FlatCall& call, const Arrays& captures) {
  if (!Accelerator::any_exists) return Device::cpu();
  const int num_arguments = count(call.arguments);
  const auto name = [&](int i) {
    return i < num_arguments ? call.argument_paths()[i] : "a captured array";
  };
  return common_pull(join(call.arguments, captures), num_arguments, name)
      .value_or(default_device());
}

Arrays brought_together(const Arrays& arrays) {
  if (!Accelerator::any_exists) return arrays;
  const auto leader = std::ranges::find_if(
      arrays, [](const Array& x) { return has_value(x) && accelerator_of(x) != nullptr; });
  if (leader == arrays.end()) return arrays;
  return each(arrays, [&](const Array& x) {
    const bool follows = has_value(x) && pull_of(Value::of(x)) == Device::cpu();
    return follows ? mirrored_on(accelerator_of(*leader), x) : x;
  });
}

}  // namespace weft::ir
