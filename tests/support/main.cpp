#define CATCH_CONFIG_RUNNER
#include <weft/settings.h>

#include <cstdlib>

#include "ir/src/core/verify.h"
#include "tests/support/catch.h"

int main(int argc, char** argv) {
  setenv("WEFT_CHECK_BOUNDS", "1", /*overwrite=*/1);
  weft::set_disk_cache(std::nullopt);
  weft::ir::verify_every_graph(true);
  return Catch::Session().run(argc, argv);
}
