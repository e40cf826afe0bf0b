// NVIDIA's own cuDNN judges weft's descriptors. Given the description of a device it needs no GPU to check a
// graph, to run its heuristics, or to plan a precompiled engine. Nothing is executed.

#include <dlfcn.h>
#include <doctest/doctest.h>
#include <fmt/format.h>

#include "cuda/convolutions.h"
#include "gpu/cuda/dnn_convolution.h"
#include "runtime/expect.h"

using namespace weft;
using namespace weft::testing;
using namespace weft::gpu::cuda;

namespace {

/// The engines that compile at run time are offered only if NVRTC and a driver can be loaded. The toolkit's
/// stub of the driver is enough for that.
const CudnnApi* real_cudnn() {
  static const CudnnApi* const loaded = []() -> const CudnnApi* {
    for (const char* file : {WEFT_DRIVER_STUB, WEFT_REAL_NVRTC, WEFT_REAL_CUDNN})
      if (*file == '\0' || dlopen(file, RTLD_NOW | RTLD_LOCAL) == nullptr) return nullptr;
    return new CudnnApi{{"cuDNN", {WEFT_REAL_CUDNN}}};
  }();
  if (loaded != nullptr && loaded->version() >= oldest_cudnn) return loaded;
  MESSAGE("skipped: cuDNN 9.8 or later, NVRTC or the driver's stub was not found");
  return nullptr;
}

/// Like an A100 or an H100, in the form in which cuDNN serialises a device.
DnnDescriptor device_of(DnnDescriptors& descriptors, int architecture) {
  constexpr int json_attribute = 2702,
                type_char = 24;  // CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR
  const std::string json = fmt::format(
      R"({{"deviceVer": {}, "maxSharedMemoryPerBlockOptin": {}, "multiProcessorCount": 108, "warpSize": 32,
           "maxSharedMemoryPerBlock": 49152, "reservedSharedMemoryPerBlock": 1024, "maxRegistersPerSM": 65536,
           "maxCtasPerSM": 32, "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048, "regsPerBlock": 65536,
           "totalGlobalMem": 42949672960, "smClockRateKHz": 1410000, "memClockRateKHz": 1215000,
           "l2CacheSize": 41943040, "maxBlockSize": [1024, 1024, 64], "maxGridSize": [2147483647, 65535, 65535],
           "supportCoopLaunch": 1, "pciDeviceId": 0, "isTccDriver": 0, "cudaDeviceId": 0, "driverVer": 13000,
           "deviceName": "none"}})",
      10 * architecture, architecture == 80 ? 166912 : 232448);
  return descriptors.make(dnn_device, {{json_attribute, type_char, std::vector(json.begin(), json.end())}});
}

ConvolutionCase layer(DType dtype, std::vector<std::string> flags,
                      const char* function = "cudnn_convolution") {
  return {dtype, std::move(flags), function, {8, 64, 28, 28}, {64, 64, 3, 3}, {1, 1}, {1, 1}, {1, 1}};
}

}  // namespace

TEST_CASE("the real cuDNN plans each direction in each type") {
  const CudnnApi* api = real_cudnn();
  if (api == nullptr) return;
  std::vector<ConvolutionCase> cases;
  for (const DType dtype : {f16, bf16, f32, f64}) {
    for (const char* function : cudnn_function_names)
      cases.insert(
          cases.end(),
          {layer(dtype, {}, function),
           {dtype, {}, function},
           {dtype, {}, function, {2, 32, 14, 14}, {32, 1, 3, 3}, {1, 1}, {1, 1}, {1, 1}},
           {dtype, {}, function, {1, 8, 4, 6, 6}, {8, 8, 2, 3, 3}, {1, 1, 2}, {0, 1, 0}, {1, 1, 1}}});
    cases.insert(cases.end(), {layer(dtype, {"bias"}), layer(dtype, {"bias", "residual"})});
  }
  for (const int architecture : {80, 90})
    for (const ConvolutionCase& each : cases) {
      INFO(each.call().name(), " of ", name_of(each.dtype), to_string(each.filter), " for sm_", architecture);
      DnnDescriptors descriptors(*api);
      check_error("nothing was thrown", [&] {
        plan_graph(descriptors, describe_convolution(descriptors, each.call()),
                   device_of(descriptors, architecture));
      });
    }
}

// Most of these engines compile a kernel, and planning them would load it into the driver.
TEST_CASE("the real cuDNN offers a suitable engine for each epilogue") {
  const CudnnApi* api = real_cudnn();
  if (api == nullptr) return;
  for (const int architecture : {80, 90})
    for (const DType dtype : {f16, bf16, f32})
      for (const std::vector<std::string>& flags : all_epilogues())
        for (const bool has_wide_bias : {false, true}) {
          ConvolutionCase each = layer(dtype, flags);
          each.has_wide_bias = has_wide_bias;
          if (has_wide_bias && (dtype == f32 || !each.has("bias"))) continue;
          INFO(each.call().name(), " of ", name_of(dtype), " for sm_", architecture);
          DnnDescriptors descriptors(*api);
          const DnnGraph graph = describe_convolution(descriptors, each.call());
          // Without tensor cores only the fallback mode has one.
          const int mode = dtype == f32 ? dnn_mode_fallback : dnn_mode_a;
          CHECK(!suitable_configs(descriptors, graph, device_of(descriptors, architecture), mode).empty());
        }
}

TEST_CASE("the real cuDNN refuses a result of another size, as the stand-in does") {
  const CudnnApi* api = real_cudnn();
  if (api == nullptr) return;
  artifact::Call call = layer(f16, {}).call();
  ++call.results[0].shape[2];
  DnnDescriptors descriptors(*api);
  check_error("CUDNN_STATUS_BAD_PARAM", [&] { describe_convolution(descriptors, call); });
}
