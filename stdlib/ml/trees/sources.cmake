set(tree_sources
  trees/ada_boost.cpp trees/bagging.cpp trees/catalogue.cpp trees/decision_tree.cpp trees/features.cpp
  trees/gradient_boosting.cpp trees/grow.cpp trees/isolation_forest.cpp trees/node.cpp trees/objective.cpp
  trees/options.cpp trees/split.cpp trees/tree_model.cpp
  trees/histogram/bins.cpp trees/histogram/boosting.cpp trees/histogram/cut.cpp trees/histogram/grower.cpp
  trees/histogram/loss.cpp trees/histogram/sums.cpp)
