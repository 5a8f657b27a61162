// What printed kernels use. This is device code: it is embedded in the library as text.

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

#define WEFT_INLINE __device__ __forceinline__

template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vector {
  T lanes[N];
};

// These have long paths for huge arguments, which would cost every caller registers.
static __device__ __noinline__ f64 far_sin(f64 x) { return sin(x); }
static __device__ __noinline__ f64 far_cos(f64 x) { return cos(x); }
static __device__ __noinline__ f64 far_tan(f64 x) { return tan(x); }
static __device__ __noinline__ f64 far_fmod(f64 x, f64 y) { return fmod(x, y); }

WEFT_INLINE f32 from_f16(u16 x) {
  f32 y;
  asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x));
  return y;
}

WEFT_INLINE u16 to_f16(f32 x) {
  u16 y;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x));
  return y;
}

WEFT_INLINE u16 to_bf16(f32 x) {
#if __CUDA_ARCH__ >= 800
  u16 y;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(y) : "f"(x));
  return y;
#else
  const u32 bits = __float_as_uint(x);
  return x == x ? (bits + (bits >> 16 & 1) + 0x7fff) >> 16 : 0x7fff;
#endif
}
