#include <zip.h>

#include <deque>

#include "weft/media.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"
#include "weft/runtime/npy.h"

namespace weft::media {
namespace {

using Archive = std::unique_ptr<zip_t, void (*)(zip_t*)>;
using Source = std::unique_ptr<zip_source_t, void (*)(zip_source_t*)>;

constexpr std::string_view suffix = ".npy";

/// The archive holds a reference of its own to the source.
Archive open_archive(const Source& source, int flags) {
  if (!source) throw std::bad_alloc();
  zip_error_t error;
  zip_error_init(&error);
  Archive archive(zip_open_from_source(source.get(), flags, &error), zip_discard);
  const std::string reason = zip_error_strerror(&error);
  const bool is_malformed = zip_error_code_zip(&error) == ZIP_ER_NOZIP;
  zip_error_fini(&error);
  if (is_malformed) fail("this is not a zip archive, as an .npz file is, or it is truncated");
  if (!archive) fail("{}", reason);
  zip_source_keep(source.get());
  return archive;
}

/// The members by the names of their arrays.
std::map<std::string, zip_stat_t> members_of(zip_t* archive) {
  std::map<std::string, zip_stat_t> members;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive, 0); ++index) {
    zip_stat_t member;
    if (zip_stat_index(archive, index, 0, &member) != 0) fail("{}", zip_strerror(archive));
    std::string_view name = member.name;
    // An archive that was packed by hand has its folders too, and on macOS a shadow of each file.
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
    if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
    if (!members.emplace(name, member).second) fail("there are two arrays named {:?}", name);
  }
  return members;
}

Tensor read_member(zip_t* archive, const zip_stat_t& member) {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(archive, member.index, 0),
                                                               zip_fclose);
  if (!file) fail("{}", zip_strerror(archive));
  const auto read = [&](std::span<std::byte> bytes) {
    const zip_int64_t count = zip_fread(file.get(), bytes.data(), bytes.size());
    if (count < 0) fail("{}", zip_file_strerror(file.get()));
    return count;
  };
  const Tensor tensor = npy::read(member.size, [&](std::span<std::byte> bytes) {
    while (!bytes.empty()) {
      const zip_int64_t count = read(bytes);
      if (count == 0) fail("it is shorter than the archive states");
      bytes = bytes.subspan(count);
    }
  });
  // Reading past the end compares the checksum.
  if (std::byte more{}; read({&more, 1}) != 0) fail("it is longer than the archive states");
  return tensor;
}

TensorMap read_archive(const std::filesystem::path& path, const LoadNpzOptions& options) {
  if (std::error_code absent; std::filesystem::file_size(path, absent) == 0) fail("the file is empty");
  const Archive archive =
      open_archive(Source(zip_source_file_create(path.c_str(), 0, 0, nullptr), zip_source_free), ZIP_RDONLY);
  std::map<std::string, zip_stat_t> members = members_of(archive.get());
  for (const std::string& name : options.names)
    if (!members.contains(name))
      fail("there is no array {:?}; there are: {}", name, fmt::join(std::views::keys(members), ", "));
  const std::set<std::string> wanted(options.names.begin(), options.names.end());
  if (!wanted.empty())
    std::erase_if(members, [&](const auto& member) { return !wanted.contains(member.first); });

  uint64_t room = options.max_bytes;
  for (const auto& [name, member] : members) {
    if (member.size > room) fail("the arrays take more than max_bytes, which is {}", options.max_bytes);
    room -= member.size;
  }
  TensorMap tensors;
  for (const auto& [name, member] : members) try {
      tensors[name] = read_member(archive.get(), member);
    } catch (const Error& error) {
      fail("the array {:?}: {}", name, error.what());
    }
  return tensors;
}

/// Writes the archive into `memory`.
void write_archive(const Source& memory, const TensorMap& tensors, bool compress) {
  Archive archive = open_archive(memory, ZIP_TRUNCATE);
  std::deque<std::pair<std::string, Tensor>> contents;  // libzip reads them when it closes the archive
  for (const auto& [name, tensor] : tensors) {
    if (name.size() + suffix.size() > UINT16_MAX || name.find('\0') != std::string::npos)
      fail("a zip archive cannot hold the name {:?}", name.substr(0, 100));
    auto& [header, host] = contents.emplace_back(npy::header(tensor.type()), tensor.to("cpu"));
    const zip_buffer_fragment_t parts[] = {{reinterpret_cast<uint8_t*>(header.data()), header.size()},
                                           {reinterpret_cast<uint8_t*>(host.raw()), host.bytes()}};
    Source source(zip_source_buffer_fragment(archive.get(), parts, 2, 0), zip_source_free);
    const zip_int64_t index = source ? zip_file_add(archive.get(), (name + std::string(suffix)).c_str(),
                                                    source.get(), ZIP_FL_ENC_UTF_8)
                                     : -1;
    if (index < 0) fail("the array {:?}: {}", name, zip_strerror(archive.get()));
    zip_source_keep(source.get());
    // A fixed date, 1 January 1980, makes the same tensors give the same bytes.
    if (zip_set_file_compression(archive.get(), index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                 compress ? 6 : 0) != 0 ||
        zip_file_set_dostime(archive.get(), index, 0, 0x21, 0) != 0)
      fail("{}", zip_strerror(archive.get()));
  }
  if (zip_close(archive.get()) != 0) fail("{}", zip_strerror(archive.get()));
  std::ignore = archive.release();
}

}  // namespace

TensorMap load_npz(const std::filesystem::path& path, const LoadNpzOptions& options) try {
  return read_archive(path, options);
} catch (const Error& error) {
  fail("{}: {}", path.string(), error.what());
}

void save_npz(const std::filesystem::path& path, const TensorMap& tensors, const SaveNpzOptions& options) {
  // libzip writes nothing for an archive without members, which is only the record that ends one.
  if (tensors.empty()) return files::write(path, "PK\5\6" + std::string(18, '\0'));
  const Source memory(zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  try {
    write_archive(memory, tensors, options.compress);
  } catch (const Error& error) {
    fail("cannot write {}: {}", path.string(), error.what());
  }
  files::AtomicWriter file(path);
  std::vector<std::byte> piece(1 << 20);
  for (zip_int64_t count = zip_source_open(memory.get()) == 0 ? 1 : -1; count != 0;) {
    if (count > 0) count = zip_source_read(memory.get(), piece.data(), piece.size());
    if (count < 0)
      fail("cannot write {}: {}", path.string(), zip_error_strerror(zip_source_error(memory.get())));
    file.write(std::span(piece).first(count));
  }
  file.commit();
}

}  // namespace weft::media
