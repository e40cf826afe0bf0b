#pragma once

#include "trees/draws.h"
#include "trees/features.h"
#include "trees/node.h"

namespace weft::ml::trees {

/// When a tree stops growing. These are the estimators' options, checked and in rows and features.
struct Growth {
  Splitter splitter = Splitter::best;
  int64_t max_depth = INT64_MAX;
  int64_t min_samples_split = 2, min_samples_leaf = 1;
  double min_weight_fraction_leaf = 0;
  int64_t max_features = 1;
  int64_t max_leaf_nodes = INT64_MAX;
  double min_impurity_decrease = 0, ccp_alpha = 0;
};

void add_leaf(Tree& tree, int32_t samples, double weight, double impurity, std::span<const double> value);
/// Makes a leaf the parent of the next two that are added.
void branch(Tree& tree, int32_t node, int32_t feature, double threshold, bool missing_goes_left);

/// The team shares the features of each large node. The tree does not depend on its size.
Tree grow(std::span<const Feature> features, const Targets& targets, const Growth& growth, Draws& draws,
          const Team& team = {});

}  // namespace weft::ml::trees
