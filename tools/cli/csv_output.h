#pragma once

#include <string>

#include "weft/executable.h"

namespace weft::cli {

/// The text of a CSV file for a port that names its columns, with each category as its text.
std::string csv_of(const Port& port, const Tensor& values);

}  // namespace weft::cli
