// DLPack's structs, as version 1 of its specification lays them out. Debian 12's dlpack.h is too
// old to have the versioned one, or bools.
#pragma once

#include <cstdint>

namespace weft::ir::dlpack {

inline constexpr std::uint32_t kMajorVersion = 1;

enum DeviceType : std::int32_t { kCpu = 1, kCuda = 2, kCudaHost = 3, kCudaManaged = 13 };
enum TypeCode : std::uint8_t {
  kInt = 0,
  kUInt = 1,
  kFloat = 2,
  kBfloat = 4,
  kComplex = 5,
  kBool = 6
};
enum Flags : std::uint64_t { kReadOnly = 1, kIsCopied = 2 };

struct Tensor {
  void* data;
  DeviceType device_type;
  std::int32_t device_id;
  std::int32_t ndim;
  TypeCode code;
  std::uint8_t bits;
  std::uint16_t lanes;
  std::int64_t* shape;
  std::int64_t* strides;  // in elements; null means row-major
  std::uint64_t byte_offset;
};

/// DLManagedTensor.
struct Legacy {
  Tensor tensor;
  void* context;
  void (*deleter)(Legacy*);
};

/// DLManagedTensorVersioned. In another major version, only the deleter may be used.
struct Versioned {
  std::uint32_t major;
  std::uint32_t minor;
  void* context;
  void (*deleter)(Versioned*);
  std::uint64_t flags;
  Tensor tensor;
};

}  // namespace weft::ir::dlpack
