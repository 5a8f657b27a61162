#include "transforms/src/simplify/simplify.h"

#include "ir/src/core/memo.h"
#include "transforms/src/simplify/folder.h"
#include "transforms/src/simplify/prune.h"

namespace weft::transforms {

using namespace ir;

GraphPtr simplify(const GraphPtr& graph) {
  return memoize("simplify", *graph, [&] {
    const auto fold = [&](const Arrays& arguments) { return Folder().emit(*graph, arguments); };
    return prune(build_graph(graph->param_types(), fold));
  });
}

}  // namespace weft::transforms
