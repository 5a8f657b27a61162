// Collectives against the same mathematics written over whole batches, with no vmap.
#include <weft/testing.h>
#include <weft/weft.h>

#include <functional>
#include <string>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft {
namespace {

using test::close;
using test::random_array;
using Unary = std::function<Array(const Array&)>;

Unary over(const std::string& axis, Unary f) { return vmap(std::move(f), {.axis_name = axis}); }
Unary slope(const Unary& f) {
  return grad(Unary([f](const Array& x) { return sum(sin(f(x))); }));
}
Array lanes(const Shape& shape = {4, 3}) { return random_array({f64, shape}, 7, -1, 1); }
Array in_each_lane(const Array& y, const Array& x) { return broadcast_to(y, x.shape()); }

/// A function of one lane, and what it means for the whole batch.
struct Meaning {
  const char* name;
  Unary lane, whole;
};

Array mixed(const Array& x) { return tanh(x * psum(x, "i")); }
Array mixed_whole(const Array& x) { return tanh(x * sum(x, 0)); }

Array mixed_with_jvp(const Array& x) {
  const auto rule = [](const Array& a, const Array& da) {
    const Array y = mixed_with_jvp(a);
    return std::pair{y, (1 - y * y) * (da * psum(a, "i") + a * psum(da, "i"))};
  };
  return custom_jvp(mixed, rule)(x);
}

Array mixed_with_vjp(const Array& x) {
  const auto forward = [](const Array& a) { return std::pair{mixed(a), a}; };
  const auto backward = [](const Array& a, const Array& ct) {
    const Array inner = ct * (1 - square(mixed(a)));
    return inner * psum(a, "i") + psum(inner * a, "i");
  };
  return custom_vjp(mixed, forward, backward)(x);
}

/// Applies `step` as many times as `trips` says.
Array repeat(const Array& trips, const Unary& step, const Array& x) {
  using State = std::pair<Array, Array>;
  const auto test = [&](const State& s) { return s.first < trips; };
  const auto body = [&](const State& s) { return State{s.first + 1, step(s.second)}; };
  return while_loop(test, body, State{Array(0), x}).second;
}

/// For a batch of four, each lane's number as a column.
Array numbers() { return reshape(arange(4), {4, 1}); }
Array sum_where(const Array& active, const Array& x) { return sum(where(active, x, 0), 0); }

std::vector<Meaning> plain_meanings() {
  return {
      {"psum", mixed, mixed_whole},
      {"pmean", [](const Array& x) { return x * pmean(x * x, "i"); },
       [](const Array& x) { return x * mean(x * x, 0); }},
      {"pmax and pmin", [](const Array& x) { return x * pmax(x, "i") + pmin(x, "i"); },
       [](const Array& x) { return x * max(x, 0) + min(x, 0); }},
      {"all_gather", [](const Array& x) { return matmul(all_gather(x, "i"), x); },
       [](const Array& x) { return matmul(x, transpose(x)); }},
      {"psum_scatter",
       [](const Array& x) { return psum_scatter(x * square(x + reshape(arange(4), {4, 1})), "i"); },
       [](const Array& x) {
         return sum(expand_dims(x, 1) * square(expand_dims(x, 1) + numbers()), 0);
       }},
      {"all_to_all", [](const Array& x) { return all_to_all(x * sin(x + numbers()), "i"); },
       [](const Array& x) { return x * sin(x + reshape(arange(4), {4, 1, 1})); }},
      {"ppermute",
       [](const Array& x) { return x * ppermute(x * x, "i", {{0, 1}, {1, 2}, {2, 3}, {3, 0}}); },
       [](const Array& x) { return x * roll(x * x, 1, 0); }},
      {"ppermute of some",
       [](const Array& x) { return x + ppermute(x * x, "i", {{3, 1}, {0, 2}}); },
       [](const Array& x) { return x + stack({0 * x[0], x[3] * x[3], x[0] * x[0], 0 * x[0]}); }},
      {"axis_index and axis_size",
       [](const Array& x) { return x * axis_index("i") / axis_size("i"); },
       [](const Array& x) { return x * numbers() / 4; }},
      {"jit", jit(Unary(mixed)), mixed_whole},
      {"remat", remat(Unary(mixed)), mixed_whole},
      {"custom_jvp", mixed_with_jvp, mixed_whole},
      {"custom_vjp", mixed_with_vjp, mixed_whole},
      {"an unnamed vmap inside", vmap(Unary(mixed)), mixed_whole},
      {"a chunked vmap inside", vmap(Unary(mixed), {.chunk_size = 2}), mixed_whole},
      {"scan",
       [](const Array& x) {
         return fori_loop(0, 2, [](const Array&, const Array& h) { return mixed(h); }, x);
       },
       [](const Array& x) { return mixed_whole(mixed_whole(x)); }},
      {"scan with checkpoints",
       [](const Array& x) {
         const auto step = [](const Array&, const Array& h) { return mixed(h); };
         return fori_loop(0, 3, step, x, {.checkpoint = Checkpoint::every(2)});
       },
       [](const Array& x) { return mixed_whole(mixed_whole(mixed_whole(x))); }},
      {"while", [](const Array& x) { return repeat(pmax(axis_index("i"), "i") - 1, mixed, x); },
       [](const Array& x) { return mixed_whole(mixed_whole(x)); }},
  };
}

std::vector<Meaning> divergent_meanings() {
  const auto branch = [](const Array& x) {
    const Unary few = [](const Array& a) { return a * pmean(a, "i") + pmax(a, "i"); };
    const Unary rest = [](const Array& a) { return a * sum(all_gather(a, "i"), 0); };
    return cond(axis_index("i") < 2, few, rest, x);
  };
  const auto branch_whole = [](const Array& x) {
    const Array few = numbers() < 2;
    return where(few, x * sum_where(few, x) / 2 + max(where(few, x, -9), 0),
                 x * sum_where(!few, x));
  };
  // The count does not change from trip to trip in any one lane, but must stay in the loop.
  const auto loop = [](const Array& x) {
    const Unary step = [](const Array& h) { return mixed(h) + psum(1, "i"); };
    return repeat(axis_index("i"), step, x);
  };
  const auto loop_whole = [](Array h) {
    for (int trip = 0; trip < 3; ++trip) {
      const Array active = numbers() > trip;
      h = where(active, tanh(h * sum_where(active, h)) + (3 - trip), h);
    }
    return h;
  };
  // Here it is the lanes of an inner vmap that disagree.
  const auto inner = [](const Array& x) {
    const Unary keep = [](const Array& a) { return a; };
    return vmap(Unary([&](const Array& a) { return cond(a > 0, Unary(mixed), keep, a); }))(x);
  };
  const auto inner_whole = [](const Array& x) {
    return where(x > 0, tanh(x * sum_where(x > 0, x)), x);
  };
  return {{"cond", branch, branch_whole},
          {"while", loop, loop_whole},
          {"an inner vmap's cond", inner, inner_whole}};
}

/// Both modes on both sides of the vmap, and second derivatives with the vmap in each place.
void check_meaning(const Meaning& f) {
  INFO(f.name);
  const BackendScope quick(Backend::kInterpreter);
  const Array x = lanes();
  CHECK(close(over("i", f.lane)(x), f.whole(x), 1e-12));

  const auto forward = [](const Unary& g) -> Unary {
    return [g](const Array& a) { return jvp(g, a, cos(a)).second; };
  };
  CHECK(close(forward(over("i", f.lane))(x), forward(f.whole)(x), 1e-12));
  CHECK(close(over("i", forward(f.lane))(x), forward(f.whole)(x), 1e-12));
  CHECK(close(slope(over("i", f.lane))(x), slope(f.whole)(x), 1e-12));
  CHECK(close(over("i", slope(f.lane))(x), slope(f.whole)(x), 1e-12));

  const Array second = slope(slope(f.whole))(x);
  CHECK(close(slope(slope(over("i", f.lane)))(x), second, 1e-10));
  CHECK(close(slope(over("i", slope(f.lane)))(x), second, 1e-10));
  CHECK(close(over("i", slope(slope(f.lane)))(x), second, 1e-10));
}

TEST_CASE("collectives and their derivatives are those of the whole batch", "[collectives]") {
  for (const Meaning& f : plain_meanings()) check_meaning(f);
}

TEST_CASE("only the lanes that reach a collective take part in it", "[collectives]") {
  for (const Meaning& f : divergent_meanings()) check_meaning(f);
}

TEST_CASE("compiled collectives give what interpreted ones do", "[collectives]") {
  const Unary all = [](const Array& x) {
    return over("i", slope(divergent_meanings()[0].lane))(x) +
           over("i", divergent_meanings()[1].lane)(x);
  };
  CHECK(testing::check_backends(all, std::tuple{lanes()}));
  // Large enough to be cut into tiles, were it not that the lanes meet.
  const Array x = lanes({512, 256});
  CHECK(close(jit(over("i", mixed))(x), mixed_whole(x), 1e-10));
}

TEST_CASE("a branch that no lane takes leaves no NaN in a gradient", "[collectives]") {
  const Array x = lanes();
  const Unary f = [&](const Array& w) {
    const Unary unused = [&](const Array& a) { return matmul(w, pmean(a, "i") + pmax(a, "i")); };
    const Unary used = [&](const Array& a) { return matmul(w, a); };
    return over("i", [&](const Array& a) { return cond(a[0] > 9, unused, used, a); })(x);
  };
  const Unary whole = [&](const Array& w) { return matmul(x, transpose(w)); };
  CHECK(close(slope(f)(lanes({3, 3})), slope(whole)(lanes({3, 3}))));
}

TEST_CASE("collectives take trees and numbers, of any dtype", "[collectives]") {
  const Array x = array({3, 1, 2});
  const auto [sums, mean_of, count, keys] = vmap(
      [](const Array& a) {
        return std::tuple{psum(std::vector{a, a > 1}, "i"), pmean(a, "i"), psum(1, "i"),
                          all_gather(random::fold_in(random::key(1), a), "i")};
      },
      {.out_axes = {none}, .axis_name = "i"})(x);
  CHECK(close(sums, {Array(6), Array(2)}));
  CHECK(close(mean_of, Array(2.0)));
  CHECK(close(count, Array(3)));
  CHECK(close(keys[1], random::fold_in(random::key(1), 1)));
}

TEST_CASE("a value that the lanes share counts once in each", "[collectives]") {
  const Array x = lanes();
  const Unary f = [&](const Array& w) {
    return over("i", [&](const Array& a) { return a * psum(w, "i") + pmax(w, "i"); })(x);
  };
  const Unary whole = [&](const Array& w) { return x * 4 * w + w; };
  CHECK(close(f(x[0]), whole(x[0])));
  CHECK(close(slope(f)(x[0]), slope(whole)(x[0])));
}

TEST_CASE("weights that are updated with a pmean stay shared through a scan", "[collectives]") {
  const Array x = lanes();
  const Unary train = [](const Array& example) {
    const auto loss = [&](const Array& w) { return sum(square(w - example)); };
    const auto step = [&](const Array&, const Array& w) {
      return w - 0.25 * pmean(grad(loss)(w), "i");
    };
    return fori_loop(0, 2, step, zeros({3}, f64));
  };
  CHECK(close(vmap(train, {.out_axes = {none}, .axis_name = "i"})(x), 0.75 * mean(x, 0)));
}

TEST_CASE("a rule may hold a collective that its function does not", "[collectives]") {
  const Unary summed_backwards = custom_vjp([](const Array& a) { return a; },
                                            [](const Array& a) { return std::pair{a, none}; },
                                            [](None, const Array& ct) { return psum(ct, "i"); });
  const Array x = lanes();
  const Array want = in_each_lane(sum(cos(x), 0), x);
  CHECK(close(slope(over("i", summed_backwards))(x), want));
  CHECK(close(over("i", slope(summed_backwards))(x), want));
}

TEST_CASE("names tell nested axes apart, and an inner name hides an outer", "[collectives]") {
  const Array x = lanes();
  const Unary both = [](const Array& a) { return psum(a, "i") * pmax(a, "j") + axis_index("i"); };
  CHECK(close(over("i", over("j", both))(x), sum(x, 0) * max(x, 1, true) + numbers()));
  CHECK(close(over("i", over("j", [](const Array& a) { return all_gather(a, "i"); }))(x)[2],
              transpose(x)));

  const Unary inner = over("i", [](const Array& a) { return psum(a, "i") / axis_size("i"); });
  CHECK(close(over("i", [&](const Array& row) { return psum(inner(row), "i"); })(x),
              in_each_lane(sum(mean(x, 1)), x)));
}

TEST_CASE("a pullback keeps its own axis when called inside one of that name", "[collectives]") {
  const Unary f = [](const Array& row) {
    const auto pullback = vjp([](const Array& a) { return psum(a, "i"); }, row[0]).second;
    return over("i", [&](const Array& ct) { return pullback(ct); })(row);
  };
  const Array x = lanes({3, 3});
  CHECK(close(over("i", f)(x), in_each_lane(sum(x, 0), x)));
}

TEST_CASE("a jitted function is traced again for another size of an axis", "[collectives]") {
  const Unary f = jit(Unary([](const Array& a) { return psum(a, "i") / axis_size("i"); }));
  const Unary size_only = jit(Unary([](const Array& a) { return a * axis_size("i"); }));
  for (const std::int64_t size : {4, 1, 0, 5}) {
    const Array x = lanes({size, 3});
    CHECK(close(over("i", f)(x), in_each_lane(mean(x, 0), x)));
    CHECK(close(over("i", size_only)(x), x * size));
    CHECK(over("i", slope([](const Array& a) { return all_gather(a, "i"); }))(x).shape(0) == size);
  }
  CHECK_THROWS_WITH(size_only(lanes({3})), WEFT_CONTAINS("no axis is named \"i\""));
}

TEST_CASE("a collective outside its axis is an error", "[collectives]") {
  CHECK_THROWS_WITH(over("j", mixed)(lanes()),
                    WEFT_CONTAINS("collectives_test.cpp:") &&
                        WEFT_CONTAINS("psum: no axis is named \"i\". The names here are \"j\"."));
  CHECK_THROWS_WITH(axis_index("i"), WEFT_CONTAINS("axis_index: no axis is named"));

  std::optional<Function> escaped;
  over("i", [&](const Array& a) { return escaped.emplace(trace(mixed, a))(a)[0]; })(lanes());
  const Unary call = [&](const Array& a) { return escaped.value()(a)[0]; };
  CHECK_THROWS_WITH(call(lanes({3})), WEFT_CONTAINS("is run outside it"));
  CHECK_THROWS_WITH(jit(call)(lanes({3})), WEFT_CONTAINS("is run outside it"));
  CHECK_THROWS_WITH(over("i", call)(lanes({5, 3})),
                    WEFT_CONTAINS("of 4 lanes, but the batch has 5"));
}

TEST_CASE("reverse mode refuses a while loop over two axes from inside both", "[collectives]") {
  const Unary f = [](const Array& x) {
    return repeat(axis_index("j"), [](const Array& h) { return psum(h, "i"); }, x);
  };
  const Unary g = [](const Array& x) {
    return repeat(Array(2), [](const Array& h) { return psum(psum(h, "i"), "j"); }, x);
  };
  CHECK(close(over("i", over("j", slope(f)))(lanes()), slope(over("i", over("j", f)))(lanes())));
  CHECK_THROWS_WITH(over("i", over("j", slope(g)))(lanes()), WEFT_CONTAINS("inside two axes"));
}

}  // namespace
}  // namespace weft
