#include <cstring>

#include "cluster/disjoint_sets.h"
#include "core/host.h"
#include "numeric/geometry.h"
#include "numeric/matrix.h"
#include "weft/ml/cluster.h"
#include "weft/ops.h"

namespace weft::ml {
namespace {

constexpr int64_t tile_rows = 256;
// Up to so many pairs of a border row and a core are kept for each row. More are found again in a further
// pass.
constexpr int64_t borders_per_row = 4;

struct Box {
  Box(const Matrix& x, std::span<const int64_t> rows)
      : low(x.row(rows[0]).begin(), x.row(rows[0]).end()), high(low) {
    for (const int64_t i : rows) {
      for (int64_t j = 0; j < x.columns; ++j) {
        low[j] = std::min(low[j], x(i, j));
        high[j] = std::max(high[j], x(i, j));
      }
    }
  }

  double squared_gap(const Box& other) const {
    double total = 0;
    for (size_t j = 0; j < low.size(); ++j) {
      const double gap = std::max({low[j] - other.high[j], other.low[j] - high[j], 0.0});
      total += gap * gap;
    }
    return total;
  }

  Vector low, high;
};

/// The pairs of rows within a radius, found a pair of tiles at a time. Tiles are the leaves of a k-d tree, so
/// in few dimensions most pairs of them are too far apart to look at.
class ClosePairs {
 public:
  ClosePairs(const Tensor& x, double radius, const JitOptions& options)
      : x_(x),
        limit_(radius * radius),
        order_(x_.rows),
        geometry_(x),
        compare_([this](const Value& a, const Value& b) { return candidates(a, b); }, options,
                 Location::current()) {
    std::iota(order_.begin(), order_.end(), 0);
    split(order_);
    const Tensor sorted = take_rows(x, order_);
    for (int64_t first = 0; first < x_.rows; first += tile_rows)
      tiles_.push_back(tile_of_rows(sorted, first, tile_rows));
  }

  /// Calls `visit(i, j)` once for each pair of different rows.
  template <class Visit>
  void for_each(Visit visit) const {
    for (size_t a = 0; a < tiles_.size(); ++a) {
      for (size_t b = a; b < tiles_.size(); ++b) {
        if (boxes_[a].squared_gap(boxes_[b]) > limit_ * (1 + 1e-12)) continue;
        const Tensor verdicts = compare_(tiles_[a], tiles_[b]);
        const uint8_t* verdict = verdicts.data<uint8_t>();
        for (int64_t word = 0; word < verdicts.size(); word += sizeof(uint64_t)) {
          uint64_t any = 0;
          std::memcpy(&any, verdict + word, sizeof any);
          for (int64_t at = word; any != 0 && at < word + int64_t{sizeof any}; ++at) {
            const int64_t i = a * tile_rows + at / tile_rows, j = b * tile_rows + at % tile_rows;
            if (verdict[at] == far || i >= j || j >= x_.rows) continue;
            if (verdict[at] == near || squared_distance(x_.row(order_[i]), x_.row(order_[j])) <= limit_)
              visit(order_[i], order_[j]);
          }
        }
      }
    }
  }

 private:
  enum Verdict : uint8_t { far, doubtful, near };

  /// A pair whose distance is within rounding of the radius is left to the host.
  Value candidates(const Value& a, const Value& b) const {
    const Value distances = geometry_.squared_distances(a, b);
    const Value size = geometry_.is_direct ? distances
                                           : unsqueeze(power_sum(geometry_.shift(a), 1), 1) +
                                                 power_sum(geometry_.shift(b), 1);
    const Value slack = size * (epsilon_of(a.dtype()) * (a.shape(1) + 8));
    return cast(distances - slack <= limit_, u8) + cast(distances + slack < limit_, u8);
  }

  void split(std::span<int64_t> rows) {
    Box box(x_, rows);
    if (std::ssize(rows) <= tile_rows) return boxes_.push_back(std::move(box));
    add_scaled(box.high, -1, box.low);
    const int64_t widest = std::ranges::max_element(box.high) - box.high.begin();
    const int64_t half = (std::ssize(rows) / 2 + tile_rows - 1) / tile_rows * tile_rows;
    std::ranges::nth_element(rows, rows.begin() + half, {}, [&](int64_t i) { return x_(i, widest); });
    split(rows.first(half));
    split(rows.subspan(half));
  }

  Matrix x_;
  double limit_;
  std::vector<int64_t> order_;
  Geometry geometry_;
  Jit<std::function<Value(const Value&, const Value&)>> compare_;
  std::vector<Box> boxes_;
  std::vector<Tensor> tiles_;
};

}  // namespace

void DBSCAN::learn(const Samples& samples) {
  require(options_.eps > 0 && options_.min_samples >= 1, "eps and min_samples must be positive");
  const ClosePairs pairs(samples.x, options_.eps, jit_options());
  std::vector<int64_t> counts(samples.rows(), 1);
  pairs.for_each([&](int64_t i, int64_t j) {
    ++counts[i];
    ++counts[j];
  });
  const auto is_core = [&](int64_t i) { return counts[i] >= options_.min_samples; };

  DisjointSets sets(samples.rows());
  std::vector<std::pair<int64_t, int64_t>> borders;
  const auto is_full = [&] { return std::ssize(borders) == borders_per_row * samples.rows(); };
  pairs.for_each([&](int64_t i, int64_t j) {
    if (is_core(i) && is_core(j))
      sets.join(i, j);
    else if (is_core(i) != is_core(j) && !is_full())
      borders.emplace_back(i, j);
  });

  // Clusters are numbered by their first core row, and a border row joins the first that reaches it.
  std::vector<int64_t> labels(samples.rows(), -1), cores;
  for (int64_t i = 0, clusters = 0; i < samples.rows(); ++i) {
    if (!is_core(i)) continue;
    labels[i] = sets.find(i) == i ? clusters++ : labels[sets.find(i)];
    cores.push_back(i);
  }
  const auto attach = [&](int64_t border, int64_t core) {
    if (is_core(border) == is_core(core)) return;
    if (is_core(border)) std::swap(border, core);
    if (labels[border] < 0 || labels[core] < labels[border]) labels[border] = labels[core];
  };
  for (const auto& [i, j] : borders) attach(i, j);
  if (is_full()) pairs.for_each(attach);
  labels_ = Tensor::from(labels);
  core_sample_indices_ = Tensor::from(cores);
}

void DBSCAN::members(Archive& archive) {
  archive("eps", options_.eps)("min_samples", options_.min_samples)("labels", labels_);
  archive("core_sample_indices", core_sample_indices_);
}

}  // namespace weft::ml
