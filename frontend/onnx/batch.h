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

/// `graph`, marked as not to be split unless the model's rows are independent at every size of its batch.
/// `import_samples` gives the model with an entry for each of `sample_batches`.
Graph with_batch_proved(const Graph& graph, const Definition& definition,
                        const std::function<Graph()>& import_samples);

}  // namespace weft::onnx
