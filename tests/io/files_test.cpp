#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/weft.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "ir/src/array/value.h"
#include "library/src/files/named.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/files.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

/// As `sample` in make_fixtures.py.
Array sample(DType dtype, const Shape& shape = {2, 3, 4}) {
  const Array i = arange(Type{dtype, shape}.size()).reshape(shape);
  if (dtype == boolean) return remainder(i, 3) == 0;
  if (ir::is_complex(dtype)) return complex((7 * i).astype(f32), (-i).astype(f32)).astype(dtype);
  return (7 * i).astype(dtype);
}

NamedArrays numpy_samples() {
  NamedArrays arrays{{"scalar", sample(f32, {})}, {"empty", sample(i32, {2, 0})}};
  for (const DType dtype :
       {boolean, i8, u8, i16, u16, i32, u32, i64, u64, f16, f32, f64, c64, c128}) {
    arrays[to_string(dtype)] = sample(dtype);
  }
  return arrays;
}

void check_equal(const NamedArrays& got, const NamedArrays& want) {
  REQUIRE(library::keys_of(got) == library::keys_of(want));
  CHECK(close(tree::leaves(got), tree::leaves(want), 0));
}

bool is_mapped(const Array& x) { return ir::Value::of(x).storage.is_borrowed(); }

TEST_CASE("NumPy's .npy files load in each version, order and byte order", "[files]") {
  for (const char* name : {"version1.npy", "version2.npy", "version3.npy"}) {
    CHECK(close(load_npy(fixture(name)), sample(f32), 0));
  }
  CHECK(close(load_npy(fixture("fortran.npy")), sample(f64), 0));
  CHECK(close(load_npy(fixture("big_endian.npy")), sample(i32), 0));
}

TEST_CASE("NumPy's .npz files load, stored, compressed or zip64", "[files]") {
  check_equal(load_npz(fixture("stored.npz")), numpy_samples());
  check_equal(load_npz(fixture("compressed.npz")), numpy_samples());  // big-endian Fortran
  check_equal(load_npz(fixture("zip64.npz")), {{"x", sample(f32)}, {"y", sample(i64)}});
}

TEST_CASE("an .npy file has the bytes that NumPy writes", "[files]") {
  const TemporaryDirectory directory;
  save_npy(directory / "x.npy", sample(f32));
  CHECK(read_file(directory / "x.npy") == read_file(fixture("version1.npy")));
  for (const auto& [name, x] : numpy_samples()) {
    save_npy(directory / name, x);
    CHECK(close(load_npy(directory / name), x, 0));
  }
  CHECK_THROWS_WITH(save_npy(directory / "y", sample(bf16)), WEFT_CONTAINS("NumPy has no bf16"));
  CHECK_THROWS_WITH(save_npy(directory / "y", random::key(0)), WEFT_CONTAINS("key_data"));
}

TEST_CASE("the safetensors library's files load, mapped or copied", "[files]") {
  const std::string path = fixture("dtypes.safetensors");
  NamedArrays want = numpy_samples();
  want["bf16"] = sample(bf16);
  want.erase("c128");
  const FileAccess access = GENERATE(FileAccess::kMap, FileAccess::kCopy);
  const NamedArrays got = load_safetensors(path, access);
  check_equal(got, want);
  CHECK(is_mapped(got.at("f32")) == (access == FileAccess::kMap));
  CHECK(load_safetensors_metadata(path) == Metadata{{"format", "np"}, {"größe", "ü\n"}});
}

TEST_CASE("every dtype comes back from safetensors bit for bit", "[files]") {
  const TemporaryDirectory directory;
  NamedArrays arrays;
  for (int i = 0; i < ir::kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    for (const Shape& shape : {Shape{}, Shape{3}, Shape{0, 2}}) {
      arrays[to_string(Type{dtype, shape})] = random_array({dtype, shape}, i);
    }
  }
  save_safetensors(directory / "x", arrays, {{"step", "7"}});
  const NamedArrays loaded = load_safetensors(directory / "x", FileAccess::kMap);
  check_equal(loaded, arrays);
  CHECK(load_safetensors_metadata(directory / "x") == Metadata{{"step", "7"}});
  for (const char* name : {"u8[3]", "f16[3]", "f32[3]", "f64[3]", "c128[3]"})
    CHECK(is_mapped(loaded.at(name)));

  save_safetensors(directory / "none", none);
  CHECK(load_safetensors(directory / "none").empty());
}

struct Layer {
  Array weight, bias;
};

class Head {
 public:
  Array scale = 2.0;
  WEFT_TREE(scale)
};

struct Model {
  std::vector<Layer> layers;
  std::map<std::string, Array> extras;
  std::map<int, Array> by_step;
  Static<int> width;
  std::optional<Head> head;
  std::tuple<Array, std::array<Array, 1>> pair;
};

Model some_model() {
  return {{{1.0, 2.0}, {3.0, 4.0}}, {{"a.b", 5}}, {{40, 6}}, {3}, Head{}, {7, {random::key(8)}}};
}

TEST_CASE("a leaf is named by its fields, keys and positions", "[files]") {
  const NamedArrays named = tree::to_named(some_model());
  CHECK(library::keys_of(named) == Names{"by_step.40", "extras.a.b", "head.scale", "layers.0.bias",
                                         "layers.0.weight", "layers.1.bias", "layers.1.weight",
                                         "pair.0", "pair.1.0"});
  CHECK(named.at("layers.1.weight").item<float>() == 3);

  const std::map<std::string, NamedArrays> clash{{"a", {{"b.c", 1}}}, {"a.b", {{"c", 2}}}};
  CHECK_THROWS_WITH(tree::to_named(clash), WEFT_CONTAINS("two leaves are named \"a.b.c\""));
  CHECK_THROWS_WITH(tree::to_named(Layer{1.0, {}}), WEFT_CONTAINS("\"bias\" is an empty Array"));
}

TEST_CASE("a tree loads by name, whatever the order of its fields", "[files]") {
  const TemporaryDirectory directory;
  const Model model = some_model();
  save_safetensors(directory / "model", model);
  const Model blank = tree::map([](const Array& /*x*/) { return Array(); }, model);
  CHECK(close(tree::leaves(load_safetensors(directory / "model", blank)), tree::leaves(model), 0));

  struct Reordered {
    Array bias, weight;
  };
  save_safetensors(directory / "layer", Layer{1.0, 2.0});
  CHECK(load_safetensors(directory / "layer", Reordered{}).bias.item<float>() == 2);
  CHECK_THROWS_WITH(load_safetensors(directory / "layer", Layer{zeros({3}), {}}),
                    WEFT_CONTAINS("\"weight\" is f32[], but the tree has f32[3]"));
}

TEST_CASE("a published checkpoint loads under other names and at any alignment", "[files]") {
  struct Transformer {
    struct {
      Array weight;
    } wte;
    std::vector<Layer> h;
  };
  const std::string path = fixture("unaligned.safetensors");
  const Transformer like{{}, {{}}};
  const auto rename = [](const std::string& name) { return "transformer." + name; };
  const Transformer got = load_safetensors(path, like, {rename, /*ignore_unused=*/true});
  CHECK(close(got.wte.weight, sample(f32, {5, 2}), 0));
  CHECK(close(got.h[0].bias, sample(f32, {2}), 0));

  CHECK_THROWS_WITH(load_safetensors(path, like),
                    WEFT_CONTAINS("no array for \"h.0.bias\"") &&
                        WEFT_CONTAINS("No leaf takes \"transformer.h.0.bias\""));
  CHECK_THROWS_WITH(load_safetensors(path, like, {rename}),
                    WEFT_CONTAINS("no leaf for \"transformer.h.0.mask\""));
  CHECK(close(load_safetensors(path, FileAccess::kMap).at("transformer.h.0.mask"), sample(i8, {3}),
              0));
}

TEST_CASE("a loaded array stays as it is when its file is overwritten or truncated", "[files]") {
  const TemporaryDirectory directory;
  const Array want = arange(5000).astype(f32);
  save_safetensors(directory / "x.safetensors", Layer{want, want});
  save_npy(directory / "x.npy", want);
  directory.write("x.npz", read_file(fixture("stored.npz")));
  directory.write("index.json", R"({"weight_map": {"bias": "x.safetensors"}})");
  const std::vector loaded{load_safetensors(directory / "x.safetensors").at("weight"),
                           load_safetensors(directory / "x.safetensors", Layer{}).bias,
                           load_safetensors(directory / "index.json").at("bias"),
                           load_npy(directory / "x.npy"), load_npz(directory / "x.npz").at("f32")};
  const bool truncates = GENERATE(false, true);
  for (const std::string& name : directory.names()) {
    const std::string junk(truncates ? 0 : fs::file_size(directory / name), 'x');
    std::ofstream(directory / name) << junk;
  }
  CHECK(close(loaded, {want, want, want, want, sample(f32)}, 0));
}

TEST_CASE("8-bit floats load with the values that ml_dtypes gives them", "[files]") {
  const std::string path = fixture("float8.safetensors");
  const NamedArrays arrays = load_safetensors(path, GENERATE(FileAccess::kMap, FileAccess::kCopy));
  for (const std::string kind : {"e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu"}) {
    CAPTURE(kind);
    const Array& want = arrays.at(kind + " as f32");
    CHECK(arrays.at(kind).dtype() == bf16);
    CHECK(close(arrays.at(kind).astype(f32), want, 0));
    CHECK(close(1 / arrays.at(kind).astype(f32), 1 / want, 0));  // the signs of zeros
    const NamedArrays like{{kind, want.astype(f64)}};
    check_equal(load_safetensors(path, like, {.ignore_unused = true}), like);
  }
  CHECK(close(load_npy(fixture("e5m2.npy")), arrays.at("e5m2"), 0));
  const NamedArrays too_narrow{{"e8m0fnu", zeros({16, 16}, f16)}};
  CHECK_THROWS_WITH(load_safetensors(path, too_narrow, {.ignore_unused = true}),
                    WEFT_CONTAINS("is bf16[16,16], but the tree has f16[16,16]"));
}

TEST_CASE("an .npz file gives its numbers, and says what else it has", "[files]") {
  const std::string path = fixture("mixed.npz");
  check_equal(load_npz(path), {{"weight", sample(f32)}, {"bias", sample(i16, {2})}});
  CHECK(close(load_npz(path, Layer{}).bias, sample(i16, {2}), 0));

  const std::map<std::string, std::string> causes{{"ascii", "strings"},
                                                  {"bfloat", "bfloat16"},
                                                  {"config", "pickled"},
                                                  {"days", "dates"},
                                                  {"long", "f16"},
                                                  {"names", "strings"},
                                                  {"notes.txt", "not an .npy"},
                                                  {"records", "structured"}};
  const auto skipped = skipped_in_npz(path);
  REQUIRE(library::keys_of(skipped) == library::keys_of(causes));
  for (const auto& entry : causes) {
    CHECK_THAT(skipped.at(entry.first), WEFT_CONTAINS(entry.second));
    CHECK_THROWS_WITH(load_npz(path, NamedArrays{{entry.first, {}}}), WEFT_CONTAINS(entry.second));
  }
  CHECK(skipped_in_npz(fixture("stored.npz")).empty());
}

TEST_CASE("a Fortran-ordered array longer than the read buffer loads", "[files]") {
  const TemporaryDirectory directory;
  const Array stored = sample(i32, {50, 1, 30, 20});
  save_npy(directory / "x", stored);
  std::string file = read_file(directory / "x");
  const std::string c_order = "False, 'shape': (50, 1, 30, 20)";
  file.replace(file.find(c_order), c_order.size(), "True,  'shape': (20, 30, 1, 50)");
  CHECK(close(load_npy(directory.write("x", file)), transpose(stored), 0));
}

TEST_CASE("what the first release saved still opens", "[files]") {
  NamedArrays want{{"key", random::wrap_key_data(array<std::uint32_t>({1, 2}))}};
  for (const DType dtype : {boolean, u8, i32, u32, i64, u64, f16, bf16, f32, f64, c64}) {
    want[to_string(dtype)] = sample(dtype, {2});
  }
  check_equal(load_safetensors(fixture("release1/arrays.safetensors")), want);
  CHECK(load_safetensors_metadata(fixture("release1/arrays.safetensors")) ==
        Metadata{{"step", "7"}});
  CHECK(close(load_npy(fixture("release1/c64.npy")), want.at("c64"), 0));
  const std::vector layers{Layer{want.at("f32"), want.at("bf16")},
                           Layer{want.at("key"), want.at("u8")}};
  const auto loaded = load_safetensors(fixture("release1/tree.safetensors"), std::vector<Layer>(2));
  CHECK(close(tree::leaves(loaded), tree::leaves(layers), 0));
}

TEST_CASE("mapped arrays outlive their file, and can be saved over it or donated", "[files]") {
  const TemporaryDirectory directory;
  const std::string path = directory / "x";
  const Array want = arange(5000).astype(f32);
  save_safetensors(path, Layer{want, want});
  const Layer mapped = load_safetensors(path, Layer{}, {}, FileAccess::kMap);
  REQUIRE(is_mapped(mapped.weight));
  const auto step = jit([](const Array& x) { return x + 1; }, {.donate = {0}});
  save_safetensors(path, Layer{step(mapped.weight), mapped.bias});
  CHECK(close(load_safetensors(path, Layer{}).weight, want + 1, 0));
  fs::remove(path);
  CHECK(close(mapped.weight, want, 0));
}

TEST_CASE("saving keeps links and permissions", "[files]") {
  const TemporaryDirectory directory;
  fs::create_symlink("target", directory / "link");
  save_npy(directory / "link", 1);
  fs::permissions(directory / "target", fs::perms(0640));
  save_npy(directory / "link", 2);
  CHECK(fs::is_symlink(directory / "link"));
  CHECK(load_npy(directory / "target").item<int>() == 2);
  CHECK(fs::status(directory / "target").permissions() == fs::perms(0640));
  CHECK(directory.names() == Names{"link", "target"});

  fs::create_symlink("loop", directory / "loop");
  mkfifo((directory / "pipe").c_str(), 0600);
  CHECK_THROWS_WITH(save_npy(directory / "loop", 1), WEFT_CONTAINS("form a loop"));
  CHECK_THROWS_WITH(save_npy(directory / "pipe", 1), WEFT_CONTAINS("not a regular file"));
  CHECK_THROWS_WITH(load_npy(directory / "pipe"), WEFT_CONTAINS("not a regular file"));
  CHECK_THROWS_WITH(save_npy(directory / "no/x", 1), WEFT_CONTAINS("No such file or directory"));
}

TEST_CASE("a full disk or a crash while saving leaves the old file whole", "[files]") {
  const TemporaryDirectory directory;
  const std::string path = directory / "x";
  const NamedArrays large{{"x", array(std::vector<float>(10000))}};
  save_npy(path, 1);

  // Writing past this limit fails as on a full disk, or else kills the process.
  const bool crashes = GENERATE(false, true);
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core{0, 0};
    const rlimit small{1000, 1000};
    setrlimit(RLIMIT_CORE, &no_core);
    setrlimit(RLIMIT_FSIZE, &small);
    std::signal(SIGXFSZ, crashes ? SIG_DFL : SIG_IGN);
    try {
      save_safetensors(path, large);
    } catch (const Error&) {
      _exit(0);
    }
    _exit(1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  CHECK((crashes ? WIFSIGNALED(status) : status == 0));
  CHECK(load_npy(path).item<int>() == 1);
  if (!crashes) CHECK(directory.names() == Names{"x"});
}

TEST_CASE("a save that is refused writes nothing", "[files]") {
  const TemporaryDirectory directory;
  const std::string path = directory / "x";
  CHECK_THROWS_WITH(save_safetensors(path, NamedArrays{{"\xff", 1}}), WEFT_CONTAINS("UTF-8"));
  CHECK_THROWS_WITH(save_safetensors(path, NamedArrays{{"__metadata__", 1}}),
                    WEFT_CONTAINS("reserved"));
  const auto saves = [&](const Array& x) {
    save_safetensors(path, Layer{x, x});
    return x;
  };
  CHECK_THROWS_WITH(trace(saves, 1.0), WEFT_CONTAINS("is being traced"));
  CHECK(directory.names().empty());
}

TEST_CASE("files for check_readers.py", "[.][write-samples]") {
  const char* directory = std::getenv("WEFT_SAMPLES_DIR");
  REQUIRE(directory != nullptr);
  NamedArrays arrays = numpy_samples();
  for (const auto& [name, x] : arrays) save_npy(fs::path(directory) / (name + ".npy"), x);
  arrays["bf16"] = sample(bf16);
  arrays["key"] = random::wrap_key_data(array<std::uint32_t>({1, 2}));
  save_safetensors(fs::path(directory) / "all.safetensors", arrays, {{"step", "7"}});
}

}  // namespace
}  // namespace weft::test
