// Usage: weft-differentiate F.weft X.npy Y.npy ORDER. For each row of X, that derivative of F.
#include <weft/weft.h>

#include <functional>
#include <iostream>

int main(int argc, char** argv) {
  namespace wf = weft;
  if (argc != 5) return 2;
  try {
    const wf::Function stored = wf::load_function(argv[1]);
    std::function<wf::Array(const wf::Array&)> f = [&](const wf::Array& x) { return stored(x)[0]; };
    for (int order = 0; order < std::stoi(argv[4]); ++order) f = wf::jacrev(f);
    wf::save_npy(argv[3], wf::jit(wf::vmap(f))(wf::load_npy(argv[2])));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
