// A safetensors checkpoint: one file, or an index and its shards.
#include <weft/files.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ir/src/array/elements.h"
#include "ir/src/core/context.h"
#include "library/src/files/named.h"
#include "library/src/files/safetensors_file.h"
#include "library/src/files/safetensors_index.h"

namespace weft::library {

using namespace ir;

namespace {

class Checkpoint {
 public:
  /// Reads every header, so that a missing shard is found before any array is read.
  Checkpoint(const std::string& path, FileAccess access) {
    InputFile file(path, Format::kSafetensors);
    if (!is_safetensors_index(path, file)) {
      add("", SafetensorsFile(std::move(file), access));
      return;
    }
    const SafetensorsIndex index = read_safetensors_index(file);
    metadata_ = index.metadata;
    const std::filesystem::path folder = std::filesystem::path(path).parent_path();
    for (const auto& entry : index.shard_of) {
      const std::string& shard = entry.second;
      if (!files_.contains(shard)) {
        add(shard, concerning(subject(shard), [&] {
              return SafetensorsFile({folder / shard, Format::kSafetensors}, access);
            }));
      }
      if (const auto found = file_of_.find(entry.first);
          found == file_of_.end() || found->second != shard) {
        fail(subject(shard), " has no tensor ", excerpt(entry.first),
             ", though the index says so.\n  Take the index and the shards from the same save.");
      }
    }
  }

  std::vector<std::string> names() const { return keys_of(file_of_); }
  const Metadata& metadata() const { return metadata_; }

  Array operator()(const std::string& name, std::optional<DType> wanted) const {
    return concerning(excerpt(name), [&] {
      return on_default_device(files_.at(file_of_.at(name)).read(name, wanted));
    });
  }

 private:
  static std::string subject(const std::string& shard) { return "the shard " + excerpt(shard); }

  void add(const std::string& shard, SafetensorsFile file) {
    for (const std::string& name : file.names()) {
      const auto [entry, is_new] = file_of_.emplace(name, shard);
      if (is_new) continue;
      fail(excerpt(name), " is both in ", subject(entry->second), " and in ", subject(shard),
           ".\n  Take the index and the shards from the same save.");
    }
    metadata_.merge(file.metadata());
    files_.emplace(shard, std::move(file));
  }

  std::map<std::string, SafetensorsFile> files_;
  std::map<std::string, std::string> file_of_;
  Metadata metadata_;
};

}  // namespace
}  // namespace weft::library

namespace weft {

NamedArrays load_safetensors(const std::string& path, FileAccess access, Location where) {
  const ir::OpScope scope("load_safetensors", where);
  return ir::concerning(path, [&] {
    const library::Checkpoint checkpoint(path, access);
    return library::fetch_all(checkpoint.names(), checkpoint);
  });
}

detail::Leaves detail::load_safetensors(const std::string& path, const NamedLeaves& like,
                                        const NameOptions& options, FileAccess access,
                                        Location where) {
  const ir::OpScope scope("load_safetensors", where);
  return ir::concerning(path, [&] {
    const library::Checkpoint checkpoint(path, access);
    return library::match_names(like, checkpoint.names(), options, checkpoint);
  });
}

Metadata load_safetensors_metadata(const std::string& path, Location where) {
  const ir::OpScope scope("load_safetensors_metadata", where);
  return ir::concerning(path,
                        [&] { return library::Checkpoint(path, FileAccess::kCopy).metadata(); });
}

void detail::save_safetensors(const std::string& path, const NamedLeaves& tree,
                              const Metadata& metadata, Location where) {
  const ir::OpScope scope("save_safetensors", where);
  ir::concerning(path,
                 [&] { library::write_safetensors(path, library::by_name(tree, {}), metadata); });
}

}  // namespace weft
