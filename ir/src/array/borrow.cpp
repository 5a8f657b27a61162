#include <weft/borrow.h>

#include <memory>
#include <utility>

#include "ir/src/array/elements.h"
#include "ir/src/array/placement.h"
#include "ir/src/core/diagnostics.h"

namespace weft {
namespace {

/// Calls the deleter when the last copy goes, however that comes about.
std::shared_ptr<void> loan_of(Deleter deleter) {
  if (!deleter) return nullptr;
  return {nullptr, [deleter = std::move(deleter)](void* /*nothing*/) { deleter(); }};
}

Array checked_borrow(const Type& type, const void* data, std::shared_ptr<void> loan,
                     Device device) {
  ir::check_size(type);
  ir::Accelerator* accelerator = ir::accelerator_for(device);
  if (type.size() == 0) return ir::allocate_on(accelerator, type);
  if (data == nullptr) ir::fail("the data for ", type, " is a null pointer.");
  if (!ir::is_aligned(data, ir::alignment_of(type.dtype))) {
    ir::fail("the data for ", type, " is not aligned to ", ir::alignment_of(type.dtype),
             " bytes.\n  Copy it with Array::from_bytes.");
  }
  if (accelerator == nullptr && !ir::has_valid_bools(type, data)) {
    ir::fail("a borrowed bool must be 0 or 1.\n  Copy the data with Array::from_bytes.");
  }
  return ir::borrowed_array(type, data, std::move(loan), accelerator);
}

}  // namespace

Array borrow(const Type& type, const void* data, Deleter deleter, Device device, Location where) {
  const ir::OpScope scope("borrow", where);
  return checked_borrow(type, data, loan_of(std::move(deleter)), device);
}

Array detail::borrow(const Type& type, const void* data, std::size_t count, Deleter deleter,
                     Location where) {
  const ir::OpScope scope("borrow", where);
  std::shared_ptr<void> loan = loan_of(std::move(deleter));
  if (std::cmp_not_equal(count, type.size())) ir::fail(count, " values do not fill ", type, ".");
  return checked_borrow(type, data, std::move(loan), Device::cpu());
}

}  // namespace weft
