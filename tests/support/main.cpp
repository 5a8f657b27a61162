#define CATCH_CONFIG_RUNNER
#include "ir/src/verify.h"
#include "tests/support/catch.h"

int main(int argc, char** argv) {
  weft::ir::verify_every_graph(true);
  return Catch::Session().run(argc, argv);
}
