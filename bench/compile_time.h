#pragma once

#include <string>

namespace weft::bench {

/// A line for each kind of graph: its name, then the milliseconds to trace and compile 1,000 and 10,000 ops
/// of it, separated by tabs.
std::string compile_times(int rounds);

}  // namespace weft::bench
