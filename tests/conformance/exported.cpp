#include "exported.h"

#include <weft/deploy.h>

#include <cstdlib>
#include <regex>
#include <stdexcept>
#include <utility>

#include "stage.h"

namespace weft::conformance {

Exporter::Exporter(bool aarch64)
    : aarch64_(aarch64), compiler_(aarch64 ? "aarch64-linux-gnu-gcc" : "cc") {
  if (!shell(compiler_ + " -c '" WEFT_EXPORTED_MAIN "' -o main.o") ||
      (aarch64 && !shell("qemu-aarch64 --version > version"))) {
    throw Unavailable("it needs " + compiler_ + (aarch64 ? " and qemu-aarch64" : ""));
  }
}

bool Exporter::shell(const std::string& command) const {
  return std::system(("cd '" + folder_ / "" + "' && " + command).c_str()) == 0;
}

std::vector<Array> Exporter::run(const Program& program, const std::vector<Array>& inputs) const {
  export_program(
      program, "subject", folder_ / "",
      aarch64_ ? ExportOptions{.target = "aarch64-linux-gnu"} : ExportOptions{.cpu = "native"});
  const std::string header = test::read_file(folder_ / "subject.h");
  std::smatch scratch;
  std::regex_search(header, scratch, std::regex("SUBJECT_SCRATCH_BYTES ([0-9]+)"));
  const std::vector<Type> types = program.result_types();
  std::vector<std::uint64_t> numbers = {inputs.size(), types.size(), std::stoull(scratch[1])};
  for (const Array& x : inputs) numbers.push_back(x.type().bytes());
  for (const Type& type : types) numbers.push_back(type.bytes());
  std::string request(reinterpret_cast<const char*>(numbers.data()),
                      numbers.size() * sizeof numbers[0]);
  for (const Array& x : inputs) request += bytes_of(x);
  folder_.write("request", request);
  if (!shell(compiler_ + " main.o subject.o -lm -o subject && " +
             (aarch64_ ? "qemu-aarch64 -cpu cortex-a53 -L /usr/aarch64-linux-gnu " : "") +
             "./subject < request > reply")) {
    throw std::runtime_error("the exported program did not link, or failed");
  }
  const std::string reply = test::read_file(folder_ / "reply");
  std::vector<Array> results;
  results.reserve(types.size());
  const char* next = reply.data();
  for (const Type& type : types)
    results.push_back(Array::from_bytes(type, std::exchange(next, next + type.bytes())));
  return results;
}

std::string bytes_of(const Array& x) {
  std::string bytes(x.type().bytes(), '\0');
  call_into(jit([](const Array& same) { return same; }), {{x.dtype(), bytes.data(), x.size()}}, x);
  return bytes;
}

}  // namespace weft::conformance
