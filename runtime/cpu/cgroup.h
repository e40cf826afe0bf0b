#pragma once

#include <filesystem>

namespace weft {

/// How many processors the quotas of this process's cgroups pay for, rounded up; INT_MAX without one. `root`
/// holds /proc and /sys.
int cgroup_processors(const std::filesystem::path& root);

}  // namespace weft
