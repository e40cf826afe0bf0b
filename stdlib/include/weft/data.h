#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iterator>
#include <memory>
#include <random>
#include <vector>

#include "weft/tensor.h"

namespace weft::data {

/// Examples along the first axis of both tensors.
struct Dataset {
  Tensor inputs, targets;

  /// The number of examples. Throws unless both tensors have that many rows.
  int64_t size() const;
};

/// Reads an IDX file, the format of MNIST, plain or compressed with gzip.
Tensor read_idx(const std::filesystem::path& path);

enum class Split { train, test };

/// Reads MNIST, or a data set with its file names such as Fashion-MNIST, from a folder. The inputs are
/// f32[N,rows,columns] in [0, 1] and the targets i64[N].
Dataset load_mnist(const std::filesystem::path& folder, Split split);

struct DataLoaderOptions {
  int64_t batch_size = 128;
  /// Whether each pass takes the examples in a new random order.
  bool shuffle = true;
  /// Whether to leave out a last batch that is short.
  bool drop_last = false;
  /// Fixes the order of every pass, on every platform.
  uint64_t seed = 0;
};

/// Cuts a data set into batches. Each batch is a `Dataset` with elements of its own.
///
///     DataLoader loader(load_mnist(folder, Split::train), {.batch_size = 128});
///     for (int epoch = 0; epoch < 10; ++epoch)
///       for (auto [x, y] : loader) step(x, y);
class DataLoader {
 public:
  /// A position in one pass. It keeps that pass's order, so passes may overlap.
  class Iterator {
   public:
    using value_type = Dataset;
    using difference_type = std::ptrdiff_t;

    Dataset operator*() const;
    Iterator& operator++() {
      ++batch_;
      return *this;
    }
    void operator++(int) { ++batch_; }
    bool operator==(std::default_sentinel_t) const { return batch_ == loader_->size(); }

   private:
    friend DataLoader;
    const DataLoader* loader_ = nullptr;
    std::shared_ptr<const std::vector<int64_t>> order_;
    int64_t batch_ = 0;
  };

  explicit DataLoader(Dataset dataset, DataLoaderOptions options = {});

  /// The number of batches in a pass.
  int64_t size() const { return batches_; }
  const Dataset& dataset() const { return dataset_; }

  /// Starts the next pass.
  Iterator begin();
  std::default_sentinel_t end() const { return {}; }

 private:
  Dataset dataset_;
  DataLoaderOptions options_;
  int64_t batches_ = 0;
  std::mt19937_64 random_;
};

}  // namespace weft::data
