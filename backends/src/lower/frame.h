// The values of one function body while it is lowered, and where they live.
//
// Note [Updating in place]
//
// A value is a formula (see expr.h) until something needs it in memory, so it may read a buffer
// long after the equation that defined it. One rule keeps that sound: before a buffer is
// overwritten, each value that reads it and is still needed is evicted, that is, computed into
// memory of its own. A scatter or a loop takes over its operand's memory when that eviction is
// cheaper than a copy.
//
// Copies out of a body are avoided the other way round. The caller names a destination for each
// result (an output, a carry, one step of a scan's ys), and a value that will end up there is
// computed there, provided that nothing still reads what the destination holds. Whatever is left is
// written at the end under the rule above, which also makes swapped carries come out right.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <tuple>
#include <vector>

#include "backends/src/lower/plan_builder.h"
#include "ir/src/core/graph.h"

namespace weft::backends {

struct Tensor {
  ExprPtr expr;
  /// It is stored, no two of its elements coincide, and this body may overwrite them.
  bool writable = false;
};

class Frame {
 public:
  Frame(PlanBuilder& plan, const Graph& graph, std::vector<View> destinations);

  PlanBuilder& plan() const { return plan_; }
  const Graph& graph() const { return graph_; }
  const Type& type(Var v) const { return graph_.types[v]; }
  const Tensor& operator[](Var v) const { return values_[v]; }

  /// Lowers the body, with `rule` defining the outputs of each equation.
  void run(const std::vector<Tensor>& arguments, absl::FunctionRef<void(const Equation&)> rule);

  /// The equations that use `v`; nothing if it is also a result.
  std::optional<std::vector<const Equation*>> only_users(Var v) const;

  void define(Var v, Tensor tensor);

  /// The value in memory, computing it if it is not there yet.
  const View& stored(Var v);
  /// As `stored`, for a reader of a few elements: it is computed outside the loops that allow that.
  View indexable(Var v);
  /// As `stored`, and in row-major order.
  View dense(Var v);
  /// The value as a formula that is cheap enough to evaluate many times over.
  const ExprPtr& repeatable(Var v);

  /// Where a product keeps its copy of `v` with `axis` last, for later ones; null at first.
  ExprPtr& packed_copy(Var v, int axis, DType dtype) { return packed_[{v, axis, dtype}]; }

  /// Defines `v` as memory that the caller will fill.
  View define_empty(Var v);
  /// The same, where it will end up if that `suits`, and `otherwise` in new memory.
  View define_empty_if(Var v, absl::FunctionRef<bool(const View&)> suits,
                       absl::FunctionRef<View()> otherwise);
  /// The same, in row-major order.
  View define_dense(Var v);
  /// Defines `v` as memory that holds `operand` and that the caller will update.
  View define_as_update(Var v, Var operand);
  /// Defines a concatenation, moving those of its parts that were not computed in place.
  void define_concat(const Equation& equation);

 private:
  // frame.cpp
  void settle(Var v, int position);
  bool is_stored_by_several(Var v) const;
  bool is_cheaper_than_memory(Var v) const;
  bool worth_deferring(Var v, int position) const;
  void write(const View& view, Var v);
  void evict(Var v);
  void move_to(const View& view, const Type& kept, Var v);
  bool worth_taking_over(Var operand);
  void evict_readers(int buffer);
  Vars live_readers(int buffer);
  Type compact_type(Var v) const;
  bool holds(const View& view, Var v) const;
  void write_results();

  /// A place for a value: result `index`; or if `concat` is a Var, part `index` of that; or with
  /// neither, a new buffer.
  struct Offer {
    View view;
    int index = -1;
    Var concat = -1;
  };

  /// Who asks for a destination.
  struct Request {
    ExprPtr content;          // about to be written there; null if a loop or a branch will fill it
    Var moving = -1;          // a value that will read the new place instead of what it reads now
    bool whole = false;       // it needs a buffer to itself
    bool transposed = false;  // on the way here
    int hops = 0;
  };

  // destinations.cpp
  std::optional<View> claim(const std::optional<Offer>& offer, const Request& request);
  std::optional<View> claim_destination(Var v, const Request& request);
  std::optional<Offer> find_destination(Var v, Request request);
  std::optional<Offer> offer_result(int slot, const Request& request);
  std::optional<Offer> offer_through(const Equation& user, Var v, Request request);
  std::optional<Offer> offer_part(const Equation& concat, Var v, const Request& request);
  bool keeps_carry_private(Var v) const;
  void place_results(Var v);

  struct Uses {
    int left = 0;                // operands and results not yet lowered
    std::vector<int> equations;  // their positions, without repeats
    std::vector<int> slots;      // which results it is
  };

  /// The memory of a concatenation that is not reached yet, and which parts were given theirs.
  struct Reservation {
    View view;
    std::vector<View> parts;
    Mask claimed;
  };

  Reservation reserve(const Equation& concat, const std::optional<View>& destination);
  Reservation& reservation(const Equation& concat, int hops);

  PlanBuilder& plan_;
  const Graph& graph_;
  std::vector<const Equation*> order_;
  std::vector<int> heavy_before_;  // for each position, how many reductions and loops precede it
  std::vector<Tensor> values_;
  std::vector<Uses> uses_;
  std::vector<View> destinations_;
  Mask claimed_, written_;  // for each result
  absl::flat_hash_map<int, Vars> readers_;
  absl::flat_hash_map<Var, Reservation> reservations_;
  absl::flat_hash_map<std::tuple<Var, int, DType>, ExprPtr> packed_;
  const Equation* current_ = nullptr;
  Vars taken_;  // operands that the current equation has already used up
};

/// Whether evaluating it again costs no more than loading it would.
bool is_cheap(const ExprPtr& x);

/// The output of a scatter or a loop that starts out as its input `v`, or -1.
Var updated_from(const Equation& equation, Var v);

}  // namespace weft::backends
