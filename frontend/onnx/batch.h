#pragma once

#include <functional>

#include "definition.h"
#include "weft/graph.h"

namespace weft::onnx {

/// The sizes at which a model is imported for the proof. They are above 1, whose axis is like any other of
/// extent 1, and have no factor in common.
inline constexpr int64_t sample_batches[] = {2, 5};

/// Throws if the importer has compared the size of the batch with a positive number to choose a branch, since
/// two samples do not show the other one. `decisions` are those of both samples, one after the other.
void expect_no_threshold(std::span<const std::pair<Tensor, Tensor>> decisions);

/// Why a model's rows are not independent at every size of its batch, or nothing. `import_samples` gives the
/// model with an entry for each of `sample_batches`.
std::string split_refusal(const Definition& definition, const std::function<Graph()>& import_samples);
/// `graph`, marked as not to be split.
Graph with_split_refusal(const Graph& graph, const std::string& refusal);
/// For the current entry of a graph in which an axis named "batch" is bounded like any other.
void keep_batch_bounded(const Graph& graph);

}  // namespace weft::onnx
