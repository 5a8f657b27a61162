#include <weft/detail/flat_call.h>

#include <utility>

namespace weft::detail {
namespace {

/// A static object's destructor may make a call after this thread's `spare` has gone.
thread_local bool spare_is_gone = false;

/// Empty lists that own memory.
struct Spare {
  Leaves arguments;
  std::vector<std::size_t> leaf_counts;
  Structure structure;
  Leaves results;

  ~Spare() { spare_is_gone = true; }
};

void swap_with_spare(FlatCall& call) {
  if (spare_is_gone) return;
  thread_local Spare spare;
  std::swap(call.arguments, spare.arguments);
  std::swap(call.leaf_counts, spare.leaf_counts);
  std::swap(call.structure, spare.structure);
  std::swap(call.results, spare.results);
}

}  // namespace

FlatCall::FlatCall() { swap_with_spare(*this); }

FlatCall::~FlatCall() {
  const Structure empty;
  structure = empty;  // copied, since moving would free the memory
  arguments.clear();
  leaf_counts.clear();
  results.clear();
  swap_with_spare(*this);
}

}  // namespace weft::detail
