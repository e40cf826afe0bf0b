#include "trees/histogram/loss.h"

#include "trees/node.h"
#include "weft/runtime/fail.h"

namespace weft::ml::trees::histogram {

using enum BoostingLoss;

namespace {

/// 1 or 0. Through an integer it takes no branch, which every other row would mispredict.
double indicator(bool holds) { return static_cast<int>(holds); }

}  // namespace

Loss::Loss(BoostingLoss kind, double quantile, int64_t outputs, const Outcomes& outcomes, const Team& team)
    : kind_(kind),
      quantile_(kind == absolute_error ? 0.5 : quantile),
      outputs_(outputs),
      rows_(std::ssize(outcomes.y)),
      outcomes_(outcomes),
      team_(team),
      raw_(rows_ * outputs),
      normalizers_(outputs > 1 ? rows_ : 0),
      start_(best_constant()),
      derivatives_(outcomes.training_rows) {
  for (int64_t output = 0; output < outputs; ++output)
    std::fill_n(raw_.begin() + output * rows_, rows_, start_[output]);
  end_iteration();
}

bool Loss::is_piecewise_linear() const { return kind_ == absolute_error || kind_ == quantile; }

std::vector<double> Loss::best_constant() const {
  const auto& [y, weights, rows, is_weighted] = outcomes_;
  if (is_piecewise_linear()) {
    std::vector<int32_t> all(rows);
    std::iota(all.begin(), all.end(), 0);
    return {quantile_of_errors(all)};
  }
  const double total = std::accumulate(weights.begin(), weights.begin() + rows, 0.0);
  if (kind_ != log_loss) {
    const double mean = std::inner_product(y.begin(), y.begin() + rows, weights.begin(), 0.0) / total;
    if (kind_ == poisson && mean == 0) fail("for the loss poisson, y must not be 0 in all training rows");
    return {kind_ == squared_error ? mean : std::log(mean)};
  }
  std::vector<double> logs(std::max<int64_t>(outputs_, 2));
  for (int64_t row = 0; row < rows; ++row) logs[static_cast<size_t>(y[row])] += weights[row];
  for (double& each : logs) each = std::log(std::max(each / total, std::numeric_limits<double>::epsilon()));
  if (outputs_ == 1) return {logs[1] - logs[0]};
  const double centre = std::reduce(logs.begin(), logs.end()) / outputs_;
  for (double& each : logs) each -= centre;
  return logs;
}

double Loss::quantile_of_errors(std::span<const int32_t> rows) const {
  const auto error = [&](int32_t row) { return outcomes_.y[row] - raw_[row]; };
  if (!outcomes_.is_weighted) {
    std::vector<double> errors(rows.size());
    std::ranges::transform(rows, errors.begin(), error);
    return interpolated_quantile(std::move(errors), quantile_);
  }
  Weighted errors(rows.size());
  std::ranges::transform(rows, errors.begin(),
                         [&](int32_t row) { return std::pair(error(row), outcomes_.weights[row]); });
  return weighted_quantile(errors, quantile_);
}

void Loss::differentiate(int64_t begin, int64_t end, int64_t output) {
  // A loop for each loss.
  const auto for_rows = [&](const auto& formula) {
    const double *const y = outcomes_.y.data(), *const weights = outcomes_.weights.data(),
                        *const raw = raw_.data() + output * rows_;
    for (int64_t row = begin; row < end; ++row) {
      const Derivatives found = formula(y[row], raw[row], row);
      derivatives_[row] = {weights[row] * found.gradient, weights[row] * found.hessian};
    }
  };
  const auto of_share = [](double share, double y) { return Derivatives{share - y, share * (1 - share)}; };
  if (outputs_ > 1)
    for_rows([&](double y, double raw, int64_t row) {
      return of_share(std::exp(raw - normalizers_[row]), indicator(y == output));
    });
  else if (kind_ == log_loss)
    for_rows([&](double y, double raw, int64_t) { return of_share(1 / (1 + std::exp(-raw)), y); });
  else if (kind_ == squared_error)
    for_rows([](double y, double raw, int64_t) { return Derivatives{raw - y, 1}; });
  else if (kind_ == absolute_error)
    for_rows([](double y, double raw, int64_t) { return Derivatives{2 * indicator(raw > y) - 1, 1}; });
  else if (kind_ == quantile)
    for_rows([&](double y, double raw, int64_t) { return Derivatives{indicator(raw > y) - quantile_, 1}; });
  else if (kind_ == poisson)
    for_rows([](double y, double raw, int64_t) {
      const double mean = std::exp(raw);
      return Derivatives{mean - y, mean};
    });
  else
    for_rows([](double y, double raw, int64_t) {
      const double ratio = y * std::exp(-raw);
      return Derivatives{1 - ratio, ratio};
    });
}

double Loss::loss_of(int64_t row) const {
  const double y = outcomes_.y[row], raw = raw_[row], error = y - raw;
  if (outputs_ > 1) return normalizers_[row] - raw_[static_cast<int64_t>(y) * rows_ + row];
  switch (kind_) {
    case log_loss: return std::max((1 - 2 * y) * raw, 0.0) + std::log(1 + std::exp(-std::abs(raw)));
    case squared_error: return error * error / 2;
    case poisson: return std::exp(raw) - y * raw;
    case BoostingLoss::gamma: return raw + y * std::exp(-raw);
    case absolute_error: return std::abs(error);
    default: return error * (quantile_ - indicator(error < 0));
  }
}

const Gradients& Loss::gradients(int64_t output) {
  std::vector<Derivatives> magnitudes(Team::blocks_of(outcomes_.training_rows));
  team_.run_blocks(outcomes_.training_rows, [&](int64_t begin, int64_t end, int) {
    differentiate(begin, end, output);
    Derivatives sum{};
    for (const auto& [gradient, hessian] : std::span(derivatives_).subspan(begin, end - begin))
      sum = {sum.gradient + std::abs(gradient), sum.hessian + hessian};
    magnitudes[begin / Team::block] = sum;
  });
  Derivatives total{};
  for (const Derivatives& sum : magnitudes)
    total = {total.gradient + sum.gradient, total.hessian + sum.hessian};
  if (!std::isfinite(total.gradient + total.hessian))
    fail("the loss overflowed; lower learning_rate, or scale y");
  gradients_.assign(derivatives_, total, team_);
  return gradients_;
}

void Loss::take_quantiles(Tree& tree, std::span<const Members> members) const {
  team_.run(tree.node_count(), [&](int64_t node, int) {
    if (tree.is_leaf(node)) tree.value[node] = quantile_of_errors(members[node].training);
  });
}

void Loss::advance(const Tree& tree, std::span<const Members> members, int64_t output, double rate) {
  double* const raw = raw_.data() + output * rows_;
  // A task takes a range of the rows and not a leaf, as the rows of different leaves share cache lines.
  const int64_t parts = std::min<int64_t>(team_.threads, Team::blocks_of(rows_));
  team_.run(parts, [&](int64_t part, int) {
    const int64_t begin = rows_ * part / parts, end = rows_ * (part + 1) / parts;
    for (int64_t node = 0; node < tree.node_count(); ++node) {
      if (!tree.is_leaf(node)) continue;
      const double step = rate * tree.value[node];
      for (const std::span<int32_t> rows : {members[node].training, members[node].held_out})
        for (auto row = std::ranges::lower_bound(rows, begin); row != rows.end() && *row < end; ++row)
          raw[*row] += step;
    }
  });
}

void Loss::end_iteration() {
  team_.run_blocks(std::ssize(normalizers_), [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin; row < end; ++row) {
      double largest = raw_[row], total = 0;
      for (int64_t output = 1; output < outputs_; ++output)
        largest = std::max(largest, raw_[output * rows_ + row]);
      for (int64_t output = 0; output < outputs_; ++output)
        total += std::exp(raw_[output * rows_ + row] - largest);
      normalizers_[row] = largest + std::log(total);
    }
  });
}

double Loss::mean(int64_t begin, int64_t end) const {
  const std::span weights = std::span(outcomes_.weights).subspan(begin, end - begin);
  std::vector<std::pair<double, double>> sums(Team::blocks_of(end - begin));
  team_.run_blocks(end - begin, [&](int64_t first, int64_t last, int) {
    double loss = 0, weight = 0;
    for (int64_t i = first; i < last; ++i) {
      loss += weights[i] * loss_of(begin + i);
      weight += weights[i];
    }
    sums[first / Team::block] = {loss, weight};
  });
  double loss = 0, weight = 0;
  for (const auto& sum : sums) {
    loss += sum.first;
    weight += sum.second;
  }
  if (!std::isfinite(loss)) fail("the loss overflowed; lower learning_rate, or scale y");
  return loss / weight;
}

}  // namespace weft::ml::trees::histogram
