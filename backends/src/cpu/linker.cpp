// The only file that includes ORC, whose headers are slow to compile.
#include "backends/src/cpu/linker.h"

#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ExecutorProcessControl.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/Support/MemoryBuffer.h>

#include <mutex>
#include <utility>

#include "backends/src/cpu/headroom.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/limits.h"

namespace weft::backends::cpu {
namespace {

namespace orc = llvm::orc;

/// A file is copied, parsed and mapped.
constexpr std::int64_t kBytesForAnyLink = 4 << 20;
constexpr std::int64_t kBytesForEachByte = 16;

/// One session serves every program. Each program is a library of its own, so that it can be
/// removed alone, and sees only the runtime's library.
class Linker {
 public:
  Linker()
      : session_(value_of(orc::SelfExecutorProcessControl::Create(
            nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))),
        layer_(session_),
        runtime_(session_.createBareJITDylib("runtime")) {
    // A failed lookup names only the entry point; the cause is reported here.
    session_.setErrorReporter([this](llvm::Error error) { cause_ = toString(std::move(error)); });
    orc::SymbolMap symbols;
    for (const auto& [name, address] : runtime_symbols()) {
      symbols[session_.intern(name)] = {orc::ExecutorAddr(address), llvm::JITSymbolFlags::Exported};
    }
    check(runtime_.define(orc::absoluteSymbols(std::move(symbols))));
  }

  orc::JITDylib& add_library() {
    const std::lock_guard lock(mutex_);
    orc::JITDylib& library = session_.createBareJITDylib(ir::cat("program", libraries_made_++));
    library.addToLinkOrder(runtime_);
    return library;
  }

  Entry load(orc::JITDylib& library, const std::vector<std::string>& files) {
    const std::lock_guard lock(mutex_);
    for (const std::string& file : files) {
      check(layer_.add(library, llvm::MemoryBuffer::getMemBufferCopy(file)));
    }
    return value_of(session_.lookup({&library}, kEntrySymbol)).getAddress().toPtr<Entry>();
  }

  void remove_library(orc::JITDylib& library) {
    const std::lock_guard lock(mutex_);
    // At worst the pages stay mapped, which is no reason to throw from a destructor.
    llvm::consumeError(session_.removeJITDylib(library));
  }

 private:
  void check(llvm::Error error) {
    if (!error) return;
    ir::fail("cannot load generated code: ", toString(std::move(error)), " ",
             std::exchange(cause_, {}),
             "\n  If this process may not map executable memory, use Backend::kInterpreter.");
  }

  template <class T>
  T value_of(llvm::Expected<T> result) {
    check(result.takeError());
    return std::move(*result);
  }

  // With ORC's in-place dispatcher one thread can end up doing another's linking. Linking is short
  // next to compiling, so it is simply done by one thread at a time.
  std::mutex mutex_;
  std::string cause_;
  std::int64_t libraries_made_ = 0;
  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer layer_;
  orc::JITDylib& runtime_;
};

/// Never destroyed: a program with static storage may be freed after it would have been.
Linker& linker() {
  static Linker& instance = *new Linker;
  return instance;
}

}  // namespace

LinkedCode link(const std::vector<std::string>& files) {
  std::int64_t bytes = kBytesForAnyLink;
  for (const std::string& file : files) bytes += kBytesForEachByte * std::ssize(file);
  LinkedCode code;
  ir::on_deep_stack([&] {
    const Headroom room(bytes);
    const std::shared_ptr<orc::JITDylib> library(
        &linker().add_library(), [](orc::JITDylib* unused) { linker().remove_library(*unused); });
    code = {linker().load(*library, files), library};
  });
  return code;
}

}  // namespace weft::backends::cpu
