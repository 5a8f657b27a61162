#include <weft/settings.h>

namespace weft {

std::string version() { return WEFT_VERSION; }

}  // namespace weft
