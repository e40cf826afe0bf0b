#pragma once

// The parts of the CUDA driver API that only code for sm_90 needs. A test compares them with NVIDIA's
// headers.

#include "device/cuda/api.h"

namespace weft::gpu::cuda {

/// The first driver that has them all.
inline constexpr int hopper_driver_version = 12030;

/// CUtensorMap
struct alignas(128) EncodedTensorMap {
  uint64_t opaque[16];
};

/// CUlaunchAttribute, with a value that is an int
struct LaunchAttribute {
  int id;
  alignas(8) int value;
  int unused[15];
};

/// CUlaunchConfig
struct LaunchConfig {
  unsigned blocks[3], threads[3], shared_bytes;
  Queue* queue;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

/// CUgraphEdgeData
struct Edge {
  unsigned char from_port, to_port, type, unused[5];
};

#define WEFT_HOPPER_CONSTANTS(X)                                                   \
  X(launch_programmatic, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6) \
  X(edge_programmatic, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC, 1)                   \
  X(port_programmatic, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 1)                  \
  X(map_of_u16, CU_TENSOR_MAP_DATA_TYPE_UINT16, 1)                                 \
  X(map_not_interleaved, CU_TENSOR_MAP_INTERLEAVE_NONE, 0)                         \
  X(map_swizzle_128, CU_TENSOR_MAP_SWIZZLE_128B, 3)                                \
  X(map_fetches_128, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 2)                        \
  X(map_fills_zeros, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, 0)
WEFT_HOPPER_CONSTANTS(WEFT_CUDA_CONSTANT)

#define WEFT_HOPPER_FUNCTIONS(X)                                                                           \
  X(launch, cuLaunchKernelEx, Status(const LaunchConfig*, Function*, void**, void**))                      \
  X(add_edges, cuGraphAddDependencies_v2, Status(Graph*, Node* const*, Node* const*, const Edge*, size_t)) \
  X(encode_tensor_map, cuTensorMapEncodeTiled,                                                             \
    Status(EncodedTensorMap*, int, uint32_t, void*, const uint64_t*, const uint64_t*, const uint32_t*,     \
           const uint32_t*, int, int, int, int))

struct HopperApi {
  SharedLibrary library;
  WEFT_HOPPER_FUNCTIONS(WEFT_DRIVER_FUNCTION)
};

/// Loads it the first time, and throws if it cannot.
const HopperApi& hopper();

}  // namespace weft::gpu::cuda
