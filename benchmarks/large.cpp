// weft-large-bench: one large factorisation or FFT at a time, in f64. It prints CSV, which large.py
// sets beside SciPy's times.
#include <weft/weft.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace {

namespace wf = weft;
namespace la = wf::linalg;
using wf::Array;
using Arrays = std::vector<Array>;
using Op = std::function<Arrays(const Array&)>;

double seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Array operand(const std::string& name, int n) {
  const Array key = wf::random::key(0);
  if (name == "rfft") return wf::random::normal(key, {n}, wf::f64);
  if (name == "fft") return operand("rfft", n) * wf::complex(1, 2);
  Array a = wf::random::normal(key, {n, n}, wf::f64);
  if (name != "cholesky" && name != "eigh") return a;
  return wf::matmul(a, wf::transpose(a)) + wf::eye(n, wf::f64);
}

void measure(const std::string& name, int n) {
  const std::map<std::string, Op> ops = {
      {"cholesky", [](const Array& a) { return Arrays{la::cholesky(a)}; }},
      {"solve", [](const Array& a) { return Arrays{la::solve(a, a[0])}; }},
      {"qr", [](const Array& a) { return wf::tree::leaves(la::qr(a)); }},
      {"eigh", [](const Array& a) { return wf::tree::leaves(la::eigh(a)); }},
      {"svd", [](const Array& a) { return wf::tree::leaves(la::svd(a)); }},
      {"fft", [](const Array& x) { return Arrays{wf::fft::fft(x)}; }},
      {"rfft", [](const Array& x) { return Arrays{wf::fft::rfft(x)}; }}};
  const Op& op = ops.at(name);
  const Array x = operand(name, n);

  const auto f = wf::jit(op);
  double least = seconds([&] { std::ignore = f(x); });
  for (double spent = 0; spent < 0.5;) {
    const double time = seconds([&] { std::ignore = f(x); });
    least = std::min(least, time);
    spent += time;
  }
  const auto gradient = wf::jit(wf::grad([&](const Array& a) {
    Array total = 0;
    for (const Array& y : op(a)) total += wf::sum(wf::real(y * y));
    return total;
  }));
  std::int64_t scratch = 0;
  const double compile = seconds([&] { scratch = gradient.compile(x).scratch_bytes(); });
  std::cout << least << ',' << compile << ',' << scratch << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "Usage: weft-large-bench OP SIZE\n";
    return 1;
  }
  measure(argv[1], std::stoi(argv[2]));
}
