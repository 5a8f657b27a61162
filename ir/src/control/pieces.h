// Loops that report their progress.
//
// Such a loop is an outer loop over pieces, each of which is an inner loop and then a callback. The
// inner loop has no effect in it, so it is tiled, and on a GPU launched, as the whole would be.
#pragma once

#include <weft/detail/progress.h>

#include "ir/src/trace/trace.h"

namespace weft::ir {

/// A Progress, for a loop whose first `hidden` carries are not the user's.
struct Watch {
  const Progress& progress;
  int hidden = 0;
};

/// Binds a scan of `step`, whose captures are its consts. `state` is the carry and then the xs.
Arrays bind_watched_scan(const ScanAttrs& attrs, const Traced& step, const Arrays& state,
                         const Watch& watch);

Arrays bind_watched_while(const Traced& test, const Traced& step, const Arrays& carry,
                          const Watch& watch);

}  // namespace weft::ir
