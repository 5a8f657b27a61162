#include <absl/strings/str_replace.h>
#include <weft/weft.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ir/src/array/elements.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/form.h"
#include "ir/src/core/limits.h"
#include "ir/src/text/attributes.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/files.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

using Doubles = std::vector<double>;

const CustomPrimitive& twice() {
  static const CustomPrimitive kTwice(
      {.name = "twice",
       .shape = [](const std::vector<Type>& inputs) { return inputs; },
       .kernel =
           [](std::span<const InputBuffer> in, std::span<const OutputBuffer> out) {
             std::ranges::transform(in[0].as<float>(), out[0].as<float>().begin(),
                                    [](float x) { return 2 * x; });
           },
       .jvp = [table = array({2.0F, 2.0F})](const CustomPrimitive&, const Arrays&, const Arrays&,
                                            const Arrays& dx) { return Arrays{table * dx[0]}; }});
  return kTwice;
}

const ir::Graph& graph_in(const Function& function) { return *ir::Traced::of(function).graph; }
Function round_trip(const Function& function) { return parse_function(to_text(function)); }
Function version1() { return load_function(fixture("version1.weft"), {twice()}); }

/// exp, with a rule that calls the function itself and gives three times the true derivative.
Array steep_exp(const Array& x) {
  const auto rule = [](const Array& a, const Array& da) {
    const Array y = steep_exp(a);
    return std::pair{y, 3 * y * da};
  };
  static const auto kFunction = custom_jvp([](const Array& a) { return exp(a); }, rule);
  return kFunction(x);
}

TEST_CASE("the stored text of version 1 computes what it always has", "[text]") {
  const BackendScope backend(GENERATE(Backend::kCompiled, Backend::kInterpreter));
  const std::vector<Doubles> wanted = {{2, 3},
                                       {3, 3, 3, 3, 1, 1, 1, 1, 2, 2, 2, 2},
                                       {1, 2, 0, 1, 2, 0},
                                       {14, 14},
                                       {6, 2, 2},
                                       {0.75, 0.5, 0},
                                       {16},
                                       {20.25},
                                       {6, 3, 2},
                                       {10000},
                                       {0.5},
                                       {6, 6, 6},
                                       {1, -3},
                                       {-0.25}};
  const char* stored = GENERATE("release1/program.weft", "version1.weft");
  const Arrays results = load_function(fixture(stored), {twice()})(0.25);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    CHECK(results[i].to_vector<double>() == wanted[i]);
  }
}

TEST_CASE("the stored text has every op and attribute", "[text]") {
  const Function function = version1();
  for (int i = 0; i < ir::kScalarOpCount; ++i) {
    INFO(info(static_cast<ir::ScalarOp>(i)).name);
    CHECK(!find_all(graph_in(function), static_cast<ir::ScalarOp>(i)).empty());
  }
  std::set<std::pair<std::size_t, std::string_view>> known, used;  // by the struct that they are in
  for (int i = 0; i < ir::kOpCount; ++i) {
    const auto op = static_cast<ir::Op>(i);
    const auto defaults = ir::attributes_of({op, ir::form_of(op).defaults});
    INFO(name(op));
    REQUIRE(!find_all(graph_in(function), op).empty());
    for (const ir::Equation* equation : find_all(graph_in(function), op)) {
      const auto given = ir::attributes_of(*equation);
      for (std::size_t k = 0; k < given.size(); ++k) {
        known.emplace(equation->attrs.index(), given[k].name);
        if (given[k].value != defaults[k].value)
          used.emplace(equation->attrs.index(), given[k].name);
      }
    }
  }
  for (const auto& attribute : known) {
    INFO(attribute.second);
    const std::set<std::string_view> never_stored = {"parallel", "ranks", "ordered"};
    CHECK((used.contains(attribute) || never_stored.contains(attribute.second)));
  }
  const std::string text = to_text(function);
  CHECK(to_text(parse_function(text, {twice()})) == text);
  CHECK_THAT(text, WEFT_CONTAINS("at \"model.cpp\":11 {backward role=steps size=1 offset=2 "));
}

TEST_CASE("text parses with any line ends and spacing, and a byte-order mark", "[text]") {
  const Function function =
      trace([](const Array& x) { return cumsum(steep_exp(x) + array({1.0F, 2.0F})); }, zeros({2}));
  const std::string text = to_string(function);
  const std::string respaced = GENERATE_REF(
      "\xef\xbb\xbf" + absl::StrReplaceAll(text, {{"\n", "\r\n"}}),
      absl::StrReplaceAll(text, {{"\n", " "}, {", ", ","}, {": ", ":"}, {" = ", "="}}),
      absl::StrReplaceAll(text, {{" ", "\t \n"}, {"[", " [ "}, {"=", " = "}, {"\n", " # note\n"}}));
  CHECK(graph_in(parse_function(respaced)).fingerprint == graph_in(function).fingerprint);
}

TEST_CASE("constants come back bit for bit", "[text]") {
  std::vector<std::uint64_t> patterns = {0x7ff0000000000001, 0xfff8000000000000, 0x7f800001ffc00000,
                                         0x8000000000000000, 0x0000000180000001, 0x7c017e00ff81ffc1,
                                         0x7ff0000000000000, 0xff8000007f800000, ~std::uint64_t{0}};
  for (std::uint64_t i = 1; i < 200; ++i) patterns.push_back(i * 0x9e3779b97f4a7c15);
  for (int i = 0; i < ir::kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    const Type type{dtype, {2, std::ssize(patterns) * 4 / ir::byte_width(dtype)}};
    Array x = Array::from_bytes(type, patterns.data());
    const Array y = meta::constants(round_trip(trace([&] { return x; }))).at(0);
    REQUIRE(y.type() == type);
    CHECK(std::ranges::equal(ir::bytes_of(y), ir::bytes_of(x)));
  }
  const Function scalars =
      trace([] { return Arrays{-0.0, NAN, full({}, 0.1, f64), zeros({0, 2})}; });
  CHECK(graph_in(round_trip(scalars)).fingerprint == graph_in(scalars).fingerprint);
}

TEST_CASE("a saved function keeps its custom rules, at every order", "[text]") {
  const TemporaryDirectory directory;
  save_function(directory / "f", trace(vmap(steep_exp), zeros({2})));
  const Function loaded = load_function(directory / "f");
  const auto total = [&](const Array& x) { return sum(loaded(x)[0]); };
  const auto slope = [&](const Array& x) { return sum(grad(total)(x)); };
  CHECK(close(grad(slope)(zeros({2})), full({2}, 9.0)));
  CHECK(close(vmap(total)(zeros({3, 2})), full({3}, 2.0)));
}

TEST_CASE("large captured arrays can be saved beside a function", "[text]") {
  const TemporaryDirectory directory;
  const Array large = arange(2000), small = arange(3);
  const Function f = trace([&](const Array& i) { return large[i] + small[i]; }, full({}, 0));
  save_function_and_weights(directory / "f", f);
  CHECK(directory.names() == std::vector<std::string>{"f", "f.safetensors"});
  CHECK(read_file(directory / "f").size() < 2000);
  CHECK(load_function(directory / "f")(full({}, 2))[0].item<int>() == 4);

  const std::string alone = directory.write("alone", read_file(directory / "f"));
  std::filesystem::remove(directory / "f.safetensors");
  CHECK_THROWS_WITH(load_function(alone), WEFT_CONTAINS("safetensors"));
}

TEST_CASE("a front end's ops are put down to its own lines", "[text]") {
  const auto mismatch = [] { return Arrays{zeros({2}) + zeros({3})}; };
  CHECK_THROWS_WITH(meta::attributed("plus", {"model.py", 12}, mismatch),
                    WEFT_CONTAINS("model.py:12") && WEFT_CONTAINS("plus"));
}

TEST_CASE("a saved function keeps its source lines", "[text]") {
  const int line = __LINE__ + 1;
  const Function function = round_trip(trace([](const Array& x) { return sin(x); }, 1.0));
  const Location where = meta::equations(function).at(0).where();
  CHECK(std::pair{std::string(where.file), where.line} == std::pair{std::string(__FILE__), line});
}

TEST_CASE("a fault in a saved function is still traced to its step and lane", "[text]") {
  const auto roots = vmap([](const Array& xs) {
    const auto step = [](const Array& c, const Array& x) { return std::pair{c + sqrt(x), none}; };
    return scan(step, 0.0, xs).first;
  });
  const Array xs = array({1.0F, 1.0F, 1.0F, 1.0F, 1.0F, -1.0F}, {2, 3});
  const BackendScope backend(Backend::kInterpreter);
  try {
    checked(round_trip(trace(roots, xs)))(xs);
    FAIL("there was no fault");
  } catch (const CheckError& error) {
    CHECK(error.fault().steps == Shape{2});
    CHECK(error.fault().lanes == Shape{1});
  }
}

TEST_CASE("primitives are found by name, and their rules' tables are stored", "[text]") {
  const auto f = [](const Array& x) {
    return jvp([](const Array& a) { return twice()({a})[0]; }, std::tuple{x}, std::tuple{x + 1});
  };
  const Array x = array({1.0F, 2.0F});
  const std::string text = to_text(trace(f, x));
  CHECK(close(parse_function(text, {twice()})(x), {2 * x, 2 * (x + 1)}, 0));
  CHECK_THROWS_WITH(parse_function(text), WEFT_CONTAINS("no primitive \"twice\""));

  const CustomPrimitive namesake({"twice", [](auto types) { return types; }, [](auto, auto) {}});
  CHECK_THROWS_WITH(parse_function(text, {twice(), namesake}), WEFT_CONTAINS("two primitives"));
  CHECK_THROWS_WITH(to_text(trace([&] { return namesake(twice()({x})); })),
                    WEFT_CONTAINS("two primitives"));
}

TEST_CASE("what text cannot hold is refused, and still prints", "[text]") {
  const Function calls_back = trace(
      [](const Array& x) {
        callback([](const Array&) {}, x);
        return x;
      },
      1.0);
  CHECK_THROWS_WITH(to_text(calls_back), WEFT_CONTAINS("C++ code"));
  CHECK_THROWS_WITH(parse_function(to_string(calls_back)), WEFT_CONTAINS("C++ code"));
  CHECK_THROWS_WITH(to_text(trace(checked([](const Array& x) { return log(x); }), 1.0)),
                    WEFT_CONTAINS("apply `checked` after loading"));
  trace(
      [](const Array& x) {
        const Function inner = trace([&] { return x + 1; });
        CHECK_THROWS_WITH(to_text(inner), WEFT_CONTAINS("captures a traced f32[]"));
        CHECK_THAT(to_string(inner), WEFT_CONTAINS("f32[] = traced"));
        return x;
      },
      zeros({}));
}

TEST_CASE("malformed text is refused with its line and column", "[text]") {
  const auto [text, message] = GENERATE(table<const char*, const char*>({
      {"", "line 1, column 1: expected \"weft\" and a version, but the text ends"},
      {"weft 2", "line 1, column 6: this is version 2"},
      {"weft 1\nfn @f() { return }", "the last of which is @main"},
      {"weft 1\r\nfn @main() {\r\n  return %x }",
       "line 3, column 11: the value \"x\" is not defined"},
      {"weft 1 fn @main(%x: f31[]) { return }", "column 21: expected a dtype, but found \"f31\""},
      {"weft 1 fn @main(%x: f32[-1]) { return }", "negative"},
      {"weft 1 fn @main(%x: f32[], %x: f32[]) { return }", "defined twice"},
      {"weft 1 fn @main(%x: f32[], %y: u8[] = [1]) { return }", "only the first parameters"},
      {"weft 1 fn @main(%x: u8[] = [256]) { return }", "a value of u8"},
      {"weft 1 fn @main(%x: f32[1000000000000] = [1]) { return }", "but 1 are listed"},
      {"weft 1 fn @main() { %x: f32[] = neg(%x) return }", "not defined before"},
      {"weft 1 fn @main() { () = call() @main return }", "not defined before"},
      {"weft 1 fn @main() { return } fn", "the end"},
  }));
  CHECK_THROWS_WITH(parse_function(text), WEFT_CONTAINS(message));
}

TEST_CASE("an ill-typed equation is refused at its place", "[text]") {
  const auto [equation, message] = GENERATE(table<std::string, const char*>({
      {"f32[] = fma(%x)", "no op \"fma\""},
      {"f32[] = neg(%x) fast", "no attribute \"fast\""},
      {"f64[] = neg(%x)", "column 13: neg: it gives [f32[]], not [f64[]]"},
      {"f32[] = add(%x)", "number of operands is 1"},
      {"f32[] = reshape(%x, %x)", "number of operands is 2"},
      {"f32[] = neg(%x) @same", "number of bodies is 1"},
      {"f32[] = opaque(%x) budget=1", "a budget cannot label"},
      {"f32[2] = iota() dtype=f32 size=2", "cannot count in f32"},
      {"f32[] = reduce(%v) op=sub axes=[0]", "add, mul, max or min"},
      {"f32[] = reduce(%v) op=add axes=[1]", "out of range"},
      {"f32[] = reduce(%v) op=add op=add", "given twice"},
      {"f32[3] = concat(%v) axis=4294967296", "an integer in range"},
      {"f32[3] = slice(%v)", "one entry for each axis"},
      {"f32[3] = slice(%v) starts=[1] sizes=[3] steps=[1]", "leaves axis 0"},
      {"f32[5] = slice(%v) starts=[0] sizes=[5] steps=[4611686018427387904]", "leaves axis 0"},
      {"f32[4] = gather(%v, %i) axes=[0] sizes=[4]", "does not fit"},
      {"f32[3] = gather(%v, %i) sizes=[3]", "number of indices"},
      {"f32[3] = scan(%v) length=3 parallel @same", "only lowering"},
      {"f32[4] = scan(%v) length=4 @same", "does not have 4 steps"},
      {"f32[] = scan(%x) num_consts=-1 num_carry=2 @same", "num_consts is -1"},
      {"f32[] = while(%x) num_consts=2 @same @same", "num_consts is 2"},
      {"f32[] = while(%x) @same @same", "the test's result"},
      {"f32[] = cond(%i, %v) @same", "the arguments"},
      {"f32[] = associative_scan(%x) @same", "out of range"},
      {"f32[] = collective() kind=sum axis=\"i\"", "number of operands"},
      {"f32[] = custom(%x) kind=jvp @same @same", "a rule's arguments"},
      {"f32[] = custom(%x) kind=vjp @same @same", "number of bodies"},
      {"f32[] = custom(%x) kind=batched in_axes=[3] @same @same", "out of range"},
      {"f32[] = custom(%x) kind=transpose level=-1 @same @same", "only inside reverse mode"},
      {"f32[] = custom(%x) kind=jvp level=1 @same @rule", "self of level 0 is not inside"},
      {"f32[] = custom(%x) kind=jvp @same @rule", "but its function takes"},
      {"f32[] = self(%x) results=[f32[]]", "not inside a custom rule"},
      {"f32[] = extension()", "not named"},
      {"f32[] = neg(%x) {lane_axes=[0] lane_offsets=[0]}", "a lane's axis"},
  }));
  const std::string text =
      "weft 1 fn @same(%x: f32[]) { return %x }\n"
      "fn @rule(%x: f32[], %dx: f32[]) { %y: f32[] = self(%x) results=[f32[]] return %y, %y }\n"
      "fn @main(%x: f32[], %v: f32[3], %i: i32[]) {\n"
      "%y: " +
      equation + "\nreturn %y }";
  CHECK_THROWS_WITH(parse_function(text), WEFT_CONTAINS("line 4, ") && WEFT_CONTAINS(message));
}

TEST_CASE("bodies that are shared are read once, and may nest only so deep", "[text]") {
  const auto nest = [](int depth) {
    std::string text = "weft 1 fn @0(%x: f32[]) { return %x }\n";
    for (int i = 1; i <= depth; ++i) {
      text +=
          ir::cat("fn @", i == depth ? "main" : ir::cat(i), "(%x: f32[]) { %y: f32[] = call(%x) @",
                  i - 1, " %z: f32[] = call(%y) @", i - 1, " return %z }\n");
    }
    return text;
  };
  const Function deep = parse_function(nest(100));  // 2^100 calls, were it unfolded
  const auto keep = [](const meta::Equation&, const Arrays&) { return std::nullopt; };
  CHECK(to_text(meta::rewrite(deep, keep)).size() < 20'000);
  CHECK(to_dot(deep).size() < 100'000);
  CHECK_THROWS_WITH(parse_function(nest(ir::kMaxBodyDepth + 1)), WEFT_CONTAINS("nested more than"));
}

TEST_CASE("a rewrite reaches every kind of body, and may capture arrays there", "[text]") {
  const Array offsets = array({1.0F, 2.0F});
  const auto program = [](const auto& f) {
    return [f](const Array& x) {
      const auto step = [&](const Array& c, const Array& y) { return std::pair{f(c) + y, c}; };
      const auto own = custom_jvp(
          f, [f](const Array& a, const Array& da) { return std::pair{f(a), f(a) * da}; });
      const Array looped = while_loop([](const Array& c) { return c < 9; },
                                      [&](const Array& c) { return c + f(c); }, x[0]);
      return scan(step, x[0], x).first + looped + sum(vmap(own)(x)) +
             cond(x[0] > 0, remat(f), [](const Array& a) { return a; }, x[1]);
    };
  };
  const auto before = program([](const Array& a) { return sin(a); });
  const auto after = program([&](const Array& a) { return cos(a) + sum(offsets); });
  const Array x = array({0.5F, 0.25F});
  const Function rewritten = meta::rewrite(
      trace(before, x), [&](const meta::Equation& e, const Arrays& in) -> std::optional<Arrays> {
        if (e.op() != "sin") return std::nullopt;
        return Arrays{cos(in[0]) + sum(offsets)};
      });
  const BackendScope backend(Backend::kInterpreter);
  CHECK(close(rewritten(x)[0], after(x)));
  CHECK(close(grad([&](const Array& a) { return rewritten(a)[0]; })(x), grad(after)(x)));

  const auto widen = [](const meta::Equation&, const Arrays& in) {
    return Arrays{in[0].astype(f64)};
  };
  CHECK_THROWS_WITH(meta::rewrite(trace([](const Array& a) { return -a; }, x), widen),
                    WEFT_CONTAINS("returns [f64[2]] for this neg"));
}

TEST_CASE("a rewrite inside a composite is not lost to the composite's kernel", "[text]") {
  const Array x = random::normal(random::key(0), {64, 2, 16});
  const Function f = trace([](const Array& a) { return attention(a, a, a); }, x);
  const auto replacing = [&](std::string_view op) {
    return meta::rewrite(f, [&](const meta::Equation& e, const Arrays& in) {
      return e.op() == op ? std::optional(Arrays{ones_like(in[0])}) : std::nullopt;
    });
  };
  CHECK(close(jit(replacing("exp"))(x)[0], broadcast_to(mean(x, 0, true), x.shape())));
  CHECK(to_string(replacing("sin")) == to_string(f));
}

TEST_CASE("a function is built op by op, and read back the same way", "[text]") {
  const Array gain = array({2.0F});
  const Function step = meta::build({{f32, {}}, {f32, {}}}, [&](const Arrays& in) {
    return meta::apply("add", {in[0], in[1] * gain[0]});
  });
  const Function fold = meta::build({{f32, {}}, {f32, {3}}}, [&](const Arrays& in) {
    return meta::apply("scan", in, "length=3 num_carry=1 reverse", {step});
  });
  CHECK(fold(1.0, array({1.0F, 2.0F, 3.0F}))[0].item<float>() == 13);

  const meta::Equation loop = meta::equations(fold).at(0);
  CHECK(loop.op() == "scan");
  CHECK(loop.inputs() == std::vector{0, 1, 2});
  CHECK(loop.outputs() == meta::results(fold));
  CHECK(loop.attribute("reverse") == "true");
  CHECK(loop.integers("num_consts") == Shape{1});
  CHECK(meta::equations(loop.bodies().at(0)).back().op() == "add");
  CHECK_THROWS_WITH(loop.attribute("size"), WEFT_CONTAINS("It has [length,"));
  CHECK_THROWS_WITH(meta::apply("cond", {}), WEFT_CONTAINS("number of operands"));
  CHECK_THROWS_WITH(meta::apply("add", {1.0, 1}), WEFT_CONTAINS("are f32 and i32"));
}

TEST_CASE("a drawing has a cluster for each body, and escapes its labels", "[text]") {
  CHECK_THAT(to_dot(version1()), WEFT_CONTAINS("subgraph cluster_f0") &&
                                     WEFT_CONTAINS("ltail=cluster_f0") &&
                                     WEFT_CONTAINS("main_p0 -> main_e1 [label=\"f32[3]\"]") &&
                                     WEFT_CONTAINS(R"(name=\"a \\\"label\\\"\")"));
}

}  // namespace
}  // namespace weft::test
