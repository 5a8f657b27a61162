#include "library/src/files/safetensors_file.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "ir/src/array/elements.h"
#include "ir/src/array/placement.h"
#include "ir/src/core/context.h"
#include "ir/src/core/lists.h"
#include "ir/src/core/primitive.h"
#include "library/src/files/float8.h"
#include "library/src/files/named.h"
#include "library/src/files/output_file.h"

namespace weft::library {

using namespace ir;

namespace {

constexpr std::string_view kDTypeNotePrefix = "weft.dtype.";

struct Code {
  DType dtype;
  std::string_view text;
};

constexpr std::array<Code, 14> kCodes = {{
    {boolean, "BOOL"},
    {i8, "I8"},
    {u8, "U8"},
    {i16, "I16"},
    {u16, "U16"},
    {i32, "I32"},
    {u32, "U32"},
    {i64, "I64"},
    {u64, "U64"},
    {f16, "F16"},
    {bf16, "BF16"},
    {f32, "F32"},
    {f64, "F64"},
    {c64, "C64"},
}};

struct Float8Code {
  Float8Format format;
  std::string_view text;
};

constexpr std::array<Float8Code, 5> kFloat8Codes = {{
    {kE4M3, "F8_E4M3"},
    {kE5M2, "F8_E5M2"},
    {kE4M3Fnuz, "F8_E4M3FNUZ"},
    {kE5M2Fnuz, "F8_E5M2FNUZ"},
    {kE8M0, "F8_E8M0"},
}};

bool is_dtype_note(const Metadata::value_type& entry) {
  return entry.first.starts_with(kDTypeNotePrefix);
}

Type stored_type(const Type& type) {
  if (!is_key(type.dtype) && type.dtype != c128) return type;
  return {is_key(type.dtype) ? u32 : f64, join(type.shape, Shape{2})};
}

/// In memory a key is a u64 whose high half is the first word.
void swap_words(std::span<std::byte> keys) {
  reverse_bytes(keys, 8);
  reverse_bytes(keys, 4);
}

Type noted_type(const Type& stored, const std::string& dtype) {
  if (stored.rank() > 0) {
    for (const DType halved : {DType::kKey, DType::kPhiloxKey, c128}) {
      Type type{halved, erased(stored.shape, stored.rank() - 1)};
      if (dtype == to_string(halved) && stored_type(type) == stored) return type;
    }
  }
  fail("the metadata says that it holds ", excerpt(dtype), ", which ", stored, " cannot.");
}

void check_fills(const Type& type, const TensorEntry& entry) {
  check_size(type);
  if (type.bytes() != entry.end - entry.begin) {
    fail(type, " needs ", type.bytes(), " bytes, but has ", entry.end - entry.begin, ".");
  }
}

using Tensors = std::vector<std::pair<std::string, Array>>;

/// Widest elements first, so that every tensor is aligned with no gaps between them.
Tensors in_file_order(const NamedArrays& arrays) {
  Tensors tensors(arrays.begin(), arrays.end());
  std::stable_sort(tensors.begin(), tensors.end(), [](const auto& a, const auto& b) {
    return byte_width(a.second.dtype()) > byte_width(b.second.dtype());
  });
  return tensors;
}

SafetensorsHeader header_for(const Tensors& tensors, const Metadata& metadata) {
  if (std::ranges::any_of(metadata, is_dtype_note)) {
    fail("metadata whose key begins with ", excerpt(kDTypeNotePrefix), " is reserved.");
  }
  SafetensorsHeader header{{}, metadata};
  std::int64_t offset = 0;
  for (const auto& [name, x] : tensors) {
    const Type type = stored_type(x.type());
    check_size(type);
    const std::string_view code = std::ranges::find(kCodes, type.dtype, &Code::dtype)->text;
    header.tensors[name] = {std::string(code), type.shape, offset, offset + type.bytes()};
    offset += type.bytes();
    if (type != x.type()) header.metadata[cat(kDTypeNotePrefix, name)] = to_string(x.dtype());
  }
  return header;
}

void write_elements(OutputFile& file, const Array& x) {
  const Array on_host = is_key(x.dtype()) ? copy_to(nullptr, x) : moved_to(nullptr, x);
  if (is_key(x.dtype())) swap_words(bytes_of(on_host));
  file.write(bytes_of(on_host));
}

}  // namespace

SafetensorsFile::SafetensorsFile(InputFile file, FileAccess access)
    : file_(std::move(file)),
      header_(read_safetensors_header(file_)),
      pages_(access == FileAccess::kMap ? file_.map() : nullptr) {}

std::vector<std::string> SafetensorsFile::names() const { return keys_of(header_.tensors); }

Metadata SafetensorsFile::metadata() const {
  Metadata metadata = header_.metadata;
  std::erase_if(metadata, is_dtype_note);
  return metadata;
}

Array SafetensorsFile::read(const std::string& name, std::optional<DType> wanted) const {
  const TensorEntry& entry = header_.tensors.at(name);
  const std::int64_t offset = header_.size + entry.begin;
  const auto narrow = std::ranges::find(kFloat8Codes, entry.dtype, &Float8Code::text);
  if (narrow != kFloat8Codes.end()) {
    check_fills({u8, entry.shape}, entry);
    const Type type{widened_dtype(narrow->format, wanted), entry.shape};
    check_size(type);
    Array x = allocate(type);
    file_.read(offset, bytes_of(x).first(type.size()));
    widen_in_place(narrow->format, x);
    return x;
  }
  const auto code = std::ranges::find(kCodes, entry.dtype, &Code::text);
  if (code == kCodes.end()) {
    fail("weft has no dtype for ", excerpt(entry.dtype),
         ".\n  Convert it in Python, or load a tree that leaves it out.");
  }
  const Type stored{code->dtype, entry.shape};
  check_fills(stored, entry);
  const auto note = header_.metadata.find(cat(kDTypeNotePrefix, name));
  return read_elements(note == header_.metadata.end() ? stored : noted_type(stored, note->second),
                       offset);
}

Array SafetensorsFile::read_elements(const Type& type, std::int64_t offset) const {
  const bool is_usable_as_it_lies = type.dtype != boolean && !is_key(type.dtype) &&
                                    type.size() > 0 && offset % alignment_of(type.dtype) == 0;
  if (pages_ != nullptr && is_usable_as_it_lies) {
    return borrowed_array(type, pages_.get() + offset, pages_, nullptr);
  }
  Array x = allocate(type);
  file_.read(offset, bytes_of(x));
  normalize_bools(x);
  if (is_key(type.dtype)) swap_words(bytes_of(x));
  return x;
}

void write_safetensors(const std::string& path, const NamedArrays& arrays,
                       const Metadata& metadata) {
  const Tensors tensors = in_file_order(arrays);
  const std::string header = encode(header_for(tensors, metadata));
  OutputFile file(path);
  file.write(header);
  for (const auto& tensor : tensors) {
    concerning(excerpt(tensor.first), [&] { write_elements(file, tensor.second); });
  }
  file.commit();
}

}  // namespace weft::library
