#include "transport.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <list>
#include <map>
#include <thread>
#include <vector>

#include "ring.h"
#include "weft/runtime/fail.h"

namespace weft::mpi {
namespace {

using namespace std::chrono_literals;

// A wait that takes longer than the first is for a rank that is busy or far away, so this one then rests
// between tests, and leaves its core to others.
constexpr auto eager_time = 5ms;
constexpr auto rest = 50us;
// One test moves only a few fragments of a long message.
constexpr int tests_per_turn = 16;
// Below this size latency counts for more than bandwidth, and MPI's tree has fewer rounds than a ring.
constexpr size_t least_ring_bytes = 64 << 10;
// MPI promises so many.
constexpr int tags = 1 << 15;

MPI_Datatype datatype_of(DType dtype) {
  switch (dtype) {
    case i32: return MPI_INT32_T;
    case u32: return MPI_UINT32_T;
    case i64: return MPI_INT64_T;
    case u64: return MPI_UINT64_T;
    case f32: return MPI_FLOAT;
    case f64: return MPI_DOUBLE;
    default: fail("MPI cannot combine {}", name_of(dtype));
  }
}

/// MPI's own maximum and minimum leave open what a NaN or the sign of a zero does, so ranks could differ.
template <class Float, bool is_maximum>
void keep_extremes(const void* from, void* into, int count) {
  const auto* others = static_cast<const Float*>(from);
  auto* kept = static_cast<Float*>(into);
  for (int i = 0; i < count; ++i) {
    const Float a = others[i], b = kept[i];
    const bool is_less = a < b || (a == b && std::signbit(a));
    kept[i] = std::isunordered(a, b)  ? std::numeric_limits<Float>::quiet_NaN()
              : is_less == is_maximum ? b
                                      : a;
  }
}

template <bool is_maximum>
MPI_Op extreme_of_floats() {
  MPI_Op op = MPI_OP_NULL;
  const auto combine = [](void* from, void* into, int* count, MPI_Datatype* type) {
    (*type == MPI_FLOAT ? keep_extremes<float, is_maximum> : keep_extremes<double, is_maximum>)(from, into,
                                                                                                *count);
  };
  expect(MPI_Op_create(combine, /*commute=*/1, &op), "MPI_Op_create");
  return op;
}

/// Its handles last until MPI is finalised, which may be before the last context lets go of it.
class Transport : public Communicator {
 public:
  Transport(MPI_Comm group, int rank, int size, const JobOptions& options)
      : Communicator(rank, size), group_(group), options_(options) {}

  double timeout_seconds() const override { return options_.timeout_seconds; }

 private:
  /// The pieces of one transfer.
  struct Pending {
    std::vector<MPI_Request> messages;
    std::list<Ring> rings;
  };

  Request start(const Transfer& transfer) override {
    expect_thread_may_call();
    Pending& pending = pending_[next_];
    const size_t part = transfer.data.size() / size();
    if (transfer.kind != Transfer::Kind::all_gather) {
      send(transfer, pending);
    } else if (part <= options_.message_bytes) {
      expect(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, transfer.data.data(), static_cast<int>(part), MPI_BYTE,
                            group_, &pending.messages.emplace_back()),
             "MPI_Iallgather");
    } else {
      for (int root = 0; root < size(); ++root)
        send({.kind = Transfer::Kind::broadcast,
              .data = transfer.data.subspan(root * part, part),
              .root = root},
             pending);
    }
    return next_++;
  }

  /// Starts a reduction or a broadcast, in pieces.
  void send(const Transfer& transfer, Pending& pending) {
    const bool reduces = transfer.kind == Transfer::Kind::all_reduce;
    const size_t width = reduces ? size_of(transfer.dtype) : 1, most = options_.message_bytes / width * width;
    for (size_t first = 0; first < transfer.data.size(); first += most) {
      const std::span piece = transfer.data.subspan(first, std::min(most, transfer.data.size() - first));
      const auto count = static_cast<int>(piece.size() / width);
      if (!reduces)
        expect(MPI_Ibcast(piece.data(), count, MPI_BYTE, transfer.root, group_,
                          &pending.messages.emplace_back()),
               "MPI_Ibcast");
      else if (piece.size() < std::min(least_ring_bytes, most))
        expect(MPI_Iallreduce(MPI_IN_PLACE, piece.data(), count, datatype_of(transfer.dtype), op_of(transfer),
                              group_, &pending.messages.emplace_back()),
               "MPI_Iallreduce");
      else
        pending.rings.emplace_back(Ring::Place{group_, rank(), size(), last_tag_ = (last_tag_ + 1) % tags},
                                   Ring::Elements{piece, width, datatype_of(transfer.dtype), op_of(transfer)},
                                   spare_room());
    }
  }

  std::vector<std::byte> spare_room() {
    if (rooms_.empty()) return {};
    std::vector<std::byte> room = std::move(rooms_.back());
    rooms_.pop_back();
    return room;
  }

  MPI_Op op_of(const Transfer& transfer) const {
    if (transfer.combine == Combine::sum) return MPI_SUM;
    if (transfer.combine == Combine::prod) return MPI_PROD;
    if (transfer.combine == Combine::max) return is_float(transfer.dtype) ? maximum_ : MPI_MAX;
    return is_float(transfer.dtype) ? minimum_ : MPI_MIN;
  }

  bool advance(Pending& pending) {
    pending.rings.remove_if([&](Ring& ring) {
      if (!ring.advance()) return false;
      rooms_.push_back(ring.take_room());
      return true;
    });
    return are_done(pending.messages) && pending.rings.empty();
  }

  void poll() override {
    for (auto& [request, pending] : pending_) advance(pending);
  }

  void wait(Request request) override {
    const auto begin = std::chrono::steady_clock::now();
    for (Pending& pending = pending_.at(request); !advance(pending);) {
      poll();  // another rank may be waiting for one of the other rings first
      const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - begin;
      if (waited.count() > options_.timeout_seconds)
        fail("rank {} has waited {} s for the other ranks; if they need longer, raise timeout_seconds",
             rank(), options_.timeout_seconds);
      waited < eager_time ? std::this_thread::yield() : std::this_thread::sleep_for(rest);
    }
    pending_.erase(request);
  }

  MPI_Comm group_;
  JobOptions options_;
  MPI_Op maximum_ = extreme_of_floats<true>(), minimum_ = extreme_of_floats<false>();
  std::map<Request, Pending> pending_;
  std::vector<std::vector<std::byte>> rooms_;  // that rings are done with
  int last_tag_ = 0;
  Request next_ = 0;
};

}  // namespace

void expect(int code, std::string_view call) {
  if (code == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  MPI_Error_string(code, text, &length);
  fail("{} failed: {}", call, std::string_view(text, length));
}

void expect_thread_may_call() {
  int level = 0, is_main = 0;
  expect(MPI_Query_thread(&level), "MPI_Query_thread");
  if (level >= MPI_THREAD_SERIALIZED) return;
  expect(MPI_Is_thread_main(&is_main), "MPI_Is_thread_main");
  if (is_main == 0)
    fail(
        "MPI has granted less than MPI_THREAD_SERIALIZED, so only the thread that initialised it may "
        "exchange with other ranks; ask MPI_Init_thread for that level");
}

bool are_done(std::span<MPI_Request> messages) {
  int done = 0;
  for (int test = 0; test < tests_per_turn && done == 0; ++test)
    expect(MPI_Testall(static_cast<int>(messages.size()), messages.data(), &done, MPI_STATUSES_IGNORE),
           "MPI_Testall");
  return done != 0;
}

std::shared_ptr<Communicator> make_transport(MPI_Comm group, const JobOptions& options) {
  int rank = 0, size = 0;
  expect(MPI_Comm_rank(group, &rank), "MPI_Comm_rank");
  expect(MPI_Comm_size(group, &size), "MPI_Comm_size");
  return std::make_shared<Transport>(group, rank, size, options);
}

}  // namespace weft::mpi
