#pragma once

#include "weft/runtime/artifact.h"

namespace weft {

/// Claims the variables that a run assigns, since two runs at once would lose updates. It throws and does not
/// wait, so that a run takes no lock.
class Claims {
 public:
  Claims(const artifact::Program& program, const artifact::Bindings& variables);
  Claims(const Claims&) = delete;
  Claims& operator=(const Claims&) = delete;
  ~Claims() { release(); }

 private:
  detail::VariableState& state(size_t position) const;
  void release();

  const artifact::Program& program_;
  const artifact::Bindings& variables_;
  size_t count_ = 0;
};

}  // namespace weft
