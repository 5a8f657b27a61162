// The public ops that `ir` itself defines. <weft/ops.h> adds the library's.
#pragma once

#include <weft/ops/creation.h>
#include <weft/ops/elementwise.h>
#include <weft/ops/indexing.h>
#include <weft/ops/linalg.h>
#include <weft/ops/operators.h>
#include <weft/ops/print.h>
#include <weft/ops/reduction.h>
#include <weft/ops/shape.h>
