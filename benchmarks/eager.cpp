// weft-eager-bench: single ops outside jit, from 4 elements to a million. It prints CSV, which
// eager.py sets beside NumPy's times.
#include <weft/weft.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <tuple>
#include <utility>
#include <vector>

namespace {

namespace wf = weft;
using wf::Array;

/// The least time for a call, over rounds of about a millisecond.
double seconds(const std::function<Array()>& f) {
  const auto round = [&](int calls) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) std::ignore = f();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
  };
  round(1);
  double least = round(3);
  for (int i = 0; i < 20; ++i) least = std::min(least, round(static_cast<int>(1e-3 / least) + 1));
  return least;
}

}  // namespace

int main() {
  for (const int side : {2, 4, 10, 32, 100, 316, 1000}) {
    const Array x = wf::random::uniform(wf::random::key(0), {side, side});
    const Array y = x + 1, row = x[0];
    const std::vector<std::pair<const char*, std::function<Array()>>> ops = {
        {"x + y", [&] { return x + y; }},
        {"x * 2", [&] { return x * 2; }},
        {"x + row", [&] { return x + row; }},
        {"exp(x)", [&] { return wf::exp(x); }},
        {"sum(x)", [&] { return wf::sum(x); }},
        {"sum(x, 0)", [&] { return wf::sum(x, 0); }},
        {"max(x, 1)", [&] { return wf::max(x, 1); }},
        {"matmul(x, row)", [&] { return wf::matmul(x, row); }},
        {"matmul(x, y)", [&] { return wf::matmul(x, y); }}};
    for (const auto& [name, f] : ops)
      std::cout << '"' << name << "\"," << side << ',' << seconds(f) << '\n';
  }
}
