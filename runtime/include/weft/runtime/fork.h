#pragma once

// The child of a fork has only the thread that forked, and would wait for ever on a lock that another one
// held.

#include <functional>
#include <mutex>

namespace weft {

/// While one lives on any other thread, `fork` waits. They may nest.
class NoFork {
 public:
  NoFork();
  NoFork(const NoFork&) = delete;
  NoFork& operator=(const NoFork&) = delete;
  ~NoFork();

  /// Calls `action` when this thread has none left. It is for the host's code, which may take a lock that the
  /// host's own fork handlers hold.
  static void afterwards(std::function<void()> action);
};

/// Holds a mutex, such that no child is born with it held.
class Lock {
 public:
  explicit Lock(std::mutex& mutex) : held_(mutex) {}

 private:
  NoFork no_fork_;
  std::lock_guard<std::mutex> held_;
};

}  // namespace weft
