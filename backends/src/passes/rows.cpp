#include "backends/src/passes/rows.h"

#include <algorithm>
#include "ir/src/ops/ops.h"

#include "ir/src/trace/build.h"

namespace weft::backends {
namespace {

ir::IndexAttrs along_rows(const Array& x, const Array& positions) {
  const int axis = positions.rank() - 1;
  Shape sizes = x.shape();
  std::fill_n(sizes.begin(), axis + 1, 1);
  return {{axis}, sizes, ir::range(0, axis), ir::range(0, axis)};
}

}  // namespace

Array take_in_rows(const Array& x, const Array& positions) {
  const Array windows = ir::gather(x, {positions}, along_rows(x, positions));
  return ir::reshape(windows, ir::erased(windows.shape(), positions.rank()));
}

Array permute_rows(const Array& x, const Array& positions) {
  ir::IndexAttrs attrs = along_rows(x, positions);
  attrs.unique = true;
  return ir::scatter(ir::filled(x.type(), 0), ir::reshape(x, ir::join(x.shape(), Shape{1})),
                     {positions}, attrs);
}

Array sort_keys(const Array& x) {
  if (!ir::is_float(x.dtype())) return ir::byte_width(x.dtype()) < 4 ? ir::convert(x, i32) : x;
  const Array wide = ir::is_half(x.dtype()) ? ir::convert(x, f32) : x;
  const DType dtype = wide.dtype() == f32 ? i32 : i64;
  const Array most = ir::constant(ir::highest(dtype));
  const Array bits = ir::bitcast(wide, dtype);
  return where(wide == wide, where(bits < 0, -(bits & most), bits), most);
}

}  // namespace weft::backends
