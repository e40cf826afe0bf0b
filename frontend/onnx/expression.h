#pragma once

#include <functional>

#include "weft/ir/size.h"

namespace weft::onnx {

/// The size of an axis that a model declares as, say, "past + sequence". Nothing if the text is no such
/// expression, or `size_of` does not know one of its symbols.
std::optional<ir::Size> evaluate_expression(
    std::string_view text, const std::function<std::optional<ir::Size>(const std::string&)>& size_of);

}  // namespace weft::onnx
