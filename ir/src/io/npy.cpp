#include "ir/src/io/npy.h"

#include <absl/strings/str_join.h>
#include <weft/files.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "ir/src/io/context.h"
#include "ir/src/io/elements.h"
#include "ir/src/io/input_file.h"
#include "ir/src/io/output_file.h"
#include "ir/src/placement.h"
#include "ir/src/primitive.h"
#include "ir/src/text/scanner.h"

namespace weft::ir {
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

struct Header {
  Type type;
  bool big_endian = false;
  bool fortran_order = false;
};

DType dtype_of(std::string_view descr) {
  std::string_view code = descr;
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  const auto known = std::ranges::find(kCodes, code, &Code::text);
  if (known != kCodes.end()) return known->dtype;
  if (code.starts_with('O')) {
    fail("the array holds pickled Python objects, which weft never reads.\n",
         "  In Python, convert it to numbers with astype.");
  }
  fail("weft has no dtype for NumPy's ", excerpt(descr), ".\n  ",
       code == "V2" ? "If it is bfloat16, save it as safetensors."
                    : "In Python, convert it with astype.");
}

std::int64_t parse_length(Scanner& in) {
  std::string_view digits = in.word("a length");
  if (digits.ends_with('L')) digits.remove_suffix(1);  // as Python 2 wrote a long
  return Scanner(digits).integer<std::int64_t>("a length");
}

/// {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
Header parse_header(std::string_view text) {
  Scanner in(text);
  std::optional<std::string> descr;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;
  in.list('{', '}', [&] {
    const std::string key = in.quoted("a key");
    in.expect(':');
    if (key == "descr" && !descr) {
      if (in.peek() == '[') fail("weft has no structured dtypes.\n  Save each field on its own.");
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
  Header header{{dtype_of(*descr), *shape}, descr->starts_with('>'), *fortran_order};
  check_size(header.type);
  return header;
}

Shape column_major_strides(const Shape& shape) {
  const Shape strides = row_major_strides({shape.rbegin(), shape.rend()});
  return {strides.rbegin(), strides.rend()};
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

}  // namespace

Array read_npy(std::int64_t size, absl::FunctionRef<void(std::span<std::byte>)> read) {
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
  const Header header = concerning("in its header", [&] { return parse_header(text); });
  const Type& type = header.type;
  if (type.bytes() != size) {
    fail(type.bytes() > size ? "the file is truncated: " : "the file is too long: ", type,
         " needs ", type.bytes(), " bytes, but ", size, " follow the header.");
  }

  Array x = allocate(type);
  read(bytes_of(x));
  if (header.big_endian) reverse_bytes(bytes_of(x), byte_width(real_part(type.dtype)));
  if (header.fortran_order) x = copy_strided(type, data_of(x), column_major_strides(type.shape));
  normalize_bools(x);
  return on_default_device(x);
}

}  // namespace weft::ir

namespace weft {

Array load_npy(const std::string& path, Location where) {
  const ir::OpScope scope("load_npy", where);
  return ir::concerning(path, [&] {
    const ir::InputFile file(path, ir::Format::kNpy);
    std::int64_t offset = 0;
    return ir::read_npy(file.size(), [&](std::span<std::byte> out) {
      file.read(offset, out);
      offset += std::ssize(out);
    });
  });
}

void save_npy(const std::string& path, const Array& x, Location where) {
  const ir::OpScope scope("save_npy", where);
  ir::concerning(path, [&] {
    const std::string header = ir::header_for(x.type());
    ir::OutputFile file(path);
    file.write(header);
    file.write(ir::bytes_of(ir::moved_to(nullptr, x)));
    file.commit();
  });
}

}  // namespace weft
