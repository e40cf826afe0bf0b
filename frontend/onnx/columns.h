#pragma once

// What the columns of a model's ports mean.

#include "definition.h"

namespace weft::onnx {

/// The columns of a vector or a matrix, without categories. A single one has the port's name, and several
/// have their positions.
std::vector<ColumnInfo> plain_columns(const std::string& port, int64_t width);

/// Gives each column of a text input, as its categories, the texts that the model looks it up among. The
/// model treats all others alike.
void find_categories(Definition& definition);

/// For the result of a ZipMap, a column for each label. Otherwise none.
std::vector<ColumnInfo> score_columns(const Subgraph& graph, std::string value);

}  // namespace weft::onnx
