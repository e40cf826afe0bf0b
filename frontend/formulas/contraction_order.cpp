// The best order is found by dynamic programming over the subsets of the operands. That takes 3^n steps, so a
// longer list is first shortened greedily.

#include "formulas/contraction_order.h"

#include <algorithm>
#include <bit>

namespace weft::detail {
namespace {

constexpr size_t most_searched = 10;

class Planner {
 public:
  Planner(const std::vector<LabelSet>& operands, const LabelSet& output,
          const std::map<char, int64_t>& extents)
      : output_(output), extents_(extents), next_(operands.size()) {
    for (const LabelSet& labels : operands) terms_.push_back({terms_.size(), labels});
  }

  std::vector<std::pair<size_t, size_t>> plan() && {
    while (terms_.size() > most_searched) contract_smallest();
    search();
    return std::move(pairs_);
  }

 private:
  struct Term {
    size_t number;
    LabelSet labels;
  };

  double size_of(const LabelSet& labels) const {
    double size = 1;
    for (const auto& [label, extent] : extents_)
      if (labels[label]) size *= extent;
    return size;
  }

  size_t record(size_t left, size_t right) {
    pairs_.emplace_back(left, right);
    return next_++;
  }

  /// Contracts the smallest term with the one that it then shrinks the most.
  void contract_smallest() {
    const auto smallest =
        std::ranges::min_element(terms_, {}, [&](const Term& x) { return size_of(x.labels); });
    const Term taken = *smallest;
    terms_.erase(smallest);
    LabelSet once = output_, twice = output_;
    for (const Term& term : terms_) {
      twice |= once & term.labels;
      once |= term.labels;
    }
    const auto result = [&](const Term& x) { return (x.labels & twice) | (taken.labels & ~x.labels & once); };
    Term& partner = *std::ranges::min_element(
        terms_, {}, [&](const Term& x) { return size_of(result(x)) - size_of(x.labels); });
    partner = {record(taken.number, partner.number), result(partner)};
  }

  void search() {
    const size_t all = (size_t{1} << terms_.size()) - 1;
    std::vector<LabelSet> within(all + 1);
    for (size_t set = 1; set <= all; ++set)
      within[set] = within[set & (set - 1)] | terms_[std::countr_zero(set)].labels;
    const auto kept = [&](size_t set) { return within[set] & (output_ | within[all ^ set]); };

    std::vector<double> costs(all + 1);
    lefts_.resize(all + 1);
    for (size_t set = 1; set <= all; ++set) {
      // The last term is always on the right, and first alone there.
      const size_t others = set ^ std::bit_floor(set);
      for (size_t left = others; left != 0; left = (left - 1) & others) {
        const double cost = costs[left] + costs[set ^ left] + size_of(kept(left) | kept(set ^ left));
        if (left != others && cost >= costs[set]) continue;
        costs[set] = cost;
        lefts_[set] = left;
      }
    }
    record_best(all);
  }

  size_t record_best(size_t set) {
    if (std::has_single_bit(set)) return terms_[std::countr_zero(set)].number;
    const size_t left = record_best(lefts_[set]);
    return record(left, record_best(set ^ lefts_[set]));
  }

  LabelSet output_;
  const std::map<char, int64_t>& extents_;
  size_t next_;
  std::vector<Term> terms_;
  std::vector<size_t> lefts_;  // for each set of terms, the best left side of its last product
  std::vector<std::pair<size_t, size_t>> pairs_;
};

}  // namespace

std::vector<std::pair<size_t, size_t>> contraction_order(const std::vector<LabelSet>& operands,
                                                         const LabelSet& output,
                                                         const std::map<char, int64_t>& extents) {
  return Planner(operands, output, extents).plan();
}

}  // namespace weft::detail
