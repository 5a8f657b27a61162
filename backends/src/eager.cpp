#include "ir/src/device.h"
#include "ir/src/diagnostics.h"

namespace weft::ir {

Device& current_device() { unreachable("no back end"); }

}  // namespace weft::ir
