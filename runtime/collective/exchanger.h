#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "weft/runtime/artifact.h"
#include "weft/runtime/meeting.h"

namespace weft {

/// Does the part of one context's runs that involves the other ranks. The engine tells it of each step.
class Exchanger {
 public:
  /// What a rank tells the others of its device, as each run begins.
  struct Offer {
    uint64_t gpu = 0;  ///< tells apart the GPUs that can exchange among themselves; 0 for any other device
    uint64_t captures = 0;  ///< whether it would capture such exchanges in a graph
  };

  /// Null if no entry has an exchange. The artifact and the variables must outlive it.
  static std::unique_ptr<Exchanger> make(const artifact::Artifact& artifact,
                                         const artifact::Bindings& variables,
                                         std::shared_ptr<Communicator> communicator);
  Exchanger(const artifact::Artifact& artifact, const artifact::Bindings& variables,
            std::shared_ptr<Communicator> communicator);

  /// Makes sure that all ranks run this entry, and returns what `steps` does.
  uint32_t run(size_t entry, const std::function<uint32_t()>& steps);
  /// Whether the run in progress involves other ranks.
  bool is_meeting() const { return meeting_.has_value(); }
  /// Throws unless it does.
  Meeting& meeting();
  const Communicator& communicator() const { return *communicator_; }

  void set_offer(Offer offer) { offer_ = offer; }
  /// Those of the run in progress, by rank.
  const std::vector<Offer>& offers() const { return offers_; }

  /// Both are host memory of the size of the exchange's operands.
  void start(const artifact::Exchange& exchange, const std::byte* input, std::byte* result);
  void poll();
  void wait(uint32_t number);
  void wait_for_all();

  /// Where the ranks must not part: before a decision about exchanges, and before the first write. Throws on
  /// all ranks if a check has failed on one, if one was cancelled or if their conditions differ.
  void agree(uint32_t status, bool is_cancelled, bool condition = false);

 private:
  struct Entry {
    std::optional<Meeting::Purpose> purpose;  ///< if it needs the other ranks
    uint64_t input_types = 0;                 ///< a hash
  };

  /// A rank's first message in a run.
  struct Note {
    Offer offer;
    uint64_t input_types, graph, update, has_changes;
  };

  struct Pending {
    uint32_t number;  ///< of the exchange
    Communicator::Request request;
    std::function<void()> finish;
  };

  void expect_enough_ranks();
  void replicate(const std::vector<Note>& notes);
  bool is_replicated(size_t position) const;
  void note_as_replicated(const Variable& variable) const;
  /// Throws `error` after a clean end, which the other ranks make too.
  template <class Failure>
  [[noreturn]] void end_with(const Failure& error);

  const artifact::Artifact& artifact_;
  std::shared_ptr<Communicator> communicator_;
  std::vector<Variable> state_;
  std::vector<std::string_view> names_;  // of those, in the artifact
  std::vector<Entry> entries_;

  const artifact::Program* program_ = nullptr;
  std::optional<Meeting> meeting_;
  std::vector<Pending> pending_;
  Offer offer_;
  std::vector<Offer> offers_;
};

}  // namespace weft
