// The part of CUDA C++ that weft's kernels use, for the host compiler. It comes before each
// translation unit. The functions named weft_* are in launch.cpp.

#define __CUDA_ARCH__ 900
#define __global__ __attribute__((visibility("hidden")))
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

struct WeftDim {
  unsigned x, y, z;
};

// As in ptx.h.
struct WeftOperand {
  const void* at;
  unsigned long bytes;
};

extern "C" {
WeftDim weft_thread_index();
WeftDim weft_block_index();
WeftDim weft_block_size();
WeftDim weft_grid_size();
bool weft_barrier(int site, int line, bool flag);
unsigned __cvta_generic_to_shared(const void* at);
void weft_ptx(const char* text, const WeftOperand* operands, unsigned long count);
unsigned long long weft_shuffle_xor(unsigned mask, unsigned long long bits, int lanes);
void* weft_shared(int site, unsigned long bytes, unsigned long alignment);

float fmaf(float, float, float), fabsf(float), sqrtf(float), floorf(float), ceilf(float),
    rintf(float), fmaxf(float, float);
double fma(double, double, double), fabs(double), sqrt(double), floor(double), ceil(double),
    rint(double), sin(double), cos(double), tan(double), fmod(double, double);
}

#define threadIdx (weft_thread_index())
#define blockIdx (weft_block_index())
#define blockDim (weft_block_size())
#define gridDim (weft_grid_size())
#define __syncthreads() weft_barrier(__COUNTER__, __LINE__, false)
#define __syncthreads_or(...) weft_barrier(__COUNTER__, __LINE__, (__VA_ARGS__))

#define WEFT_INTRINSIC __attribute__((no_sanitize_thread)) static inline

// What translate.cpp makes of inline PTX.
template <class... T>
WEFT_INTRINSIC void weft_asm(const char* text, const T&... x) {
  const WeftOperand operands[] = {{&x, sizeof x}..., {}};
  weft_ptx(text, operands, sizeof...(x));
}

#define WEFT_SHUFFLE(T, Bits)                                                     \
  WEFT_INTRINSIC T __shfl_xor_sync(unsigned mask, T value, int lanes) {           \
    return __builtin_bit_cast(                                                    \
        T, (Bits)weft_shuffle_xor(mask, __builtin_bit_cast(Bits, value), lanes)); \
  }
WEFT_SHUFFLE(int, unsigned)
WEFT_SHUFFLE(unsigned, unsigned)
WEFT_SHUFFLE(float, unsigned)
WEFT_SHUFFLE(long long, unsigned long long)
WEFT_SHUFFLE(unsigned long long, unsigned long long)
WEFT_SHUFFLE(double, unsigned long long)

WEFT_INTRINSIC unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
WEFT_INTRINSIC float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
WEFT_INTRINSIC long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
WEFT_INTRINSIC double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

WEFT_INTRINSIC unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) << (shift & 31) >> 32;
}

// As in module.h.
struct WeftParameter {
  unsigned offset, bytes;
  bool is_pointer;
};
struct WeftKernel {
  void (*run)(const void* parameters);
  int max_threads;
  unsigned parameter_count;
  const WeftParameter* parameters;
};
