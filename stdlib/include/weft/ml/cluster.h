#pragma once

#include "weft/ml/estimator.h"

namespace weft::ml {

/// Gives each row of `fit` an i64 label.
class Clusterer : public Estimator {
 public:
  /// The cluster of each row of `fit`, counted from 0, or -1 for a row in none.
  const Tensor& labels() const { return fitted(labels_); }

 protected:
  std::optional<Tensor> own_result(Method method) const override {
    return method == Method::predict ? std::optional(labels_) : std::nullopt;
  }

  Tensor labels_;  ///< for `learn` to set
};

/// Its clusters have centers, and `predict` gives the nearest.
class CenterClusterer : public Clusterer {
 public:
  /// One in each row.
  const Tensor& cluster_centers() const { return fitted(centers_); }
  /// The iterations of the run that was kept, or of the slowest seed.
  int64_t n_iter() const { return fitted(n_iter_); }

 protected:
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;

  Tensor centers_;      ///< [clusters, features] of `dtype()`, for `learn` to set
  int64_t n_iter_ = 0;  ///< for `learn` to set
};

/// The rows that it starts from: spread out by greedy k-means++, or drawn without replacement.
enum class KMeansInit : uint8_t { k_means_plus_plus, random };

/// For `KMeans`.
struct KMeansOptions {
  int64_t n_clusters = 8;                           ///< at most the number of rows
  KMeansInit init = KMeansInit::k_means_plus_plus;  ///< ignored if there are `init_centers`
  /// If given, the [n_clusters, features] centers that it starts from, in a single run.
  Tensor init_centers;
  /// The best of so many runs is kept. By default 10 for `random`, and else 1.
  std::optional<int64_t> n_init;
  int64_t max_iter = 300;  ///< of each run
  /// It stops when the squared moves of the centers add up to this share of a feature's mean variance.
  double tol = 1e-4;
  uint64_t random_state = 0;  ///< seeds the first centers
};

/// Lloyd's algorithm. `transform` gives the distance to each center.
class KMeans : public Model<KMeans, CenterClusterer> {
 public:
  static constexpr std::string_view type_name = "KMeans";
  explicit KMeans(KMeansOptions options = {}) : options_(std::move(options)) {}
  Traits traits() const override;

  /// The sum of the squared distances from the rows of `fit` to their centers.
  double inertia() const { return fitted(inertia_); }
  /// Minus that sum for other rows.
  double score(const Table& x, const Table& y = {}) const override;

 private:
  void learn(const Samples& samples) override;
  void members(Archive& archive) override;

  KMeansOptions options_;
  double inertia_ = 0;
};

/// For `MeanShift`.
struct MeanShiftOptions {
  /// The radius of the flat kernel; by default `estimate_bandwidth(x)`.
  std::optional<double> bandwidth;
  /// The points that it starts from; by default every row.
  Tensor seeds;
  /// Whether it starts from the cells of a grid that hold at least `min_bin_freq` rows, which is much faster.
  bool bin_seeding = false;
  int64_t min_bin_freq = 1;  ///< the cells are one bandwidth wide
  /// Otherwise a row of `fit` that is outside every kernel gets the label -1.
  bool cluster_all = true;
  int64_t max_iter = 300;  ///< the most moves of a seed after its first
};

/// Finds the modes of the density.
class MeanShift : public Model<MeanShift, CenterClusterer> {
 public:
  static constexpr std::string_view type_name = "MeanShift";
  explicit MeanShift(MeanShiftOptions options = {}) : options_(std::move(options)) {}
  Traits traits() const override { return {.methods = {Method::predict}}; }

 private:
  void learn(const Samples& samples) override;
  void members(Archive& archive) override;

  MeanShiftOptions options_;
};

/// The mean radius of a ball about a row that holds this share of the rows.
double estimate_bandwidth(const Table& x, double quantile = 0.3, const JitOptions& options = {});

/// For `DBSCAN`.
struct DBSCANOptions {
  double eps = 0.5;  ///< the greatest distance between neighbours; positive
  /// A core row has so many within `eps`, itself included.
  int64_t min_samples = 5;
};

/// Clusters of dense regions, by Euclidean distance. Noise has the label -1.
class DBSCAN : public Model<DBSCAN, Clusterer> {
 public:
  static constexpr std::string_view type_name = "DBSCAN";
  explicit DBSCAN(DBSCANOptions options = {}) : options_(options) {}
  Traits traits() const override { return {}; }

  /// The i64 positions of the core rows, in ascending order.
  const Tensor& core_sample_indices() const { return fitted(core_sample_indices_); }

 private:
  void learn(const Samples& samples) override;
  void members(Archive& archive) override;

  DBSCANOptions options_;
  Tensor core_sample_indices_;
};

/// How far apart two clusters are. `ward` is the root of twice what merging them adds to the squared
/// deviations. The others are the greatest, the mean and the least Euclidean distance between their rows.
enum class Linkage : uint8_t { ward, complete, average, single };

/// For `AgglomerativeClustering`.
struct AgglomerativeClusteringOptions {
  int64_t n_clusters = 2;           ///< where the tree is cut; at most the number of rows
  Linkage linkage = Linkage::ward;  ///< which clusters count as nearest
  /// If given, it takes the place of `n_clusters`: clusters this far apart are not merged.
  std::optional<double> distance_threshold;
};

/// Merges the two nearest clusters again and again. It holds the distances of all pairs of rows.
class AgglomerativeClustering : public Model<AgglomerativeClustering, Clusterer> {
 public:
  static constexpr std::string_view type_name = "AgglomerativeClustering";
  explicit AgglomerativeClustering(AgglomerativeClusteringOptions options = {}) : options_(options) {}
  Traits traits() const override { return {.min_samples = 2}; }

  /// As in the options, or as many as `distance_threshold` left.
  int64_t n_clusters() const { return fitted(n_clusters_); }
  /// The two parts of each merge of the whole tree. Below n they are rows, and n + i is the result of merge
  /// i.
  const Tensor& children() const { return fitted(children_); }
  /// The distance between the parts of each merge in `children`, in ascending order.
  const Tensor& distances() const { return fitted(distances_); }

 private:
  void learn(const Samples& samples) override;
  void members(Archive& archive) override;

  AgglomerativeClusteringOptions options_;
  int64_t n_clusters_ = 0;
  Tensor children_, distances_;
};

}  // namespace weft::ml
