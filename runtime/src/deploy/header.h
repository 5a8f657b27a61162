#pragma once

// The C header of an exported program.

#include <string>
#include <vector>

#include "backends/src/cpu/standalone.h"

namespace weft::runtime {

/// Throws unless a C or C++ program could call a function of that name.
void check_function_name(const std::string& name);

/// The names that were given, which it checks, or else those that `paths` suggest.
std::vector<std::string> names_for(const char* kind, const std::vector<std::string>& given,
                                   const std::vector<std::string>& paths);

std::string header_text(const backends::cpu::Standalone& program,
                        const backends::cpu::Processor& processor, int threads,
                        const std::vector<std::string>& inputs,
                        const std::vector<std::string>& outputs);

}  // namespace weft::runtime
