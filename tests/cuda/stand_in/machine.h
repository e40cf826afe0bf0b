#pragma once

// The state that the stand-in's libraries share. It lives in the driver's, under one lock.

#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "cuda/stand_in.h"
#include "gpu/cuda/api.h"

namespace stand_in {

/// The driver's numbers, then those of cuBLAS and of cuDNN.
enum Code {
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  no_device = 100,
  invalid_device = 101,
  invalid_image = 200,
  invalid_context = 201,
  no_binary_for_gpu = 209,
  invalid_handle = 400,
  illegal_state = 401,
  not_found = 500,
  not_ready = 600,
  illegal_address = 700,
  launch_failed = 719,
  cooperative_launch_too_large = 720,
  capture_unsupported = 900,
  capture_invalidated = 901,
  capture_unjoined = 904,
  capture_isolation = 905,
  captured_event = 907,
  capture_wrong_thread = 908,
  blas_invalid_value = 7,
  blas_not_supported = 15,
  dnn_not_initialized = 1001,
  dnn_bad_parameter = 2000,
  dnn_not_supported = 3000,
};

struct Failure : std::runtime_error {
  Failure(Code code, const std::string& reason) : std::runtime_error(reason), code(code) {}
  Code code;
};

inline void require(bool condition, Code code, const char* reason) {
  if (!condition) throw Failure(code, reason);
}

/// As much as fits, and a terminator.
inline void write_text(std::string_view text, std::span<char> room) {
  room[text.copy(room.data(), room.size() - 1)] = '\0';
}

inline constexpr int max_block_threads = 1024, max_shared_bytes = 48 << 10;
inline constexpr size_t memory_bytes = size_t{8} << 30;

struct AmdGpu {
  int number;  ///< above all of NVIDIA's
  const char* architecture;
  int wavefront_threads;
};
inline constexpr AmdGpu amd_gpus[] = {{910, "gfx90a:sramecc+:xnack-", 64}, {1030, "gfx1030", 32}};
struct Record;

inline bool is_amd(int architecture) { return architecture >= amd_gpus[0].number; }

}  // namespace stand_in

struct weft::gpu::cuda::Context {
  int architecture;  ///< NVIDIA's compute capability, or the number of one of `stand_in::amd_gpus`
  int warp_threads = 32;
};

/// Work is put off until something waits for it, which is the latest that a real stream may do it. Unlike a
/// real fault, one here ends only the work that is queued behind it.
struct weft::gpu::cuda::CuStream {
  struct Capture {
    std::thread::id thread;
    std::vector<std::function<void()>> work;
    bool is_invalid = false;
    /// Of a stream that has joined another's capture: that stream, and how much of the work it has waited
    /// for.
    CuStream* origin = nullptr;
    size_t joined = 0;
  };

  /// Adds work, to the capture if there is one. It may then be done any number of times.
  void enqueue(std::function<void()> work);
  /// Adds work that is done as early as a real stream may do it, which is when the last event that it waits
  /// for is reached. It must not depend on the stream's own work.
  void enqueue_early(std::function<void()> work);
  /// Does its work, or only until a condition holds.
  void drain(const std::function<bool()>& is_enough = nullptr);
  /// Throws and spoils the capture, if there is one.
  void expect_no_capture(const char* reason, stand_in::Code code = stand_in::capture_unsupported);

  Context* context;
  std::deque<std::function<void()>> pending;
  std::optional<stand_in::Failure> failure;
  std::optional<Capture> capture;
  std::shared_ptr<stand_in::Record> awaited;  ///< the last
};

namespace stand_in {

using namespace weft::gpu::cuda;

/// Runs the body of a function of the API under the lock, and turns what it throws into a status.
Status guarded(const std::function<void()>& body);
/// Why this thread's last call failed.
const char* last_reason();

weft::testing::CudaCounters& counters();

/// The calling thread's. Throws if it has none.
Context& current_context();
/// Throws unless the stream exists and is of the current context.
CuStream& stream_of(CuStream* stream);
std::list<CuStream>& streams();
/// For the end of a wait of the host's.
void count_stall();
/// For what allocates or frees: throws and spoils the capture, if this thread has begun one.
void expect_thread_not_capturing();

/// Whether WEFT_STAND_IN_REFUSES names this.
bool is_refused(std::string_view what);

/// Counts itself among the `objects`.
struct Counted {
  Counted() { ++counters().objects; }
  Counted(const Counted&) = delete;
  ~Counted() { --counters().objects; }
};

}  // namespace stand_in

/// Declares a function of the runtime's lists, so that a definition with another signature does not compile.
#define STAND_IN_DECLARE(name, symbol, ...) extern "C" std::type_identity_t<__VA_ARGS__> symbol;

/// Defines one that is declared so as another function, which must have its signature.
#define STAND_IN_EXPORT(symbol, ...)                                                                     \
  extern "C" __attribute__((used)) decltype(symbol)* stand_in_resolve_##symbol() { return __VA_ARGS__; } \
  asm(".globl " #symbol "\n.type " #symbol ", %gnu_indirect_function\n.set " #symbol                     \
      ", stand_in_resolve_" #symbol);
