// NumPy's ops over Array. Each runs at once, or is recorded if a trace is live.
// Operands broadcast as in NumPy and promote as in JAX; a negative axis counts from the end.
#pragma once

#include <weft/ops/convolution.h>
#include <weft/ops/creation.h>
#include <weft/ops/elementwise.h>
#include <weft/ops/indexing.h>
#include <weft/ops/linalg.h>
#include <weft/ops/nn.h>
#include <weft/ops/operators.h>
#include <weft/ops/print.h>
#include <weft/ops/reduction.h>
#include <weft/ops/shape.h>
