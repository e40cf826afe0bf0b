#include "weft/progress.h"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <pty.h>
#include <unistd.h>

#include "support/temporary.h"
#include "weft/runtime/files.h"

using namespace weft;

namespace {

/// Runs a bar to its end with stderr sent to `descriptor`, which it closes.
void run_bar(int descriptor) {
  const int original = dup(STDERR_FILENO);
  dup2(descriptor, STDERR_FILENO);
  {
    ProgressBar bar("work", 100);
    for (int i = 0; i < 100; ++i) bar.advance();
  }
  dup2(original, STDERR_FILENO);
  close(original);
  close(descriptor);
}

}  // namespace

TEST_CASE("the line shows the bar, the figures, the speed and the time left") {
  ProgressBar bar("epoch 1", 400);
  CHECK(bar.line(25, 0) == "epoch 1 [       ]   0/400");
  bar.advance(100);
  bar.set("loss", 2);
  bar.set("loss", 0.31);
  CHECK(bar.line(62, 25) == "epoch 1 [==        ] 100/400  loss 0.3100  4.0 it/s  1:15 left");
  CHECK(bar.line(56, 2000) == "epoch 1 100/400  loss 0.3100  20.0 s/it  1:40:00 left");
  for (int columns = 0; columns < 120; ++columns) CHECK(std::ssize(bar.line(columns, 1)) <= columns);
  CHECK(ProgressBar("größe", 0).line(3, 0) == "gr");
}

TEST_CASE("on a terminal the bar fits the width and clears itself") {
  int master = -1, terminal = -1;
  const winsize size{.ws_row = 24, .ws_col = 21};
  REQUIRE(openpty(&master, &terminal, nullptr, nullptr, &size) == 0);
  setenv("TERM", "xterm", 1);
  run_bar(terminal);
  std::string text;
  for (char byte = 0; read(master, &byte, 1) == 1;) text += byte;
  close(master);
  CHECK(text.starts_with("\rwork [     ]   0/100\x1b[K"));
  CHECK(text.ends_with("\r\x1b[K"));
}

TEST_CASE("elsewhere the bar is quiet") {
  const testing::TemporaryFolder folder;
  run_bar(open(folder.write("log", "").c_str(), O_WRONLY));
  CHECK(files::read(folder / "log").empty());
}
