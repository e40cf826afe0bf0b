#pragma once

#include <string>

namespace weft::bench {

/// What it costs to compile, load and call a model. Each line has a name, a figure and the figure needed,
/// between tabs.
std::string deployment_costs(int rounds, int threads);

}  // namespace weft::bench
