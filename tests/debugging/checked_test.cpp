// Faults planted at a known line, step and lane, and programs that only look as if they had one.
#include <weft/weft.h>

#include <cmath>
#include <string>
#include <vector>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"
#include "tests/support/streams.h"

namespace weft::test {
namespace {

using Kind = Fault::Kind;
using Numbers = std::vector<std::int64_t>;
using Unary = std::function<Array(const Array&)>;

constexpr std::int64_t kLanes = 5;
constexpr std::int64_t kSteps = 11;

CheckError error_of(const Unary& f, const Array& x) {
  try {
    f(x);
  } catch (const CheckError& error) {
    return error;
  }
  FAIL("no fault was found");
  return {"", {}};
}

void check_fault(const Unary& f, const Array& x, const Fault& want) {
  const CheckError error = error_of(f, x);
  INFO(error.what());
  const Fault& got = error.fault();
  CHECK(got.kind == want.kind);
  CHECK_THAT(got.file, WEFT_CONTAINS("checked_test.cpp"));
  if (want.line > 0) CHECK(got.line == want.line);
  CHECK(got.steps == want.steps);
  CHECK(got.lanes == want.lanes);
  CHECK(got.backward == want.backward);
}

void check_no_alarm(const Unary& f, const Array& x) { CHECK(close(checked(f)(x), f(x))); }

/// Ones, but for a zero at each place given.
Array zero_at(const Shape& shape, const std::vector<std::vector<Index>>& places) {
  Array x = ones(shape);
  for (const std::vector<Index>& place : places) x = set_at(x, place, 0);
  return x;
}

/// A function that is 0 at 1 and goes wrong at 0, on this line.
struct Trap {
  Kind kind;
  int line;
  Unary spring;
};

std::vector<Trap> traps() {
  const Array rows = zeros({3});
  const auto at = [](const Array& x) { return 3 - x.astype(i32); };
  const std::vector<Unary> ways = {[](const Array& x) { return x + 1; },
                                   [](const Array& x) { return x; },
                                   [](const Array& x) { return x - 1; }};
  return {
      {Kind::kNan, __LINE__, [](const Array& x) { return log(2 * x - 1); }},
      {Kind::kIndex, __LINE__, [=](const Array& x) { return rows[at(x)]; }},
      {Kind::kIndex, __LINE__, [=](const Array& x) { return set_at(rows, {at(x)}, 0)[0]; }},
      {Kind::kIndex, __LINE__, [=](const Array& x) { return one_hot(at(x), 3)[0]; }},
      {Kind::kIndex, __LINE__, [=](const Array& x) { return switch_(at(x), ways, x); }},
      {Kind::kDivision, __LINE__, [](const Array& x) { return remainder(7, x.astype(i32)) * 1.0; }},
      {Kind::kAssertion, __LINE__, [](const Array& x) { return assert_that(x > 0), x - 1; }},
  };
}

/// The last state of a recurrence that springs the trap on each x.
Unary loss_with(const Unary& spring, const ScanOptions& options = {}) {
  return [=](const Array& xs) {
    const auto step = [&](const Array& h, const Array& x) {
      return std::pair{sin(h + x + spring(stop_gradient(x))), none};
    };
    return scan(step, 0.0, xs, options).first;
  };
}

/// The identity, with the trap in its pullback.
Unary on_the_way_back(const Unary& spring, const Array& x) {
  return custom_vjp([](const Array& h) { return h; },
                    [](const Array& h) { return std::pair{h, none}; },
                    [=](None /*saved*/, const Array& ct) { return ct + spring(x); });
}

TEST_CASE("Each kind of fault is named inside vmap(grad(scan))", "[checked]") {
  const Array xs = zero_at({kLanes, kSteps}, {{3, 4}, {1, 8}});
  for (const Trap& trap : traps()) {
    INFO("the trap on line " << trap.line);
    check_fault(jit(checked(vmap(grad(loss_with(trap.spring))))), xs,
                {trap.kind, "", trap.line, {4}, {3}});

    const Unary loss = [&](const Array& row) {
      const auto step = [&](const Array& h, const Array& x) {
        return std::pair{sin(on_the_way_back(trap.spring, stop_gradient(x))(h) + x), none};
      };
      return scan(step, 0.0, row).first;
    };
    check_fault(checked(vmap(grad(loss))), xs, {trap.kind, "", trap.line, {8}, {1}, true});
  }
}

TEST_CASE("A NaN that only a derivative makes is in the backward pass", "[checked]") {
  const int line = __LINE__ + 3;
  const Unary loss = [](const Array& xs) {
    const auto step = [](const Array& h, const Array& x) {
      return std::pair{h + power(x - 0.5, x * 2), none};
    };
    return scan(step, 0.0, xs).first;
  };
  const Array xs = zero_at({kLanes, kSteps}, {{2, 6}});
  check_no_alarm(vmap(loss), xs);
  const Fault want{Kind::kNan, "", line, {6}, {2}, true};
  check_fault(checked(vmap(grad(loss))), xs, want);
  check_fault(checked(grad([&](const Array& x) { return sum(vmap(loss)(x)); })), xs, want);
}

TEST_CASE("Steps and lanes are the user's, however loops and batches are cut up", "[checked]") {
  const Trap trap = traps()[0];
  const Progress quiet{4, [](const ProgressReport& /*report*/) { return true; }};
  const ScanOptions options = GENERATE_COPY(
      ScanOptions{.reverse = true}, ScanOptions{.checkpoint = Checkpoint::every(5)},
      ScanOptions{.reverse = true, .checkpoint = Checkpoint::every(1)},
      ScanOptions{.checkpoint = Checkpoint::within(1 << 20)},
      ScanOptions{.reverse = true, .checkpoint = Checkpoint::every(3), .progress = quiet},
      ScanOptions{.checkpoint = Checkpoint::every(8), .progress = quiet});
  const Unary f = jit(checked(vmap(grad(loss_with(trap.spring, options)), {.chunk_size = 2})),
                      {.backend = Backend::kInterpreter});
  for (std::int64_t step = 0; step < kSteps; ++step) {
    const std::int64_t lane = step % kLanes;
    check_fault(f, zero_at({kLanes, kSteps}, {{lane, step}}),
                {Kind::kNan, "", trap.line, {step}, {lane}});
  }
}

TEST_CASE("A custom rule that is differentiated outside a chunked vmap keeps its lane",
          "[checked]") {
  const BackendScope quick(Backend::kInterpreter);
  const Trap trap = traps()[0];
  const Unary ruled = custom_jvp(
      trap.spring, [&](const Array& x, const Array& dx) { return std::pair{trap.spring(x), dx}; });
  const Unary rows = vmap(vmap(ruled, {.chunk_size = 2}), {.chunk_size = 3});
  const Unary slope = grad([&](const Array& x) { return sum(square(rows(x))); });
  for (const std::int64_t row : {1, 4}) {
    for (const std::int64_t column : {3, 4}) {
      check_fault(checked(slope), zero_at({kLanes, kLanes}, {{row, column}}),
                  {Kind::kNan, "", trap.line, {}, {row, column}});
    }
  }
}

TEST_CASE("A custom rule keeps its lane under a vmap that shares it", "[checked]") {
  const BackendScope quick(Backend::kInterpreter);
  const Trap trap = traps()[0];
  const Unary ruled = custom_jvp(
      trap.spring, [&](const Array& x, const Array& dx) { return std::pair{trap.spring(x), dx}; });
  const VmapOptions options = GENERATE(VmapOptions{}, VmapOptions{.chunk_size = 2});
  const Unary slope = grad([&](const Array& x) {
    return sum(
        square(vmap([&](const Array& w) { return w * vmap(ruled, options)(x); })(ones({2}))));
  });
  check_fault(checked(slope), zero_at({kLanes}, {{3}}),
              {Kind::kNan, "", trap.line, {}, {Fault::kUnknown, 3}});
}

TEST_CASE("Nested loops and vmaps are each named, the outermost first", "[checked]") {
  const Trap trap = traps()[0];
  const Unary rows = [&](const Array& x) {
    const auto step = [&](const Array& i, const Array& h) {
      return h + loss_with(trap.spring)(x[i]);
    };
    return fori_loop(0, Array(3), step, 0.0);
  };
  const Array x = zero_at({4, 2, 3, 5}, {{3, 1, 2, 4}});
  const Fault want{Kind::kNan, "", trap.line, {2, 4}, {1, 3}};
  const Unary inner = vmap(rows);
  check_fault(checked(vmap(inner, {.in_axes = {1}})), x, want);
  check_fault(vmap(checked(inner), {.in_axes = {1}}), x, want);
  CHECK_THAT(error_of(checked(vmap(inner, {.in_axes = {1}})), x).what(),
             WEFT_CONTAINS("log gives the first NaN at steps (2, 4), in lanes (1, 3)."));

  const Unary shared = [&](const Array& v) {
    return vmap([&](const Array& lane) { return lane + loss_with(trap.spring)(v); })(v);
  };
  check_fault(checked(vmap(shared)), zero_at({2, 3}, {{1, 2}}),
              {Kind::kNan, "", trap.line, {2}, {1, Fault::kUnknown}});
}

TEST_CASE("The gradient of a checked function is the plain one, and checks the forward pass",
          "[checked]") {
  const Trap trap = traps()[0];
  const Unary loss = [&](const Array& xs) { return softplus(remat(loss_with(trap.spring))(xs)); };
  const Array sound = random_array({f32, {kSteps}}, 1, 1, 2);
  CHECK(close(grad(checked(loss))(sound), grad(loss)(sound)));
  check_fault(grad(checked(loss)), zero_at({kSteps}, {{7}}), {Kind::kNan, "", trap.line, {7}, {}});
  check_fault(checked(Unary(checked(loss))), zero_at({kSteps}, {{7}}),
              {Kind::kNan, "", trap.line, {7}, {}});
}

TEST_CASE("Idle lanes and values hidden by where raise no alarm", "[checked]") {
  const Array xs = zero_at({3, 4}, {{1, 2}, {2, 0}});
  for (const Trap& trap : traps()) {
    INFO("the trap on line " << trap.line);
    const Unary branch = [&](const Array& x) {
      return cond(x > 0, trap.spring, [](const Array& v) { return v; }, x);
    };
    const Unary loop = [&](const Array& x) {
      return while_loop([](const Array& v) { return v > 0; }, trap.spring, x);
    };
    const Unary hidden = [&](const Array& x) { return where(x > 0, trap.spring(x), 0); };
    const BackendScope interpreted(Backend::kInterpreter);
    check_no_alarm(vmap(grad(loss_with(branch))), xs);
    check_no_alarm(vmap(grad(loss_with(loop))), xs);
    if (trap.kind != Kind::kAssertion) check_no_alarm(vmap(grad(loss_with(hidden))), xs);
  }
}

TEST_CASE("An idle lane's write out of range is no fault, in either pass", "[checked]") {
  const Unary fill = [](const Array& x) {
    const Array count = x[0].astype(i32);
    const auto step = [&](const Array& i, const Array& row) {
      const auto write = [&] {
        return dynamic_update_slice(row, sin(dynamic_slice(row, {i}, {1})), {i});
      };
      return cond(i < count, write, [&] { return row; });
    };
    const auto set = [&](const Array& i, const Array& row) { return set_at(row, {i}, row[i] * 2); };
    return sum(square(fori_loop(0, count, set, fori_loop(0, 40, step, x))));
  };
  const Array xs = set_at(ones({2, 30}), {0, 0}, 30);
  const BackendScope interpreted(Backend::kInterpreter);
  check_no_alarm(vmap(fill), xs);
  check_no_alarm(vmap(grad(fill)), xs);
  check_no_alarm(grad([&](const Array& x) { return sum(vmap(fill)(x)); }), xs);
  check_fault(checked(vmap(fill)), set_at(xs, {1, 0}, 31),
              {Kind::kIndex, "", 0, {30}, {Fault::kUnknown}});
}

TEST_CASE("A padded index that the loss hides does not spoil the gradients", "[checked]") {
  const Array tokens = array({0, 2, 9});
  const auto loss_over = [&](std::int64_t valid) -> Unary {
    return [&, valid](const Array& w) {
      return sum(where(arange(3) < valid, sum(relu(matmul(w[tokens], w)), 1), 0));
    };
  };
  const Array w = random_array({f32, {4, 4}}, 3, 0.1, 1);
  check_no_alarm(grad(loss_over(2)), w);
  check_fault(checked(grad(loss_over(3))), w, {Kind::kIndex});
  const Array seven = 7;
  check_fault(checked(grad([&](const Array& x) { return x[seven]; })), ones({3}),
              {.kind = Kind::kIndex, .backward = true});
}

TEST_CASE("The first NaN that matters is named, wherever it goes afterwards", "[checked]") {
  const int line = __LINE__ + 3;
  const Unary born = [](const Array& x) {
    const Array handled = sqrt(-x);
    return where(isnan(handled), 0, handled) + log(x - 2);
  };
  const Array x = array({3.0F, 1.0F, 4.0F});
  const std::vector<Unary> journeys = {
      [](const Array& y) { return sort(y)[-1]; },
      [](const Array& y) { return cumsum(y)[2]; },
      [](const Array& y) { return matmul(y, zeros({3, 2})); },
      [](const Array& y) { return y.astype(i32) + 1; },
      [](const Array& y) { return add_at(zeros({50}), {array({4, 4, 4})}, y)[4]; },
      [](const Array& y) { return abs(exp(complex(y, 1))); },
      [](const Array& y) { return callback([](const Array& /*seen*/) {}, y), zeros({}); },
  };
  for (const Unary& journey : journeys) {
    check_fault(checked([&](const Array& v) { return journey(born(v)); }), x,
                {Kind::kNan, "", line});
  }
  check_no_alarm([&](const Array& v) { return cumsum(born(v))[0] + sort(born(v))[1]; }, x);
  CHECK_THAT(error_of(checked([](const Array& v) { return flip(v); }), array({1.0F, NAN})).what(),
             WEFT_CONTAINS("result 0 holds a NaN"));
}

TEST_CASE("The library's own composites raise no alarm", "[checked]") {
  const Unary f = [](const Array& x) {
    const Array key = random::key(1);
    const Array heads = reshape(tanh(x), {3, 1, 2});
    return sum(softmax(x)) + logsumexp(x) + sum(exp(logaddexp(x, x))) +
           sum(attention(heads, heads, heads, true)) + sum(where(x > 0, log2(x) + sqrt(x), 0)) +
           top_k(x, 2).first[0] + norm(0 * tanh(x)) + random::categorical(key, x) +
           random::permutation(key, arange(5))[0] + random::randint(key, {}, 0, 9);
  };
  const Array x = array({-INFINITY, -1.0F, 0.0F, 0.0F, 2.0F, 3.0F});
  check_no_alarm(f, x);
  check_no_alarm(grad(f), set_at(x, {0}, -50));
  check_no_alarm(jacfwd([](const Array& v) { return sin(v); }, {.chunk_size = 2}), ones({3}));
}

TEST_CASE("An assertion keeps its values, and stops a loop that would not end", "[checked]") {
  const Unary f = [](const Array& x) {
    assert_that(x < 100, "too large: {}", x);
    const auto step = [](const Array& k) {
      cond(
          k > 5, [&] { return assert_that(k < 99, "{}", k), none; },
          [&] { return assert_that(k > 0, "{} missed {}", k, array({0, 0})), none; });
      return k - 2;
    };
    return while_loop([](const Array& k) { return k != 0; }, step, x);
  };
  CHECK_THAT(
      error_of(checked(vmap(f)), array({4, 9, 7})).what(),
      WEFT_CONTAINS("assert_that: the assertion fails at step 4, in lane 2.\n  -1 missed [0 0]"));
}

TEST_CASE("A checked loop makes one host call, after it", "[checked]") {
  const Unary f = checked(vmap(loss_with(traps().back().spring)));
  const Function traced = trace(f, ones({kLanes, kSteps}));
  const ir::Graph& graph = *ir::Traced::of(traced).graph;
  CHECK(find_all(graph, ir::Op::kEffect) == std::vector{&graph.equations.back()});
}

TEST_CASE("Functions that share their code each cite their own lines", "[checked]") {
  const Unary one = [](const Array& x) { return sqrt(x); };
  const Unary two = [](const Array& x) { return sqrt(x); };
  const int line = __LINE__ - 1;
  const Array x = -1.0;
  check_fault(jit(checked(one)), x, {Kind::kNan, "", line - 1});
  const NoCompileScope no_compiling;
  check_fault(jit(checked(two)), x, {Kind::kNan, "", line});
}

}  // namespace
}  // namespace weft::test
