#include "tests/fuzz/harness.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "ir/src/array/elements.h"
#include "ir/src/core/diagnostics.h"

namespace weft::fuzzing {

std::string as_file(std::string_view contents) {
  static const int kDescriptor = memfd_create("input", 0);
  if (ftruncate(kDescriptor, std::ssize(contents)) != 0 ||
      pwrite(kDescriptor, contents.data(), contents.size(), 0) != std::ssize(contents)) {
    std::abort();
  }
  return ir::cat("/proc/self/fd/", kDescriptor);
}

void check_elements(const Array& x) {
  for (const volatile std::byte& byte : ir::bytes_of(x)) {
    if (static_cast<int>(byte) > 1 && x.dtype() == boolean) std::abort();
  }
}

}  // namespace weft::fuzzing

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    weft::fuzzing::fuzz({data, size});
  } catch (const weft::Error& error) {
    // Bad input must be called that, not a fault in the library.
    if (std::string_view(error.what()).ends_with("please report it.")) {
      std::cerr << error.what() << '\n';
      std::abort();
    }
  }
  return 0;
}
