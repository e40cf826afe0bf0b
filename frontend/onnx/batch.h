#pragma once

#include <functional>

#include "definition.h"
#include "weft/graph.h"

namespace weft::onnx {

/// The sizes at which a model is imported for the proof. They are above 1, whose axis is like any other of
/// extent 1, and have no factor in common.
inline constexpr int64_t sample_batches[] = {2, 5};

/// `graph`, marked as not to be split unless the model's rows are independent at every size of its batch.
/// `import_samples` gives the model with an entry for each of `sample_batches`.
Graph with_batch_proved(const Graph& graph, const Definition& definition,
                        const std::function<Graph()>& import_samples);

}  // namespace weft::onnx
