// The library is built for any processor of its kind, so its own loops get short vectors.
#pragma once

namespace weft::backends::cpu {

#ifdef __x86_64__
[[gnu::target("avx512f,avx512vl,avx512bw,avx512dq"), gnu::flatten]] auto with_avx512(auto work) {
  return work();
}
[[gnu::target("avx2"), gnu::flatten]] auto with_avx2(auto work) { return work(); }
#endif

/// `work()`, compiled for each width of vector along with all that it calls.
auto with_widest_vectors(auto work) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vl")) return with_avx512(work);
  if (__builtin_cpu_supports("avx2")) return with_avx2(work);
#endif
  return work();
}

}  // namespace weft::backends::cpu
