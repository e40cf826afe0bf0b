#pragma once

// Vendors' libraries, which are loaded when they are first needed and never unloaded.

#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <type_traits>
#include <vector>

namespace weft::gpu {

class SharedLibrary {
 public:
  /// Loads the first of the files that can be loaded. Throws if none can. `what` is for errors, and `flags`
  /// are more of dlopen's.
  SharedLibrary(std::string what, const std::vector<std::string>& files, int flags = 0);

  /// Throws if the library lacks it.
  template <class Signature>
  Signature* function(const char* symbol) const {
    return reinterpret_cast<Signature*>(address_of(symbol));
  }
  /// Whether it gets a symbol from where another library does.
  bool shares(const char* symbol, const SharedLibrary& other) const;
  /// Where the file is that defines a symbol.
  std::filesystem::path folder(const char* symbol) const;
  /// As they were given.
  const std::string& what() const { return what_; }
  const std::string& file() const { return file_; }

 private:
  void* address_of(const char* symbol) const;

  std::string what_, file_;
  void* handle_ = nullptr;
};

/// Whether the process has this library already.
bool is_loaded(const char* file);

/// The flags of dlopen for a library that may bring an LLVM of another version than the compiler's. Without
/// them it would get some of its virtual tables from ours.
int llvm_isolation();

/// A table of functions is a struct with a `SharedLibrary library`, and then this for each of a list.
#define WEFT_DRIVER_FUNCTION(name, symbol, ...) \
  std::add_pointer_t<__VA_ARGS__> name = library.function<__VA_ARGS__>(#symbol);

/// Notes that this process has started a driver. Its threads and its connection to the device do not survive
/// a fork, so a child gets an error where it would hang.
void claim_drivers();
/// Throws in such a child.
void expect_own_drivers();

/// Call it after whatever makes a driver register work for the exit, such as starting.
void watch_for_exit();
/// False in such a child, and once drivers may have shut down. The system frees what they hold then.
bool may_release();

/// Owns an object of a driver's.
template <class Object>
using Handle = std::unique_ptr<Object, std::function<void(Object*)>>;

template <class Object>
Handle<Object> own(Object* object, auto release) {
  return {object, [release](Object* held) {
            if (may_release()) release(held);
          }};
}

/// Holds a mutex across calls into a driver. Unlike a `Lock` it lets the driver's own threads fork, and a
/// child never waits for it.
class DriverLock {
 public:
  explicit DriverLock(std::mutex& mutex) : held_((expect_own_drivers(), mutex)) {}

 private:
  std::lock_guard<std::mutex> held_;
};

}  // namespace weft::gpu
