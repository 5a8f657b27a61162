// A concrete array inside a graph.
#pragma once

#include <utility>

#include "ir/src/array/value.h"
#include "ir/src/core/primitive.h"

namespace weft::ir {

/// Takes no inputs and gives the array. A pass's output is closed, so a table that a user's rule
/// captures cannot become an argument, as it would in the user's own function.
class Table final : public Extension {
 public:
  explicit Table(Array elements) : elements_(std::move(elements)) {}

  const Array& elements() const { return elements_; }

  const char* name() const override { return "table"; }
  Types infer(const Types& inputs) const override;
  void run(const Types& input_types, std::span<const void* const> inputs, const Types& output_types,
           std::span<void* const> outputs) const override;

 private:
  Array elements_;
};

}  // namespace weft::ir
