// Usage: weft-rank-job STARTER MISHAP. In the middle of a job, the mishap befalls rank 1 alone.
// MPI is started by `weft`, or by the `host`, which then allows no second thread to use it.
#include <weft/mpi.h>
#include <weft/weft.h>

#include <csignal>
#include <iostream>
#include <stdexcept>
#include <string>

namespace {

namespace wf = weft;
using wf::Array;

void work(const std::string& mishap) {
  const wf::Ranks ranks = wf::mpi::world();
  const auto step = [](const Array& x, const Array& is_fine) {
    const Array early = wf::psum(wf::broadcast_to(x, {100'000}), "i");
    wf::assert_that(is_fine, "the assertion's words");
    return wf::pmean(wf::sin(x) + wf::mean(early), "i");
  };
  const auto f = wf::jit(wf::on_ranks(step, ranks, "i"));
  Array x = wf::zeros({});
  for (int i = 0; i < 5; ++i) {
    const std::string now = i == 2 && ranks.rank() == 1 ? mishap : "";
    if (now == "throws") throw std::runtime_error("the exception's words");
    if (now == "dies") std::raise(SIGKILL);
    if (now == "leaves") return;
    x = f(x, now != "asserts");
  }
  std::cout << "rank " << ranks.rank() << " has " << wf::thread_count() << " threads\n";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const bool is_host = std::string(argv[1]) == "host";
  if (is_host) MPI_Init(&argc, &argv);
  int status = 0;
  try {
    work(argv[2]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    status = 1;
  }
  if (is_host) MPI_Finalize();
  return status;
}
