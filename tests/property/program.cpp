// The families of programs. Each aims its ops and sizes at one part of lowering.
#include "tests/property/program.h"

#include <utility>

#include "ir/src/core/diagnostics.h"
#include "tests/property/statements.h"

namespace weft::test::property {
namespace {

const Statements& all_simple() {
  static const Statements statements = {
      elementwise, elementwise, elementwise, elementwise,  comparison,    conversion,
      view,        view,        shuffle,     read,         concatenation, read,
      update,      update,      reduction,   reduction,    ordering,      product,
      product,     draw,        dense_layer, normalization};
  return statements;
}

const Statements& all_nested() {
  static const Statements statements = {
      scanned,          scanned,     repeated_while,       branched,       mapped,
      mapped,           pulled_back, pushed_forward,       rematerialized, jitted,
      with_custom_rule, pulled_back, scanned_associatively};
  return statements;
}

Menu mixed(Choices& choices) {
  Statements nesting(choices.between(1, 3));
  for (Statement& statement : nesting) statement = choices.one_of(all_nested());
  return {.simple = all_simple(),
          .nested = all_nested(),
          .nestings = {nesting},
          .lengths = {0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 7, 8, 9, 16, 17, 33},
          .steps = {0, 1, 2, 2, 3, 3, 4, 5, 8, 9},
          .batches = {0, 1, 2, 2, 3, 3, 3, 4, 5, 9},
          .max_elements = 200,
          .max_repeats = 36,
          .max_statements = 6,
          .rounded_percent = 70};
}

Menu updates() {
  return {.simple = {update, update, update, update, read, read, shuffle, shuffle, shuffle, view,
                     elementwise, elementwise, concatenation, concatenation, reduction, product},
          .nested = {scanned, repeated_while, branched, branched},
          .nestings = {{},
                       {branched},
                       {scanned},
                       {scanned},
                       {repeated_while},
                       {scanned, branched},
                       {scanned, scanned},
                       {branched, scanned},
                       {repeated_while, branched},
                       {mapped, scanned, branched},
                       {mapped, repeated_while},
                       {pulled_back, scanned}},
          .lengths = {1, 2, 3, 4, 5, 6, 8, 9, 17, 40, 70},
          .steps = {1, 2, 3, 3, 4, 5},
          .batches = {1, 2, 3, 5},
          .max_elements = 300,
          .max_repeats = 40,
          .max_statements = 8,
          .rounded_percent = 25};
}

Menu recurrences() {
  return {.simple = {dense_layer, dense_layer, dense_layer, elementwise, elementwise, elementwise,
                     product, draw, read, update, shuffle, view, reduction, normalization},
          .nested = {branched, rematerialized, pulled_back},
          .nestings = {{scanned},
                       {scanned},
                       {pulled_back, scanned},
                       {pulled_back, scanned},
                       {pulled_back, scanned, rematerialized},
                       {pushed_forward, scanned},
                       {mapped, scanned},
                       {scanned, scanned}},
          .lengths = {1, 2, 3, 5, 8, 9, 12, 17},
          .steps = {8, 9, 13, 16, 31, 67, 130, 515, 521, 700},
          .batches = {2, 3},
          .max_elements = 160,
          .max_repeats = 700,
          .max_statements = 7,
          .rounded_percent = 90};
}

Menu batched_loops() {
  return {.simple = ir::join(all_simple(), Statements(6, dense_layer)),
          .nested = {branched, repeated_while, rematerialized},
          .nestings = {{mapped, scanned},
                       {mapped, repeated_while},
                       {mapped, scanned, branched},
                       {scanned, mapped},
                       {mapped, mapped, scanned},
                       {mapped, pulled_back, scanned},
                       {pulled_back, mapped, scanned},
                       {pulled_back, mapped, scanned},
                       {pulled_back, scanned, mapped}},
          .lengths = {1, 3, 4, 8, 16, 17, 24, 33},
          .steps = {3, 8, 11, 24},
          .batches = {2, 7, 16, 23, 37, 64, 67},
          .max_elements = 300,
          .max_repeats = 1200,
          .max_statements = 6,
          .rounded_percent = 85};
}

Menu layers() {
  return {.simple = {dense_layer, dense_layer, dense_layer, normalization, normalization,
                     normalization, self_attention, elementwise, elementwise, elementwise,
                     reduction, reduction, product, view, draw, read, concatenation},
          .nested = {rematerialized, scanned_associatively},
          .nestings = {{mapped},
                       {mapped, mapped},
                       {pulled_back},
                       {pulled_back, mapped},
                       {pulled_back, mapped},
                       {mapped, pulled_back},
                       {pushed_forward, mapped},
                       {pulled_back, mapped, rematerialized}},
          .lengths = {1, 4, 7, 8, 16, 19, 32, 48, 65},
          .steps = {2, 3},
          .batches = {2, 5, 8, 33, 64, 101, 256},
          .max_elements = 1100,
          .max_repeats = 256,
          .max_statements = 6,
          .rounded_percent = 100};
}

Menu science() {
  return {.simple = {factorisation, factorisation, spectrum, special_function, rearrangement,
                     elementwise, elementwise, view, product, update, reduction},
          .nested = {branched, rematerialized},
          .nestings = {{},
                       {mapped},
                       {pushed_forward},
                       {pulled_back, scanned},
                       {mapped, pulled_back},
                       {pulled_back, mapped},
                       {mapped, repeated_while},
                       {pulled_back, pulled_back}},
          .lengths = {1, 2, 3, 5, 8, 9, 12},
          .steps = {2, 9},
          .batches = {2, 5, 19},
          .max_elements = 150,
          .max_repeats = 40,
          .max_statements = 4,
          .rounded_percent = 100};
}

Menu large() {
  return {.simple = ir::join(all_simple(), Statements(4, product)),
          .nested = {branched, scanned_associatively},
          .nestings = {{}, {}, {}, {pulled_back}, {scanned}},
          .lengths = {1, 3, 16, 50, 64, 97, 128, 200, 257, 400, 1031, 4100},
          .steps = {2},
          .batches = {2},
          .max_elements = 170'000,
          .max_repeats = 2,
          .max_statements = 5,
          .rounded_percent = 55};
}

Menu menu_of(Family family, Choices& choices) {
  switch (family) {
    case Family::kMixed: return mixed(choices);
    case Family::kUpdates: return updates();
    case Family::kRecurrences: return recurrences();
    case Family::kBatchedLoops: return batched_loops();
    case Family::kLayers: return layers();
    case Family::kScience: return science();
    case Family::kLarge: return large();
  }
  ir::unreachable("family");
}

/// A rare meeting of a few kinds of statement is likelier in a program that has no others. And only
/// long bodies reach the limits on formulas, fusion and regions.
Menu varied(Menu menu, Choices& choices) {
  if (choices.percent(60)) {
    Statements few(choices.between(2, 5));
    for (Statement& statement : few) statement = choices.one_of(menu.simple);
    menu.simple = few;
  }
  if (choices.percent(25)) menu.lengths = {choices.one_of(menu.lengths)};
  if (choices.percent(12)) menu.max_statements *= 4;
  return menu;
}

Theme any_theme(const Recipe& recipe, const Menu& menu, Choices& choices) {
  const std::vector<DType> exact = {i32, i32, i32, i64,     i64, i8,   u8,  i16,
                                    u16, u32, u64, boolean, f16, bf16, c64, c128};
  const DType rounded = choices.percent(70) ? f64 : f32;
  const DType main = choices.percent(menu.rounded_percent) ? rounded : choices.one_of(exact);
  const DType other = choices.one_of(ir::join(exact, std::vector{rounded, DType::kPhiloxKey}));
  Shape lengths(3);
  for (std::int64_t& length : lengths) length = choices.one_of(menu.lengths);
  return {recipe, menu, rounded, {main, main, main, main, main, other}, lengths};
}

}  // namespace

RandomProgram generate(const Recipe& recipe) {
  Choices choices(recipe.seed);
  const Menu menu = varied(menu_of(recipe.family, choices), choices);
  Theme theme = any_theme(recipe, menu, choices);
  const std::uint64_t seed = choices.seed();
  const Scope root(theme, seed, choices.one_of(menu.nestings));
  const ir::Traced traced = ir::trace({}, [&](const Arrays&) {
    Scope scope = root.run({});
    return ir::each(scope.results(), [&](const Array& x) {
      return scope.unless_cut([&](Scope&) { return Arrays{x}; })[0];
    });
  });
  return {traced.graph, traced.captures, theme.rounded, std::move(theme.statements)};
}

}  // namespace weft::test::property
