#pragma once

// SVG. What stands for a step has its number in `data-step`, for the script of the HTML page.

#include <string>

#include "report/diagram.h"

namespace weft::cli {

/// An `svg` element with the diagram at its natural size.
std::string graph_picture(const Diagram& diagram);

/// An `svg` element with a column for each step: a bar for its time or its FLOPs, and below that the parts of
/// the arena that are in use.
std::string memory_picture(const Report& report, const Report::Program& program);

}  // namespace weft::cli
