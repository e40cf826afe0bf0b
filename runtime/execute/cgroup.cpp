#include "execute/cgroup.h"

#include <algorithm>
#include <climits>
#include <fstream>
#include <string>

namespace weft {
namespace {

namespace fs = std::filesystem;

/// Version 2 has "QUOTA PERIOD" or "max PERIOD" in one file. Version 1 has two, with a quota of -1 for none.
int limit_in(const fs::path& group) {
  long long quota = 0, period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<int>(std::min<long long>((quota - 1) / period + 1, INT_MAX))
                                 : INT_MAX;
}

}  // namespace

// Each line is "ID:CONTROLLERS:PATH", without controllers in version 2. Every group on the path limits the
// process; in a container the deeper ones may not be visible, and then its own is the root.
int cgroup_processors(const fs::path& root) {
  int limit = INT_MAX;
  std::ifstream list(root / "proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(list, id, ':') && std::getline(list, controllers, ':') && std::getline(list, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    fs::path group = root / "sys/fs/cgroup" / controllers;
    limit = std::min(limit, limit_in(group));
    for (const fs::path& name : fs::path(path).relative_path())
      limit = std::min(limit, limit_in(group /= name));
  }
  return limit;
}

}  // namespace weft
