// Watching a long loop: the `Progress` option, and a bar to give it.
#pragma once

#include <weft/detail/progress.h>

namespace weft {

/// A bar on std::cerr. If that is not a terminal, a line for each tenth of the loop.
WEFT_API Progress progress_bar(std::string label = "", std::int64_t every = 0);

}  // namespace weft
