#include "collective/shards.h"

#include <atomic>
#include <map>

#include "weft/runtime/fail.h"
#include "weft/runtime/fork.h"
#include "weft/runtime/meeting.h"

namespace weft {
namespace {

/// The memory of the shards that live.
struct Shards {
  /// It is never destroyed, since a static tensor may be a shard.
  static Shards& all() {
    static auto* const shards = new Shards();
    return *shards;
  }

  std::mutex mutex;
  std::map<const std::byte*, const std::byte*, std::greater<>> ends;  // by their beginnings
};

// It spares the lock to a process without shards.
std::atomic<size_t> living = 0;

/// Keeps a tensor's memory, and notes it for as long.
class Shard {
 public:
  explicit Shard(Tensor tensor) : tensor_(std::move(tensor)) {
    const Lock lock(Shards::all().mutex);
    Shards::all().ends[tensor_.raw()] = tensor_.raw() + tensor_.bytes();
    ++living;
  }
  Shard(const Shard&) = delete;
  Shard& operator=(const Shard&) = delete;
  ~Shard() {
    const Lock lock(Shards::all().mutex);
    Shards::all().ends.erase(tensor_.raw());
    --living;
  }

 private:
  Tensor tensor_;
};

}  // namespace

Tensor as_shard(const Tensor& part) {
  return part.size() == 0 ? part : Tensor::borrow(part.type(), part.raw(), std::make_shared<Shard>(part));
}

void expect_no_shards(const artifact::Program& entry, std::span<const TensorView> inputs) {
  if (!entry.trains_alone || living == 0) return;
  Shards& shards = Shards::all();
  const Lock lock(shards.mutex);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto* data = static_cast<const std::byte*>(inputs[i].data);
    if (const auto below = shards.ends.lower_bound(data);
        below != shards.ends.end() && std::less()(data, below->second))
      fail(
          "{}: input '{}' is this rank's part of a batch, but the step trains without the other ranks, so "
          "their "
          "weights would differ; compile it with data_parallel",
          entry.signature.name, entry.signature.inputs[i].name);
  }
}

}  // namespace weft
