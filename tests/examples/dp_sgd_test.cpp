// What makes the private_sgd example private.
#include "examples/private_sgd/dp_sgd.h"

#include <cmath>

#include "examples/private_sgd/accountant.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft::test {
namespace {

/// Many estimates of the mean gradient, where the gradient of example i is `rows[i]`.
Array estimates(const Array& rows, const private_sgd::Mechanism& mechanism) {
  const auto loss = [&](const Array& params, const Array& row) { return sum(params * rows[row]); };
  const auto estimate = [&](const Array& key) {
    return private_sgd::private_gradient(loss, zeros({rows.shape(1)}), rows.shape(0), key,
                                         mechanism);
  };
  return jit(vmap(estimate))(random::split(random::key(0), 2000));
}

TEST_CASE("DP-SGD clips each example on its own, and leaves out one that overflows") {
  const Array rows = array({30.0F, 40.0F, 0.0F, 1.0F, INFINITY, 0.0F, NAN, 0.0F}, {4, 2});
  CHECK(close(estimates(rows, {1, 5, 0, 4})[0], array({3.0F, 5.0F}) / 4));
}

TEST_CASE("DP-SGD samples each example independently, and divides by the expected count") {
  const Array taken = estimates(eye(100), {0.4, 1, 0, 40}) * 40;
  CHECK(close(all(isclose(taken, 1) || taken == 0), true));
  // A binomial count, to four standard errors. A batch of fixed size would have no variance.
  CHECK(close(mean(sum(taken, 1)), 40.0F, 0.011));
  CHECK(close(var(sum(taken, 1)), 24.0F, 0.125));
  CHECK(close(mean(taken, 0), full({100}, 0.4), 0.035));
}

TEST_CASE("DP-SGD adds noise in proportion to the clipping norm") {
  const Array noise = estimates(zeros({10, 100}), {0.4, 3, 2, 4}) * 4;
  CHECK(close(stddev(noise), 6.0F, 0.006));
  CHECK(close(stddev(sum(noise, 1)), 60.0F, 0.07));
}

TEST_CASE("the privacy accountant agrees with dp-accounting") {
  // From its RdpAccountant, with the orders 2 to 256.
  const auto agrees = [](double got, double want) { return std::abs(got / want - 1) < 1e-8; };
  CHECK(agrees(private_sgd::epsilon({{256.0 / 60000, 1.1, 14062}}, 1e-5), 2.5969811785948815));
  CHECK(agrees(private_sgd::epsilon({{0.1, 4, 100}}, 1e-8), 1.4849325454619184));
  CHECK(agrees(private_sgd::epsilon({{1, 10, 15}, {1, 10, 5}}, 1e-6), 2.1430435237536676));
  CHECK(std::isinf(private_sgd::epsilon({{0.1, 0, 1}}, 1e-5)));
  CHECK(agrees(private_sgd::noise_within(2.1430435237536676, 1e-6, {{1, 10, 15}}, 5), 10));
}

}  // namespace
}  // namespace weft::test
