#include "weft/runtime/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <utility>

#include "base/descriptors.h"
#include "base/memory.h"
#include "weft/io.h"
#include "weft/runtime/fail.h"

namespace weft::files {
namespace {

namespace fs = std::filesystem;

std::atomic<unsigned> hidden_names = 0;

[[noreturn]] void fail_to(std::string_view action, const fs::path& path) {
  const std::string reason = system_reason();
  fail("cannot {} {}: {}", action, path.string(), reason);
}

/// The name that a rename must replace to change what `path` shows, which need not exist yet. It is empty if
/// there is none: for a pipe, a device, or a link to an open descriptor, as /dev/stdout is.
fs::path replaceable_name(fs::path path) {
  std::error_code error;
  const fs::file_type type = fs::status(path, error).type();
  if (type != fs::file_type::regular && type != fs::file_type::not_found) return {};
  while (fs::is_symlink(path, error)) {
    if (fs::canonical(path.parent_path(), error).string().starts_with("/proc/")) return {};
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path;
}

/// Makes a rename survive a power cut, on the file systems that can.
void sync_folder(const fs::path& folder) {
  const int descriptor = open((folder / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

std::string link_to(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

/// A new file in the folder that the system removes with its last descriptor, or -1 where there is no such
/// thing.
int open_unnamed(const fs::path& folder) {
  const int descriptor = open((folder / ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor < 0 || access(link_to(descriptor).c_str(), F_OK) == 0) return descriptor;
  close(descriptor);  // without /proc it could never get a name
  return -1;
}

/// The first hidden name beside `destination` for which `create` succeeds. On failure it is empty, with
/// `errno` set.
fs::path hidden_name(const fs::path& destination, const auto& create) {
  do {
    fs::path name = destination.parent_path() / fmt::format(".weft-{}-{}.tmp", getpid(), hidden_names++);
    if (create(name)) return name;
  } while (errno == EEXIST);
  return {};
}

/// Turns a link to a folder into a folder of links to what that holds.
void detach(const fs::path& link) {
  const fs::path shared = fs::canonical(link);
  fs::remove(link);
  fs::create_directory(link);
  for (const fs::path& each : fs::directory_iterator(shared))
    fs::create_symlink(each, link / each.filename());
}

}  // namespace

std::string read(const fs::path& path) {
  return parse(path, [](const Reader& file) { return file.read(0, file.size()); });
}

// Delegating makes the destructor run if this throws.
Reader::Reader(const fs::path& path) : Reader() {
  descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat status;
  if (descriptor_ < 0 || fstat(descriptor_, &status) != 0) fail_to("read", path);
  size_ = status.st_size;
  if (S_ISREG(status.st_mode) && size_ > 0) return;  // the files of /proc claim to be empty

  char block[1 << 14];
  while (const ssize_t count = ::read(descriptor_, block, sizeof block)) {
    if (count < 0 && errno != EINTR) fail_to("read", path);
    if (count > 0) contents_.append(block, count);
  }
  size_ = contents_.size();
  close(std::exchange(descriptor_, -1));
}

Reader::~Reader() {
  if (descriptor_ >= 0) close(descriptor_);
}

void Reader::expect(uint64_t offset, uint64_t count) const {
  if (offset > size_ || count > size_ - offset)
    fail("the file is truncated: expected {} bytes at offset {}, but it ends at {}", count, offset, size_);
}

void Reader::read(uint64_t offset, std::span<std::byte> bytes) const {
  expect(offset, bytes.size());
  if (descriptor_ < 0) {
    contents_.copy(reinterpret_cast<char*>(bytes.data()), bytes.size(), offset);
    return;
  }
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = pread(descriptor_, bytes.data() + done, bytes.size() - done, offset + done);
    if (count == 0) fail("the file shrank while it was read");
    if (count < 0 && errno != EINTR) fail("cannot read the file: {}", system_reason());
    if (count > 0) done += count;
  }
}

std::string Reader::read(uint64_t offset, uint64_t count) const {
  expect(offset, count);
  std::string text(count, '\0');
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

std::shared_ptr<std::byte> Reader::copy() const {
  std::shared_ptr<std::byte> bytes = allocate(size_);
  read(0, {bytes.get(), size_});
  return bytes;
}

std::shared_ptr<std::byte> Reader::map() const {
  if (descriptor_ < 0) return copy();
  void* start = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor_, 0);
  if (start == MAP_FAILED) fail("cannot map the file: {}; load a copy instead", system_reason());
  return {static_cast<std::byte*>(start), [size = size_](std::byte* mapped) { munmap(mapped, size); }};
}

AtomicWriter::AtomicWriter(fs::path path) : path_(std::move(path)), destination_(replaceable_name(path_)) {
  if (destination_.empty()) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  } else if (descriptor_ = open_unnamed(destination_.parent_path()); descriptor_ < 0) {
    temporary_ = hidden_name(destination_, [&](const fs::path& name) {
      descriptor_ = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
      return descriptor_ >= 0;
    });
  }
  if (descriptor_ < 0) fail_to("write", path_);
  if (struct stat old; stat(destination_.c_str(), &old) == 0) fchmod(descriptor_, old.st_mode & 0777);
}

AtomicWriter::~AtomicWriter() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicWriter::write(std::span<const std::byte> bytes) {
  if (!write_all(descriptor_, bytes)) fail_to("write", path_);
}

void AtomicWriter::flush() {
  if (!destination_.empty() && fsync(descriptor_) != 0) fail_to("write", path_);
}

// A link cannot replace a file, so then it takes a hidden name for the moment until the rename.
void AtomicWriter::give_name() {
  const std::string source = link_to(descriptor_);
  const auto link_as = [&](const fs::path& name) {
    return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  };
  if (link_as(destination_)) return;
  if (errno == EEXIST) temporary_ = hidden_name(destination_, link_as);
  if (temporary_.empty()) fail_to("write", path_);
}

void AtomicWriter::commit() {
  flush();
  if (!destination_.empty() && temporary_.empty()) give_name();
  if (close(std::exchange(descriptor_, -1)) != 0) fail_to("write", path_);
  if (!temporary_.empty() && ::rename(temporary_.c_str(), destination_.c_str()) != 0) fail_to("write", path_);
  temporary_.clear();
  if (!destination_.empty()) sync_folder(destination_.parent_path());
}

void write(const fs::path& path, std::string_view text) {
  AtomicWriter file(path);
  file.write(text);
  file.commit();
}

void replace_in(const fs::path& folder, const fs::path& name,
                const std::function<void(const fs::path&)>& write) try {
  fs::path parent = folder;
  for (const fs::path& part : name.parent_path()) {
    parent /= part;
    if (fs::is_symlink(parent)) detach(parent);
  }
  std::error_code ignored;  // writing reports it
  fs::create_directories(parent, ignored);
  const fs::path path = folder / name;
  if (!fs::is_symlink(path, ignored)) return write(path);

  const fs::path fresh = hidden_name(path, [](const fs::path& unused) {
    const int descriptor = open(unused.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return descriptor >= 0 && close(descriptor) == 0;
  });
  if (fresh.empty()) fail_to("write", path);
  try {
    if (fs::exists(path)) fs::permissions(fresh, fs::status(path).permissions());
    write(fresh);
    fs::rename(fresh, path);
  } catch (...) {
    fs::remove(fresh, ignored);
    throw;
  }
  sync_folder(parent);
} catch (const fs::filesystem_error& error) {
  fail("cannot write {}: {}", (folder / name).string(), error.code().message());
}

void replace_in(const fs::path& folder, const fs::path& name, std::string_view text) {
  replace_in(folder, name, [&](const fs::path& path) { write(path, text); });
}

}  // namespace weft::files

void weft::expect_not_an_input(const std::filesystem::path& output,
                               const std::vector<std::filesystem::path>& inputs) {
  namespace fs = std::filesystem;
  std::error_code absent;
  // A folder on the way may be made before the write, as in "new/../input".
  const fs::path target = fs::exists(output, absent) ? output : fs::weakly_canonical(output, absent);
  if (!fs::is_regular_file(target, absent)) return;
  for (const fs::path& input : inputs)
    if (fs::equivalent(target, input, absent))
      fail("{}: an output would replace this input; write the output elsewhere", input.string());
}
