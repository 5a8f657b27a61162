// Compiling functions, and choosing what runs them.
#pragma once

#include <weft/detail/flat_call.h>
#include <weft/function.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace weft {

namespace runtime {
struct Compilation;
class TraceCache;
}  // namespace runtime

enum class Backend : std::uint8_t {
  kCompiled,     ///< Native code, for the CPU or for the GPU that has the arguments. The default.
  kInterpreter,  ///< Slow and plain: the reference that the others are tested against.
};

/// While it lives, this thread's jitted functions and eager ops default to the given back end.
class WEFT_API BackendScope {
 public:
  explicit BackendScope(Backend backend);
  BackendScope(const BackendScope&) = delete;
  BackendScope& operator=(const BackendScope&) = delete;
  ~BackendScope();

 private:
  Backend saved_;
};

/// These apply to a call from outside any trace. Inside one, the outermost jit decides.
struct JitOptions {
  /// If not given, the default of the calling thread at each call.
  std::optional<Backend> backend = std::nullopt;
  /// Positions of arguments whose memory results of the same type may take over, paired in order.
  /// Such an array throws if it is used after the call, unless a second handle shared its data.
  std::vector<int> donate = {};
  /// On a GPU, lets large f32 products round their factors to TF32, which has 10 bits of mantissa.
  bool tf32 = false;
};

/// A function compiled for one set of argument types. The texts are made when they are asked for,
/// and are for people to read: their form may change. The interpreter has only the traced IR.
class WEFT_API Program {
 public:
  explicit Program(std::shared_ptr<const runtime::Compilation> compilation)
      : compilation_(std::move(compilation)) {}

  /// Runs it, and never traces or compiles. Takes trees whose leaves, in order, have the
  /// `argument_types`, or are numbers. Returns the result's leaves.
  template <class... Rest>
  [[nodiscard(WEFT_KEEP_RESULT)]] std::vector<Array> operator()(detail::LocatedLeaves first,
                                                                const Rest&... rest) const {
    (detail::flatten(detail::as_tree(rest), first.leaves), ...);
    return call(first.leaves, first.where);
  }
  std::vector<Array> operator()() const { return call({}, {}); }

  std::vector<Type> argument_types() const;
  std::vector<Type> result_types() const;

  /// Where it runs: where the arguments that it was compiled for are.
  Device device() const;
  /// Working memory for one call, arguments and results aside. The interpreter plans none: 0.
  std::int64_t scratch_bytes() const;

  /// The IR as it was traced, with every transform applied.
  std::string traced_ir() const;
  /// The IR that is lowered: simplified, without calls, its loops tiled and split.
  std::string optimized_ir(Location where = Location::here()) const;
  /// The loops and kernels, with their source lines and the bytes they move; scratch memory; and
  /// any array that is copied in each trip of a loop.
  std::string plan(Location where = Location::here()) const;
  /// The generated code, after LLVM's optimisations. Kernels are numbered as in the plan.
  std::string llvm_ir(Location where = Location::here()) const;
  std::string assembly(Location where = Location::here()) const;
  /// For a GPU, the kernels as CUDA C++. Its `assembly` is PTX, and it has no `llvm_ir`.
  std::string cuda_source(Location where = Location::here()) const;

 private:
  friend struct runtime::Compilation;
  std::vector<Array> call(const detail::Leaves& leaves, Location where) const;

  std::shared_ptr<const runtime::Compilation> compilation_;
};

/// Forgets every trace and all compiled code, and returns idle memory to the system. The disk cache
/// keeps its files, but this process reads no more of them until it calls set_disk_cache.
WEFT_API void clear_caches();

namespace detail {

/// Its address stands for the type.
template <class T>
inline char type_tag = 0;

/// A TreeCall without its type.
struct JitCall {
  template <class Call>
  explicit JitCall(Call& call)
      : flat(call),
        cpp_type(&type_tag<Call>),
        copy_result([](const FlatCall& traced) -> std::shared_ptr<const void> {
          return std::make_shared<const typename Call::Result>(
              static_cast<const Call&>(traced).traced_result());
        }) {}

  FlatCall& flat;
  const void* cpp_type;
  std::shared_ptr<const void> (*copy_result)(const FlatCall& traced);
};

/// The part of a Jitted that does not depend on its function's type.
class WEFT_API JitCore {
 public:
  JitCore(JitOptions options, Location where);

  /// Fills `call.flat.results`, and returns a result of the function to rebuild around them.
  std::shared_ptr<const void> run(const JitCall& call) const;
  Program compile(const JitCall& call) const;

 private:
  JitOptions options_;
  Location where_;
  std::shared_ptr<runtime::TraceCache> traces_;
};

}  // namespace detail

/// What `jit` returns. Copies share the function and its traces; any thread may call any of them.
template <class F>
class [[nodiscard("jit returns a function: call that")]] Jitted {
 public:
  Jitted(F f, JitOptions options, Location where)
      : f_(std::make_shared<F>(std::move(f))), core_(std::move(options), where) {}

  template <class... Args>
  [[nodiscard(WEFT_KEEP_RESULT)]] auto operator()(const Args&... args) const {
    return run(detail::as_tree(args)...);
  }
  template <class... Args>
    requires detail::ReturnsNone<F, Args...>
  auto operator()(const Args&... args) const {
    return run(detail::as_tree(args)...);
  }

  /// Traces and compiles for arguments like these, so that a later call does neither.
  template <class... Args>
  Program compile(const Args&... args) const {
    return [this](const auto&... trees) {
      detail::TreeCall call(*f_, trees...);
      return core_.compile(detail::JitCall(call));
    }(detail::as_tree(args)...);
  }

 private:
  auto run(const auto&... trees) const {
    detail::TreeCall call(*f_, trees...);
    const std::shared_ptr<const void> like = core_.run(detail::JitCall(call));
    const Array* next = call.results.data();
    using Result = typename decltype(call)::Result;
    return detail::rebuild(*static_cast<const Result*>(like.get()), next);
  }

  std::shared_ptr<F> f_;
  detail::JitCore core_;
};

/// `f`, compiled. It is traced once for each combination of tree structure, array types and Static
/// values in its arguments, and again when an Array variable that it read has been assigned or
/// destroyed. Any other C++ value that it captures is a constant of the trace.
/// Code is shared by all jitted functions that trace to the same program.
template <class F>
Jitted<F> jit(F f, JitOptions options = {}, Location where = Location::here()) {
  return {std::move(f), std::move(options), where};
}

}  // namespace weft
