#include "trees/options.h"
#include "weft/ml/tree.h"
#include "weft/runtime/fail.h"

namespace weft::ml {

using namespace trees;

void DecisionTreeOptions::archive(Archive& archive) {
  archive("criterion", criterion)("splitter", splitter)("class_weight", class_weight);
  archive_growth(archive, *this);
}

Traits DecisionTree::traits() const { return traits_of(task_); }

void DecisionTree::learn(const Samples& samples) {
  named([&] {
    const Growth growth = growth_of(options_, samples.x.shape());
    Supervision supervision(samples, task_ == Task::classification ? &classes() : nullptr,
                            options_.criterion);
    supervision.weigh_classes(options_.class_weight, supervision.weights);
    const Team team{threads(), [&](int64_t count, const Team::Task& task) { parallel_for(count, task); }};
    Draws draws(options_.random_state, 0);
    trees_ = {grow(rank_features(as_features(samples.x), team), supervision.targets(supervision.weights),
                   growth, draws, team)};
  });
  note_targets(samples);
}

void DecisionTree::members(Archive& archive) {
  archive("options", options_);
  archive_trees(archive, task_ == Task::classification ? n_classes() : 0);
}

}  // namespace weft::ml
