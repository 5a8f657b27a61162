#include "backends/src/cuda/library.h"

#include <dlfcn.h>
#include <glob.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <vector>

#include "ir/src/core/diagnostics.h"

namespace weft::backends::cuda {
namespace {

/// The files that match a pattern under `root`, which is taken literally.
void add_matches(std::vector<std::string>& paths, const std::string& root,
                 const std::string& pattern) {
  std::string escaped;
  for (const char c : root) escaped += c == '/' ? std::string{c} : std::string{'\\', c};
  glob_t found{};
  if (root.starts_with('/') && glob((escaped + pattern).c_str(), GLOB_BRACE, nullptr, &found) == 0)
    paths.insert(paths.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
}

std::string setting(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

std::vector<std::string> places_of(std::span<const std::string> sonames) {
  std::vector<std::string> paths;
  for (const char* chosen : {"CUDA_HOME", "CUDA_PATH"}) {
    const std::string root = setting(chosen);
    for (const std::string& soname : sonames) {
      if (!root.empty())
        add_matches(paths, std::filesystem::absolute(root), "/{lib64,lib,*/lib}/" + soname);
    }
  }
  std::vector<std::string> pythons{setting("VIRTUAL_ENV"), setting("CONDA_PREFIX"),
                                   setting("HOME") + "/.local"};
  std::istringstream programs(setting("PATH"));
  for (std::string folder; std::getline(programs, folder, ':');) pythons.push_back(folder + "/..");
  for (const std::string& soname : sonames) {
    paths.push_back(soname);
    add_matches(paths, "/usr/local/cuda", "/lib64/" + soname);
    for (const std::string& root : pythons)
      add_matches(paths, root, "/lib/python3*/{site,dist}-packages/nvidia/*/lib/" + soname);
  }
  return paths;
}

Library::Library(std::span<const std::string> sonames, const char* advice) {
  const auto opens = [&](const std::string& path, int flags) {
    path_ = path;
    handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | flags);
    return handle_ != nullptr;
  };
  for (const std::string& soname : sonames) {
    if (opens(soname, RTLD_NOLOAD)) return;
  }
  std::string reasons;
  for (const std::string& path : places_of(sonames)) {
    if (opens(path, 0)) return;
    reasons += ir::cat(reasons.empty() ? "" : "; ", dlerror());
  }
  ir::fail("cannot load a library that the GPU needs (", reasons, ").\n  ", advice);
}

void* Library::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) {
    ir::fail(path_, " is too old: it has no ", name, ".\n  Install one for CUDA 12 or later.");
  }
  return address;
}

void Library::check(Status status, const char* call) const {
  if (status != 0) ir::fail(call, " failed with ", describe(status), ".");
}

}  // namespace weft::backends::cuda
