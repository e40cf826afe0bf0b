#include "core/catalogue.h"

#include <mutex>

#include "weft/ml.h"
#include "weft/runtime/fail.h"

namespace weft::ml {
namespace {

struct Catalogue {
  Catalogue() {
    const Factories own =
        factories_of<AgglomerativeClustering, BayesianRidge, BernoulliNB, ColumnTransformer, DBSCAN,
                     ElasticNet, FastICA, FunctionTransformer, GaussianMixture, GaussianNB, KernelPCA, KMeans,
                     KNeighborsClassifier, KNeighborsRegressor, LabelEncoder, Lasso,
                     LinearDiscriminantAnalysis, LinearRegression, LinearSVC, LogisticRegression, MeanShift,
                     MinMaxScaler, MultinomialNB, OneHotEncoder, PCA, Pipeline, PolynomialFeatures,
                     QuadraticDiscriminantAnalysis, Ridge, SimpleImputer, StandardScaler, TSNE>();
    for (const Factories& list : {own, tree_factories()})
      for (const Factory factory : list) add(factory);
  }
  void add(Factory factory) { by_name[std::string(factory()->name())] = factory; }

  std::mutex mutex;
  std::map<std::string, Factory, std::less<>> by_name;
};

Catalogue& catalogue() {
  static Catalogue instance;
  return instance;
}

}  // namespace

void register_estimator(Factory factory) {
  const std::scoped_lock lock(catalogue().mutex);
  catalogue().add(factory);
}

std::unique_ptr<Estimator> make_estimator(std::string_view name) {
  const std::scoped_lock lock(catalogue().mutex);
  const auto found = catalogue().by_name.find(name);
  if (found == catalogue().by_name.end())
    fail("there is no estimator '{}'; if it is your own, call ml::register_estimator first", name);
  return found->second();
}

}  // namespace weft::ml
