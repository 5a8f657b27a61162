#include "runtime/src/caches/disk/disk_cache.h"

#include <sys/stat.h>
#include <weft/weft.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <map>

#include "backends/src/cpu/cpu.h"
#include "ir/src/trace/trace.h"
#include "runtime/src/jit/launch.h"
#include "runtime/src/settings/settings.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/files.h"

namespace weft {
namespace {

namespace fs = std::filesystem;
using backends::Blobs;
using test::close;

/// Turns the cache on, in an empty directory, for as long as it lives.
class Cache {
 public:
  explicit Cache(std::int64_t max_bytes = 1 << 20) : setting_{directory_ / "a/b", max_bytes} {
    restart();
  }
  ~Cache() { set_disk_cache(std::nullopt); }

  /// Leaves the library as a new process would find it.
  void restart() {
    clear_caches();
    set_disk_cache(setting_);
    hits_before_ = runtime::disk_hit_count();
  }
  std::int64_t hits() const { return runtime::disk_hit_count() - hits_before_; }

  fs::path folder() const { return fs::directory_iterator(setting_.directory)->path(); }
  std::vector<fs::path> entries() const {
    std::vector<fs::path> paths(fs::directory_iterator(folder()), {});
    std::erase(paths, folder() / "tally");
    return paths;
  }

 private:
  test::TemporaryDirectory directory_;
  DiskCache setting_;
  std::int64_t hits_before_ = 0;
};

ir::Fingerprint key(int number) {
  ir::Fingerprint hash;
  hash.mix(number);
  return hash;
}

Array square(const Array& x) { return x * x; }
bool squares() { return close(jit(square)(array({2, 3})), array({4, 9})).difference.empty(); }

/// Writes `value` throughout an output of the given length.
CustomPrimitive filler(std::int64_t length, int value) {
  return CustomPrimitive(
      {.name = "fill",
       .shape = [=](const std::vector<Type>&) { return std::vector<Type>{{i32, {length}}}; },
       .kernel =
           [=](auto /*in*/, std::span<const OutputBuffer> out) {
             std::ranges::fill(out[0].as<int>(), value);
           }});
}

TEST_CASE("code from the disk cache gives the same bits and needs the same memory") {
  Cache cache;
  const auto f = [](const Array& x) { return sum(softmax(matmul(x, x)) * x); };
  const Array x = test::random_array({f32, {96, 96}}, 1);
  const Array cold = jit(grad(f))(x);
  const std::int64_t scratch = jit(grad(f)).compile(x).scratch_bytes();
  CHECK(cache.hits() == 0);

  cache.restart();
  CHECK(close(jit(grad(f))(x), cold, 0));
  CHECK(jit(grad(f)).compile(x).scratch_bytes() == scratch);
  CHECK((scratch > 0 && cache.hits() == 1));
}

TEST_CASE("the disk cache misses if the program, a donation or an option differs") {
  Cache cache;
  const backends::CompileOptions usual = runtime::compile_options();
  CHECK(squares());
  cache.restart();
  jit(square)(array({2, 3, 4}));
  jit(square, {.donate = {0}})(array({2, 3}));
  std::vector changed(3, usual);
  changed[0].isa = backends::IsaLimit::kSse2;
  changed[1].threads += 1;
  changed[2].check_bounds = !usual.check_bounds;
  for (const backends::CompileOptions& options : changed) {
    const runtime::OptionsScope scope(options);
    CHECK(squares());
  }
  CHECK(cache.hits() == 0);
  CHECK((squares() && cache.hits() == 1));
}

TEST_CASE("stored code makes this process's host calls, not those that it was stored with") {
  Cache cache;
  const auto total = [](const CustomPrimitive& a, const CustomPrimitive& b) {
    return jit([&] { return sum(a({})[0]) * 10 + sum(b({})[0]); })().item<int>();
  };
  const auto least = [] {
    return jit([](const Array& x) { return sort(x)[0]; })(array({5, 4, 6}));
  };
  CHECK(total(filler(2, 1), filler(2, 2)) == 24);
  CHECK(least().item<int>() == 4);

  cache.restart();
  CHECK(total(filler(2, 4), filler(2, 3)) == 86);
  CHECK(least().item<int>() == 4);
  CHECK(cache.hits() == 2);
  CHECK(total(filler(2, 4), filler(3, 3)) == 89);
  CHECK(cache.hits() == 2);
}

TEST_CASE("a program that sorts is stored whole, and is found without being planned") {
  Cache cache;
  const auto both = [](const Array& x) { return sort(x) + top_k(x, 1).first; };
  const ir::GraphPtr graph = ir::Traced::of(trace(both, zeros({3}, i32))).graph;
  static int loads = 0;
  const backends::CodeStore counting{
      [](const ir::Fingerprint& key) { return ++loads, runtime::load_from_disk(key); },
      runtime::store_on_disk};
  backends::cpu::load_or_compile(graph, {}, {}, counting);
  loads = 0;
  const auto loaded = backends::cpu::load_or_compile(graph, {}, {}, counting);
  CHECK((loads == 1 && cache.hits() == 1));
  const ir::Arrays out =
      runtime::launch(*loaded, {}, {array({5, 4, 6})}, graph->result_types(), {});
  CHECK(out[0].to_vector<int>() == std::vector{10, 11, 12});
}

TEST_CASE("after clear_caches a function is really compiled, and the files stay") {
  Cache cache;
  CHECK(squares());
  clear_caches();
  CHECK((squares() && cache.hits() == 0));
  cache.restart();
  CHECK((squares() && cache.hits() == 1));
}

TEST_CASE("no change of one byte, and no truncation, passes for an entry") {
  const Cache cache;
  const Blobs blobs = {"first", std::string(20, '\0'), "third"};
  runtime::store_on_disk(key(1), blobs);
  const fs::path path = cache.entries().at(0);
  const std::string whole = test::read_file(path);
  const auto load = [&](const std::string& bytes) {
    std::ofstream(path, std::ios::binary) << bytes;
    return runtime::load_from_disk(key(1));
  };
  for (std::size_t i = 0; i < whole.size(); ++i) {
    std::string changed = whole;
    changed[i] ^= 0x10;
    CHECK_FALSE((load(changed) || load(whole.substr(0, i))));
  }
  CHECK(load(whole) == blobs);

  fs::remove(path);
  runtime::store_on_disk(key(2), blobs);
  CHECK_FALSE(load(test::read_file(cache.entries().at(0))));
}

TEST_CASE("a spoilt entry costs one compile, which replaces it") {
  Cache cache;
  CHECK(squares());
  const fs::path entry = cache.entries().at(0);
  SECTION("emptied") { fs::resize_file(entry, 0); }
  SECTION("huge") { fs::resize_file(entry, std::int64_t{1} << 30); }
  SECTION("open to others") { fs::permissions(entry, fs::perms::all); }
  SECTION("a pipe") { REQUIRE((fs::remove(entry) && mkfifo(entry.c_str(), S_IRWXU) == 0)); }
  SECTION("a link") {
    fs::rename(entry, cache.folder() / "moved");
    fs::create_symlink("moved", entry);
  }
  SECTION("gone with its folder") { fs::remove_all(cache.folder().parent_path()); }
  for (const int hits : {0, 1}) {
    cache.restart();
    CHECK((squares() && cache.hits() == hits));
  }
}

TEST_CASE("the cache is private, and a folder that is not goes unused") {
  Cache cache;
  CHECK(squares());
  CHECK(fs::status(cache.folder()).permissions() == fs::perms::owner_all);
  CHECK(fs::status(cache.entries().at(0)).permissions() ==
        (fs::perms::owner_read | fs::perms::owner_write));

  fs::permissions(cache.folder(), fs::perms::all);
  cache.restart();
  runtime::store_on_disk(key(1), {"code"});
  CHECK((squares() && cache.hits() == 0 && cache.entries().size() == 1));
}

TEST_CASE("a cache that cannot be made only costs a compile") {
  const Cache cache;
  const test::TemporaryDirectory directory;
  set_disk_cache(DiskCache{directory.write("file", "") + "/inside"});
  CHECK(squares());
}

TEST_CASE("the cache stays within its bound, and keeps what is used") {
  constexpr std::int64_t kBound = 100'000;
  const Cache cache(kBound);
  runtime::store_on_disk(key(0), {"in use"});
  for (int i = 1; i <= 60; ++i) {
    std::int64_t bytes = 0;
    for (const fs::path& entry : fs::directory_iterator(cache.folder())) {
      bytes += static_cast<std::int64_t>(fs::file_size(entry));
      fs::last_write_time(entry, fs::last_write_time(entry) - std::chrono::minutes(1));
    }
    REQUIRE(bytes <= kBound);
    REQUIRE(runtime::load_from_disk(key(0)));
    if (i == 30) fs::remove(cache.folder() / "tally");
    runtime::store_on_disk(key(i), {std::string(8000, 'x')});
  }
  CHECK_FALSE(runtime::load_from_disk(key(1)));
  runtime::store_on_disk(key(61), {std::string(kBound, 'x')});
  CHECK_FALSE(runtime::load_from_disk(key(61)));
  CHECK(runtime::load_from_disk(key(60)));
}

TEST_CASE("the environment places, sizes and turns off the cache") {
  using Environment = std::map<std::string, const char*>;
  const auto read = [](Environment environment) {
    return runtime::read_disk_cache([&](const char* name) { return environment[name]; });
  };
  CHECK_FALSE(read({}));
  CHECK_FALSE(read({{"HOME", "/h"}, {"WEFT_CACHE", "0"}}));
  CHECK(read({{"HOME", "/h"}, {"XDG_CACHE_HOME", "relative"}})->directory == "/h/.cache/weft");
  CHECK(read({{"HOME", "/h"}, {"XDG_CACHE_HOME", "/x"}})->directory == "/x/weft");
  CHECK(read({{"HOME", "/h"}, {"WEFT_CACHE_DIR", "d"}})->directory == fs::absolute("d"));
  CHECK(read({{"HOME", "/h"}, {"WEFT_CACHE_MAX_MB", "3"}})->max_bytes == 3 << 20);
  CHECK_THROWS_WITH(read({{"WEFT_CACHE", "no"}}), WEFT_CONTAINS("0 or 1"));
  CHECK_THROWS_WITH(read({{"WEFT_CACHE_MAX_MB", "1G"}}), WEFT_CONTAINS("WEFT_CACHE_MAX_MB is"));
  CHECK_THROWS_WITH(set_disk_cache(DiskCache{}), WEFT_CONTAINS("std::nullopt"));
  CHECK_FALSE(disk_cache());
}

}  // namespace
}  // namespace weft
