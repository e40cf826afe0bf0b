// The framing and the fields of event files. tools/check-clients has TensorBoard itself read them.

#include "weft/tensorboard.h"

#include <doctest/doctest.h>

#include <thread>

#include "runtime/expect.h"
#include "support/temporary.h"
#include "weft/runtime/files.h"

using namespace weft;
using namespace weft::testing;
using namespace std::string_literals;

namespace {

/// Each event without its first field, which is the time.
std::vector<std::string> events_of(const SummaryWriter& writer) {
  const std::string file = files::read(writer.path());
  std::vector<std::string> events;
  for (uint64_t at = 0, length = 0; at < file.size(); at += 16 + length) {
    std::memcpy(&length, &file[at], sizeof length);
    REQUIRE(at + 16 + length <= file.size());
    events.push_back(file.substr(at + 12 + 9, length - 9));
  }
  return events;
}

}  // namespace

TEST_CASE("events are in the file at once, as TensorFlow's messages") {
  const TemporaryFolder folder;
  const SummaryWriter writer(folder / "runs/a", {.purge_step = 5});
  writer.add_scalar("é", 1.5, 300);
  CHECK(events_of(writer) == std::vector{"\x10\0\x1a\rbrain.Event:2"s, "\x10\5\x3a\2\x08\1"s,
                                         "\x10\5\x3a\2\x08\1"s,
                                         "\x10\xac\2\x2a\x0b\x0a\x09\x0a\2é\x15\0\0\xc0\x3f"s});
  // The first length and its checksum, as TensorBoard's own masked_crc32c gives it.
  CHECK(files::read(writer.path()).substr(0, 12) == "\x1a\0\0\0\0\0\0\0\x12\x9b\xd8\x2d"s);

  writer.add_histogram("w", Tensor::from<int>({0, 0, 30, 29}), 1);
  std::vector<double> counts(30);
  const std::string event = events_of(writer).back();
  std::memcpy(counts.data(), event.data() + event.size() - 240, 240);
  CHECK(counts.front() == 2);
  CHECK(counts.back() == 2);
}

TEST_CASE("threads and later writers lose no event") {
  const TemporaryFolder folder;
  const SummaryWriter first(folder.path());
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads)
      thread = std::jthread([first] {
        for (int step = 0; step < 500; ++step) first.add_scalar("loss", step, step);
      });
  }
  CHECK(SummaryWriter(folder.path()).path() > first.path());
  CHECK(events_of(first).size() == 2001);
}

TEST_CASE("what TensorBoard could not read is refused") {
  const TemporaryFolder folder;
  const SummaryWriter writer(folder.path());
  check_error("not UTF-8", [&] { writer.add_scalar("caf\xe9", 1, 1); });
  check_error("not finite", [&] { writer.add_histogram("w", Tensor::from<float>({1, NAN}), 1); });
  check_error("no elements", [&] { writer.add_histogram("w", Tensor(), 1); });
  check_error("cannot make the folder", [&] { SummaryWriter(folder.write("file", "") / "run"); });
  CHECK(events_of(writer).size() == 1);
}
