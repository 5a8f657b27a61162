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
  Frame(PlanBuilder& plan, const ir::Graph& graph, std::vector<View> destinations);

  PlanBuilder& plan() const { return plan_; }
  const Type& type(ir::Var v) const { return graph_.types[v]; }
  const Tensor& operator[](ir::Var v) const { return values_[v]; }

  /// Lowers the body, with `rule` defining the outputs of each equation.
  void run(const std::vector<Tensor>& arguments, absl::FunctionRef<void(const ir::Equation&)> rule);

  /// The equations that use `v`; nothing if it is also a result.
  std::optional<std::vector<const ir::Equation*>> only_users(ir::Var v) const;

  void define(ir::Var v, Tensor tensor);

  /// The value in memory, computing it if it is not there yet.
  const View& stored(ir::Var v);
  /// As `stored`, for a reader of a few elements: it is computed outside the loops that allow that.
  View indexable(ir::Var v);
  /// As `stored`, and in row-major order.
  View dense(ir::Var v);
  /// The value as a formula that is cheap enough to evaluate many times over.
  const ExprPtr& repeatable(ir::Var v);

  /// Defines `v` as memory that the caller will fill.
  View define_empty(ir::Var v);
  /// Defines `v` as memory that holds `operand` and that the caller will update.
  View define_as_update(ir::Var v, ir::Var operand);
  /// Defines a concatenation, moving those of its parts that were not computed in place.
  void define_concat(const ir::Equation& equation);

 private:
  // frame.cpp
  void settle(ir::Var v, int position);
  bool worth_deferring(ir::Var v, int position) const;
  void write(const View& view, ir::Var v);
  void evict(ir::Var v);
  void move_to(const View& view, const Type& kept, ir::Var v);
  bool worth_taking_over(ir::Var operand);
  void evict_readers(int buffer);
  ir::Vars live_readers(int buffer);
  Type compact_type(ir::Var v) const;
  bool holds(const View& view, ir::Var v) const;
  void write_results();

  /// A place for a value: result `index`; or if `concat` is a Var, part `index` of that; or with
  /// neither, a new buffer.
  struct Offer {
    View view;
    int index = -1;
    ir::Var concat = -1;
  };

  /// Who asks for a destination.
  struct Request {
    ExprPtr content;          // about to be written there; null if a loop or a branch will fill it
    ir::Var moving = -1;      // a value that will read the new place instead of what it reads now
    bool whole = false;       // it needs a buffer to itself
    bool transposed = false;  // on the way here
    int hops = 0;
  };

  // destinations.cpp
  std::optional<View> claim(const std::optional<Offer>& offer, const Request& request);
  std::optional<View> claim_destination(ir::Var v, const Request& request);
  std::optional<Offer> find_destination(ir::Var v, Request request);
  std::optional<Offer> offer_result(int slot, const Request& request);
  std::optional<Offer> offer_through(const ir::Equation& user, ir::Var v, Request request);
  std::optional<Offer> offer_part(const ir::Equation& concat, ir::Var v, const Request& request);
  bool keeps_carry_private(ir::Var v) const;
  void place_results(ir::Var v);

  struct Uses {
    int left = 0;                // operands and results not yet lowered
    std::vector<int> equations;  // their positions, without repeats
    std::vector<int> slots;      // which results it is
  };

  /// The memory of a concatenation that is not reached yet, and which parts were given theirs.
  struct Reservation {
    View view;
    std::vector<View> parts;
    ir::Mask claimed;
  };

  Reservation reserve(const ir::Equation& concat, const std::optional<View>& destination);
  Reservation& reservation(const ir::Equation& concat, int hops);

  PlanBuilder& plan_;
  const ir::Graph& graph_;
  std::vector<const ir::Equation*> order_;
  std::vector<int> heavy_before_;  // for each position, how many reductions and loops precede it
  std::vector<Tensor> values_;
  std::vector<Uses> uses_;
  std::vector<View> destinations_;
  ir::Mask claimed_, written_;  // for each result
  absl::flat_hash_map<int, ir::Vars> readers_;
  absl::flat_hash_map<ir::Var, Reservation> reservations_;
  const ir::Equation* current_ = nullptr;
  ir::Vars taken_;  // operands that the current equation has already used up
};

/// Whether evaluating it again costs no more than loading it would.
bool is_cheap(const ExprPtr& x);

/// The output of a scatter or a loop that starts out as its input `v`, or -1.
ir::Var updated_from(const ir::Equation& equation, ir::Var v);

}  // namespace weft::backends
