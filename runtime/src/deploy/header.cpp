#include "runtime/src/deploy/header.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/substitute.h>
#include <dlfcn.h>
#include <gnu/lib-names.h>

#include <algorithm>
#include <functional>
#include <set>

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/lists.h"

namespace weft::runtime {
namespace {

using absl::AsciiStrToUpper;
using backends::cpu::Standalone;

constexpr std::string_view kKeywords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t "
    "char32_t "
    "char8_t class co_await co_return co_yield compl concept const const_cast consteval constexpr "
    "constinit continue decltype default delete do double dynamic_cast else enum explicit export "
    "extern false float for friend goto if inline int linux long main mutable namespace new "
    "noexcept not not_eq nullptr operator or or_eq private protected public register "
    "reinterpret_cast requires restrict return short signed sizeof static static_assert "
    "static_cast "
    "std struct switch template this thread_local throw true try typedef typeid typename typeof "
    "union unix unsigned using virtual void volatile wchar_t while xor xor_eq ";

bool is_word_character(char c) { return absl::ascii_isalnum(c) || c == '_'; }

bool is_word(const std::string& name) {
  return !name.empty() && std::ranges::all_of(name, is_word_character);
}

/// With nothing in it that a compiler would take for the end of the string, or for a trigraph.
std::string literal(const std::string& text) {
  return '"' + absl::StrReplaceAll(absl::CEscape(text), {{"?", "\\?"}}) + '"';
}

/// For each array, its position, its size and its type.
std::string macros_for(const std::string& prefix, const std::vector<std::string>& names,
                       const ir::Types& types, const std::vector<std::string>& notes) {
  std::string text = ir::cat("#define ", prefix, "_COUNT ", names.size(), "\n");
  for (int i = 0; i < ir::count(names); ++i) {
    text += absl::Substitute("#define $0_$1 $2 /* $3: $4$5 */\n#define $0_BYTES_$1 $6\n", prefix,
                             AsciiStrToUpper(names[i]), i, names[i], ir::cat(types[i]), notes[i],
                             types[i].bytes());
  }
  return text;
}

constexpr const char* kHeader = R"(/* $0, exported by weft for $2. Link $0.o and libm. */
#ifndef $1_WEFT_H
#define $1_WEFT_H

/* Arrays are row-major, and aligned as their elements are. A bool is a byte, 0 or 1. A complex
   number is its two parts, and a key is a uint64_t. */
$3
$4
/* The scratch must be aligned to 64 bytes, and keeps nothing from one call to the next. */
#define $1_SCRATCH_BYTES $5

/* What each status stands for, from 0 on. */
#define $1_STATUS_COUNT $6
#define $1_STATUS_TEXTS {"success"$7}

#ifdef __cplusplus
extern "C" {
#endif

/* Returns 0, or the number of an assertion that failed, after which the outputs hold nothing of
   use. Calls may run at once if each has its own outputs and scratch. An output may be an input of
   its own size, which it then updates; but one that is updated in place, only the output that says
   so. Nothing else that is written may overlap. */
int $0(const void* const* inputs, void* const* outputs, void* scratch);
$8
#ifdef __cplusplus
}
#endif

#endif
)";

constexpr const char* kParallel = R"(
/* The same, on the caller's threads. parallel_for(context, count, task, argument) must call
   task(argument, i) once for each i below count, and return when all have. It is called from the
   calling thread alone, and count is at most $1_THREADS. */
#define $1_THREADS $2
int $0_parallel(const void* const* inputs, void* const* outputs, void* scratch,
                void (*parallel_for)(void* context, int count, void (*task)(void*, int),
                                     void* argument),
                void* context);
)";

}  // namespace

void check_function_name(const std::string& name) {
  if (!is_word(name) || !absl::ascii_isalpha(name[0])) {
    ir::fail(literal(name), " cannot name a C function.\n  Start with a letter, and go on with ",
             "letters, digits and underscores.");
  }
  // libm is always loaded, and its symbols include libc's.
  static void* const c_library = dlopen(LIBM_SO, RTLD_LAZY);
  const bool is_keyword = kKeywords.find(' ' + name + ' ') != std::string_view::npos;
  if (is_keyword || dlsym(c_library, name.c_str()) != nullptr) {
    ir::fail("\"", name, "\" is ", is_keyword ? "reserved in C or C++" : "a name in the C library",
             ".\n  Choose another, such as \"my_", name, "\".");
  }
}

std::vector<std::string> names_for(const char* kind, const std::vector<std::string>& given,
                                   const std::vector<std::string>& paths) {
  if (!given.empty() && given.size() != paths.size())
    ir::fail("the program has ", paths.size(), " ", kind, "s, but ", given.size(),
             " names for them.");
  std::vector<std::string> names;
  std::set<std::string> macros = {"COUNT"};
  const auto is_free = [&](const std::string& name) {
    const std::string upper = AsciiStrToUpper(name);
    return !macros.contains(upper) && !macros.contains("BYTES_" + upper);
  };
  for (std::string name : given.empty() ? paths : given) {
    if (given.empty()) {
      std::ranges::replace_if(name, std::not_fn(is_word_character), ' ');
      absl::RemoveExtraAsciiWhitespace(&name);
      std::ranges::replace(name, ' ', '_');
      while (!is_free(name)) name += ir::cat("_", names.size());
    } else if (!is_word(name) || !is_free(name)) {
      ir::fail(literal(name), " cannot name an ", kind,
               ".\n  Use letters, digits and underscores, ",
               "and no name twice, in capitals or not. \"count\" is taken.");
    }
    macros.insert({AsciiStrToUpper(name), "BYTES_" + AsciiStrToUpper(name)});
    names.push_back(name);
  }
  return names;
}

std::string header_text(const Standalone& program, const backends::cpu::Processor& processor,
                        int threads, const std::vector<std::string>& inputs,
                        const std::vector<std::string>& outputs) {
  const backends::cpu::Interface& interface = program.interface;
  const std::string upper = AsciiStrToUpper(interface.name);
  const std::vector<std::string> updates = ir::each(interface.updated, [&](int input) {
    return input < 0 ? "" : ", which updates the input " + inputs[input] + " in place";
  });
  std::string statuses;
  for (const std::string& text : program.assertions) statuses += ", \\\n  " + literal(text);
  return absl::Substitute(
      kHeader, interface.name, upper,
      ir::cat(processor.triple.substr(0, processor.triple.find('-')), " Linux on ", processor.cpu),
      macros_for(upper + "_INPUT", inputs, interface.inputs,
                 std::vector<std::string>(inputs.size())),
      macros_for(upper + "_OUTPUT", outputs, interface.outputs, updates), program.scratch_bytes,
      program.assertions.size() + 1, statuses,
      interface.is_parallel ? absl::Substitute(kParallel, interface.name, upper, threads) : "");
}

}  // namespace weft::runtime
