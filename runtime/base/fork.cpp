#include "weft/runtime/fork.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

namespace weft {
namespace {

constexpr int forking = -1;

/// How many threads are within a `NoFork`, or `forking`.
std::atomic<int> holders = 0;
thread_local int depth = 0;
// A pointer, since a `NoFork` may outlive the thread's other objects.
thread_local std::vector<std::function<void()>>* postponed = nullptr;

// Forks are rare, so both sides poll. One that waits keeps nobody out, since a holder may be waiting for a
// thread that is not one yet.
void nap() { std::this_thread::sleep_for(std::chrono::microseconds(100)); }

int own_share() { return depth > 0 ? 1 : 0; }

void before_fork() {
  for (int alone = own_share(); !holders.compare_exchange_strong(alone, forking); alone = own_share()) nap();
}

void after_fork() { holders = own_share(); }

[[maybe_unused]] const int registered = pthread_atfork(before_fork, after_fork, after_fork);

}  // namespace

NoFork::NoFork() {
  if (depth++ > 0) return;
  for (int count = holders; count == forking || !holders.compare_exchange_weak(count, count + 1);
       count = holders)
    if (count == forking) nap();
}

NoFork::~NoFork() {
  if (--depth > 0) return;
  --holders;
  if (const std::unique_ptr<std::vector<std::function<void()>>> actions{std::exchange(postponed, nullptr)})
    for (const std::function<void()>& action : *actions) action();
}

void NoFork::afterwards(std::function<void()> action) {
  if (depth == 0) return action();
  if (postponed == nullptr) postponed = new std::vector<std::function<void()>>;
  postponed->push_back(std::move(action));
}

}  // namespace weft
