#include "cpu/cgroup.h"

#include <algorithm>
#include <climits>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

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

bool lists_cpu(const std::string& controllers) {
  return ("," + controllers + ",").find(",cpu,") != std::string::npos;
}

/// Where a part of a hierarchy with the CPU controller is visible. Its name need not be the controllers'.
struct Mount {
  bool is_version_2;
  fs::path group, folder;
};

// Each line is "ID PARENT DEVICE ROOT FOLDER OPTIONS... - TYPE SOURCE OPTIONS".
std::vector<Mount> mounts_in(const fs::path& root) {
  std::vector<Mount> mounts;
  std::ifstream table(root / "proc/self/mountinfo");
  for (std::string line; std::getline(table, line);) {
    std::istringstream words(line);
    std::string word, group, folder, type, options;
    words >> word >> word >> word >> group >> folder;
    while (words >> word && word != "-") continue;
    words >> type >> word >> options;
    if (type == "cgroup2" || (type == "cgroup" && lists_cpu(options)))
      mounts.push_back({type == "cgroup2", group, root / fs::path(folder).relative_path()});
  }
  return mounts;
}

/// Every group on the way to `path` limits it. Where that way is hidden, a container's own group is the top.
int limit_within(const Mount& mount, const fs::path& path) {
  fs::path group = mount.folder;
  int limit = limit_in(group);
  for (const fs::path& name : path.lexically_relative(mount.group)) {
    if (name == "..") break;
    limit = std::min(limit, limit_in(group /= name));
  }
  return limit;
}

}  // namespace

// Each line is "ID:CONTROLLERS:PATH", without controllers in version 2.
int cgroup_processors(const fs::path& root) {
  int limit = INT_MAX;
  const std::vector<Mount> mounts = mounts_in(root);
  std::ifstream list(root / "proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(list, id, ':') && std::getline(list, controllers, ':') && std::getline(list, path);)
    for (const Mount& mount : mounts)
      if (mount.is_version_2 ? controllers.empty() : lists_cpu(controllers))
        limit = std::min(limit, limit_within(mount, path));
  return limit;
}

}  // namespace weft
