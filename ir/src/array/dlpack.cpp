#include <weft/dlpack.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "ir/src/array/dlpack_abi.h"
#include "ir/src/array/elements.h"
#include "ir/src/array/placement.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/limits.h"

namespace weft::ir::dlpack {
namespace {

struct Code {
  DType dtype;
  TypeCode code;
};

constexpr std::array<Code, 15> kCodes = {{
    {boolean, kBool},
    {i8, kInt},
    {u8, kUInt},
    {i16, kInt},
    {u16, kUInt},
    {i32, kInt},
    {u32, kUInt},
    {i64, kInt},
    {u64, kUInt},
    {f16, kFloat},
    {bf16, kBfloat},
    {f32, kFloat},
    {f64, kFloat},
    {c64, kComplex},
    {c128, kComplex},
}};

/// What an exported tensor points to. Its handle on the array also keeps that from being donated.
template <class Managed>
struct Export {
  Array array;
  Shape shape;
  Shape strides;
  Managed managed{};
};

template <class Managed>
Managed* export_array(const Array& x, Sharing sharing) {
  check_has_data(x);
  const auto code = std::ranges::find(kCodes, x.dtype(), &Code::dtype);
  if (code == kCodes.end()) fail("DLPack has no keys.\n  Export random::key_data of them.");
  Accelerator* accelerator = accelerator_of(x);
  auto made = std::make_unique<Export<Managed>>(
      Export<Managed>{sharing == Sharing::kCopy ? copy_to(accelerator, x) : x, x.shape(),
                      row_major_strides(x.shape())});
  if (accelerator != nullptr) accelerator->synchronize();
  made->managed.tensor = {
      .data = x.size() == 0 ? nullptr : Value::of(made->array).storage.data(),
      .device_type = accelerator == nullptr ? kCpu : kCuda,
      .device_id = accelerator == nullptr ? 0 : accelerator->device().index(),
      .ndim = x.rank(),
      .code = code->code,
      .bits = static_cast<std::uint8_t>(8 * byte_width(x.dtype())),
      .lanes = 1,
      .shape = made->shape.data(),
      .strides = made->strides.data(),
      .byte_offset = 0,
  };
  made->managed.context = made.get();
  made->managed.deleter = [](Managed* self) {
    const std::unique_ptr<Export<Managed>> ended(static_cast<Export<Managed>*>(self->context));
    // The consumer may have queued work that has yet to read the memory.
    if (Accelerator* home = accelerator_of(ended->array)) home->drain();
  };
  return &made.release()->managed;
}

Type type_of(const Tensor& tensor) {
  const auto code = std::ranges::find_if(kCodes, [&](const Code& known) {
    return known.code == tensor.code && 8 * byte_width(known.dtype) == tensor.bits;
  });
  if (code == kCodes.end() || tensor.lanes != 1) {
    fail("weft has no dtype for DLPack's type code ", static_cast<int>(tensor.code), " with ",
         tensor.bits, " bits and ", tensor.lanes, " lanes.\n  Convert it before exporting it.");
  }
  if (tensor.ndim < 0 || tensor.ndim > kMaxRank) {
    fail("an array may have up to ", kMaxRank, " axes, not ", tensor.ndim, ".");
  }
  if (tensor.ndim > 0 && tensor.shape == nullptr) fail("the tensor's shape is a null pointer.");
  Type type{code->dtype, Shape(tensor.shape, tensor.shape + tensor.ndim)};
  check_size(type);
  return type;
}

Device device_of(const Tensor& tensor) {
  switch (tensor.device_type) {
    case kCpu:
    case kCudaHost: return Device::cpu();
    case kCuda:
    case kCudaManaged: return Device::cuda(tensor.device_id);
  }
  fail("weft cannot use DLPack's device type ", static_cast<int>(tensor.device_type),
       ".\n  Move the tensor to the CPU or to CUDA.");
}

/// The bytes that strided elements span: how many in all, and how many lie before the first.
struct Extent {
  std::int64_t bytes = 0;
  std::int64_t before_first = 0;
};

Extent extent_of(const Type& type, const Shape& strides) {
  const std::int64_t width = byte_width(type.dtype);
  Extent extent{width, 0};
  for (int axis = 0; axis < type.rank(); ++axis) {
    const std::int64_t signed_width = strides[axis] < 0 ? -width : width;
    std::int64_t reach = 0;
    if (__builtin_mul_overflow((type.shape[axis] - 1) * signed_width, strides[axis], &reach) ||
        __builtin_add_overflow(extent.bytes, reach, &extent.bytes)) {
      fail("the strides ", strides, " of ", type, " span more than all of memory.");
    }
    if (strides[axis] < 0) extent.before_first += reach;
  }
  return extent;
}

Array import_tensor(const Tensor& tensor, std::shared_ptr<void> loan) {
  const Type type = type_of(tensor);
  Accelerator* accelerator = accelerator_for(device_of(tensor));
  if (type.size() == 0) return allocate_on(accelerator, type);
  if (tensor.data == nullptr) fail("the data for ", type, " is a null pointer.");
  const std::byte* first = static_cast<const std::byte*>(tensor.data) + tensor.byte_offset;
  const Shape strides = tensor.strides == nullptr
                            ? row_major_strides(type.shape)
                            : Shape(tensor.strides, tensor.strides + tensor.ndim);
  const Extent extent = extent_of(type, strides);

  if (is_row_major(type.shape, strides) && is_aligned(first, alignment_of(type.dtype)) &&
      (accelerator != nullptr || has_valid_bools(type, first))) {
    return borrowed_array(type, first, std::move(loan), accelerator);
  }
  if (accelerator == nullptr) return copy_strided(type, first, strides);
  const Storage on_host(extent.bytes);
  accelerator->drain();
  accelerator->download(on_host.data(), first - extent.before_first, extent.bytes);
  return copy_to(accelerator, copy_strided(type, on_host.data() + extent.before_first, strides));
}

template <class Managed>
std::shared_ptr<Managed> take(Managed* managed) {
  if (managed == nullptr) fail("the tensor is a null pointer.");
  return {managed, [](Managed* self) {
            if (self->deleter != nullptr) self->deleter(self);
          }};
}

}  // namespace
}  // namespace weft::ir::dlpack

namespace weft {

namespace dlpack = ir::dlpack;

DLManagedTensorVersioned* to_dlpack(const Array& x, Sharing sharing, Location where) {
  const ir::OpScope scope("to_dlpack", where);
  auto* managed = dlpack::export_array<dlpack::Versioned>(x, sharing);
  managed->major = dlpack::kMajorVersion;
  managed->flags = sharing == Sharing::kCopy ? dlpack::kIsCopied : dlpack::kReadOnly;
  return reinterpret_cast<DLManagedTensorVersioned*>(managed);
}

DLManagedTensor* to_legacy_dlpack(const Array& x, Sharing sharing, Location where) {
  const ir::OpScope scope("to_legacy_dlpack", where);
  return reinterpret_cast<DLManagedTensor*>(dlpack::export_array<dlpack::Legacy>(x, sharing));
}

Array from_dlpack(DLManagedTensorVersioned* tensor, Location where) {
  const ir::OpScope scope("from_dlpack", where);
  const auto managed = dlpack::take(reinterpret_cast<dlpack::Versioned*>(tensor));
  if (managed->major != dlpack::kMajorVersion) {
    ir::fail("this is version ", managed->major, ".", managed->minor,
             " of DLPack; weft reads version ", dlpack::kMajorVersion, ".");
  }
  return dlpack::import_tensor(managed->tensor, managed);
}

Array from_dlpack(DLManagedTensor* tensor, Location where) {
  const ir::OpScope scope("from_dlpack", where);
  const auto managed = dlpack::take(reinterpret_cast<dlpack::Legacy*>(tensor));
  return dlpack::import_tensor(managed->tensor, managed);
}

}  // namespace weft
