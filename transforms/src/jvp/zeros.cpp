#include "transforms/src/jvp/zeros.h"

namespace weft::transforms {

using namespace ir;

Mask nonzero(const Arrays& values) { return each(values, has_value); }

Arrays compact(const Arrays& values) { return filter(values, nonzero(values)); }

Arrays spread(const Arrays& values, const Mask& flags) {
  auto next = values.begin();
  return each(flags, [&](bool flag) { return flag ? *next++ : Array(); });
}

Array materialize(const Array& value, const Type& type) {
  return has_value(value) ? value : filled(type, 0);
}

Arrays materialize(const Arrays& values, const Types& types) {
  return each(range(0, count(values)), [&](int i) { return materialize(values[i], types[i]); });
}

Arrays materialize(const Arrays& values, const Types& types, const Mask& flags) {
  return materialize(filter(values, flags), filter(types, flags));
}

Array plus(const Array& a, const Array& b) {
  if (!has_value(a)) return b;
  return has_value(b) ? ir::map(ScalarOp::kAdd, {a, b}) : a;
}

Mask inexact(const Types& types) {
  return each(types, [](const Type& type) { return is_inexact(type.dtype); });
}

Arrays only_inexact(const Arrays& values) {
  return each(values,
              [](const Array& x) { return has_value(x) && is_inexact(x.dtype()) ? x : Array(); });
}

Mask either(Mask a, const Mask& b) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] = a[i] || b[i];
  return a;
}

}  // namespace weft::transforms
