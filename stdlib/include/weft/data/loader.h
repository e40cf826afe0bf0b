#pragma once

#include <cstddef>
#include <functional>
#include <iterator>
#include <memory>
#include <string>

#include "weft/data/dataset.h"
#include "weft/data/transforms.h"
#include "weft/state.h"

namespace weft {
class Communicator;
}  // namespace weft

namespace weft::data {

/// Which part of each batch a loader gives, in a job of several ranks.
enum class Sharding : uint8_t {
  none,    ///< all of it
  uneven,  ///< this rank's part; the parts differ by at most one example, and some may be empty
  even,    ///< this rank's part, after a short last batch is filled up from the start of the pass
};

/// How a loader orders, changes and groups its examples.
struct DataLoaderOptions {
  int64_t batch_size = 1;  ///< examples in a batch; at least 1
  /// Whether each pass takes the examples in a new random order.
  bool shuffle = false;
  /// Whether to leave out a last batch that is short.
  bool drop_last = false;
  /// Fixes the order of every pass and the chances of the transform, on every platform.
  uint64_t seed = 0;
  Transform transform;  ///< for the input of each example; by default none
  /// How many batches are made ahead, each on a thread of its own. The source and the transform are then
  /// called from several threads at once. It does not change the batches.
  int64_t prefetch = 0;
  /// `batch_size` counts the examples of all ranks, so batches and saved positions do not depend on how many
  /// ranks there are.
  Sharding sharding = Sharding::none;
  /// The ranks that share the batches. Without one, they are those of `Communicator::world()`.
  std::shared_ptr<Communicator> communicator;
  /// Where the batches are delivered, such as "cuda". With `prefetch` they are uploaded ahead too.
  std::string device = "cpu";
};

/// Cuts examples into batches. Each batch is a `Dataset` with elements of its own. Copies share their
/// position.
///
///     DataLoader loader(load_mnist(folder, Split::train), {.batch_size = 128, .shuffle = true});
///     while (loader.epoch() < 10)
///       for (auto [x, y] : loader) step(x, y);
class DataLoader {
  struct Shared;
  struct Pass;

 public:
  /// A position in one pass.
  class Iterator {
   public:
    /// A batch.
    using value_type = Dataset;
    /// For `std::input_iterator`.
    using difference_type = std::ptrdiff_t;

    /// The current batch.
    Dataset operator*() const;
    /// Moves to the next batch, or ends the pass. Copies move with it.
    Iterator& operator++();
    void operator++(int) { ++*this; }
    /// Whether the pass has ended.
    bool operator==(std::default_sentinel_t) const;

   private:
    friend DataLoader;
    std::shared_ptr<Pass> pass_;
  };

  /// Shares the tensors of `dataset`. Throws unless both have as many rows.
  explicit DataLoader(const Dataset& dataset, const DataLoaderOptions& options = {});
  /// Keeps a copy of `source`, all of whose inputs must have one type and shape after the transform; so must
  /// its targets.
  template <ExampleSource Source>
  explicit DataLoader(const Source& source, const DataLoaderOptions& options = {})
      : DataLoader(
            source.size(), [source](int64_t position) -> Example { return source.get(position); }, options) {}

  /// The number of batches in a pass.
  int64_t size() const;
  /// The number of the pass that is under way, or else of the next one, from 0.
  int64_t epoch() const;
  /// Makes the next pass that one.
  void set_epoch(int64_t epoch) const;

  /// Starts a new pass, or after a load goes on with the saved one. Leaving a loop early ends its pass.
  Iterator begin() const;
  /// What an iterator equals after the last batch.
  std::default_sentinel_t end() const { return {}; }

  /// The seed, the epoch and how many of its examples have been handed out.
  State state() const;

 private:
  DataLoader(int64_t examples, std::function<Example(int64_t)> get, const DataLoaderOptions& options);
  std::shared_ptr<Shared> shared_;
};

}  // namespace weft::data
