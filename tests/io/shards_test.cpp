// Checkpoints that an index spreads over several safetensors files.
#include <weft/files.h>
#include <weft/ops.h>

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/files.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kIndex = "model.safetensors.index.json";

struct Parts {
  Array a, b, c;
};

Parts some_parts() { return {arange(3), ones({2}, bf16), full({}, 0.1, f64)}; }

void save_shards(const TemporaryDirectory& directory) {
  const Parts parts = some_parts();
  save_safetensors(directory / "one", NamedArrays{{"a", parts.a}, {"c", parts.c}},
                   {{"format", "pt"}});
  save_safetensors(directory / "two", NamedArrays{{"b", parts.b}});
}

std::string index_of(const std::string& entries) {
  return "{\r\n\"metadata\": {\"total_size\": 24},\r\n\"weight_map\": {" + entries + "}}\r\n";
}

TEST_CASE("a checkpoint loads from its index", "[files]") {
  const TemporaryDirectory directory;
  save_shards(directory);
  const std::string mark = GENERATE("", "\xef\xbb\xbf");
  const std::string path =
      directory.write(kIndex, mark + index_of(R"("a": "one", "b": "two", "c": "./one")"));
  const std::vector<Array> want = tree::leaves(some_parts());
  CHECK(close(tree::leaves(load_safetensors(path)), want, 0));
  CHECK(close(tree::leaves(load_safetensors(path, Parts{}, {}, FileAccess::kMap)), want, 0));
  CHECK(load_safetensors_metadata(path) == Metadata{{"format", "pt"}, {"total_size", "24"}});
}

TEST_CASE("an index and its shards may be links into a download cache", "[files]") {
  const TemporaryDirectory blobs;
  save_shards(blobs);
  blobs.write("index", index_of(R"("a": "1.safetensors", "b": "2.safetensors")"));
  fs::create_directory(blobs / "snapshot");
  fs::create_symlink("../index", blobs / "snapshot/index.json");
  fs::create_symlink("../one", blobs / "snapshot/1.safetensors");
  fs::create_symlink("../two", blobs / "snapshot/2.safetensors");
  // "c" is not listed, and is not lost either.
  CHECK(close(tree::leaves(load_safetensors(blobs / "snapshot/index.json")),
              tree::leaves(some_parts()), 0));
}

TEST_CASE("an index that disagrees with its shards is refused with the cause", "[files]") {
  const TemporaryDirectory directory;
  save_shards(directory);
  fs::copy_file(directory / "two", directory / "again");
  directory.write("cut", read_file(directory / "two").substr(0, 20));
  const std::vector<std::pair<std::string, std::string>> cases = {
      {index_of(R"("a": "three")"), "the shard \"three\": cannot open it: No such file"},
      {index_of(R"("b": "cut")"), "the shard \"cut\": the file is truncated"},
      {index_of(R"("a": "one", "d": "one")"), R"(the shard "one" has no tensor "d")"},
      {index_of(R"("a": "one", "c": "two")"), R"(the shard "two" has no tensor "c")"},
      {index_of(R"("b": "two", "c": "again")"),
       R"("b" is both in the shard "two" and in the shard "again")"},
      {index_of(R"("a": "one", "a": "two")"), "lists \"a\" twice"},
      {index_of(R"("a": "../one")"), "not inside the index's folder"},
      {index_of(R"("a": ")" + directory / "one" + '"'), "not inside the index's folder"},
      {index_of(R"("a": 1)"), "should be a file's name"},
      {R"({"n_layer": 12})", "not a checkpoint's index"},
      {"[]", "not a checkpoint's index"},
      {R"({"weight_map": {)", "not valid JSON"}};
  for (const auto& [text, cause] : cases) {
    CHECK_THROWS_WITH(load_safetensors(directory.write(kIndex, text)),
                      WEFT_CONTAINS(kIndex) && WEFT_CONTAINS(cause));
  }
}

}  // namespace
}  // namespace weft::test
