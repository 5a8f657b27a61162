// What the ranks compute together, against the lanes of a vmap.
#include <dlfcn.h>
#include <weft/mpi.h>
#include <weft/weft.h>

#include <cmath>
#include <filesystem>
#include <functional>

#include "tests/cuda/emulator/loader.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft {
namespace {

using test::close;
using Unary = std::function<Array(const Array&)>;
using Pairs = std::vector<std::pair<int, int>>;

int size() { return mpi::world().size(); }
int rank() { return mpi::world().rank(); }
Unary ranked(const Unary& f) { return on_ranks(f, mpi::world(), "i"); }
Unary laned(const Unary& f) { return vmap(f, {.axis_name = "i"}); }
Unary slope(const Unary& f) {
  return grad(Unary([f](const Array& x) { return sum(sin(f(x))); }));
}

/// Each rank's argument has a row for each rank.
Array everyones(DType dtype = f64) { return test::random_array({dtype, {size(), size(), 3}}, 5); }

Pairs shift(bool wraps) {
  Pairs pairs;
  for (int i = 0; i + (wraps ? 0 : 1) < size(); ++i) pairs.emplace_back(i, (i + 1) % size());
  return pairs;
}

struct Named {
  const char* name;
  Unary f;
};

std::vector<Named> movements() {
  return {{"all_gather", [](const Array& x) { return all_gather(x[0], "i"); }},
          {"all_to_all", [](const Array& x) { return all_to_all(x, "i"); }},
          {"a ring", [](const Array& x) { return ppermute(x, "i", shift(true)); }},
          {"a line", [](const Array& x) { return ppermute(x, "i", shift(false)); }}};
}

std::vector<Named> sums() {
  return {{"psum", [](const Array& x) { return psum(x, "i"); }},
          {"pmean", [](const Array& x) { return pmean(x, "i"); }},
          {"psum_scatter", [](const Array& x) { return psum_scatter(x, "i"); }}};
}

std::vector<Named> extremes() {
  return {{"pmax", [](const Array& x) { return pmax(x, "i"); }},
          {"pmin", [](const Array& x) { return pmin(x, "i"); }}};
}

std::vector<Named> joined(std::initializer_list<std::vector<Named>> lists) {
  std::vector<Named> all;
  for (const auto& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

std::vector<Named> every_kind() { return joined({movements(), sums(), extremes()}); }

/// Ways to use a function that keeps its argument's type.
std::vector<Named> uses_of(const Unary& f) {
  const auto step = [f](const Array& /*i*/, const Array& h) { return f(h); };
  using State = std::pair<Array, Array>;
  const auto agreed_loop = [f](const Array& x) {
    const Array trips = pmax(axis_index("i"), "i") + 1;
    return while_loop([&](const State& s) { return s.first < trips; },
                      [&](const State& s) { return State{s.first + 1, f(s.second)}; }, State{0, x})
        .second;
  };
  return {{"alone", f},
          {"in a scan", [=](const Array& x) { return fori_loop(0, 3, step, x); }},
          {"in a while loop", agreed_loop},
          {"in a remat", remat(f)},
          {"under a vmap", [=](const Array& x) { return sum(vmap(f)(stack({x, 2 * x})), 0); }}};
}

void check_against_vmap(const Unary& f, const Array& all, double tolerance,
                        Device device = Device::cpu()) {
  const Array own = jit(ranked(f))(to_device(all[rank()], device));
  const BackendScope reference(Backend::kInterpreter);
  CHECK(close(to_device(own, Device::cpu()), laned(f)(all)[rank()], tolerance));
}

TEST_CASE("each collective and two derivatives of it are what vmap makes them") {
  for (const auto& [kind, collective] : every_kind()) {
    const Unary mixed = [&join = collective](const Array& x) {
      return tanh(x * join(x * cos(x)) + axis_index("i") / 8.0);
    };
    for (const auto& [use, f] : uses_of(mixed)) {
      CAPTURE(kind, use);
      check_against_vmap(
          [&g = f](const Array& x) { return stack({g(x), slope(g)(x), slope(slope(g))(x)}); },
          everyones(), 1e-9);
    }
  }
}

TEST_CASE("transforms apply outside the ranks as they do inside, with or without jit") {
  const BackendScope backend(GENERATE(Backend::kCompiled, Backend::kInterpreter));
  const Unary f = [](const Array& x) {
    return x * pmean(x * x, "i") + ppermute(x, "i", shift(false));
  };
  const Array all = everyones(), own = all[rank()];
  CHECK(close(slope(ranked(f))(own), slope(laned(f))(all)[rank()], 1e-12));
  CHECK(close(vmap(ranked(f))(own), laned(f)(all)[rank()], 1e-12));
  CHECK(close(jvp(ranked(f), own, own).second, jvp(laned(f), all, all).second[rank()], 1e-12));
}

TEST_CASE("every dtype travels") {
  for (const DType dtype :
       {boolean, i8, u8, u16, i32, u32, i64, u64, f16, bf16, f32, c64, c128, DType::kKey}) {
    const bool is_key = dtype == DType::kKey, is_ordered = !is_key && dtype != c64 && dtype != c128;
    for (const auto& [kind, f] : is_key       ? movements()
                                 : is_ordered ? every_kind()
                                              : joined({movements(), sums()})) {
      CAPTURE(kind, dtype);
      check_against_vmap(f, everyones(dtype), dtype == f16 || dtype == bf16 ? 8e-3 : 1e-6);
    }
  }
}

TEST_CASE("extremes keep NaN, and order infinities and the top bit") {
  const Array lane = reshape(arange(size()), {size(), 1});
  const Array floats =
      where(lane == size() - 1, array({NAN, -NAN, INFINITY, -INFINITY, -3.0F}), -1.5F - lane);
  const Array words = where(lane == 0, array<std::uint64_t>({~0ULL, 1ULL << 63}), 7);
  for (const auto& [kind, f] : extremes()) {
    for (const Array& x :
         {floats, floats.astype(f64), floats.astype(bf16), words, words.astype(u32)})
      check_against_vmap(f, x, 0);
  }
}

TEST_CASE("halves are summed in f32, and a mean does not overflow") {
  const auto f = [](const Array& x, const Array& huge) {
    return std::pair{psum(x, "i"), pmean(huge, "i")};
  };
  const auto [total, mean] =
      on_ranks(f, mpi::world(), "i")(full({}, rank() == 0 ? 256 : 0.75, bf16), full({}, 3e38));
  CHECK(total.item<int>() == (size() < 3 ? 256 : 258));
  CHECK(close(mean, full({}, 3e38)));
}

TEST_CASE("every rank gets the same bits") {
  const Array x = exp(10 * random::normal(random::key(rank()), {100'003}));
  const Array all = ranked([](const Array& a) { return all_gather(psum(a, "i"), "i"); })(x);
  CHECK(weft::all(all == all[0]).item<bool>());
}

/// A gradient that a scan over layers stacks, and two small ones.
struct Layers {
  Array weights, scale, shift;
};

Layers mean_gradient(const Layers& layers, const Array& x) {
  const auto loss = [&](const Layers& p) {
    const auto layer = [](const Array& h, const Array& w) {
      return std::pair{tanh(matmul(h, w)), none};
    };
    return sum(square(p.scale * scan(layer, x, p.weights).first + p.shift));
  };
  return pmean(grad(loss)(layers), "i");
}

void check_layers(Device device) {
  const Layers layers{test::random_array({f32, {3, 256, 256}}, 1) / 16, ones({256}), ones({256})};
  const Array xs = test::random_array({f32, {size(), 4, 256}}, 2);
  const auto f = jit(on_ranks(mean_gradient, mpi::world(), "i"));
  const auto [own_layers, own_x] = to_device(std::pair{layers, xs[rank()]}, device);
  const Layers wanted = jit(vmap(
      mean_gradient, {.in_axes = {none, 0}, .out_axes = {none}, .axis_name = "i"}))(layers, xs);
  for (int call = 0; call < 3; ++call)
    CHECK(close(tree::leaves(to_device(f(own_layers, own_x), Device::cpu())), tree::leaves(wanted),
                1e-4));
  if (size() == 1) return;
  const std::string plan = f.compile(own_layers, own_x).plan();
  CHECK_THAT(plan, WEFT_CONTAINS("sum across ranks, 2.05 kB"));
  CHECK_THAT(plan, WEFT_CONTAINS("\n  start of sum across ranks, 262 kB"));
  CHECK_THAT(plan, WEFT_CONTAINS("\nwait for sum across ranks, 262 kB"));
}

TEST_CASE("small gradients share a message, and each layer's travels while the next is found") {
  check_layers(Device::cpu());
}

TEST_CASE("the axes of two communicators are apart") {
  MPI_Comm half = MPI_COMM_NULL;
  const int groups = size() % 2 == 0 ? 2 : size(), group = rank() % groups;
  MPI_Comm_split(MPI_COMM_WORLD, group, 0, &half);
  const Unary inner =
      on_ranks([](const Array& x) { return stack({psum(x, "half"), psum(x, "i")}); },
               mpi::ranks_of(half), "half");
  const Array all = arange(size());
  const Array sums = ranked(inner)(all[rank()]);
  CHECK(close(sums, stack({sum(where(all % groups == group, all, 0)), sum(all)})));
  MPI_Comm_free(&half);
  CHECK_THROWS_WITH(ranked(inner)(all[rank()].astype(f32)), WEFT_CONTAINS("has been freed"));
}

TEST_CASE("GPUs' arrays go through NCCL", "[.gpus]") {
  emulator::load();
  const auto programs = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  REQUIRE(dlopen((programs / "../lib/emulated-cuda/libnccl.so.2").c_str(), RTLD_NOW) != nullptr);
  const Device gpu = mpi::world().device();
  CHECK(gpu == Device::cuda(rank() % 2));
  const auto step = [](const Array& /*i*/, const Array& x) {
    Array total = x;
    for (const auto& [kind, f] : every_kind()) total = total + sin(f(x * cos(x)));
    return total / 4;
  };
  check_against_vmap(slope([&](const Array& x) { return fori_loop(0, 2, step, x); }), everyones(),
                     1e-9, gpu);
  check_layers(gpu);
}

}  // namespace
}  // namespace weft
