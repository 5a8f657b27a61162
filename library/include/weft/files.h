// Arrays in files: NumPy's .npy and .npz, and safetensors.
//
// A loaded array has memory of its own, so nothing that happens to its file changes it. 8-bit
// floats load as bf16, or as the float dtype of a tree's leaf, with the same values.
//
// Saving is atomic and durable: once it returns the new file is on the disk, and if it throws or
// the process dies the old file is whole. A file that cannot be read is an Error that says why.
#pragma once

#include <weft/named.h>

#include <concepts>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace weft {

/// Reads versions 1 to 3, in C or Fortran order and either byte order.
WEFT_API Array load_npy(const std::string& path, Location where = Location::here());
/// Throws for bf16 and keys, which NumPy lacks.
WEFT_API void save_npy(const std::string& path, const Array& x, Location where = Location::here());

/// The arrays of numbers that `numpy.savez` or `numpy.savez_compressed` wrote. Refuses those that
/// expand to more than `max_bytes`: by default, more than both 1 GiB and 100 times the file's size.
WEFT_API NamedArrays load_npz(const std::string& path,
                              std::optional<std::int64_t> max_bytes = std::nullopt,
                              Location where = Location::here());

/// The entries that `load_npz` leaves out, such as strings, dates and Python objects, each with the
/// reason.
WEFT_API std::map<std::string, std::string> skipped_in_npz(const std::string& path,
                                                           Location where = Location::here());

using Metadata = std::map<std::string, std::string>;

enum class FileAccess : std::uint8_t {
  /// Arrays use the file's own pages, where its alignment allows. While they live, the file may be
  /// deleted, or saved over by weft, but must not be truncated or written in place.
  kMap,
  /// Arrays are read into memory of their own. The default.
  kCopy,
};

/// Every array in the file; or, if `path` is an index such as model.safetensors.index.json, in all
/// the shards that it lists.
WEFT_API NamedArrays load_safetensors(const std::string& path,
                                      FileAccess access = FileAccess::kCopy,
                                      Location where = Location::here());
/// Reads headers alone. For an index, gives its own metadata and its shards'.
WEFT_API Metadata load_safetensors_metadata(const std::string& path,
                                            Location where = Location::here());

namespace detail {
WEFT_API Leaves load_npz(const std::string& path, const NamedLeaves& like,
                         const NameOptions& options, std::optional<std::int64_t> max_bytes,
                         Location where);
WEFT_API Leaves load_safetensors(const std::string& path, const NamedLeaves& like,
                                 const NameOptions& options, FileAccess access, Location where);
WEFT_API void save_safetensors(const std::string& path, const NamedLeaves& tree,
                               const Metadata& metadata, Location where);
}  // namespace detail

/// As `tree::from_named` on the file's arrays, of which only those that `like` names are read.
template <class T>
T load_safetensors(const std::string& path, const T& like, const NameOptions& options = {},
                   FileAccess access = FileAccess::kCopy, Location where = Location::here()) {
  return tree::unflatten(
      like, detail::load_safetensors(path, detail::NamedLeaves(like), options, access, where));
}

/// The same for an .npz file. If a leaf needs an entry that is skipped, the error says why.
template <class T>
  requires(!std::convertible_to<T, std::optional<std::int64_t>>)
T load_npz(const std::string& path, const T& like, const NameOptions& options = {},
           std::optional<std::int64_t> max_bytes = std::nullopt,
           Location where = Location::here()) {
  return tree::unflatten(
      like, detail::load_npz(path, detail::NamedLeaves(like), options, max_bytes, where));
}

/// Saves the leaves of any tree, such as NamedArrays, under their names. Every dtype comes back.
template <class T>
void save_safetensors(const std::string& path, const T& tree, const Metadata& metadata = {},
                      Location where = Location::here()) {
  detail::save_safetensors(path, detail::NamedLeaves(tree), metadata, where);
}

}  // namespace weft
