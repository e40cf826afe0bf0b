#pragma once

#include "cuda/stand_in.h"
#include "runtime/gpu_fixture.h"

namespace weft::testing {

inline bool lacks_stand_in() {
  if (use_cuda_stand_in()) return false;
  MESSAGE("skipped: the CUDA stand-in needs clang++ and x86-64");
  return true;
}

}  // namespace weft::testing
