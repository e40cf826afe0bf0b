#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/communicator.h"

namespace weft {

/// What the environment says of the processes that this one was started with.
struct Launched {
  std::string_view launcher;  ///< such as "mpirun" or "srun"
  int64_t processes = 1;
};
Launched launched();

/// The same elements, noted as this rank's part of a batch for as long as they live. Meanwhile an entry that
/// trains without the other ranks is refused.
Tensor as_shard(const Tensor& part);

/// `given`, or else the world. Throws if a launcher started several processes and this one has joined no job,
/// since each would then work alone unnoticed. `user` names what needs the ranks.
std::shared_ptr<Communicator> ranks_for(std::string_view user, std::shared_ptr<Communicator> given);

/// One thing that all ranks do together. It opens with a message of a fixed size, so whatever the others are
/// doing, it is matched, and a difference is an error on every rank and not a hang. A meeting that is left
/// without `end` closes the communicator.
class Meeting {
 public:
  /// What the ranks meet for, in lines that can follow "rank 2".
  struct Purpose {
    explicit Purpose(std::string lines);
    std::string text;
    uint64_t hash;
  };

  Meeting(Communicator& communicator, const Purpose& purpose);
  Meeting(const Meeting&) = delete;
  Meeting& operator=(const Meeting&) = delete;
  ~Meeting();

  int rank() const { return communicator_.rank(); }
  int size() const { return communicator_.size(); }
  double timeout_seconds() const { return communicator_.timeout_seconds(); }

  Communicator::Request start(const Communicator::Transfer& transfer);
  void poll();
  void wait(Communicator::Request request);
  void complete(const Communicator::Transfer& transfer) { wait(start(transfer)); }

  /// Each rank's `own`, by rank.
  template <class Plain>
  std::vector<Plain> gather(const Plain& own) {
    std::vector<Plain> all(size(), own);
    complete({Communicator::Transfer::Kind::all_gather, std::as_writable_bytes(std::span(all))});
    return all;
  }
  void broadcast(std::span<std::byte> bytes, int root);
  /// The text of `root`, of any length.
  std::string broadcast(std::string text, int root);
  /// Calls `action` on rank 0. If that throws, the meeting ends and every rank throws.
  void on_first_rank(const std::function<void()>& action);

  /// A place for what the ranks have set up together, which lasts as long as the communicator.
  std::shared_ptr<void>& kept(uint64_t key) { return communicator_.kept_[key]; }

  /// All ranks are done, and no transfer is under way.
  void end() { has_ended_ = true; }

 private:
  void expect_same(const Purpose& purpose);

  Communicator& communicator_;
  bool has_ended_ = false;
};

}  // namespace weft
