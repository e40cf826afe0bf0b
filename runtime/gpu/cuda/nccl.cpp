// NCCL has no timeout. Its start and its kernels wait for a missing rank for ever, and so does any call that
// waits for those kernels, until another thread aborts the communicator. The abort itself returns only when
// all graphs that hold its kernels are gone. So a thread of its own starts, watches and aborts each
// communicator, and nothing waits for that thread without a limit.

#include "gpu/cuda/nccl.h"

#include <algorithm>
#include <condition_variable>
#include <optional>
#include <thread>
#include <vector>

#include "gpu/cuda/libraries.h"
#include "gpu/cuda/nccl_api.h"
#include "gpu/cuda/stream.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/meeting.h"

namespace weft::gpu::cuda {
namespace {

using namespace std::chrono_literals;
using artifact::Exchange;
using Time = std::chrono::steady_clock;

constexpr auto between_looks = 50ms;
/// A call that has not returned after this long is waiting for another rank.
constexpr auto longest_call = 1s;
constexpr auto longest_abort = 10s;
/// All ranks are there by then, so only a link that is broken takes longer.
constexpr double longest_trial_seconds = 120;

double seconds_since(Time::time_point start) {
  return std::chrono::duration<double>(Time::now() - start).count();
}

const NcclApi& nccl() {
  static const NcclApi* const loaded = new NcclApi{{"NCCL", toolkit_files("libnccl", {2})}};
  return *loaded;
}

std::string describe(Status status) {
  const std::string_view detail = nccl().last_error(nullptr);
  return fmt::format("{}{}{}", nccl().error_text(status), detail.empty() ? "" : ": ", detail);
}

void expect_recent() {
  if (int version = 0; nccl().version(&version) != 0 || version < oldest_nccl)
    fail("cannot load NCCL: {} is older than {}.{}", nccl().library.file(), oldest_nccl / 10000,
         oldest_nccl / 100 % 100);
}

int type_of(DType dtype) {
  switch (dtype) {
    case i32: return nccl_i32;
    case u32: return nccl_u32;
    case i64: return nccl_i64;
    case u64: return nccl_u64;
    case f16: return nccl_f16;
    case bf16: return nccl_bf16;
    case f32: return nccl_f32;
    case f64: return nccl_f64;
    default: fail("NCCL cannot combine {}", name_of(dtype));
  }
}

/// What a group shares with its thread, which may outlive it.
struct Watch {
  void run(NcclId id) {
    NcclComm* made = nullptr;
    const Status status = primary.call(nccl().join, &made, ranks, id, rank);
    std::unique_lock lock(mutex);
    std::jthread trial;
    has_joined = true;
    if (status == 0) {
      comm = made;
      if (!is_released) trial = std::jthread([this] { run_trial(); });
    } else {
      failure = "NCCL cannot start: " + describe(status);
    }
    const Time::time_point joined = Time::now();
    while (failure.empty() && !is_released) {
      changed.wait_for(lock, between_looks);
      if (!may_release()) continue;
      if (since) look(*since);
      if (!has_passed_trial) look_at_trial(joined);
    }
    changed.notify_all();
    lock.unlock();
    if (status == 0 && may_release()) {
      // No call begins after a failure. One that has begun gets the time to end, or else the abort ends it.
      const std::unique_lock no_call(calling, longest_call);
      nccl().abort(made);
    }
    if (trial.joinable()) trial.join();
    lock.lock();
    has_ended = true;
    changed.notify_all();
  }

  /// NCCL connects the GPUs at the first exchange that takes each route, and picks the route by the size. So
  /// faults such as a container's lack of shared memory show only here, where the host can still take over.
  void run_trial() try {
    sum_ones();
    const std::scoped_lock lock(mutex);
    has_passed_trial = true;
    changed.notify_all();
  } catch (const std::exception& error) {
    fail_trial(error.what());
  }

  void sum_ones() {
    constexpr size_t few = 1, many = 1 << 20;
    std::vector<float> values(few + many, 1);
    const std::unique_ptr<Buffer> buffer = primary.allocate(values.size() * sizeof(float));
    const std::unique_ptr<Stream> stream = make_stream(primary);
    const auto sum = [&](size_t first, size_t count) {
      void* const data = device_pointer(buffer->address() + first * sizeof(float));
      const std::scoped_lock call(calling);
      if (const std::scoped_lock lock(mutex); is_released || !failure.empty()) return;
      if (const Status status = primary.call(nccl().all_reduce, data, data, count, nccl_f32, nccl_sum, comm,
                                             handle_of(*stream));
          status != 0)
        throw Error(describe(status));
    };
    stream->complete([&] { stream->upload(std::as_bytes(std::span(values)), buffer->address()); });
    try {
      sum(0, few);
      sum(few, many);
    } catch (const Error& error) {
      fail_trial(error.what());  // before the wait, which only the abort may end
    }
    stream->complete([&] { stream->download(buffer->address(), std::as_writable_bytes(std::span(values))); });
    if (std::ranges::count(values, static_cast<float>(ranks)) != std::ssize(values)) fail("its sum is wrong");
  }

  void fail_trial(std::string_view why) {
    const std::scoped_lock lock(mutex);
    if (failure.empty() && !is_released) failure = fmt::format("NCCL's first exchange has failed: {}", why);
    changed.notify_all();
  }

  void look_at_trial(Time::time_point start) {
    ask_for_errors();
    if (const double most = std::min(longest_trial_seconds, timeout_seconds / 2);
        failure.empty() && seconds_since(start) > most)
      failure = fmt::format("NCCL's first exchange has not ended in {} s", most);
  }

  void look(Time::time_point start) {
    ask_for_errors();
    if (failure.empty() && is_late(start))
      failure = fmt::format(
          "rank {} has waited {} s for the other ranks' GPUs; if they need longer, raise timeout_seconds",
          rank, timeout_seconds);
  }

  void ask_for_errors() {
    if (Status status = 0; failure.empty() && nccl().async_error(comm, &status) == 0 && status != 0)
      failure =
          fmt::format("rank {} has lost the other ranks' GPUs: NCCL reports {}", rank, describe(status));
  }

  bool is_late(Time::time_point start) const { return seconds_since(start) > timeout_seconds; }
  bool has_started() const { return has_passed_trial || !failure.empty(); }

  const Primary primary;
  const int rank, ranks;
  const double timeout_seconds;
  std::timed_mutex calling;  // held during a collective's call
  std::mutex mutex;          // of the rest
  std::condition_variable changed;
  NcclComm* comm = nullptr;
  std::optional<Time::time_point> since;  // that the clock has been running
  std::string failure;
  bool has_joined = false, has_passed_trial = false, is_released = false, has_ended = false;
};

class NcclGroup : public Group {
 public:
  NcclGroup(Primary primary, const Meeting& meeting, const NcclId& id)
      : watch_(new Watch{primary, meeting.rank(), meeting.size(), meeting.timeout_seconds()}) {
    std::thread([watch = watch_, id] { watch->run(id); }).detach();
  }
  NcclGroup(const NcclGroup&) = delete;
  NcclGroup& operator=(const NcclGroup&) = delete;

  // ncclCommDestroy would wait for the other ranks. No exchange is under way, so an abort loses nothing.
  ~NcclGroup() override {
    if (!may_release()) return;
    std::unique_lock lock(watch_->mutex);
    watch_->is_released = true;
    watch_->changed.notify_all();
    watch_->changed.wait_for(lock, longest_abort, [&] { return watch_->has_ended || !watch_->has_joined; });
  }

  /// Why this rank could not start, or nothing. A start waits for all ranks, so they tell one another how far
  /// they are, and stop waiting once one has failed. Throws if they are late.
  std::string wait_for_start(Meeting& meeting) {
    enum class Start : uint8_t { done, pending, late, failed };
    const Time::time_point begin = Time::now();
    while (true) {
      std::unique_lock lock(watch_->mutex);
      const bool has_started =
          watch_->changed.wait_for(lock, between_looks, [&] { return watch_->has_started(); });
      const std::string failure = watch_->failure;
      const bool is_late = !watch_->has_joined && watch_->is_late(begin);  // the trial has its own limit
      lock.unlock();
      const Start own = has_started ? (failure.empty() ? Start::done : Start::failed)
                        : is_late   ? Start::late
                                    : Start::pending;
      const Start worst = std::ranges::max(meeting.gather(own));
      if (worst == Start::late)
        fail("rank {} has waited {} s for NCCL to start; if it needs longer, raise timeout_seconds",
             watch_->rank, watch_->timeout_seconds);
      if (worst == Start::pending) continue;
      [[maybe_unused]] static const bool is_watched = (watch_for_exit(), true);
      return failure;
    }
  }

  void enqueue(const Exchange& exchange, Address result, Stream& stream) override {
    const std::scoped_lock call(watch_->calling);
    expect_no_failure();
    const Status status = watch_->primary.call([&] { return start(exchange, result, handle_of(stream)); });
    if (status == 0) return;
    expect_no_failure();
    fail("{}: NCCL cannot start an exchange: {}", watch_->primary.device, describe(status));
  }

  void start_clock() override {
    const DriverLock lock(watch_->mutex);
    watch_->since = Time::now();
  }

  void settle() override {
    {
      const DriverLock lock(watch_->mutex);
      watch_->since.reset();
      watch_->ask_for_errors();
    }
    expect_no_failure();
  }

 private:
  void expect_no_failure() const {
    const DriverLock lock(watch_->mutex);
    if (!watch_->failure.empty()) throw Error(watch_->failure);
  }

  Status start(const Exchange& exchange, Address result, CuStream* stream) const {
    void* const data = device_pointer(result);
    const size_t bytes = exchange.input.bytes;
    if (exchange.kind == Exchange::Kind::all_gather)
      return nccl().all_gather(device_pointer(result + watch_->rank * bytes), data, bytes, nccl_u8,
                               watch_->comm, stream);
    if (exchange.kind == Exchange::Kind::broadcast)
      return nccl().broadcast(data, data, bytes, nccl_u8, static_cast<int>(exchange.root), watch_->comm,
                              stream);
    constexpr int operations[] = {nccl_sum, nccl_prod, nccl_max, nccl_min};
    return nccl().all_reduce(data, data, bytes / size_of(exchange.dtype), type_of(exchange.dtype),
                             operations[static_cast<size_t>(exchange.combine)], watch_->comm, stream);
  }

  std::shared_ptr<Watch> watch_;
};

/// That of the first rank that has one, on all ranks.
std::string first_problem(Meeting& meeting, const std::string& own) {
  const std::vector<int> has_one = meeting.gather<int>(!own.empty());
  const auto rank = static_cast<int>(std::ranges::find(has_one, 1) - has_one.begin());
  return rank == meeting.size() ? "" : fmt::format("on rank {}: {}", rank, meeting.broadcast(own, rank));
}

}  // namespace

std::shared_ptr<Group> form_nccl_group(Primary primary, Meeting& meeting, std::string& reason) {
  NcclId id{};
  try {
    expect_recent();
    if (const Status status = meeting.rank() == 0 ? primary.call(nccl().make_id, &id) : 0; status != 0)
      fail("NCCL cannot start: {}", describe(status));
  } catch (const Error& error) {
    reason = error.what();
  }
  reason = first_problem(meeting, reason);
  if (!reason.empty()) return nullptr;
  meeting.broadcast(std::as_writable_bytes(std::span(id.bytes)), 0);
  auto group = std::make_shared<NcclGroup>(primary, meeting, id);
  reason = first_problem(meeting, group->wait_for_start(meeting));
  return reason.empty() ? group : nullptr;
}

}  // namespace weft::gpu::cuda
