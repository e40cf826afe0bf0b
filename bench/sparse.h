#pragma once

#include <string>

namespace weft::bench {

/// The time of Adam's step on a large embedding that is sparse, over that on a dense one, timed in turns. The
/// lines are as in deployment.h.
std::string sparse_steps(int rounds, int threads);

}  // namespace weft::bench
