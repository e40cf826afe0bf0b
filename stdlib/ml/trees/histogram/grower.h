#pragma once

#include <memory>

#include "trees/histogram/cut.h"
#include "weft/ml/tree.h"

namespace weft::ml::trees::histogram {

/// How the trees may grow. These are the estimator's options, checked.
struct Limits {
  int64_t max_leaf_nodes, max_depth, min_samples_leaf;
  double l2_regularization;
  /// What each side of a split must have.
  double least_hessian;
  /// The share of the features that a node searches.
  double max_features;
  /// 1, 0 or -1 for each feature.
  std::vector<int64_t> trends;
  /// The sorted sets of features that may share a path from the root; empty if all may.
  std::vector<std::vector<int64_t>> groups;
};

/// The ascending numbers of the rows that reach a node.
struct Members {
  std::span<int32_t> training, held_out;
};

/// Grows one tree after another, always by the split that gains most. The trees do not depend on the team.
class Grower {
 public:
  Grower(const BinnedRows& data, Limits limits, Draws& draws, const Team& team);

  Tree grow(const Gradients& gradients);
  /// For each node of the last tree. Only those of leaves are in order.
  std::span<const Members> members() const { return members_; }

 private:
  using Histogram = std::unique_ptr<Sums[]>;

  /// A leaf that may yet be split.
  struct Bud {
    bool operator<(const Bud& other) const {
      return std::pair(gain, other.node) < std::pair(other.gain, node);
    }

    int32_t node = 0;
    int64_t depth = 0;
    Sums total{};
    Bounds bounds;
    /// The positions of those of `Limits::groups` that have all features on its path.
    std::vector<int32_t> groups;
    /// For each feature, whether to search it; empty if the node cannot be split.
    std::vector<uint8_t> is_searched;
    Histogram histogram;
    Cut cut;
    double gain = 0;
  };

  void add_leaf(Bud& bud, Members members);
  void choose_features(Bud& bud);
  void branch(const Bud& bud);
  void split(Bud parent);
  size_t partition(std::span<int32_t> rows, const uint8_t* column, const uint8_t* goes_left);
  void search(Bud& summed, Bud* rest);
  void keep(Bud bud);
  Histogram take_histogram();
  void release(Histogram& histogram);

  const BinnedRows& data_;
  Limits limits_;
  Draws& draws_;
  const Team& team_;
  std::vector<Summer> summers_;
  std::vector<int32_t> rows_, left_, right_;
  std::vector<Histogram> spare_histograms_;
  int64_t histograms_in_use_ = 0;

  // Of the tree that is growing.
  const Gradients* gradients_ = nullptr;
  Rules rules_{};
  Tree tree_;
  std::vector<Members> members_;
  std::vector<Bud> buds_;
};

}  // namespace weft::ml::trees::histogram
