#include "gpu/cuda/libraries.h"

#include "weft/runtime/fail.h"

namespace weft::gpu::cuda {

const CublasLtApi& cublas_lt() {
  static const CublasLtApi* const loaded = new CublasLtApi{{"cuBLASLt", toolkit_files("libcublasLt")}};
  return *loaded;
}

// libcudnn itself only loads its parts when they are first called. This part has all the functions that weft
// calls, so the lack of it is an error here. It opens the engines and the heuristics later.
const CudnnApi& cudnn() {
  static const CudnnApi* const loaded = new CudnnApi{{"cuDNN", toolkit_files("libcudnn_graph", {9})}};
  return *loaded;
}

// The engines open the cuBLASLt of their own CUDA by its bare name, and abort the process if that fails. One
// that is loaded already answers to the name.
void load_dependencies(const CudnnApi& api) {
  if (const size_t version = api.version(); version < oldest_cudnn)
    fail("cannot load cuDNN: {} has version {}.{}, and weft needs {}.{}", api.library.file(), version / 10000,
         version / 100 % 100, oldest_cudnn / 10000, oldest_cudnn / 100 % 100);
  const int major = static_cast<int>(api.cuda_version() / 1000), driver_major = driver_version() / 1000;
  if (major > driver_major)
    fail("cannot load cuDNN: {} is for CUDA {}, and the driver serves {}", api.library.file(), major,
         driver_major);
  const SharedLibrary stays_loaded("cuDNN, which needs cuBLASLt", toolkit_files("libcublasLt", {major}));
}

void Libraries::refuse(const SharedLibrary& library, std::string_view action, std::string_view reason) const {
  fail("{}: {} cannot {}: {}", primary.device, library.what(), action, reason);
}

void Libraries::reserve(size_t bytes) {
  if (bytes <= memory_bytes) return;
  memory = primary.allocate(bytes);
  memory_bytes = bytes;
  for (const std::function<void()>& rebind : on_workspace_moved) rebind();
}

const void* scale_factor(DType dtype, int value) {
  static constexpr float narrow[] = {0, 1};
  static constexpr double wide[] = {0, 1};
  return dtype == f64 ? static_cast<const void*>(wide + value) : narrow + value;
}

const LibraryFunction& function_of(std::string_view kind, const artifact::Call& call) {
  const std::pair<std::string_view, std::span<const LibraryFunction>> tables[] = {
      {"cuda", cublas_functions()},
      {"cuda", cudnn_functions()},
      {"hip", rocblas_functions()},
      {"hip", miopen_functions()},
      {"opencl", clblast_functions()}};
  for (const auto& [own_kind, table] : tables) {
    const auto found = std::ranges::find(table, call.function, &LibraryFunction::name);
    if (found == table.end()) continue;
    if (own_kind != kind) fail("only code for {} may call {}", own_kind, call.function);
    return *found;
  }
  fail("this runtime knows no library function '{}'; update weft", call.function);
}

void expect(const artifact::Call& call, bool holds, std::string_view arguments) {
  if (!holds) fail("{} takes only {}", call.function, arguments);
}

}  // namespace weft::gpu::cuda

void weft::gpu::verify_call(std::string_view kind, const artifact::Call& call) {
  const cuda::LibraryFunction& function = cuda::function_of(kind, call);
  for (const artifact::Call::Attribute& attribute : call.attributes)
    if (std::ranges::count(function.attributes, attribute.name) == 0 && attribute.name != "algorithm" &&
        attribute.name != "declined")
      fail("this runtime knows no '{}' of {}; update weft", attribute.name, call.function);
  function.verify(call);
}
