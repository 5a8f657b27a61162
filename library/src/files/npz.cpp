// An .npz file is a zip archive of .npy files. libzip reads the archive and checks each CRC.
#include <fcntl.h>
#include <weft/files.h>
#include <zip.h>

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/src/core/context.h"
#include "library/src/files/input_file.h"
#include "library/src/files/named.h"
#include "library/src/files/npy.h"

namespace weft::library {

using namespace ir;

namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Stream = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

constexpr std::string_view kSuffix = ".npy";
/// Deflate cannot do better: at best, two bits stand for a run of 258 bytes.
constexpr std::uint64_t kMaxDeflateRatio = 1032;

std::int64_t default_max_bytes(std::int64_t file_size) {
  return std::max(std::int64_t{1} << 30, 100 * file_size);
}

Archive open_archive(const InputFile& file) {
  runtime::Descriptor own(fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0));
  if (!own.is_open()) fail_with_errno("open it");
  int code = 0;
  Archive archive(zip_fdopen(own.get(), 0, &code), zip_discard);
  if (archive == nullptr) {
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    const std::string cause = zip_error_strerror(&error);
    zip_error_fini(&error);
    fail("this is truncated, or is not an .npz file (", cause, ").");
  }
  own.release();  // libzip has closed it
  return archive;
}

void check_member(const zip_stat_t& member) {
  if (member.encryption_method != ZIP_EM_NONE) fail("it is encrypted.");
  if (member.comp_method != ZIP_CM_STORE && member.comp_method != ZIP_CM_DEFLATE) {
    fail("it is compressed by method ", member.comp_method, "; weft reads only deflate.");
  }
  const std::uint64_t ratio = member.comp_method == ZIP_CM_STORE ? 1 : kMaxDeflateRatio;
  if (member.size / ratio > member.comp_size) {
    fail("it claims that ", member.comp_size, " bytes hold ", member.size, ".");
  }
}

/// The directory, checked as a whole before anything is expanded.
std::vector<zip_stat_t> list_members(zip_t* archive, std::uint64_t file_size) {
  std::vector<zip_stat_t> members(zip_get_num_entries(archive, 0));
  std::uint64_t stored = 0;
  for (std::size_t i = 0; i < members.size(); ++i) {
    zip_stat_t& member = members[i];
    if (zip_stat_index(archive, i, 0, &member) != 0 || member.name == nullptr) {
      fail("the archive is damaged (", zip_strerror(archive), ").");
    }
    concerning(excerpt(member.name), [&] { check_member(member); });
    if (member.comp_size > file_size - stored) fail("its members overlap, or run past its end.");
    stored += member.comp_size;
  }
  return members;
}

/// The expanded bytes of one member, in order.
class MemberStream {
 public:
  MemberStream(zip_t* archive, const zip_stat_t& member)
      : stream_(zip_fopen_index(archive, member.index, 0), zip_fclose),
        size_(static_cast<std::int64_t>(member.size)) {
    if (stream_ == nullptr) fail("it is damaged (", zip_strerror(archive), ").");
  }

  std::int64_t size() const { return size_; }

  void operator()(std::span<std::byte> out) const {
    while (!out.empty()) {
      const std::size_t count = read_some(out);
      if (count == 0) fail("it is shorter than the ", size_, " bytes that it claims.");
      out = out.subspan(count);
    }
  }

  /// Reaching the end is also what checks the CRC.
  void expect_end() const {
    std::byte beyond{};
    if (read_some({&beyond, 1}) != 0)
      fail("it is longer than the ", size_, " bytes that it claims.");
  }

 private:
  std::size_t read_some(std::span<std::byte> out) const {
    constexpr std::size_t kMaxRead = 1 << 30;  // zlib counts in 32 bits
    const zip_int64_t count = zip_fread(stream_.get(), out.data(), std::min(out.size(), kMaxRead));
    if (count < 0) fail("it is damaged (", zip_file_strerror(stream_.get()), ").");
    return count;
  }

  Stream stream_;
  std::int64_t size_;
};

bool is_npy(const zip_stat_t& member) { return std::string_view(member.name).ends_with(kSuffix); }

/// Some other kind of zip archive must not pass for one whose every entry was skipped.
void check_is_npz(const std::vector<zip_stat_t>& members) {
  if (members.empty() || std::ranges::any_of(members, is_npy)) return;
  const auto is_pickle = [](const zip_stat_t& member) {
    return std::string_view(member.name).ends_with(".pkl");
  };
  if (std::ranges::any_of(members, is_pickle)) {
    fail("this holds a Python pickle, as torch.save writes, which weft never reads.\n",
         "  In Python, save the arrays as safetensors.");
  }
  fail("this zip archive has no .npy file in it.");
}

class NpzFile {
 public:
  /// Reads each member's header, and nothing more.
  explicit NpzFile(const std::string& path)
      : file_(path, Format::kNpz), archive_(open_archive(file_)) {
    const std::vector<zip_stat_t> members = list_members(archive_.get(), file_.size());
    check_is_npz(members);
    for (const zip_stat_t& member : members) concerning(excerpt(member.name), [&] { add(member); });
  }

  std::vector<std::string> names() const { return keys_of(arrays_); }
  const std::map<std::string, std::string>& skipped() const { return skipped_; }

  void check_expansion(std::optional<std::int64_t> given) const {
    const std::int64_t max_bytes = given.value_or(default_max_bytes(file_.size()));
    if (max_bytes < 0) fail("max_bytes is ", max_bytes, ", but must not be negative.");
    auto left = static_cast<std::uint64_t>(max_bytes);
    for (const auto& [name, member] : arrays_) {
      if (member.size > left) {
        fail("its ", file_.size(), " bytes expand to more than ", max_bytes,
             ".\n  If you trust the file, pass a larger max_bytes.");
      }
      left -= member.size;
    }
  }

  Array operator()(const std::string& name, std::optional<DType> wanted) const {
    const zip_stat_t& member = arrays_.at(name);
    return concerning(excerpt(member.name), [&] {
      const MemberStream stream(archive_.get(), member);
      Array x = read_npy(stream.size(), stream, wanted);
      stream.expect_end();
      return x;
    });
  }

 private:
  void add(const zip_stat_t& member) {
    std::string name = member.name;
    std::optional<std::string> reason = "it is not an .npy file.";
    if (is_npy(member)) {
      name.resize(name.size() - kSuffix.size());
      const MemberStream stream(archive_.get(), member);
      reason = why_npy_is_unreadable(stream.size(), stream);
    }
    if (arrays_.contains(name) || skipped_.contains(name)) fail("two members have this name.");
    if (reason) {
      skipped_[name] = *reason;
    } else {
      arrays_[name] = member;
    }
  }

  InputFile file_;
  Archive archive_;
  std::map<std::string, zip_stat_t> arrays_;
  std::map<std::string, std::string> skipped_;
};

}  // namespace
}  // namespace weft::library

namespace weft {

NamedArrays load_npz(const std::string& path, std::optional<std::int64_t> max_bytes,
                     Location where) {
  const ir::OpScope scope("load_npz", where);
  return ir::concerning(path, [&] {
    const library::NpzFile file(path);
    file.check_expansion(max_bytes);
    return library::fetch_all(file.names(), file);
  });
}

detail::Leaves detail::load_npz(const std::string& path, const NamedLeaves& like,
                                const NameOptions& options, std::optional<std::int64_t> max_bytes,
                                Location where) {
  const ir::OpScope scope("load_npz", where);
  return ir::concerning(path, [&] {
    const library::NpzFile file(path);
    file.check_expansion(max_bytes);
    return library::match_names(like, file.names(), options, file, file.skipped());
  });
}

std::map<std::string, std::string> skipped_in_npz(const std::string& path, Location where) {
  const ir::OpScope scope("skipped_in_npz", where);
  return ir::concerning(path, [&] { return library::NpzFile(path).skipped(); });
}

}  // namespace weft
