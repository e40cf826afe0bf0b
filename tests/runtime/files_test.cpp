#include "weft/runtime/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "runtime/expect.h"
#include "support/temporary.h"

using namespace weft;
using namespace weft::testing;
namespace fs = std::filesystem;

TEST_CASE("a file is replaced only on commit, and keeps its permissions") {
  const TemporaryFolder folder;
  const fs::path path = folder.write("file", "old");
  fs::permissions(path, fs::perms::owner_all);
  files::AtomicWriter(path).write("abandoned");
  CHECK(files::read(path) == "old");
  files::write(path, "new");
  CHECK(files::read(path) == "new");
  CHECK(fs::status(path).permissions() == fs::perms::owner_all);
  CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 1);
}

TEST_CASE("a link is followed, whether or not its target exists") {
  const TemporaryFolder folder;
  fs::create_symlink("target", folder / "link");
  for (const char* text : {"first", "second"}) {
    files::write(folder / "link", text);
    CHECK(fs::is_symlink(folder / "link"));
    CHECK(files::read(folder / "target") == text);
  }
}

TEST_CASE("a pipe is written and read directly") {
  const TemporaryFolder folder;
  REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
  const std::string text(100'000, 'x');
  const std::jthread writer([&] { files::write(folder / "pipe", text); });
  CHECK((files::read(folder / "pipe") == text));
  CHECK(fs::is_fifo(folder / "pipe"));
}

TEST_CASE("a descriptor that is redirected to a file is appended to") {
  const TemporaryFolder folder;
  const int descriptor = open(folder.write("log", "before ").c_str(), O_WRONLY);
  files::write(fmt::format("/dev/fd/{}", descriptor), "after");
  close(descriptor);
  CHECK(files::read(folder / "log") == "before after");
}

TEST_CASE("file errors name the path and the reason") {
  const TemporaryFolder folder;
  fs::create_symlink("loop", folder / "loop");
  check_error("absent: No such file", [&] { files::read(folder / "absent"); });
  check_error("Is a directory", [&] { files::read(folder.path()); });
  check_error("absent/file: No such file", [&] { files::write(folder / "absent/file", ""); });
  check_error("Is a directory", [&] { files::write(folder.path(), ""); });
  check_error("loop: Too many levels", [&] { files::write(folder / "loop", ""); });
  check_error("/dev/full: No space left", [] { files::write("/dev/full", "text"); });
}
