#include "runtime/gpu_fixture.h"

std::string weft::testing::gpu_kind() { return "opencl"; }
