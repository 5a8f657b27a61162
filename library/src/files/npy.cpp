#include "library/src/files/npy.h"

#include <absl/strings/str_join.h>
#include <weft/files.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/src/array/elements.h"
#include "ir/src/array/placement.h"
#include "ir/src/core/context.h"
#include "ir/src/core/primitive.h"
#include "ir/src/text/scanner.h"
#include "library/src/files/float8.h"
#include "library/src/files/input_file.h"
#include "library/src/files/output_file.h"

namespace weft::library {

using namespace ir;

namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
/// NumPy's own limit is 10,000, and a header that weft can use is under 1,000.
constexpr std::int64_t kMaxHeaderBytes = 1 << 20;
constexpr std::size_t kDataAlignment = 64;

struct Code {
  DType dtype;
  std::string_view text;
};

constexpr std::array<Code, 14> kCodes = {{
    {boolean, "b1"},
    {i8, "i1"},
    {u8, "u1"},
    {i16, "i2"},
    {u16, "u2"},
    {i32, "i4"},
    {u32, "u4"},
    {i64, "i8"},
    {u64, "u8"},
    {f16, "f2"},
    {f32, "f4"},
    {f64, "f8"},
    {c64, "c8"},
    {c128, "c16"},
}};

/// ml_dtypes gives its other 8-bit floats, and bfloat16, no code of their own.
constexpr std::string_view kE5M2Code = "f1";

struct Header {
  Type type = {};  // u8 for 8-bit floats
  bool is_e5m2 = false;
  bool big_endian = false;
  bool fortran_order = false;
  std::optional<std::string> unreadable = {};  // why, if the rest means nothing
  std::int64_t data_bytes = 0;                 // all that follows
};

std::string why_no_dtype(std::string_view code) {
  switch (code.empty() ? 0 : code[0]) {
    case 'O':
      return "it holds pickled Python objects, which weft never reads.\n"
             "  In Python, convert it to numbers with astype.";
    case 'S':
    case 'U': return "it holds strings.\n  In Python, encode them as numbers.";
    case 'M':
    case 'm': return "it holds dates or durations.\n  In Python, convert it with astype('int64').";
    case 'V':
      return "it holds raw bytes.\n  If it is bfloat16 or an 8-bit float, save it as safetensors.";
    default:
      return cat("weft has no dtype for NumPy's ", excerpt(code),
                 ".\n  In Python, convert it with astype.");
  }
}

Header header_of(std::string_view descr, const Shape& shape, bool fortran_order) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  const bool is_e5m2 = code == kE5M2Code;
  const auto known = std::ranges::find(kCodes, is_e5m2 ? "u1" : code, &Code::text);
  if (known == kCodes.end()) return {.unreadable = why_no_dtype(code)};
  const Type type{known->dtype, shape};
  check_size(type);
  return {.type = type,
          .is_e5m2 = is_e5m2,
          .big_endian = descr.starts_with('>'),
          .fortran_order = fortran_order};
}

std::int64_t parse_length(Scanner& in) {
  std::string_view digits = in.word("a length");
  if (digits.ends_with('L')) digits.remove_suffix(1);  // as Python 2 wrote a long
  return Scanner(digits).integer<std::int64_t>("a length");
}

/// {'descr': [('x', '<f4'), ('y', '<i4')], ...}: NumPy writes that key first.
bool lists_fields(std::string_view text) {
  Scanner in(text);
  return in.accept('{') && in.quoted("a key") == "descr" && in.accept(':') && in.peek() == '[';
}

/// {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
Header parse_header(std::string_view text) {
  if (lists_fields(text)) {
    return {.unreadable = "it has a structured dtype.\n  In Python, save each field on its own."};
  }
  Scanner in(text);
  std::optional<std::string> descr;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;
  in.list('{', '}', [&] {
    const std::string key = in.quoted("a key");
    in.expect(':');
    if (key == "descr" && !descr) {
      descr = in.quoted("a dtype");
    } else if (key == "fortran_order" && !fortran_order) {
      fortran_order = in.accept("True");
      if (!*fortran_order && !in.accept("False")) in.reject_next("True or False");
    } else if (key == "shape" && !shape) {
      shape.emplace();
      in.list('(', ')', [&] { shape->push_back(parse_length(in)); });
    } else {
      fail("the key ", excerpt(key), " is unknown or repeated.");
    }
  });
  if (!in.at_end()) in.reject_next("the end");
  if (!descr || !fortran_order || !shape) fail("descr, fortran_order or shape is missing.");
  return header_of(*descr, *shape, *fortran_order);
}

/// Version 1 has room for any header that weft writes, and every reader knows it.
std::string header_for(const Type& type) {
  const auto code = std::ranges::find(kCodes, type.dtype, &Code::dtype);
  if (code == kCodes.end()) {
    fail("NumPy has no ", type.dtype, " dtype.\n  Use save_safetensors, or save ",
         is_key(type.dtype) ? "random::key_data of it." : "it as f32.");
  }
  std::string text = cat("{'descr': '", byte_width(type.dtype) == 1 ? "|" : "<", code->text,
                         "', 'fortran_order': False, 'shape': (", absl::StrJoin(type.shape, ", "),
                         type.rank() == 1 ? "," : "", "), }");
  const std::string start = cat(kMagic, to_little_endian(1, 2));
  text.append(-(start.size() + 2 + text.size() + 1) % kDataAlignment, ' ');
  return cat(start, to_little_endian(text.size() + 1, 2), text, "\n");
}

Header read_header(std::int64_t size, ReadBytes read) {
  const auto take = [&](std::int64_t count) {
    if (count > size) fail("the file is truncated: it ends inside its header.");
    size -= count;
    std::string text(count, '\0');
    read(std::as_writable_bytes(std::span(text)));
    return text;
  };
  if (take(kMagic.size()) != kMagic) fail("this is not an .npy file.");
  const std::uint64_t major = from_little_endian(take(1));
  const std::uint64_t minor = from_little_endian(take(1));
  if (major < 1 || major > 3 || minor != 0) {
    fail("this is version ", major, ".", minor, " of .npy; weft reads 1.0, 2.0 and 3.0.");
  }
  const auto length = static_cast<std::int64_t>(from_little_endian(take(major == 1 ? 2 : 4)));
  if (length > kMaxHeaderBytes) {
    fail("the header claims ", length, " bytes; the limit is ", kMaxHeaderBytes, ".");
  }
  const std::string text = take(length);
  Header header = concerning("in its header", [&] { return parse_header(text); });
  header.data_bytes = size;
  return header;
}

/// Puts each element in its row-major place as it arrives, so that there is no second copy.
void read_column_major(const Type& type, ReadBytes read, std::byte* out) {
  constexpr std::int64_t kChunkBytes = 1 << 16;
  const std::int64_t width = byte_width(type.dtype);
  const Shape strides = row_major_strides(type.shape);
  Shape index(type.rank(), 0);
  std::int64_t place = 0;
  std::vector<std::byte> chunk;
  for (std::int64_t left = type.bytes(); left > 0; left -= std::ssize(chunk)) {
    chunk.resize(std::min(left, kChunkBytes));
    read(chunk);
    for (std::int64_t at = 0; at < std::ssize(chunk); at += width) {
      std::memcpy(out + place * width, &chunk[at], width);
      for (int axis = 0; axis < type.rank(); ++axis) {
        place += strides[axis];
        if (++index[axis] < type.shape[axis]) break;
        place -= std::exchange(index[axis], 0) * strides[axis];
      }
    }
  }
}

}  // namespace

std::optional<std::string> why_npy_is_unreadable(std::int64_t size, ReadBytes read) {
  return read_header(size, read).unreadable;
}

Array read_npy(std::int64_t size, ReadBytes read, std::optional<DType> wanted) {
  const Header header = read_header(size, read);
  if (header.unreadable) fail(*header.unreadable);
  const Type& type = header.type;
  if (type.bytes() != header.data_bytes) {
    fail(type.bytes() > header.data_bytes ? "the file is truncated: " : "the file is too long: ",
         type, " needs ", type.bytes(), " bytes, but ", header.data_bytes, " follow the header.");
  }

  const Array x =
      allocate({header.is_e5m2 ? widened_dtype(kE5M2, wanted) : type.dtype, type.shape});
  const std::span<std::byte> stored = bytes_of(x).first(type.bytes());
  if (header.fortran_order) {
    read_column_major(type, read, stored.data());
  } else {
    read(stored);
  }
  if (header.big_endian) reverse_bytes(stored, byte_width(real_part(type.dtype)));
  if (header.is_e5m2) widen_in_place(kE5M2, x);
  normalize_bools(x);
  return on_default_device(x);
}

}  // namespace weft::library

namespace weft {

Array load_npy(const std::string& path, Location where) {
  const ir::OpScope scope("load_npy", where);
  return ir::concerning(path, [&] {
    const library::InputFile file(path, library::Format::kNpy);
    std::int64_t offset = 0;
    return library::read_npy(file.size(), [&](std::span<std::byte> out) {
      file.read(offset, out);
      offset += std::ssize(out);
    });
  });
}

void save_npy(const std::string& path, const Array& x, Location where) {
  const ir::OpScope scope("save_npy", where);
  ir::concerning(path, [&] {
    const std::string header = library::header_for(x.type());
    library::OutputFile file(path);
    file.write(header);
    file.write(ir::bytes_of(ir::moved_to(nullptr, x)));
    file.commit();
  });
}

}  // namespace weft
