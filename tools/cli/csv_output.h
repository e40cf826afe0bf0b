#pragma once

#include <string>

#include "weft/executable.h"

namespace weft::cli {

/// The text of a CSV file for a port that names its columns, with each category as its text. A name or a
/// category that a spreadsheet would take for a formula gets an apostrophe before it.
std::string csv_of(const Port& port, const Tensor& values);

}  // namespace weft::cli
