#include "turn.h"

#include <pthread.h>

#include <algorithm>

#include "weft/runtime/fail.h"
#include "weft/runtime/fork.h"

namespace weft::detail {
namespace {

/// The turns that run or wait, oldest first.
struct Line {
  std::mutex mutex;
  std::vector<Turn*> turns;
};

Line& line() {
  static Line* const instance = new Line;  // other threads may run while the process exits
  return *instance;
}

// The threads of those turns do not exist in a child.
void forget_turns() { line().turns.clear(); }
[[maybe_unused]] const int registered = pthread_atfork(nullptr, nullptr, forget_turns);

bool overlap(const std::vector<const void*>& some, const std::vector<const void*>& sorted) {
  return std::ranges::any_of(some,
                             [&](const void* each) { return std::ranges::binary_search(sorted, each); });
}

}  // namespace

bool Footprint::conflicts_with(const Footprint& other) const {
  return overlap(assigned, other.used) || overlap(other.assigned, used);
}

Turn::Turn(const Footprint& footprint) : footprint_(footprint) {
  if (footprint.used.empty()) return;
  std::future<void> started;
  {
    const NoFork no_fork;  // also while the line is made
    const std::scoped_lock lock(line().mutex);
    for (const Turn* earlier : line().turns) {
      if (!footprint.conflicts_with(earlier->footprint_)) continue;
      if (earlier->thread_ == thread_)
        fail(
            "jit: a function was called from within a run that has the same variables, and one assigns them");
      ++ahead_;
    }
    if (ahead_ > 0) started = start_.emplace().get_future();
    line().turns.push_back(this);
  }
  if (started.valid()) started.wait();
}

Turn::~Turn() {
  if (footprint_.used.empty()) return;
  const Lock lock(line().mutex);
  std::vector<Turn*>& turns = line().turns;
  const auto own = std::ranges::find(turns, this);
  if (own == turns.end()) return;
  for (auto later = turns.erase(own); later != turns.end(); ++later)
    if (auto& start = (*later)->start_;
        start && footprint_.conflicts_with((*later)->footprint_) && --(*later)->ahead_ == 0)
      start->set_value();
}

}  // namespace weft::detail
