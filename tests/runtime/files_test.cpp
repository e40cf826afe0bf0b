#include "weft/runtime/files.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <thread>

#include "runtime/expect.h"
#include "support/temporary.h"
#include "weft/io.h"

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

TEST_CASE("a process that is killed while it saves leaves no file") {
  const TemporaryFolder folder;
  const int probe = open(folder.path().c_str(), O_TMPFILE | O_WRONLY, 0600);
  if (probe < 0) return fmt::print("skipped: the file system has no unnamed files\n");
  close(probe);
  folder.write("old.npy", "old");
  const Tensor small(u8, {16}), large(u8, {1 << 16});
  for (const std::function<void()>& save : std::vector<std::function<void()>>{
           [&] { save_npy(folder / "old.npy", large); }, [&] { save_npy(folder / "new.npy", large); },
           [&] {
             save_safetensors(folder / "m.index.json", {{"a", small}, {"b", large}}, {.max_shard_bytes = 16});
           }}) {
    const pid_t child = fork();
    if (child == 0) {
      // The system signals a write past this size.
      const rlimit limit{4096, 4096};
      setrlimit(RLIMIT_FSIZE, &limit);
      std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
      save();
      _exit(0);
    }
    int status = 0;
    REQUIRE(waitpid(child, &status, 0) == child);
    CHECK((WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
    CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 1);
    CHECK(files::read(folder / "old.npy") == "old");
  }
}

TEST_CASE("an output may not be an input under any name") {
  const TemporaryFolder folder;
  const std::vector<fs::path> inputs{folder / "absent", folder.write("input", "data"), "/dev/null"};
  fs::create_symlink("input", folder / "soft");
  fs::create_hard_link(folder / "input", folder / "hard");
  for (const char* name : {"input", "./input", "soft", "hard", "new/../input"})
    check_error("input: an output would replace this input",
                [&] { expect_not_an_input(folder / name, inputs); });
  for (const fs::path& other :
       {folder / "new", folder.write("copy", "data"), fs::path("/dev/null"), fs::path()})
    CHECK_NOTHROW(expect_not_an_input(other, inputs));
}

TEST_CASE("a file of a folder is replaced, and what its links led to is kept") {
  const TemporaryFolder folder, shared;
  fs::permissions(shared.write("blob", "old"), fs::perms::owner_read | fs::perms::owner_write);
  shared.write("other", "kept");
  fs::create_symlink(shared / "blob", folder / "file");
  fs::create_directory_symlink(shared.path(), folder / "inner");

  check_error("disk full", [&] {
    files::replace_in(folder.path(), "file", [](const fs::path&) { throw Error("disk full"); });
  });
  CHECK(files::read(folder / "file") == "old");
  CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 2);

  for (const char* name : {"file", "inner/blob", "new/file"}) {
    files::replace_in(folder.path(), name, "new");
    CHECK(files::read(folder / name) == "new");
  }
  CHECK(files::read(shared / "blob") == "old");
  CHECK(files::read(folder / "inner/other") == "kept");
  CHECK(fs::status(folder / "file").permissions() == fs::status(shared / "blob").permissions());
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
