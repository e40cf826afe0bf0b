#pragma once

// A small model can stand for a huge one: functions call functions, and loops are unrolled within loops.

#include "definition.h"

namespace weft::onnx {

/// Of functions and subgraphs, so that one that calls itself ends before the stack does.
inline constexpr int max_depth = 64;
/// Of one entry, with its functions expanded and its loops unrolled. Large published models have thousands.
inline constexpr int64_t max_nodes = 1'000'000;

/// Throws if the model is past those limits before any loop is unrolled. It expands nothing to find that out.
void expect_within_limits(const Definition& definition);

}  // namespace weft::onnx
