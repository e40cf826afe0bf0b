#include "weft/runtime/meeting.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "weft/printable.h"
#include "weft/runtime/fail.h"

namespace weft {
namespace {

using Transfer = Communicator::Transfer;

constexpr Communicator::Request nothing_to_wait_for = SIZE_MAX;

/// The first line of each text that the other does not have in its place.
std::pair<std::string, std::string> first_difference(const std::string& a, const std::string& b) {
  std::istringstream lines_of_a(a), lines_of_b(b);
  const auto next = [](std::istream& lines) {
    std::string line;
    return std::getline(lines, line) ? line : "has nothing more";
  };
  std::pair<std::string, std::string> lines;
  while (lines.first == lines.second && (lines_of_a || lines_of_b))
    lines = {next(lines_of_a), next(lines_of_b)};
  return lines;
}

}  // namespace

Meeting::Purpose::Purpose(std::string lines)
    : text(std::move(lines)), hash(XXH3_64bits(text.data(), text.size())) {}

Meeting::Meeting(Communicator& communicator, const Purpose& purpose) : communicator_(communicator) {
  if (size() > 1 && communicator.is_in_use_.exchange(true))
    fail("two threads use one communicator at once, so the ranks could not agree on their order");
  try {
    if (communicator.is_closed())
      fail("rank {} can no longer reach the others: {}", rank(), communicator.closed_because_);
    expect_same(purpose);
  } catch (...) {
    communicator.is_in_use_ = false;
    throw;
  }
}

Meeting::~Meeting() {
  if (!has_ended_ && size() > 1) communicator_.close("it failed in the middle of an exchange");
  communicator_.is_in_use_ = false;
}

void Meeting::expect_same(const Purpose& purpose) {
  const std::vector<uint64_t> hashes = gather(purpose.hash);
  const auto other = std::ranges::find_if(hashes, [&](uint64_t hash) { return hash != hashes[0]; });
  if (other == hashes.end()) return;
  const auto number = static_cast<int>(other - hashes.begin());
  const std::string of_first = broadcast(purpose.text, 0), of_other = broadcast(purpose.text, number);
  const auto [first_line, other_line] = first_difference(of_first, of_other);
  fail("the ranks differ: rank 0 {}, but rank {} {}", printable(first_line), number, printable(other_line));
}

Communicator::Request Meeting::start(const Transfer& transfer) try {
  return size() == 1 || transfer.data.empty() ? nothing_to_wait_for : communicator_.start(transfer);
} catch (const std::exception& error) {
  communicator_.close(error.what());
  throw;
}

void Meeting::poll() try {
  if (size() > 1) communicator_.poll();
} catch (const std::exception& error) {
  communicator_.close(error.what());
  throw;
}

void Meeting::wait(Communicator::Request request) try {
  if (request != nothing_to_wait_for) communicator_.wait(request);
} catch (const std::exception& error) {
  communicator_.close(error.what());
  throw;
}

void Meeting::broadcast(std::span<std::byte> bytes, int root) {
  complete({.kind = Transfer::Kind::broadcast, .data = bytes, .root = root});
}

std::string Meeting::broadcast(std::string text, int root) {
  uint64_t length = text.size();
  broadcast(std::as_writable_bytes(std::span(&length, 1)), root);
  text.resize(length);
  broadcast(std::as_writable_bytes(std::span(text)), root);
  return text;
}

void Meeting::on_first_rank(const std::function<void()>& action) {
  std::exception_ptr failure;
  std::string message;
  try {
    if (rank() == 0) action();
  } catch (const std::exception& error) {
    failure = std::current_exception();
    message = fmt::format("on rank 0: {}", error.what());
  }
  message = broadcast(std::move(message), 0);
  if (message.empty()) return;
  end();
  if (failure) std::rethrow_exception(failure);
  throw Error(message);
}

}  // namespace weft
