// What a jitted function reads besides its arguments' arrays is not used stale.
#include <weft/weft.h>

#include <array>
#include <atomic>
#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "tests/support/catch.h"

namespace weft {
namespace {

using Nullary = std::function<Array()>;

Array scalar(double value) { return full({}, value); }

std::int64_t traces_in(const std::function<void()>& run) {
  const std::int64_t before = compile_counts().traces;
  run();
  return compile_counts().traces - before;
}

/// `read` gives 1, and 2 after `change`.
void check_follows(const Nullary& read, const std::function<void()>& change) {
  const auto direct = jit(Nullary([&] { return read() * 3; }));
  const auto nested = jit(Nullary([&] { return direct() + 1; }));
  CHECK(direct().item<int>() == 3);
  CHECK(nested().item<int>() == 4);
  change();
  const NoCompileScope frozen;
  CHECK(nested().item<int>() == 7);
  CHECK(direct().item<int>() == 6);
  CHECK(traces_in([&] { CHECK((nested() + direct()).item<int>() == 13); }) == 0);
}

TEST_CASE("a captured variable is read again once it has been assigned") {
  struct Layers {
    std::vector<Array> weights;
  };
  Array w = scalar(1);
  Array other = scalar(2);
  Array number = 1.0;
  Layers layers{{scalar(1)}};
  auto owned = std::make_unique<Array>(scalar(1));
  const Nullary read_w = [&] { return w; };
  const Nullary read_layer = [&] { return layers.weights[0]; };

  SECTION("by =") {
    check_follows(read_w, [&] { w = other; });
  }
  SECTION("by +=") {
    check_follows(read_w, [&] { w += 1; });
  }
  SECTION("by swap") {
    check_follows(read_w, [&] { std::swap(w, other); });
  }
  SECTION("a number") {
    check_follows([&] { return number; }, [&] { number = 2.0; });
  }
  SECTION("an element") {
    check_follows(read_layer, [&] { layers.weights[0] = other; });
  }
  SECTION("its struct") {
    check_follows(read_layer, [&] { layers = Layers{{other}}; });
  }
  SECTION("its owner") {
    check_follows([&] { return *owned; }, [&] { owned = std::make_unique<Array>(other); });
  }
  SECTION("read in a branch") {
    check_follows([&] { return cond(other, read_w, read_w); }, [&] { w = scalar(2); });
  }
  SECTION("read only for its shape") {
    w = zeros({1});
    const auto length = jit([&] { return w.size(); });
    CHECK(length().item<int>() == 1);
    w = zeros({2});
    CHECK(length().item<int>() == 2);
  }
}

TEST_CASE("arguments, results, locals and copies are not captured variables") {
  const Array w = scalar(2);
  const auto f = jit([&](const Array& x) {
    Array local = w;
    std::vector<Array> made = {array({1.0F}), local};
    local = x * local + sum(made[0]);
    return std::pair{local, w};
  });
  Array x = scalar(0);
  const auto run = [&] {
    for (int i = 0; i < 3; ++i) {
      Array copy = w;
      std::tie(x, copy) = f(x);
      copy += 1;
    }
  };
  CHECK(traces_in(run) == 1);
  CHECK(x.item<int>() == 7);
}

TEST_CASE("locals that are returned in a container are not captured variables") {
  const std::vector<Array> weights = {scalar(2), scalar(3)};
  const auto f = jit([&](const Array& x) {
    std::vector<Array> scaled = weights;
    scaled[0] = scaled[0] * scaled[1] * x;
    return scaled;
  });
  CHECK(traces_in([&] { CHECK((f(1)[0] + f(2)[0]).item<int>() == 18); }) == 1);
}

TEST_CASE("a function that assigns to what it captures does not go on with the old value") {
  Array count = scalar(0);
  const auto next = jit([&] { return count += 1; });
  CHECK(next().item<int>() == 1);
  CHECK_THROWS_AS(next(), Error);
}

TEST_CASE("threads follow their own variables and share another") {
  const Array shared = scalar(10);
  std::atomic<int> wrong = 0;
  const auto work = [&] {
    Array own = scalar(0);
    const auto f = jit([&] { return own + shared; });
    for (int i = 0; i < 50; ++i, own += 1) wrong += f().item<int>() != i + 10 ? 1 : 0;
  };
  std::array<std::thread, 4> threads;
  for (std::thread& thread : threads) thread = std::thread(work);
  for (std::thread& thread : threads) thread.join();
  CHECK(wrong == 0);
}

template <class T>
struct Layer {
  Array w;
  Static<int> heads;
  T extra;

  WEFT_TREE(w, heads)
};

/// Returns how many traces three calls with an equal member take.
template <class T>
std::int64_t check_unlisted(const T& two, const T& three, int (*read)(const T&)) {
  const auto f = jit([read](const Layer<T>& layer) { return layer.w * read(layer.extra); });
  Layer<T> layer{scalar(1), {1}, two};
  CHECK(f(layer).template item<int>() == 2);
  layer.extra = three;
  return traces_in([&] {
    for (int i = 0; i < 3; ++i) CHECK(f(Layer<T>(layer)).template item<int>() == 3);
  });
}

TEST_CASE("a member that WEFT_TREE leaves out is not used stale") {
  CHECK(check_unlisted<int>(2, 3, [](const int& x) { return x; }) == 1);
  CHECK(check_unlisted<std::string>("2", "3", [](const std::string& x) { return std::stoi(x); }) ==
        1);
  CHECK(check_unlisted<std::vector<int>>({2}, {3},
                                         [](const std::vector<int>& x) { return x[0]; }) == 3);

  const auto f = jit([](const Layer<Array>& layer) { return layer.w * layer.extra; });
  Layer<Array> layer{scalar(1), {1}, scalar(2)};
  CHECK(traces_in([&] { CHECK((f(layer) + f(layer)).item<int>() == 4); }) == 1);
  layer.extra = scalar(3);
  CHECK(f(layer).item<int>() == 3);
}

struct Settings {
  bool flag;
  double value;

  bool operator==(const Settings&) const = default;
};

template <class T>
void check_static(T (*make)(double)) {
  const auto f = jit([](const Static<T>&) { return 0; });
  const auto call_with = [&](double x) {
    return traces_in([&] { std::ignore = f(Static{make(x)}); });
  };
  CHECK(call_with(0.0) + call_with(0.0) == 1);
  CHECK(call_with(-0.0) == 1);
  CHECK(call_with(NAN) == 1);
  CHECK(call_with(NAN) == 0);
}

TEST_CASE("a Static tells the two zeros apart, and knows a NaN again") {
  check_static(+[](double x) { return x; });
  check_static(+[](double x) { return std::vector{std::pair{1, std::optional(x)}}; });
  check_static(+[](double x) { return std::map<std::string, float>{{"rate", x}}; });
  check_static(+[](double x) { return Settings{true, x}; });
}

}  // namespace
}  // namespace weft
