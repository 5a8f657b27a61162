#include <weft/detail/flat_call.h>

namespace weft::detail {
namespace {

/// Empty lists that own memory.
struct Spare {
  Leaves arguments;
  std::vector<std::size_t> leaf_counts;
  Structure structure;
  Leaves results;
};

// A plain pointer takes one look at the thread's storage, where an object with a destructor takes
// several. It is null again for a static object's destructor that makes a call.
thread_local Spare* spare = nullptr;

struct SpareOwner : Spare {
  SpareOwner() { spare = this; }
  ~SpareOwner() { spare = nullptr; }
};

void swap_with_spare(FlatCall& call) {
  Spare* const own = spare;
  if (own == nullptr) {
    thread_local SpareOwner for_later_calls;
    return;
  }
  call.arguments.swap(own->arguments);
  call.leaf_counts.swap(own->leaf_counts);
  call.structure.swap(own->structure);
  call.results.swap(own->results);
}

}  // namespace

FlatCall::FlatCall() { swap_with_spare(*this); }

FlatCall::~FlatCall() {
  structure.clear();
  arguments.clear();
  leaf_counts.clear();
  results.clear();
  swap_with_spare(*this);
}

}  // namespace weft::detail
