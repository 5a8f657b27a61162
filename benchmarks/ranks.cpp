// Usage: mpirun -n 2 weft-rank-bench. With one thread to a rank, it times a psum against a bare
// MPI_Allreduce, and GPT-2's training step against that of one rank while the others sleep.
#include <weft/mpi.h>
#include <weft/weft.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <thread>

#include "gpt2/train.h"

namespace {

namespace wf = weft;
using wf::Array;

constexpr int kRounds = 12;

/// MPI's own waits keep a core busy.
void meet_asleep() {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  MPI_Barrier(MPI_COMM_WORLD);
}

/// The best time of each, as they take turns.
std::vector<double> best_of(const std::vector<std::function<void()>>& calls) {
  std::vector<double> best(calls.size(), 1e9);
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t i = 0; i < calls.size(); ++i) {
      meet_asleep();
      const double start = MPI_Wtime();
      calls[i]();
      best[i] = std::min(best[i], MPI_Wtime() - start);
    }
  }
  return best;
}

void time_sum(const wf::Ranks& ranks) {
  constexpr int kCount = 25'000'000;
  std::vector<float> from(kCount, 1), to(kCount);
  const Array x = wf::array(from);
  const auto total =
      wf::jit(wf::on_ranks([](const Array& a) { return wf::psum(a, "i"); }, ranks, "i"));
  const auto best = best_of(
      {[&] { MPI_Allreduce(from.data(), to.data(), kCount, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD); },
       [&] { std::ignore = total(x); }});
  if (ranks.rank() == 0)
    std::printf("100 MB: MPI_Allreduce %.1f ms, psum %.1f ms: %.2fx\n", 1e3 * best[0],
                1e3 * best[1], best[1] / best[0]);
}

/// The sizes are those of the workload gpt2_step, and each rank has its batch.
void time_training(const wf::Ranks& ranks) {
  constexpr gpt2::Config kConfig{
      .vocabulary = 4096, .context = 256, .width = 256, .heads = 4, .layers = 4};
  const Array text = wf::random::randint(wf::random::key(1), {100'000}, 0, kConfig.vocabulary);
  const auto trainer = [&](const wf::Ranks& among) -> std::function<void()> {
    const gpt2::Recipe recipe{
        .steps = 100, .batch = 8L * among.size(), .context = 256, .rate = 1e-3, .remat = false};
    const auto step =
        wf::jit([=](const gpt2::Run& run,
                    const Array& t) { return gpt2::train_step(kConfig, recipe, run, t, among); },
                {.donate = {0}});
    return [&text, step,
            run = gpt2::start_run(gpt2::init_model(kConfig, wf::random::key(0)))]() mutable {
      run = step(run, text);
    };
  };
  const std::function<void()> alone = trainer({});
  const auto best = best_of({[&] {
                               if (ranks.rank() == 0) alone();
                             },
                             std::cref(alone), trainer(ranks)});
  if (ranks.rank() == 0) {
    std::printf(
        "GPT-2 step: one rank %.0f ms; %d apart %.0f ms; together %.0f ms: %.0f%% of %d times "
        "one's throughput\n",
        1e3 * best[0], ranks.size(), 1e3 * best[1], 1e3 * best[2], 100 * best[0] / best[2],
        ranks.size());
  }
}

}  // namespace

int main() {
  const wf::Ranks ranks = wf::mpi::world();
  wf::set_thread_count(1);
  time_sum(ranks);
  time_training(ranks);
}
