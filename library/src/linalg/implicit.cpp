#include <weft/implicit.h>
#include <weft/linalg.h>

#include "ir/src/analysis/silence.h"
#include "library/src/linalg/matrices.h"
#include "transforms/src/batch/rules.h"
#include "transforms/src/jvp/rules.h"
#include "transforms/src/linearize/linearize.h"

namespace weft::detail {

using namespace ir;
using transforms::Purpose;

namespace {

/// Traces a user's function from the unknowns to arrays like them.
Traced trace_square(const char* what, const Types& types, const LeafMap& f) {
  for (const Type& type : types) {
    if (!is_inexact(type.dtype)) fail("the unknowns must be floats or complex, not ", type, ".");
  }
  return ir::trace(types, [&](const Arrays& x) {
    const Arrays y = [&] {
      const SiteOverride users_own;
      return each(adopting(f(x), types), settled);
    }();
    if (types_of(y) != types) {
      fail(what, " takes ", types, " to ", types_of(y), ".\n  It must keep the shapes and dtypes.");
    }
    return y;
  });
}

LeafMap calling(const Traced& f) {
  return [f](const Arrays& x) { return ir::bind({Op::kCall, {}, {f.graph}}, join(f.captures, x)); };
}

Mask only_the_last(std::size_t others, std::size_t last) {
  return join(Mask(others), Mask(last, true));
}

/// Complex unknowns count as two real ones each, as a function of them need not be analytic.
Array as_vector(const Arrays& leaves) {
  Arrays parts;
  for (const Array& x : leaves) {
    parts.push_back(ravel(real(x)));
    if (is_complex(x.dtype())) parts.push_back(ravel(imag(x)));
  }
  return concatenate(parts);
}

Arrays as_leaves(const Array& vector, const Types& types) {
  std::int64_t used = 0;
  return each(types, [&](const Type& type) {
    const auto next = [&] {
      used += type.size();
      const Array flat = slice_axis(vector, 0, used - type.size(), type.size());
      return convert(ir::reshape(flat, type.shape), real_part(type.dtype));
    };
    const Array first = next();
    return is_complex(type.dtype) ? complex(first, next()) : first;
  });
}

Arrays solve_densely(const LeafMap& g, const Arrays& y) {
  const Types types = types_of(y);
  const Array b = as_vector(y);
  const Traced column = ir::trace(
      {b.type()}, [&](const Arrays& x) { return Arrays{as_vector(g(as_leaves(x[0], types)))}; });
  auto in = each(column.captures, [](const Array& x) { return transforms::Lanes{x}; });
  in.push_back({eye(b.size(), b.dtype()), 0});
  const transforms::Batch batch{b.size()};
  const Array jacobian = batch.at(transforms::inline_batched(batch, column.graph, in)[0], 1);
  return as_leaves(linalg::solve(jacobian, b), types);
}

}  // namespace

Leaves solve_linear(const LeafMap& matvec, const Leaves& b, const LeafSolver& solve,
                    const LeafSolver& adjoint_solve, Location where) {
  const OpScope scope("custom_linear_solve", where);
  const Arrays sides = each(b, settled);
  const Types types = types_of(sides);
  const Traced forward = trace_square("matvec", types, matvec);
  const Traced backward = ir::trace(types, [&](const Arrays& cts) {
    const Arrays at = join(forward.captures, transforms::materialize(Arrays(b.size()), types));
    return transforms::Linearization(without_effects(forward.graph), at,
                                     only_the_last(forward.captures.size(), b.size()),
                                     Purpose::kTranspose)
        .pull_back(cts);
  });
  const auto solver = [&](const LeafSolver& given, const Traced& map) {
    return trace_square("a solver", types, [&](const Arrays& y) { return given(calling(map), y); });
  };
  // A solution that was discarded may be NaN, and a solver may divide by its right-hand side.
  const Traced inverse_adjoint = solver(adjoint_solve, backward);
  const Traced guarded = ir::trace(types, [&](const Arrays& cts) {
    const Array is_used = any(as_vector(cts));
    return each(calling(inverse_adjoint)(cts),
                [&](const Array& x) { return weft::where(is_used, x, 0); });
  });
  return linear_call({solver(solve, forward), guarded, forward, backward}, sides);
}

// f(p, x) stays zero, so dx solves (df/dx) dx = -(df/dp) dp.
Leaves find_root(const LeafMap& f, const Leaves& guess, const LeafSolver& solve,
                 const LeafSolver& tangent_solve, Location where) {
  const OpScope scope("custom_root", where);
  const Arrays start = each(guess, settled);
  const Types types = types_of(start);
  const Traced equation = trace_square("the function", types, f);
  const Traced solver = trace_square("the solver", types,
                                     [&](const Arrays& x) { return solve(calling(equation), x); });
  const auto fixed = [](const Array& x) { return stop_gradient(x); };
  Arrays root = calling({solver.graph, each(solver.captures, fixed)})(each(start, fixed));
  if (!is_tracing() || equation.captures.empty()) return root;

  const std::size_t num_parameters = equation.captures.size();
  const Traced rule = ir::trace(
      join(types_of(equation.captures), types, types_of(equation.captures)), [&](const Arrays& in) {
        const Arrays point = sublist(in, 0, num_parameters + types.size());
        const auto change = [&](const Arrays& tangents) {
          const transforms::Duals at{point, transforms::only_inexact(tangents)};
          return transforms::materialize(
              transforms::inline_jvp(without_effects(equation.graph), at, Purpose::kRun).tangents,
              types);
        };
        const Arrays drift = change(join(sublist(in, point.size()), Arrays(types.size())));
        const LeafMap along_x = [&](const Arrays& dx) {
          return change(join(Arrays(num_parameters), dx));
        };
        const Traced inverse = trace_square("the tangent solver", types, [&](const Arrays& y) {
          return tangent_solve ? tangent_solve(along_x, y) : solve_densely(along_x, y);
        });
        return each(calling(inverse)(drift), [](const Array& dx) { return -dx; });
      });
  const std::size_t first_root = rule.captures.size() + num_parameters;
  return with_tangents(
      join(rule.captures, equation.captures, root),
      [&](const Arrays& x) { return sublist(x, first_root); },
      [&](const Arrays& x, const Arrays& y, const Arrays& dx) {
        return inline_graph(*rule.graph, join(sublist(x, 0, first_root), y,
                                              sublist(dx, rule.captures.size(), first_root)));
      });
}

}  // namespace weft::detail
