#pragma once

#include <map>
#include <string>
#include <vector>

#include "weft/ir/module.h"
#include "weft/runtime/artifact.h"

namespace weft::codegen {

/// The checks that an input's elements are in range, so that a run's error can show a bad label. They are
/// read from the graph as it was written, since passes rewrite their conditions.
class IndexChecks {
 public:
  explicit IndexChecks(const ir::Module& module);

  /// Fills in the `index_checks` of the entries that were planned from that module.
  void add_to(artifact::Artifact& planned) const;

 private:
  /// By entry, and then by the check's message.
  std::vector<std::multimap<std::string, artifact::IndexCheck>> found_;
};

}  // namespace weft::codegen
