// The public face of differentiation: trees, options and errors, against closed forms.
#include <weft/weft.h>

#include <complex>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft::test {
namespace {

struct Line {
  Array slope, offset;
};

Array evaluate(const Line& line, const Array& x) { return sum(line.slope * x + line.offset); }

Array product(const Array& x, const Array& y) { return x * y; }

template <class F>
std::string message_of(F&& mistake) {
  try {
    mistake();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

bool says(const std::string& message, const char* text) {
  UNSCOPED_INFO(message);
  return message.find(text) != std::string::npos;
}

TEST_CASE("grad returns the tree of the chosen arguments") {
  const BackendScope backend(Backend::kInterpreter);
  const Line line{array({2.0F, 3.0F}), 1.0F};
  const Array x = array({5.0F, 7.0F});

  const Line first = grad(evaluate)(line, x);
  CHECK(close(first.slope, x));
  CHECK(close(first.offset, 2.0F));
  CHECK(close(grad<1>(evaluate)(line, x), line.slope));

  const auto [value, both] = value_and_grad<0, 1>(evaluate)(line, x);
  CHECK(close(value, 33.0F));
  CHECK(close(std::get<0>(both).slope, x));
  CHECK(close(std::get<1>(both), line.slope));

  CHECK(close(grad<1>(trace(evaluate, line, x))(line, x), line.slope));
}

TEST_CASE("an auxiliary output is handed back and not differentiated") {
  const BackendScope backend(Backend::kInterpreter);
  const auto f = [](const Array& x) { return std::pair{x * x, Line{x * 10, x > 0}}; };
  const auto [slope, aux] = grad(f, with_aux)(3.0);
  CHECK(close(slope, 6.0F));
  CHECK(close(aux.slope, 30.0F));
  const auto [result, same] = value_and_grad(f, with_aux)(3.0);
  CHECK(close(result.first, 9.0F));
  CHECK(close(result.second.offset, true));
  CHECK(close(same, 6.0F));
}

TEST_CASE("jvp, linearize and vjp give the product rule") {
  const BackendScope backend(Backend::kInterpreter);
  const auto [y, dy] = jvp(product, std::tuple{2.0, 3.0}, std::tuple{10.0, 1.0});
  CHECK(close({y, dy}, {6.0F, 32.0F}));

  const auto [at, derivative] = linearize(product, 2.0, 3.0);
  CHECK(close({at, derivative(10.0, 1.0), derivative(0.0, 1.0)}, {6.0F, 32.0F, 2.0F}));

  const auto [z, pullback] = vjp(product, 2.0, 3.0);
  CHECK(close(tree::leaves(pullback(10.0)), {30.0F, 20.0F}));
}

TEST_CASE("integer leaves have zero derivatives") {
  const BackendScope backend(Backend::kInterpreter);
  const auto f = [](const Array& x, const Array& n) { return std::pair{x * n, n + 1}; };
  const auto [y, dy] = jvp(f, std::tuple{2.0, 3}, std::tuple{1.0, 7});
  CHECK(close(tree::leaves(dy), {3.0F, 0}));
  CHECK(close(tree::leaves(vjp(f, 2.0, 3).second(std::pair<Array, Array>{1.0, 7})), {3.0F, 0}));
}

TEST_CASE("Jacobians have the result's axes first, in either mode") {
  const BackendScope backend(Backend::kInterpreter);
  const Array a = random_array({f32, {2, 3}}, 1);
  const auto f = [&](const Array& x) { return matmul(a, x); };
  CHECK(close(jacfwd(f)(ones({3})), a));
  CHECK(close(jacrev(f)(ones({3})), a));
  CHECK(jacrev([](const Array& x) { return x * 2; })(ones({0})).shape() == Shape{0, 0});

  const auto energy = [](const Line& l) { return sum(l.slope * l.slope) * l.offset; };
  const std::vector<Line> blocks = hessian(energy)(Line{array({1.0F, 2.0F}), 3.0F});
  CHECK(close(tree::leaves(blocks), {eye(2) * 6, array({2.0F, 4.0F}), array({2.0F, 4.0F}), 0.0F}));
}

TEST_CASE("reverse mode on complex values is the adjoint of forward mode") {
  const BackendScope backend(Backend::kInterpreter);
  const auto v = random_arrays({{c64, {2, 2}}, {c64, {2, 2}}, {c64, {2, 2}}}, 3);
  const auto f = [](const Array& z) {
    return matmul(exp(z), conj(z)) * sign(z) + abs(z) / z + complex(imag(z), real(z * z));
  };
  const Array dy = jvp(f, v[0], v[1]).second;
  CHECK(close(dy, (f(v[0] + v[1] * 1e-3) - f(v[0] - v[1] * 1e-3)) / 2e-3, 1e-2));
  const Array dz = vjp(f, v[0]).second(v[2]);
  CHECK(close(sum(real(conj(v[2]) * dy)), sum(real(conj(dz) * v[1])), 1e-4));

  const Array z = std::complex<float>(1, 2);
  CHECK(close(grad([](const Array& x) { return square(abs(x)); })(z), z * 2));
}

TEST_CASE("slopes stay finite where a careless formula would not") {
  const BackendScope backend(Backend::kInterpreter);
  const auto slope = [](Array (*f)(const Array&), double at) { return grad(f)(at); };
  CHECK(close(slope([](const Array& x) { return where(x > 0, sqrt(x), 0); }, -1), 0.0F));
  CHECK(close(slope([](const Array& x) { return atan2(x, 1e30); }, 1e30) * 1e30, 0.5F));
  CHECK(close(slope([](const Array& x) { return 1e-25 / x; }, 1e-25), -1e25F));
  CHECK(close(slope([](const Array& x) { return expm1(x); }, -20) * exp(20.0), 1.0F));
}

TEST_CASE("only the last write to a place gets its cotangent, in any dtype") {
  const BackendScope backend(Backend::kInterpreter);
  const Array places = remainder(arange(600), 3);
  for (const DType dtype : {f32, bf16, c64}) {
    const auto f = [&](const Array& x, const Array& updates) {
      return scatter_set(x, places, updates);
    };
    const auto [dx, du] = vjp(f, ones({4}, dtype), ones({600}, dtype)).second(ones({4}, dtype));
    CHECK(close(dx, astype(arange(4) == 3, dtype)));
    CHECK(close(du, astype(arange(600) >= 597, dtype)));
  }
}

TEST_CASE("mistakes in differentiation say what to do") {
  const BackendScope backend(Backend::kInterpreter);
  const auto same = [](const Array& x) { return x; };
  const std::string vector = message_of([&] { grad(same)(ones({7})); });
  CHECK(says(vector, "autodiff_test.cpp:"));
  CHECK(says(vector, "grad: the function must return a scalar, but returns f32[7]"));
  CHECK(says(message_of([] { grad(evaluate)(Line{1.0, 2}, 1.0); }), "argument 0[1], which is i32"));
  CHECK(says(message_of([] { grad([](const Array& x) { return x > 0; })(1.0); }), "bool"));
  CHECK(says(message_of([] { grad([](const Array& x) { return std::pair{x, x}; })(1.0); }),
             "with_aux"));
  CHECK(says(message_of([&] { jvp(same, ones({2}), ones({3})); }), "tangent 0 is f32[3]"));
  CHECK(says(message_of([&] { vjp(same, ones({2})).second(1.0); }), "its value is f32[2]"));
  CHECK(says(message_of([&] { jacfwd(same)(ones({2}, c64)); }), "real and imaginary"));
}

}  // namespace
}  // namespace weft::test
