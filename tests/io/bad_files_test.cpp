#include <weft/files.h>

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "ir/src/array/elements.h"
#include "tests/support/catch.h"
#include "tests/support/files.h"

namespace weft::test {
namespace {

using ir::to_little_endian;
using Load = std::function<void(const std::string&)>;

const Load kLoadNpy = [](const std::string& path) { load_npy(path); };
const Load kLoadNpz = [](const std::string& path) { load_npz(path); };
const Load kLoadSafetensors = [](const std::string& path) { load_safetensors(path); };

/// Each pair is a file's contents, and the cause that its error must name, as well as the file.
void check_refused(const Load& load,
                   const std::vector<std::pair<std::string, std::string>>& cases) {
  const TemporaryDirectory directory;
  for (const auto& [contents, cause] : cases) {
    const std::string path = directory.write("bad", contents);
    CHECK_THROWS_AS(load(path), Error);
    CHECK_THROWS_WITH(load(path), WEFT_CONTAINS(path) && WEFT_CONTAINS(cause));
  }
}

std::string stored(const std::string& name) { return read_file(fixture(name)); }

std::string npy(const std::string& header, const std::string& data = "") {
  return "\x93NUMPY" + to_little_endian(2, 2) + to_little_endian(header.size(), 4) + header + data;
}

std::string npy_of_shape(const std::string& shape, const std::string& data = "") {
  return npy("{'descr': '<f4', 'fortran_order': False, 'shape': " + shape + "}", data);
}

std::string safetensors(const std::string& header, const std::string& data = "") {
  return to_little_endian(header.size(), 8) + header + data;
}

std::string entry(const std::string& name, const std::string& shape, const std::string& range) {
  return '"' + name + R"(":{"dtype":"U8","shape":)" + shape + R"(,"data_offsets":)" + range + "}";
}

/// The archive with four bytes of its directory's first entry replaced.
std::string patched(std::string archive, std::size_t offset, std::uint32_t value) {
  return archive.replace(archive.find("PK\x01\x02") + offset, 4, to_little_endian(value, 4));
}

TEST_CASE("a file cut short anywhere is refused", "[files]") {
  const auto [load, name] = GENERATE(table<Load, const char*>({
      {kLoadNpy, "version1.npy"},
      {kLoadNpz, "zip64.npz"},
      {kLoadSafetensors, "dtypes.safetensors"},
  }));
  const TemporaryDirectory directory;
  const std::string whole = stored(name);
  for (std::size_t size = 0; size < whole.size(); size += 1 + size / 16) {
    CHECK_THROWS_AS(load(directory.write("cut", whole.substr(0, size))), Error);
  }
  CHECK_THROWS_WITH(load(directory.write("cut", whole.substr(0, whole.size() - 1))),
                    WEFT_CONTAINS("truncated"));
  CHECK_THROWS_WITH(load(directory / "absent"), WEFT_CONTAINS("absent: cannot open it: No such"));
}

TEST_CASE("a file of another kind is called what it is", "[files]") {
  for (const Load& load : {kLoadNpy, kLoadNpz, kLoadSafetensors}) {
    check_refused(load, {{stored("pickle.pkl"), "a Python pickle"},
                         {"version https://git-lfs.github.com/spec/v1\n", "Git LFS"}});
  }
  check_refused(kLoadNpy, {{stored("stored.npz"), "use load_npz"},
                           {stored("dtypes.safetensors"), "Use load_safetensors"}});
  check_refused(kLoadSafetensors, {{stored("version1.npy"), "Use load_npy"}});
}

TEST_CASE("a bad .npy file is refused with its cause", "[files]") {
  std::string many_axes;
  for (int i = 0; i < 33; ++i) many_axes += "1,";
  check_refused(kLoadNpy,
                {
                    {stored("objects.npy"), "pickled Python objects"},
                    {npy("{'descr': '<f16', 'fortran_order': False, 'shape': ()}"),
                     "no dtype for NumPy's \"f16\""},
                    {stored("structured.npy"), "structured"},
                    {"\x93NUMPY" + to_little_endian(4, 6), "version 4.0"},
                    {"\x93NUMPY" + to_little_endian(2, 2) + "\xff\xff\xff\xff", "the limit is"},
                    {npy_of_shape("(1000000000000,)"), "needs 4000000000000 bytes, but 0 follow"},
                    {npy_of_shape("(4294967296, 4294967296)"), "too many elements"},
                    {npy_of_shape("(99999999999999999999,)"), "expected a length"},
                    {npy_of_shape("(-1,)"), "negative"},
                    {npy_of_shape("(" + many_axes + ")", "1234"), "32 axes"},
                    {npy_of_shape("()", "12345"), "too long"},
                    {npy_of_shape("(), 'shape': ()"), "repeated"},
                    {npy("{'descr': '<f4'}"), "missing"},
                    {npy("{'descr"), "no closing quote"},
                });
}

TEST_CASE("an .npy header may be spelt as other writers spell it", "[files]") {
  const TemporaryDirectory directory;
  const std::string file = npy(R"({"shape":(3L,),"fortran_order":True,"descr":"b1"})", {0, 1, 9});
  CHECK(load_npy(directory.write("x", file)).to_vector<int>() == std::vector{0, 1, 1});
}

TEST_CASE("a bad .npz file is refused with its cause", "[files]") {
  constexpr std::size_t kCrc = 16;
  constexpr std::size_t kStoredSize = 20;
  constexpr std::size_t kSize = 24;
  const std::string zeros = stored("zeros.npz");
  std::string pickled = zeros;
  pickled.replace(pickled.rfind(".npy"), 4, ".pkl");
  check_refused(kLoadNpz,
                {
                    {patched(zeros, kCrc, 0), "CRC"},
                    {patched(zeros, kSize, 4'000'000'000), "it claims that"},
                    {patched(zeros, kSize, 1000), "needs 1048576 bytes"},
                    {patched(zeros, kStoredSize, 100'000), "overlap"},
                    {pickled, "pickle"},
                    {std::string(zeros).replace(zeros.rfind(".npy"), 4, ".txt"), "no .npy file"},
                });
}

TEST_CASE("an .npz file that expands too far is refused before it is expanded", "[files]") {
  CHECK(load_npz(fixture("zeros.npz")).at("zeros").size() == 1 << 18);
  CHECK_THROWS_WITH(load_npz(fixture("zeros.npz"), 100'000), WEFT_CONTAINS("larger max_bytes"));

  // Two megabytes that claim, plausibly, to hold two gigabytes.
  std::string bomb = patched(patched(stored("zeros.npz"), 20, 1 << 21), 24, 1U << 31);
  const std::size_t start = bomb.find("PK\x01\x02");
  bomb.replace(bomb.size() - 6, 4, to_little_endian(start + (1 << 21), 4));
  bomb.insert(start, 1 << 21, '\0');
  check_refused(kLoadNpz, {{bomb, "expand to more than 1073741824"}});
}

TEST_CASE("a bad safetensors file is refused with its cause", "[files]") {
  const std::string a = entry("a", "[2]", "[0,2]");
  const auto of = [](const std::string& entries, const std::string& data = "12") {
    return safetensors("{" + entries + "}", data);
  };
  check_refused(
      kLoadSafetensors,
      {
          {to_little_endian(~std::uint64_t{0}, 8) + "{}", "the limit is 100000000"},
          {to_little_endian(99'000'000, 8) + "{}", "truncated"},
          {safetensors("{"), "not valid JSON"},
          {safetensors("[]"), "not a JSON object"},
          {of(R"("a":)" + std::string(100'000, '[')), "not a JSON object"},
          {of(R"("a":{"shape":)" + std::string(100'000, '[')), "too long to describe"},
          {of(R"("a":{})"), "it has no dtype"},
          {of(R"("__metadata__":{"step":1})"), "only strings"},
          {of(R"("__metadata__":{"weft.dtype.a":"key"},)" + a), "which u8[2] cannot"},
          {of(a + "," + a), "two tensors have this name"},
          {of(a + "," + entry("b", "[1]", "[1,2]")), "overlaps"},
          {of(entry("a", "[1]", "[1,2]")), "gap"},
          {of(R"("a":{"dtype":"F4","shape":[4],"data_offsets":[0,2]})"), "no dtype for \"F4\""},
          {of(R"("a":{"dtype":"F8_E5M2","shape":[3],"data_offsets":[0,2]})"), "needs 3 bytes"},
          {of(a, "123"), "too long"},
          {of(entry("a", "[3]", "[0,2]")), "u8[3] needs 3 bytes, but has 2"},
          {of(entry("a", "[2]", "[2,0]")), "no range"},
          {of(entry("a", "[-2]", "[0,2]")), "list of sizes"},
          {of(entry("a", "[2.0]", "[0,2]")), "list of sizes"},
          {of(entry("a", "[4294967296,4294967296]", "[0,0]"), ""), "too many elements"},
      });
}

}  // namespace
}  // namespace weft::test
