// Counts the allocations and locks of a jitted, a bound and an exported call of one program.
#include <dlfcn.h>
#include <pthread.h>
#include <weft/weft.h>

#include <atomic>
#include <cstdlib>
#include <functional>
#include <iostream>

#include "tests/support/files.h"

namespace {

std::atomic<int> requests = 0;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {
void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t bytes);
void* __libc_realloc(void* old, std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);

void* malloc(std::size_t bytes) noexcept { return ++requests, __libc_malloc(bytes); }
void* calloc(std::size_t count, std::size_t bytes) noexcept {
  return ++requests, __libc_calloc(count, bytes);
}
void* realloc(void* old, std::size_t bytes) noexcept {
  return ++requests, __libc_realloc(old, bytes);
}
void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  return ++requests, __libc_memalign(alignment, bytes);
}
int posix_memalign(void** into, std::size_t alignment, std::size_t bytes) noexcept {
  *into = aligned_alloc(alignment, bytes);
  return *into != nullptr ? 0 : ENOMEM;
}
int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static const auto kNext =
      reinterpret_cast<int (*)(pthread_mutex_t*)>(dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  return ++requests, kNext(mutex);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

namespace {

namespace wf = weft;
using wf::Array;

constexpr int kSide = 200;

/// With a loop, a large product, a sort, a factorisation, a transform, a draw and an assertion.
Array subject(const Array& x) {
  wf::assert_that(wf::isfinite(x));
  const Array m =
      x.reshape({kSide, kSide}) + wf::random::normal(wf::random::key(1), {kSide, kSide});
  const Array factor = wf::linalg::cholesky(wf::matmul(m, wf::transpose(m)) + wf::eye(kSide));
  const auto step = [](const Array& h, const Array& row) {
    return std::pair{wf::sin(1e6 * h + row), wf::abs(wf::fft::fft(h))};
  };
  return wf::sort(wf::ravel(wf::scan(step, m[0], factor).second));
}

int count(const char* what, const std::function<int()>& call) {
  const int before = requests, status = call(), made = requests - before;
  std::cout << what << ": status " << status << ", " << made << " allocations and locks\n";
  return status != 0 ? -1 : made;
}

}  // namespace

int main() {
  std::vector<float> x(static_cast<std::size_t>(kSide) * kSide, 0.5F), bound_y(x.size()),
      exported_y(x.size());
  const Array argument = wf::array(x);
  const auto jitted = wf::jit(subject);
  const wf::Program program = jitted.compile(argument);
  const wf::BoundProgram bound(program, {x}, {bound_y});

  const wf::test::TemporaryDirectory folder;
  wf::export_program(program, "subject", folder / "", {.cpu = "native"});
  if (std::system(
          ("cd '" + folder / "" + "' && cc -shared -z text -z defs subject.o -lm -o subject.so")
              .c_str()) != 0)
    return 1;
  const auto exported = reinterpret_cast<int (*)(const void* const*, void* const*, void*)>(
      dlsym(dlopen((folder / "subject.so").c_str(), RTLD_NOW), "subject"));
  const void* input = x.data();
  void* output = exported_y.data();
  void* scratch = std::aligned_alloc(64, wf::BoundProgram::scratch_bytes(program));

  const bool counts = count("jit", [&] { return jitted(argument).size() > 0 ? 0 : 1; }) > 0;
  const bool are_free = count("bound", std::cref(bound)) == 0 &&
                        count("exported", [&] { return exported(&input, &output, scratch); }) == 0;
  std::free(scratch);
  return counts && are_free && bound_y == exported_y &&
                 bound_y == jitted(argument).to_vector<float>()
             ? 0
             : 1;
}
