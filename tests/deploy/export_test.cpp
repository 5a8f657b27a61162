// Exported objects, as a C compiler sees them. The conformance cases check their values.
#include <weft/weft.h>

#include <cstdlib>
#include <string>

#include "tests/support/catch.h"
#include "tests/support/files.h"

namespace weft {
namespace {

struct Project : test::TemporaryDirectory {
  bool runs(const std::string& command) const {
    return std::system(("cd '" + *this / "" + "' && " + command).c_str()) == 0;
  }
  std::string output_of(const std::string& command) const {
    REQUIRE(runs(command + " > output"));
    return test::read_file(*this / "output");
  }
};

TEST_CASE("two exports link into one C99 or C++ program, and users' text stays text", "[deploy]") {
  const std::string hostile =
      "*/ \"\\ ?"
      "?/\n#error %s";
  const auto guarded = [&](const Array& x) {
    assert_that(x > 0, hostile);
    return sin(x.astype(f64));
  };
  const Project project;
  export_program(jit(guarded).compile(ones({1})), "first", project / "",
                 {.input_names = {"angle"}});
  export_program(jit([](const Array& x) { return sin(2 * x.astype(f64)); }).compile(ones({1})),
                 "second", project / "");
  project.write("main.c", R"(
    #include <stdio.h>
    #include "first.h"
    #include "second.h"
    static char scratch[FIRST_SCRATCH_BYTES + SECOND_SCRATCH_BYTES] __attribute__((aligned(64)));
    int main(void) {
      float x = 0.5f;
      double y = 0;
      const void* in[FIRST_INPUT_COUNT];
      void* out[1];
      const char* texts[FIRST_STATUS_COUNT] = FIRST_STATUS_TEXTS;
      in[FIRST_INPUT_ANGLE] = &x;
      out[0] = &y;
      if (first(in, out, scratch) == 0) printf("%.4f ", y);
      x = -0.5f;
      if (second(in, out, scratch) == 0) printf("%.4f ", y);
      fputs(texts[first(in, out, scratch)], stdout);
      return 0;
    })");
  for (const std::string compiler : {"cc -std=c99", "c++ -std=c++11 -x c++"}) {
    const std::string printed = project.output_of(
        compiler +
        " -Wall -Wextra -pedantic -Werror main.c -x none first.o second.o -lm && ./a.out");
    CHECK(printed.starts_with("0.4794 -0.8415 "));
    CHECK(printed.ends_with(hostile));
  }
  CHECK_THAT(test::read_file(project / "first.h"), WEFT_CONTAINS("angle: f32[1]"));
  CHECK(project.output_of("nm --extern-only --defined-only --format=just-symbols first.o") ==
        "first\n");
}

TEST_CASE("the caller's parallel-for gets the tasks, and changes no result", "[deploy]") {
  const Project project;
  const auto f = [](const Array& x) { return sum(tanh(matmul(x, x)), 0); };
  export_program(jit(f).compile(ones({256, 256})), "wide", project / "", {.threads = 4});
  project.write("main.cpp", R"(
    #include <cstdio>
    #include <thread>
    #include <vector>
    #include "wide.h"
    alignas(64) static char scratch[WIDE_SCRATCH_BYTES];
    void share(void* most, int count, void (*task)(void*, int), void* argument) {
      *static_cast<int*>(most) = std::max(*static_cast<int*>(most), count);
      std::vector<std::jthread> threads;
      for (int i = count - 1; i >= 0; --i) threads.emplace_back(task, argument, i);
    }
    int main() {
      std::vector<float> x(256 * 256), alone(256), shared(256);
      for (int i = 0; i < 256 * 256; ++i) x[i] = (i % 11 - 5) * 0.01f;
      const void* in = x.data();
      void *first = alone.data(), *second = shared.data();
      int most = 0;
      const int status = wide(&in, &first, scratch) + wide_parallel(&in, &second, scratch, share, &most);
      std::printf("%d %d %d", status, most, alone == shared && alone[1] != 0);
    })");
  CHECK(project.output_of("c++ -std=c++20 main.cpp wide.o && ./a.out") == "0 4 1");
}

#ifdef __x86_64__
TEST_CASE("with no choice of processor, the code runs on the oldest", "[deploy]") {
  const Project project;
  const Program program = jit([](const Array& x) {
                            return floor(exp(matmul(x, x))).astype(f16);
                          }).compile(ones({40, 40}));
  project.write("main.c", R"(
    #include "subject.h"
    static _Alignas(64) char x[SUBJECT_INPUT_BYTES_X], y[sizeof x], scratch[SUBJECT_SCRATCH_BYTES];
    int main(void) { return subject((const void*[]){x}, (void*[]){y}, scratch); })");
  const auto runs_on_oldest = [&](const std::string& cpu) {
    export_program(program, "subject", project / "", {.cpu = cpu, .input_names = {"x"}});
    return project.runs(
        "cc main.c subject.o -lm && ulimit -c 0 && qemu-x86_64 -cpu Opteron_G1 ./a.out 2> errors");
  };
  if (!project.runs("command -v qemu-x86_64 > found")) return;
  CHECK(runs_on_oldest(""));
  CHECK(!runs_on_oldest("x86-64-v3"));
}
#endif

TEST_CASE("what needs the library is refused at export, with its line", "[deploy]") {
  const Project project;
  const auto refusal = [&](const auto& f, const std::string& name = "subject") -> std::string {
    try {
      export_program(jit(f).compile(ones({2})), name, project / "");
    } catch (const Error& error) {
      return error.what();
    }
    return "none";
  };
  const int line = __LINE__ + 1;
  const auto calls_back = [](const Array& x) { return callback([](const Array&) {}, x), x; };
  CHECK_THAT(refusal(calls_back), WEFT_CONTAINS("export_test.cpp:" + std::to_string(line)) &&
                                      WEFT_CONTAINS("a callback"));
  CHECK_THAT(refusal([](const Array& x) { return print("{}", x), x; }), WEFT_CONTAINS("a print"));
  const auto negate = [](const Array& x) { return -x; };
  CHECK_THAT(refusal(negate, "two words"), WEFT_CONTAINS("cannot name a C function"));
  CHECK_THAT(refusal(negate, "sin"), WEFT_CONTAINS("C library"));
  CHECK(project.names().empty());
}

TEST_CASE("a program's assembly assembles as it is", "[deploy]") {
  const auto deep = [](Array x) {
    for (int i = 2; i < 40; ++i) x = sort(tanh(matmul(x, ones({x.shape(1), i}))));
    return x;
  };
  const Project project;
  project.write("program.s", jit(deep).compile(ones({64, 64})).assembly());
  CHECK(project.runs("cc -c program.s"));
}

}  // namespace
}  // namespace weft
