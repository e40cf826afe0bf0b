#include "progress.h"

#include <doctest/doctest.h>
#include <pty.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "sandbox.h"

namespace weft::testing {
namespace {

using namespace std::chrono_literals;

/// What arrives at one end of a pipe or a terminal while a task runs until it has been reported, and after.
std::string shown(std::array<int, 2> ends, cli::Progress::Pace pace) {
  std::FILE* stream = fdopen(ends[1], "w");
  std::string text;
  const auto receive = [&] {
    std::array<char, 4096> bytes{};
    const ssize_t count = read(ends[0], bytes.data(), bytes.size());
    text.append(bytes.data(), std::max<ssize_t>(count, 0));
    return count > 0;
  };
  {
    const cli::Progress progress("compiling", stream, pace);
    codegen::PhaseListener::announce("fuse");
    for (bool is_open = pace.first < 1h; is_open && text.find("fuse") == std::string::npos;)
      is_open = receive();
  }
  std::fclose(stream);
  for (bool is_open = true; is_open;) is_open = receive();
  close(ends[0]);
  return text;
}

std::array<int, 2> open_pipe() {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  return ends;
}

TEST_CASE("a log gets plain lines about a slow task, and nothing about a quick one") {
  check_parts(shown(open_pipe(), {1ms, 20ms}), {"weft: compiling (", " s): fuse\n", "!\x1B", "!\r"});
  CHECK(shown(open_pipe(), {1h, 1h}).empty());
}

TEST_CASE("a terminal gets one line, which is erased") {
  std::array<int, 2> ends{};
  if (openpty(ends.data(), &ends[1], nullptr, nullptr, nullptr) != 0) {
    std::puts("skipped: progress on a terminal, because none can be opened");
    return;
  }
  setenv("TERM", "xterm", 1);
  const std::string text = shown(ends, {1ms, 20ms});
  check_parts(text, {"\r\x1B[Kweft: compiling (", "!\n"});
  CHECK(text.ends_with("fuse\r\x1B[K"));
}

}  // namespace
}  // namespace weft::testing
