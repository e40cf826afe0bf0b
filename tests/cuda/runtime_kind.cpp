// runtime/gpu_test.cpp on CUDA: on the stand-in, unless `WEFT_TEST_REAL_CUDA` is set.

#include <cstdlib>

#include "cuda/fixture.h"

std::string weft::testing::gpu_kind() {
  [[maybe_unused]] static const bool is_used =
      std::getenv("WEFT_TEST_REAL_CUDA") == nullptr && use_cuda_stand_in();
  return "cuda";
}
