#include "core/catalogue.h"

#include "weft/ml/boosting.h"
#include "weft/ml/forest.h"
#include "weft/ml/hist_boosting.h"

namespace weft::ml {

Factories tree_factories() {
  return factories_of<DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier,
                      RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor,
                      GradientBoostingClassifier, GradientBoostingRegressor, HistGradientBoostingClassifier,
                      HistGradientBoostingRegressor, AdaBoostClassifier, IsolationForest>();
}

}  // namespace weft::ml
