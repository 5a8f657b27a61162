// Complex arithmetic, traced as real arithmetic on pairs of arrays.
//
// Each function works in the dtype of the parts that it is given. All but `times`, `scale` and
// `exp` use formulas that square or cancel, so give those a c64's parts as f64: there the square of
// an f32 neither overflows nor underflows, and there are digits to spare.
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
