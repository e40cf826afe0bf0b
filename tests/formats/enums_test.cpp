// Fitted models store these as numbers, so an enumerator may be added only at the end.

#include "weft/ml.h"

namespace weft::ml {
namespace {

constexpr bool are_in_order(auto... choices) {
  int position = 0;
  return ((static_cast<int>(choices) == position++) && ...);
}

static_assert(are_in_order(BoostingLoss::log_loss, BoostingLoss::exponential, BoostingLoss::squared_error,
                           BoostingLoss::absolute_error, BoostingLoss::huber, BoostingLoss::quantile,
                           BoostingLoss::poisson, BoostingLoss::gamma));
static_assert(are_in_order(KMeansInit::k_means_plus_plus, KMeansInit::random));
static_assert(are_in_order(Linkage::ward, Linkage::complete, Linkage::average, Linkage::single));
static_assert(are_in_order(Kernel::linear, Kernel::poly, Kernel::rbf, Kernel::sigmoid, Kernel::cosine));
static_assert(are_in_order(Contrast::logcosh, Contrast::exp, Contrast::cube));
static_assert(are_in_order(Whiten::unit_variance, Whiten::arbitrary_variance, Whiten::none));
static_assert(are_in_order(TSNEInit::pca, TSNEInit::random));
static_assert(are_in_order(CovarianceType::full, CovarianceType::tied, CovarianceType::diag,
                           CovarianceType::spherical));
static_assert(are_in_order(MixtureInit::kmeans, MixtureInit::k_means_plus_plus,
                           MixtureInit::random_from_data));
static_assert(are_in_order(NeighborWeights::uniform, NeighborWeights::distance));
static_assert(are_in_order(Remainder::drop, Remainder::passthrough));
static_assert(are_in_order(ImputeStrategy::mean, ImputeStrategy::median, ImputeStrategy::most_frequent,
                           ImputeStrategy::constant));
static_assert(are_in_order(HandleUnknown::error, HandleUnknown::ignore));
static_assert(are_in_order(Drop::none, Drop::first, Drop::if_binary));
static_assert(are_in_order(Criterion::gini, Criterion::entropy, Criterion::squared_error,
                           Criterion::absolute_error, Criterion::poisson));
static_assert(are_in_order(Splitter::best, Splitter::random));
using Kind = ColumnSelection::Kind;
static_assert(are_in_order(Kind::listed, Kind::categorical, Kind::numeric));
static_assert(are_in_order(ClassWeight::by_label, ClassWeight::balanced, ClassWeight::balanced_subsample));
static_assert(are_in_order(Portion::automatic, Portion::count, Portion::fraction, Portion::sqrt,
                           Portion::log2));

}  // namespace
}  // namespace weft::ml
