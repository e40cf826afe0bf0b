#pragma once

#include <string>

namespace weft::bench {

/// What it costs to compile, load and call a model. Each line has a name, a tab and a figure.
std::string deployment_costs(int rounds, int threads);

}  // namespace weft::bench
