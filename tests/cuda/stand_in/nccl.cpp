// libnccl.so.2, among the processes of one machine, which meet in shared memory.
//
// A collective takes its input as early as stream order allows and leaves NaNs in its place, and gives its
// result as late as that allows. So a missing wait on either side of it makes a wrong result. Like the real
// one, it waits for a missing rank until it is aborted, and an abort waits for the graphs that hold
// collectives.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <memory>

#include "cuda/stand_in/elements.h"
#include "cuda/stand_in/memory.h"
#include "gpu/cuda/nccl_api.h"

using namespace stand_in;

namespace {

constexpr int most_ranks = 8;
constexpr size_t piece_bytes = 4096;
constexpr Status system_error = 2, invalid_usage = 5, remote_error = 6;

enum class Kind : uint8_t { all_reduce, all_gather, broadcast };

/// All that must be alike on the ranks.
struct Collective {
  Kind kind;
  size_t bytes;  ///< of each rank's input
  int type = nccl_u8, operation = nccl_sum, root = 0;
  int64_t captured = 0;  ///< counts those in graphs, from 1

  bool operator==(const Collective&) const = default;
};

struct Board {
  struct Place {
    std::atomic<uint64_t> arrivals;
    Collective collective;
    std::byte piece[piece_bytes];
  };
  Place places[most_ranks];
};

void rest() { std::this_thread::sleep_for(std::chrono::microseconds(100)); }

DType element_type(int type) {
  constexpr std::pair<int, DType> types[] = {
      {nccl_u8, weft::u8},   {nccl_i32, weft::i32}, {nccl_u32, weft::u32},
      {nccl_i64, weft::i64}, {nccl_u64, weft::u64}, {nccl_f16, weft::f16},
      {nccl_f32, weft::f32}, {nccl_f64, weft::f64}, {nccl_bf16, weft::bf16}};
  for (const auto& [number, dtype] : types)
    if (number == type) return dtype;
  throw Failure(invalid_value, "the stand-in lacks that type");
}

template <class Integer>
void combine_integers(int operation, std::byte* into, const std::byte* other) {
  Integer a = 0, b = 0;
  std::memcpy(&a, into, sizeof a);
  std::memcpy(&b, other, sizeof b);
  const auto x = static_cast<uint64_t>(a), y = static_cast<uint64_t>(b);
  const Integer results[] = {static_cast<Integer>(x + y), static_cast<Integer>(x * y), std::max(a, b),
                             std::min(a, b)};
  std::memcpy(into, &results[operation], sizeof a);
}

/// Each partial result is rounded, as on a ring, and an extreme drops a NaN.
void combine(DType dtype, int operation, std::byte* into, const std::byte* other) {
  switch (dtype) {
    case weft::u8: return combine_integers<uint8_t>(operation, into, other);
    case weft::i32: return combine_integers<int32_t>(operation, into, other);
    case weft::u32: return combine_integers<uint32_t>(operation, into, other);
    case weft::i64: return combine_integers<int64_t>(operation, into, other);
    case weft::u64: return combine_integers<uint64_t>(operation, into, other);
    default: break;
  }
  const double a = load(dtype, into), b = load(dtype, other);
  const double results[] = {a + b, a * b, std::fmax(a, b), std::fmin(a, b)};
  store(dtype, into, results[operation]);
}

}  // namespace

struct weft::gpu::cuda::NcclComm {
  /// False if it is aborted before all ranks have come.
  bool meet() {
    const uint64_t count = ++board->places[rank].arrivals;
    for (int other = 0; other < ranks; ++other)
      for (; board->places[other].arrivals < count; rest())
        if (is_aborted) return false;
    return true;
  }

  /// It reports the error, and hangs.
  void break_down(Status status) {
    error = status;
    while (!is_aborted) rest();
  }

  void exchange(const Collective& collective, const std::byte* input, std::byte* result) {
    if (is_refused("progress")) return break_down(0);
    if (is_refused("network")) return break_down(remote_error);
    board->places[rank].collective = collective;
    for (size_t done = 0; done < collective.bytes && !is_aborted; done += piece_bytes) {
      const size_t bytes = std::min(piece_bytes, collective.bytes - done);
      std::memcpy(board->places[rank].piece, input + done, bytes);
      if (!meet()) return;
      for (int other = 0; other < ranks; ++other) {
        if (board->places[other].collective != collective) return break_down(invalid_usage);
        take(collective, other, {result + done, bytes});
      }
      meet();
    }
  }

  void take(const Collective& collective, int other, std::span<std::byte> into) const {
    const std::byte* piece = board->places[other].piece;
    if (collective.kind == Kind::all_gather) {
      std::memcpy(into.data() + other * collective.bytes, piece, into.size());
    } else if (other == collective.root) {
      std::memcpy(into.data(), piece, into.size());
    } else if (collective.kind == Kind::all_reduce) {
      const DType dtype = element_type(collective.type);
      for (size_t at = 0; at < into.size(); at += size_of(dtype))
        combine(dtype, collective.operation, &into[at], piece + at);
    }
  }

  const Context* context;
  Board* board;
  int rank, ranks;
  int64_t captured = 0;
  std::shared_ptr<int> users = std::make_shared<int>();  ///< each collective that may still run holds it
  std::atomic<bool> is_aborted = false;
  std::atomic<Status> error = 0;
};

namespace {

Status enqueue(Collective collective, size_t count, const void* from, void* to, NcclComm* comm,
               CuStream* handle) {
  if (is_refused("nccl-connect")) return system_error;
  return guarded([&] {
    CuStream& stream = stream_of(handle);
    require(comm->context == stream.context, invalid_context, "the communicator is of another device");
    require(collective.root >= 0 && collective.root < comm->ranks, invalid_value, "there is no such root");
    require(collective.operation >= 0 && collective.operation <= nccl_min, invalid_value,
            "the stand-in lacks that operation");
    const size_t width = size_of(element_type(collective.type)), bytes = collective.bytes = count * width;
    const bool gathers = collective.kind == Kind::all_gather;
    const size_t result_bytes = gathers ? comm->ranks * bytes : bytes;
    const auto source = std::bit_cast<Pointer>(from), target = std::bit_cast<Pointer>(to);
    require((source | target) % width == 0, invalid_value, "a buffer is misaligned");
    require(source == target + (gathers ? comm->rank * bytes : 0) || source + bytes <= target ||
                target + result_bytes <= source,
            invalid_value, "the buffers overlap, and not as in place");
    if (stream.capture) collective.captured = ++comm->captured;
    const std::byte* input = resolve(source, bytes);
    std::byte* result = resolve(target, result_bytes);
    const auto taken = std::make_shared<std::vector<std::byte>>(bytes);
    stream.enqueue_early([=] {
      std::memcpy(taken->data(), input, bytes);
      std::memset(result, poison, result_bytes);
      ++counters().collectives_under_way;
    });
    stream.enqueue([=, user = comm->users] {
      comm->exchange(collective, taken->data(), result);
      --counters().collectives_under_way;
    });
    ++counters().collectives;
    counters().bytes_exchanged += result_bytes;
  });
}

}  // namespace

WEFT_NCCL_FUNCTIONS(STAND_IN_DECLARE)

extern "C" {

Status ncclGetVersion(int* version) {
  *version = is_refused("nccl-version") ? oldest_nccl - 1 : 22809;
  return 0;
}

const char* ncclGetErrorString(Status status) {
  return status == remote_error    ? "a network error"
         : status == invalid_usage ? "the ranks' collectives differ"
                                   : "an error";
}

const char* ncclGetLastError(NcclComm*) { return last_reason(); }

/// The name of a file in memory, which lasts as long as this process.
Status ncclGetUniqueId(NcclId* id) {
  const int file = memfd_create("nccl", MFD_CLOEXEC);
  if (file < 0 || ftruncate(file, sizeof(Board)) != 0) return system_error;
  write_text(fmt::format("/proc/{}/fd/{}", getpid(), file), id->bytes);
  return 0;
}

Status ncclCommInitRank(NcclComm** comm, int ranks, NcclId id, int rank) {
  const Status status = guarded([&] {
    require(ranks <= most_ranks && rank >= 0 && rank < ranks, invalid_value, "there is no such rank");
    const Context& context = current_context();
    const int file = open(id.bytes, O_RDWR | O_CLOEXEC);
    require(file >= 0, invalid_value, "the id is unknown");
    void* board = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    require(board != MAP_FAILED, out_of_memory, "there is no shared memory");
    *comm = new NcclComm{&context, static_cast<Board*>(board), rank, ranks};
  });
  if (status != 0) return status;
  // The others then wait for this rank for ever.
  if (is_refused("nccl-start")) return ncclCommAbort(*comm), system_error;
  (*comm)->meet();
  return 0;
}

// These two take no lock, which a collective holds while it waits.

Status ncclCommGetAsyncError(NcclComm* comm, Status* error) {
  *error = comm->error;
  return 0;
}

Status ncclCommAbort(NcclComm* comm) {
  comm->is_aborted = true;
  while (comm->users.use_count() > 1) rest();
  munmap(comm->board, sizeof(Board));
  delete comm;
  return 0;
}

Status ncclAllReduce(const void* from, void* to, size_t count, int type, int operation, NcclComm* comm,
                     CuStream* stream) {
  return enqueue({.kind = Kind::all_reduce, .type = type, .operation = operation}, count, from, to, comm,
                 stream);
}

Status ncclAllGather(const void* from, void* to, size_t count, int type, NcclComm* comm, CuStream* stream) {
  return enqueue({.kind = Kind::all_gather, .type = type}, count, from, to, comm, stream);
}

Status ncclBroadcast(const void* from, void* to, size_t count, int type, int root, NcclComm* comm,
                     CuStream* stream) {
  return enqueue({.kind = Kind::broadcast, .type = type, .root = root}, count, from, to, comm, stream);
}

}  // extern "C"
