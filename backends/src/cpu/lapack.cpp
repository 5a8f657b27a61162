// LAPACK reads a row-major matrix as its transpose. So the eigenvectors that it writes read back as
// their adjoint, and the two factors of an SVD as each other.
#include "backends/src/cpu/lapack.h"

#include <dlfcn.h>

#include <algorithm>
#include <complex>
#include <limits>
#include <string>
#include <vector>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"

namespace weft::backends::cpu {
namespace {

/// The workspace of an SVD is some 5 n^2 elements, which LAPACK counts in 32 bits.
constexpr std::int64_t kMaxSide = 20000;

/// Fortran takes each argument by address, and then the length of each string.
template <class... Args>
void call_lapack(const std::string& name, Args... args) {
  static void* const library = dlopen("liblapack.so.3", RTLD_NOW | RTLD_LOCAL);
  void* function = library != nullptr ? dlsym(library, (name + "_").c_str()) : nullptr;
  if (function == nullptr) {
    ir::fail("eigh and svd of a large matrix need LAPACK, and liblapack.so.3 did not load.\n",
             "  Install it: on Debian, libopenblas0.");
  }
  reinterpret_cast<void (*)(Args...)>(function)(args...);
}

template <class T>
struct Matrices {
  using Real = decltype(std::abs(T()));
  static constexpr bool kIsReal = std::is_same_v<T, Real>;
  static constexpr std::size_t kOneLetter = 1;

  static std::string named(const char* real, const char* complex) {
    return kIsReal ? (sizeof(Real) == 4 ? "s" : "d") + std::string(real)
                   : (sizeof(Real) == 4 ? "c" : "z") + std::string(complex);
  }

  /// The algorithms' own needs, and room for their blocks.
  explicit Matrices(int side)
      : n(side),
        size(std::int64_t{n} * n),
        work_size(4 * n * n + 200 * n),
        real_size(kIsReal ? 0 : 5 * n * n + 7 * n),
        integer_size(8 * n),
        work(work_size),
        reals(real_size),
        integers(integer_size) {}

  void eigh(std::int64_t i, std::span<std::byte* const> buffers) {
    Real* values = reinterpret_cast<Real*>(buffers[1]) + i * n;
    T* vectors = reinterpret_cast<T*>(buffers[2]) + i * size;
    std::copy_n(reinterpret_cast<const T*>(buffers[0]) + i * size, size, vectors);
    const auto run = [&](auto... more) {
      call_lapack(named("syevd", "heevd"), "V", "L", &n, vectors, &n, values, work.data(),
                  &work_size, more..., integers.data(), &integer_size, &info, kOneLetter,
                  kOneLetter);
    };
    kIsReal ? run() : run(reals.data(), &real_size);
    if (info != 0) std::fill_n(values, n, std::numeric_limits<Real>::quiet_NaN());
  }

  void svd(std::int64_t i, std::span<std::byte* const> buffers) {
    const T* given = reinterpret_cast<const T*>(buffers[0]) + i * size;
    std::vector<T> copy(given, given + size);
    T* u = reinterpret_cast<T*>(buffers[1]) + i * size;
    Real* values = reinterpret_cast<Real*>(buffers[2]) + i * n;
    T* vh = reinterpret_cast<T*>(buffers[3]) + i * size;
    const auto run = [&](auto... more) {
      call_lapack(named("gesdd", "gesdd"), "A", &n, &n, copy.data(), &n, values, vh, &n, u, &n,
                  work.data(), &work_size, more..., integers.data(), &info, kOneLetter);
    };
    kIsReal ? run() : run(reals.data());
    if (info != 0) std::fill_n(values, n, std::numeric_limits<Real>::quiet_NaN());
  }

  int n;
  std::int64_t size;
  int work_size, real_size, integer_size;
  std::vector<T> work;
  std::vector<Real> reals;
  std::vector<int> integers;
  int info = 0;
};

void for_each_matrix(const Type& type, const auto& run) {
  const auto as = [&]<class T>(T /*element*/) {
    Matrices<T> matrices(static_cast<int>(type.shape.back()));
    for (std::int64_t i = 0; i * matrices.size < type.size(); ++i) run(matrices, i);
  };
  if (type.dtype == f32) as(float());
  if (type.dtype == f64) as(double());
  if (type.dtype == c64) as(std::complex<float>());
  if (type.dtype == c128) as(std::complex<double>());
}

bool are_squares(const ir::Types& in) {
  if (in.size() != 1 || in[0].rank() < 2) return false;
  const std::int64_t n = in[0].shape.back();
  return ir::is_inexact(in[0].dtype) && !ir::is_half(in[0].dtype) && n > 0 && n <= kMaxSide &&
         in[0].shape[in[0].rank() - 2] == n;
}

Type values_of(const Type& matrices) {
  return {ir::real_part(matrices.dtype), ir::erased(matrices.shape, matrices.rank() - 1)};
}

}  // namespace

bool takes_eigh(const ir::Types& in, const ir::Types& out) {
  return are_squares(in) && out == ir::Types{values_of(in[0]), in[0]};
}

void eigh_matrices(const ArrayCall& call, std::span<std::byte* const> buffers) {
  for_each_matrix(call.operands[0], [&](auto& matrices, auto i) { matrices.eigh(i, buffers); });
}

bool takes_svd(const ir::Types& in, const ir::Types& out) {
  return are_squares(in) && out == ir::Types{in[0], values_of(in[0]), in[0]};
}

void svd_matrices(const ArrayCall& call, std::span<std::byte* const> buffers) {
  for_each_matrix(call.operands[0], [&](auto& matrices, auto i) { matrices.svd(i, buffers); });
}

}  // namespace weft::backends::cpu
