#include "trees/histogram/grower.h"

#include "trees/grow.h"

namespace weft::ml::trees::histogram {
namespace {

// With fewer rows for each, further threads cost more than they save.
constexpr int64_t least_partition_rows = 2048, least_slice_rows = 2048;
// Beyond this, leaves give their histograms up, and both of their children are summed from the rows.
constexpr int64_t most_histogram_bytes = int64_t{1} << 30;
// scikit-learn's bound on the rows of a category, and its damping of their steps.
constexpr double category_support = 10;

/// One of `count` even parts.
std::span<int32_t> part_of(std::span<int32_t> rows, size_t part, size_t count) {
  const size_t begin = rows.size() * part / count;
  return rows.subspan(begin, rows.size() * (part + 1) / count - begin);
}

/// For each bin of the cut's feature, 1 if it goes left.
std::array<uint8_t, most_bins + 1> sides_of(const Cut& cut, const Bins& bins) {
  std::array<uint8_t, most_bins + 1> goes_left{};
  for (int bin = 0; bin < bins.count(); ++bin)
    goes_left[bin] = (bins.is_categorical ? cut.categories[bin] : bin <= cut.last_bin) ? 1 : 0;
  goes_left[bins.count()] = cut.missing_goes_left ? 1 : 0;
  return goes_left;
}

}  // namespace

Grower::Grower(const BinnedRows& data, Limits limits, Draws& draws, const Team& team)
    : data_(data),
      limits_(std::move(limits)),
      draws_(draws),
      team_(team),
      summers_(team.threads),
      rows_(data.rows),
      left_(data.rows),
      right_(data.rows) {}

Tree Grower::grow(const Gradients& gradients) {
  gradients_ = &gradients;
  const double unit = gradients.format.hessian_unit;
  rules_ = {gradients.format,         limits_.l2_regularization / unit,
            limits_.min_samples_leaf, limits_.least_hessian / unit,
            category_support,         category_support / unit};
  tree_ = {};
  members_.clear();
  team_.run_blocks(data_.rows, [&](int64_t begin, int64_t end, int) {
    std::iota(rows_.begin() + begin, rows_.begin() + end, begin);
  });

  Bud root{.total = gradients.total, .groups = std::vector<int32_t>(limits_.groups.size())};
  std::iota(root.groups.begin(), root.groups.end(), 0);
  add_leaf(root,
           {std::span(rows_).first(data_.training_rows), std::span(rows_).subspan(data_.training_rows)});
  choose_features(root);
  if (!root.is_searched.empty()) search(root, nullptr);
  keep(std::move(root));
  while (!buds_.empty() && tree_.n_leaves() < limits_.max_leaf_nodes) {
    std::pop_heap(buds_.begin(), buds_.end());
    Bud bud = std::move(buds_.back());
    buds_.pop_back();
    split(std::move(bud));
  }
  for (Bud& bud : buds_) release(bud.histogram);
  buds_.clear();
  if (!tree_.categories.empty()) tree_.categories.resize(tree_.node_count());
  return std::move(tree_);
}

void Grower::add_leaf(Bud& bud, Members members) {
  const FixedPoint& format = rules_.format;
  const double step_unit = format.gradient_unit / format.hessian_unit, hessian = format.hessian(bud.total);
  const double step = rules_.step(bud.total, bud.bounds) * step_unit;
  bud.node = tree_.node_count();
  trees::add_leaf(tree_, std::ssize(members.training), hessian * format.hessian_unit,
                  -rules_.score(bud.total, bud.bounds) / hessian * step_unit * step_unit, {&step, 1});
  members_.push_back(members);
}

void Grower::choose_features(Bud& bud) {
  if (bud.depth >= limits_.max_depth || tree_.n_leaves() >= limits_.max_leaf_nodes ||
      rules_.format.rows(bud.total) / 2 < limits_.min_samples_leaf)
    return;
  bud.is_searched.assign(data_.features.size(), limits_.groups.empty() ? 1 : 0);
  for (const int32_t group : bud.groups)
    for (const int64_t feature : limits_.groups[group]) bud.is_searched[feature] = 1;
  if (limits_.max_features == 1) return;
  std::vector<int32_t> allowed;
  for (int32_t feature = 0; feature < std::ssize(bud.is_searched); ++feature)
    if (std::exchange(bud.is_searched[feature], 0) != 0) allowed.push_back(feature);
  const auto count = static_cast<int64_t>(std::ceil(limits_.max_features * allowed.size()));
  for (int64_t i = 0; i < count; ++i) bud.is_searched[draws_.pick(allowed, i)] = 1;
}

/// Writes a bud's cut into the tree, in terms of the feature's values.
void Grower::branch(const Bud& bud) {
  const Cut& cut = bud.cut;
  const Bins& bins = data_.features[cut.feature];
  // The cut after the last bin parts the missing values from all others.
  const double edge = cut.last_bin < std::ssize(bins.edges) ? bins.edges[cut.last_bin] : HUGE_VAL;
  trees::branch(tree_, bud.node, cut.feature, bins.is_categorical ? 0 : edge, cut.missing_goes_left);
  if (!bins.is_categorical) return;
  tree_.categories.resize(tree_.node_count());
  for (int bin = 0; bin < bins.count(); ++bin)
    if (cut.categories[bin] != cut.missing_goes_left) tree_.categories[bud.node].push_back(bins.edges[bin]);
}

void Grower::split(Bud parent) {
  Cut& cut = parent.cut;
  const Bins& bins = data_.features[cut.feature];
  Bud left{.depth = parent.depth + 1, .total = cut.left, .bounds = parent.bounds};
  Bud right{.depth = parent.depth + 1, .total = parent.total - cut.left, .bounds = parent.bounds};
  const bool is_left_larger = rules_.format.rows(left.total) > rules_.format.rows(right.total);
  if (!bins.has_missing) cut.missing_goes_left = is_left_larger;
  branch(parent);

  if (const int64_t trend = limits_.trends[cut.feature]; trend != 0) {
    const double middle =
        std::midpoint(rules_.step(left.total, parent.bounds), rules_.step(right.total, parent.bounds));
    (trend > 0 ? left : right).bounds.upper = (trend > 0 ? right : left).bounds.lower = middle;
  }
  for (const int32_t group : parent.groups)
    if (std::ranges::binary_search(limits_.groups[group], cut.feature)) left.groups.push_back(group);
  right.groups = left.groups;

  const auto [training, held_out] = members_[parent.node];
  const std::array goes_left = sides_of(cut, bins);
  const size_t trained = partition(training, data_.column(cut.feature), goes_left.data()),
               held = partition(held_out, data_.column(cut.feature), goes_left.data());
  add_leaf(left, {training.first(trained), held_out.first(held)});
  add_leaf(right, {training.subspan(trained), held_out.subspan(held)});
  choose_features(left);
  choose_features(right);

  Bud &smaller = is_left_larger ? right : left, &larger = is_left_larger ? left : right;
  larger.histogram = std::move(parent.histogram);
  if (!larger.is_searched.empty() && larger.histogram) {
    search(smaller, &larger);
  } else {
    for (Bud* child : {&smaller, &larger})
      if (!child->is_searched.empty()) search(*child, nullptr);
  }
  keep(std::move(left));
  keep(std::move(right));
}

/// Moves the rows that go left to the front, and returns their number. Both sides stay in ascending order.
size_t Grower::partition(std::span<int32_t> rows, const uint8_t* column, const uint8_t* goes_left) {
  const int64_t parts = std::clamp<int64_t>(std::ssize(rows) / least_partition_rows, 1, team_.threads);
  std::vector<size_t> lefts_before(parts + 1);
  team_.run(parts, [&](int64_t part, int) {
    const std::span<int32_t> own = part_of(rows, part, parts);
    const size_t begin = own.data() - rows.data();
    int32_t *const left = left_.data() + begin, *const right = right_.data() + begin;
    size_t count = 0;
    for (size_t i = 0; i < own.size(); ++i) {
      const int32_t row = own[i];
      left[count] = right[i - count] = row;
      count += goes_left[column[row]];
    }
    lefts_before[part + 1] = count;
  });
  std::partial_sum(lefts_before.begin(), lefts_before.end(), lefts_before.begin());
  team_.run(parts, [&](int64_t part, int) {
    const std::span<int32_t> own = part_of(rows, part, parts);
    const size_t begin = own.data() - rows.data(), before = lefts_before[part],
                 count = lefts_before[part + 1] - before;
    std::copy_n(left_.data() + begin, count, rows.data() + before);
    std::copy_n(right_.data() + begin, own.size() - count,
                rows.data() + lefts_before.back() + begin - before);
  });
  return lefts_before.back();
}

/// Makes the histogram of `summed` from its rows, takes that off the parent's histogram, which `rest` has,
/// and finds the cuts of both. A thread does all of it for one strip, while the bins are in its cache.
void Grower::search(Bud& summed, Bud* rest) {
  const std::span<int32_t> rows = members_[summed.node].training;
  const int64_t panels = std::ssize(data_.panels);
  if (!summed.histogram) summed.histogram = take_histogram();
  // With more threads than panels, the rows are shared out too.
  const int64_t slices =
      std::max<int64_t>(1, std::min(team_.threads / panels, std::ssize(rows) / least_slice_rows));
  std::vector<Histogram> others(slices - 1);
  for (Histogram& other : others) other = take_histogram();
  const auto sum = [&](const Panel& panel, int64_t slice, int thread) {
    Sums* const bins = (slice == 0 ? summed.histogram : others[slice - 1]).get();
    summers_[thread].sum(data_, panel, part_of(rows, slice, slices), gradients_->of_rows.data(),
                         bins + panel.first * feature_stride);
  };
  if (slices > 1)
    team_.run(panels * slices,
              [&](int64_t task, int thread) { sum(data_.panels[task % panels], task / panels, thread); });

  const std::array<Bud*, 2> buds{&summed, rest};
  std::vector<std::array<Cut, 2>> cuts(data_.strips.size());
  team_.run(std::ssize(cuts), [&](int64_t task, int thread) {
    const Panel& panel = data_.strips[task];
    if (slices == 1) sum(panel, 0, thread);
    for (size_t side = 0; side < buds.size() && buds[side] != nullptr; ++side) {
      const Bud& bud = *buds[side];
      CutFinder finder(rules_, bud.total, bud.bounds);
      for (int64_t feature = panel.first; feature < panel.first + panel.count; ++feature) {
        const int64_t offset = feature * feature_stride, count = data_.features[feature].count() + 1;
        Sums* const bins = bud.histogram.get() + offset;
        if (side == 0) {
          for (const Histogram& other : others)
            for (int64_t bin = 0; bin < count; ++bin) bins[bin] += other[offset + bin];
        } else {
          const Sums* const taken = summed.histogram.get() + offset;
          for (int64_t bin = 0; bin < count; ++bin) bins[bin] = bins[bin] - taken[bin];
        }
        if (!bud.is_searched.empty() && bud.is_searched[feature] != 0)
          finder.search(feature, data_.features[feature], bins, limits_.trends[feature]);
      }
      cuts[task][side] = finder.best();
    }
  });
  for (Histogram& other : others) release(other);
  for (const std::array<Cut, 2>& found : cuts)
    for (size_t side = 0; side < buds.size(); ++side)
      if (found[side] && (!buds[side]->cut || found[side].score > buds[side]->cut.score))
        buds[side]->cut = found[side];
}

/// Queues a bud if it has a cut.
void Grower::keep(Bud bud) {
  const int64_t bytes = std::ssize(data_.features) * feature_stride * int64_t{sizeof(Sums)};
  if (!bud.cut || histograms_in_use_ * bytes > most_histogram_bytes) release(bud.histogram);
  if (!bud.cut) return;
  bud.gain = bud.cut.score - rules_.score(bud.total, bud.bounds);
  buds_.push_back(std::move(bud));
  std::push_heap(buds_.begin(), buds_.end());
}

Grower::Histogram Grower::take_histogram() {
  ++histograms_in_use_;
  if (spare_histograms_.empty())
    return std::make_unique_for_overwrite<Sums[]>(data_.features.size() * feature_stride);
  Histogram histogram = std::move(spare_histograms_.back());
  spare_histograms_.pop_back();
  return histogram;
}

void Grower::release(Histogram& histogram) {
  if (!histogram) return;
  --histograms_in_use_;
  spare_histograms_.push_back(std::move(histogram));
}

}  // namespace weft::ml::trees::histogram
