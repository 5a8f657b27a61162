#include "workload.h"

namespace bench {

std::vector<Workload> all_workloads() {
  std::vector<Workload> all;
  for (const auto family :
       {recurrent_workloads, s5_workloads, random_workloads, transformer_workloads,
        simulation_workloads, gradient_workloads, science_workloads}) {
    for (Workload& workload : family()) all.push_back(std::move(workload));
  }
  return all;
}

}  // namespace bench
