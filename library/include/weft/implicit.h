// Derivatives through a solver, by the implicit function theorem.
//
// They come from the equation that was solved, with respect to whatever its function captures. The
// solver is never differentiated, and none of its steps is saved. Unknowns may be any tree.
#pragma once

#include <weft/tree.h>

#include <functional>

namespace weft {
namespace detail {

using LeafMap = std::function<Leaves(const Leaves&)>;
using LeafSolver = std::function<Leaves(const LeafMap&, const Leaves&)>;

WEFT_API Leaves solve_linear(const LeafMap& matvec, const Leaves& b, const LeafSolver& solve,
                             const LeafSolver& adjoint_solve, Location where);
/// An empty `tangent_solve` stands for the dense one.
WEFT_API Leaves find_root(const LeafMap& f, const Leaves& guess, const LeafSolver& solve,
                          const LeafSolver& tangent_solve, Location where);

/// Turns functions of a tree into functions of its leaves.
template <class X>
struct OverLeaves {
  const X& like;
  Location where;

  Leaves leaves(const X& x) const {
    Leaves found;
    Leaves unused;
    Structure structure;
    Structure wanted;
    flatten(x, found, &structure);
    flatten(like, unused, &wanted);
    check_same_structure(wanted, structure, where);
    return found;
  }
  X tree(const Leaves& leaves) const { return tree::unflatten(like, leaves, where); }

  LeafMap map(const auto& f) const {
    return [this, &f](const Leaves& x) { return leaves(f(tree(x))); };
  }
  LeafSolver solver(const auto& solve) const {
    return [this, &solve](const LeafMap& f, const Leaves& x) {
      const std::function<X(const X&)> of_trees = [&](const X& y) { return tree(f(leaves(y))); };
      return leaves(solve(of_trees, tree(x)));
    };
  }
};

}  // namespace detail

/// `solve(matvec, b)`, which must be the x for which the linear function matvec(x) is `b`. Reverse
/// mode calls `adjoint_solve` likewise, with the adjoint of `matvec`. One solver serves as both if
/// the map is Hermitian, or if it knows the map only by the function that it is given.
template <class Matvec, class B, class Solve, class AdjointSolve>
[[nodiscard(WEFT_KEEP_RESULT)]] detail::AsTree<B> custom_linear_solve(
    const Matvec& matvec, const B& b, const Solve& solve, const AdjointSolve& adjoint_solve,
    Location where = Location::here()) {
  const detail::AsTree<B> given = detail::as_tree(b);
  const detail::OverLeaves<detail::AsTree<B>> over{given, where};
  return over.tree(detail::solve_linear(over.map(matvec), tree::leaves(given), over.solver(solve),
                                        over.solver(adjoint_solve), where));
}

/// `solve(f, guess)`, which must be an x for which f(x) is zero. A derivative builds the Jacobian
/// of `f` there, and factorises it.
template <class F, class X, class Solve>
[[nodiscard(WEFT_KEEP_RESULT)]] detail::AsTree<X> custom_root(const F& f, const X& guess,
                                                              const Solve& solve,
                                                              Location where = Location::here()) {
  const detail::AsTree<X> given = detail::as_tree(guess);
  const detail::OverLeaves<detail::AsTree<X>> over{given, where};
  return over.tree(
      detail::find_root(over.map(f), tree::leaves(given), over.solver(solve), {}, where));
}

/// The same, for a Jacobian that is too large for that. `tangent_solve(g, y)` must be the x for
/// which the linear function g(x) is `y`. Reverse mode transposes it, so an iterative one goes
/// through `custom_linear_solve`.
template <class F, class X, class Solve, class TangentSolve>
[[nodiscard(WEFT_KEEP_RESULT)]] detail::AsTree<X> custom_root(const F& f, const X& guess,
                                                              const Solve& solve,
                                                              const TangentSolve& tangent_solve,
                                                              Location where = Location::here()) {
  const detail::AsTree<X> given = detail::as_tree(guess);
  const detail::OverLeaves<detail::AsTree<X>> over{given, where};
  return over.tree(detail::find_root(over.map(f), tree::leaves(given), over.solver(solve),
                                     over.solver(tangent_solve), where));
}

}  // namespace weft
