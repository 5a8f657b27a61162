// Complex arithmetic, traced as real arithmetic on pairs of arrays.
//
// Each function gives the dtype of the parts that it takes, and is accurate over their whole range.
// `abs`, `times`, `scale`, `divide` and `exp` take f32 or f64. The rest round several times, and
// take only f64: a c64 widened for them has digits to spare, and a c128 loses its last one or two
// bits.
#pragma once

#include <weft/array.h>

namespace weft::backends::complex_math {

struct Complex {
  Array re, im;
};

Complex convert(const Complex& z, DType dtype);
Array is_zero(const Complex& z);
Array abs(const Complex& z);

Complex times(const Complex& z, const Complex& w);
Complex scale(const Complex& z, const Complex& w);
Complex divide(const Complex& z, const Complex& w);
Complex unscale(const Complex& z, const Complex& w);
Complex pow(const Complex& z, const Complex& w);

Complex sign(const Complex& z);
Complex sqrt(const Complex& z);
Complex rsqrt(const Complex& z);
Complex exp(const Complex& z);
Complex expm1(const Complex& z);
Complex log(const Complex& z);
Complex log1p(const Complex& z);
Complex sin(const Complex& z);
Complex cos(const Complex& z);
Complex tan(const Complex& z);
Complex tanh(const Complex& z);
Complex sigmoid(const Complex& z);

}  // namespace weft::backends::complex_math
