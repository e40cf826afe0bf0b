#include "trees/histogram/bins.h"

#include <cstring>

#include "trees/sort.h"
#include "weft/runtime/fail.h"

namespace weft::ml::trees::histogram {
namespace {

// As in scikit-learn, quantiles are those of a sample of this many rows.
constexpr int64_t most_sampled_rows = 200'000;
// From here on, f32 cannot tell neighbouring integers apart.
constexpr double category_limit = 1 << 24;
constexpr float infinite = std::numeric_limits<float>::infinity();

/// The different values of sorted items, up to one more than `most`.
std::vector<double> distinct_values(std::span<const Keyed> items, int64_t most) {
  std::vector<double> values;
  for (size_t i = 0; i < items.size() && std::ssize(values) <= most; ++i)
    if (i == 0 || key_of(items[i]) != key_of(items[i - 1])) values.push_back(value_of(key_of(items[i])));
  return values;
}

/// Edges midway between the values if they are few, and else at their weighted quantiles.
std::vector<double> edges_of(std::span<const Keyed> items, std::span<const double> weights, int64_t bins) {
  const auto value = [&](size_t i) -> double { return value_of(key_of(items[i])); };
  std::vector<double> edges = distinct_values(items, bins);
  if (edges.empty()) return edges;
  if (std::ssize(edges) <= bins) {
    for (size_t i = 0; i + 1 < edges.size(); ++i) edges[i] = std::midpoint(edges[i], edges[i + 1]);
    edges.pop_back();
    return edges;
  }
  edges.clear();
  double total = 0;
  for (const Keyed item : items) total += weights[position_of(item)];
  // An edge at the greatest value would part nothing, so the last one is below it.
  const size_t last = std::ranges::lower_bound(items, keyed(key_of(items.back()), 0)) - items.begin() - 1;
  size_t i = 0;
  double below = weights[position_of(items[0])];
  for (int64_t bin = 1; bin < bins; ++bin) {
    const double share = total * bin / bins;
    while (below < share && i < last) below += weights[position_of(items[++i])];
    const double edge = below > share ? value(i) : std::midpoint(value(i), value(i + 1));
    if (edges.empty() || edge > edges.back()) edges.push_back(edge);
  }
  return edges;
}

std::vector<double> categories_of(std::span<const Keyed> items, const BinningInput& input, int64_t feature) {
  const bool is_named = !input.columns.empty();
  // In a column of texts, a negative number stands for a text that is not among its categories.
  if (is_named && !input.columns[feature].categories.empty())
    items = {std::ranges::lower_bound(items, keyed(order_key(0), 0)), items.end()};
  std::vector<double> categories = distinct_values(items, input.max_bins);
  const std::string name = is_named ? "'" + input.columns[feature].name + "'" : std::to_string(feature);
  for (const double category : categories)
    if (category != std::trunc(category) || std::abs(category) >= category_limit)
      fail("the categorical column {} has {}, but a category must be an integer between -{} and {}", name,
           category, category_limit - 1, category_limit - 1);
  if (std::ssize(categories) > input.max_bins)
    fail(
        "the categorical column {} has more than {} categories, which is max_bins; merge the rare ones, or "
        "drop the column",
        name, input.max_bins);
  return categories;
}

/// Finds the bins of the features of one kind, from the training rows at these positions.
void find_bins(const BinningInput& input, bool is_categorical, std::span<const int32_t> positions,
               std::span<Bins> features, const Team& team) {
  std::vector<int64_t> chosen;
  for (int64_t feature = 0; feature < std::ssize(features); ++feature)
    if (input.is_categorical[feature] == is_categorical) chosen.push_back(feature);
  // A task reads several columns, as they share cache lines.
  const int64_t rows = std::ssize(positions), total = std::ssize(chosen),
                block = std::clamp<int64_t>(total / team.threads / 4, 1, 16);
  std::vector<std::vector<uint32_t>> all_keys(team.threads);
  std::vector<std::vector<Keyed>> buffers(team.threads);
  // They are raised afterwards, so that the threads do not decide which column is named.
  std::vector<std::exception_ptr> errors(total);
  team.run((total + block - 1) / block, [&](int64_t task, int thread) {
    const int64_t first = task * block, count = std::min(block, total - first);
    all_keys[thread].resize(rows * block);
    buffers[thread].resize(2 * rows);
    uint32_t* const keys = all_keys[thread].data();
    Keyed* const items = buffers[thread].data();
    const float* const elements = input.x.data<float>();
    for (int64_t i = 0; i < rows; ++i) {
      const float* const row = elements + input.rows[positions[i]] * features.size();
      for (int64_t k = 0; k < count; ++k) keys[k * rows + i] = order_key(row[chosen[first + k]]);
    }
    for (int64_t k = 0; k < count; ++k) {
      size_t present = 0;
      for (int64_t i = 0; i < rows; ++i) {
        items[present] = keyed(keys[k * rows + i], positions[i]);
        present += keys[k * rows + i] != missing_key ? 1 : 0;
      }
      const auto sorted = sort_by_key({items, present}, {items + rows, present}, missing_key);
      Bins& bins = features[chosen[first + k]];
      bins.is_categorical = is_categorical;
      try {
        bins.edges = is_categorical ? categories_of(sorted, input, chosen[first + k])
                                    : edges_of(sorted, input.weights, input.max_bins);
      } catch (const Error&) {
        errors[first + k] = std::current_exception();
      }
    }
  });
  for (const std::exception_ptr& error : errors)
    if (error) std::rethrow_exception(error);
}

/// Finds the bins of values by a binary search without branches.
class Encoder {
 public:
  static constexpr int64_t most_rows = 256;

  explicit Encoder(const Bins& bins) : bins_(bins), edges_(std::bit_ceil(bins.edges.size() + 1), infinite) {
    // Rounded down, an edge has the same floats on each side.
    std::ranges::transform(bins.edges, edges_.begin(), [](double edge) {
      const auto nearest = static_cast<float>(edge);
      return nearest <= edge ? nearest : std::nextafter(nearest, -infinite);
    });
    heap_.resize(edges_.size());
    for (size_t level = 1, span = edges_.size(); span > 1; level *= 2, span /= 2)
      for (size_t i = 0; i < level; ++i) heap_[level + i] = edges_[i * span + span / 2 - 1];
  }

  void encode(std::span<const float> values, uint8_t* codes) const {
    const float *const heap = heap_.data(), *const edges = edges_.data();
    const uint32_t size = heap_.size(), missing = bins_.count();
    std::array<uint32_t, most_rows> places;
    places.fill(1);
    for (uint32_t level = 1; level < size; level *= 2)
      for (size_t i = 0; i < values.size(); ++i)
        places[i] = 2 * places[i] + static_cast<uint32_t>(heap[places[i]] < values[i]);
    const bool is_categorical = bins_.is_categorical;
    for (size_t i = 0; i < values.size(); ++i) {
      const uint32_t bin = places[i] - size;
      codes[i] = (is_categorical ? edges[bin] != values[i] : std::isnan(values[i])) ? missing : bin;
    }
  }

 private:
  const Bins& bins_;
  /// The edges in ascending order, and as a search tree in which the node i has the children 2i and 2i + 1.
  std::vector<float> edges_, heap_;
};

/// The features of a panel in so many even parts.
std::vector<Panel> parts_of(const Panel& whole, int64_t count) {
  std::vector<Panel> parts(count, whole);
  for (int64_t i = 0; i < count; ++i) {
    parts[i].first = whole.first + whole.count * i / count;
    parts[i].offset = parts[i].first - whole.first;
    parts[i].count = whole.count * (i + 1) / count - parts[i].offset;
  }
  return parts;
}

void make_panels(BinnedRows& binned, int threads) {
  const int64_t features = std::ssize(binned.features);
  int64_t count = (features - 1) / most_panel_features + 1;
  if (count > threads) count = (count + threads - 1) / threads * threads;
  binned.panels = parts_of({0, features}, count);
  for (Panel& panel : binned.panels) {
    const auto stride = static_cast<int64_t>(std::bit_ceil<uint64_t>(panel.count));
    panel.codes = Tensor(u8, {binned.training_rows + most_panel_features, stride});
    panel.offset = 0;
    // With fewer features, to fetch a row's gradient would cost more than to add it.
    constexpr int64_t least_features = 4;
    const int64_t strips = std::max<int64_t>(1, std::min(threads / count, panel.count / least_features));
    std::ranges::move(parts_of(panel, strips), std::back_inserter(binned.strips));
  }
}

}  // namespace

BinnedRows bin_rows(const BinningInput& input, Draws& draws, const Team& team) {
  const int64_t width = input.x.shape()[1], rows = std::ssize(input.rows),
                training = std::ssize(input.weights);
  BinnedRows binned{rows, training, std::vector<Bins>(width)};
  std::vector<int32_t> positions(training);
  std::iota(positions.begin(), positions.end(), 0);
  find_bins(input, /*is_categorical=*/true, positions, binned.features, team);
  if (training > most_sampled_rows) {
    positions = draws.subset(training, most_sampled_rows);
    std::ranges::sort(positions);
  }
  find_bins(input, /*is_categorical=*/false, positions, binned.features, team);

  binned.columns = Tensor(u8, {width, rows});
  make_panels(binned, team.threads);
  const std::vector<Encoder> encoders(binned.features.begin(), binned.features.end());
  const float* const elements = input.x.data<float>();
  team.run((rows + Encoder::most_rows - 1) / Encoder::most_rows, [&](int64_t task, int) {
    const int64_t first = task * Encoder::most_rows, count = std::min(Encoder::most_rows, rows - first);
    std::array<std::array<float, Encoder::most_rows>, most_panel_features> values;
    for (const Panel& panel : binned.panels) {
      for (int64_t i = 0; i < count; ++i) {
        const float* const row = elements + input.rows[first + i] * width + panel.first;
        for (int64_t k = 0; k < panel.count; ++k) values[k][i] = row[k];
      }
      const int64_t stride = panel.codes.shape()[1], trained = std::min(count, training - first);
      uint8_t* const codes = panel.codes.data<uint8_t>();
      for (int64_t k = 0; k < panel.count; ++k) {
        uint8_t* const column = binned.columns.data<uint8_t>() + (panel.first + k) * rows + first;
        encoders[panel.first + k].encode(std::span(values[k]).first(count), column);
        for (int64_t i = 0; i < trained; ++i) codes[(first + i) * stride + k] = column[i];
      }
    }
  });
  team.run(width, [&](int64_t feature, int) {
    Bins& bins = binned.features[feature];
    bins.has_missing = std::memchr(binned.column(feature), bins.count(), training) != nullptr;
  });
  return binned;
}

}  // namespace weft::ml::trees::histogram
