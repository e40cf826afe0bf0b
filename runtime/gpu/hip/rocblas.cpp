// rocblas_gemm, the one function of rocBLAS. cuda/matrices.h has its arguments. The sums are f32 unless the
// factors are f64, and the result has the type of either.
//
// The library is column-major, so it sees each row-major matrix transposed, and computes result' = rhs' lhs'.

#include <algorithm>
#include <cstdlib>

#include "gpu/cuda/matrices.h"
#include "gpu/hip/device.h"
#include "gpu/hip/library_api.h"

namespace weft::gpu::hip {
namespace {

namespace fs = std::filesystem;
using artifact::Call;
using cuda::Layout;
using cuda::Libraries;

/// What the library would take for itself. With less it picks slower kernels.
constexpr size_t least_workspace = 32 << 20;

const RocblasApi& rocblas() {
  static const RocblasApi* const loaded = [] {
    const int major = runtime().major_version();
    return new RocblasApi{
        rocm_library("rocBLAS", major == 5 ? std::vector<std::string>{"librocblas.so.3", "librocblas.so.0"}
                                           : std::vector{"librocblas.so." + std::to_string(major - 2)})};
  }();
  return *loaded;
}

int type_of(DType dtype) {
  switch (dtype) {
    case f16: return rocblas_f16;
    case bf16: return rocblas_bf16;
    case f64: return rocblas_f64;
    default: return rocblas_f32;
  }
}

int operation_of(const Layout& layout) {
  return layout.is_transposed ? rocblas_transposed : rocblas_as_stored;
}

/// The first product aborts the process unless the library finds kernels for the GPU. They are in files that
/// are named after it, as TensileLibrary_lazy_gfx90a.dat is.
void expect_kernels(const Libraries& libraries, const RocblasApi& api) {
  const char* chosen = std::getenv("ROCBLAS_TENSILE_LIBPATH");
  const fs::path folder =
      chosen != nullptr ? chosen : api.library.folder("rocblas_create_handle") / "rocblas";
  const std::string processor(processor_of(libraries.primary));
  std::error_code error;
  for (fs::recursive_directory_iterator file(folder, fs::directory_options::follow_directory_symlink, error),
       end;
       !error && file != end; file.increment(error))
    if (const std::string name = file->path().filename();
        name.starts_with("TensileLibrary") && name.substr(0, name.find_first_of(".-")).ends_with(processor))
      return;
  libraries.refuse(api.library, "start", "it has no kernels for " + processor + " in " + folder.string());
}

void start(Libraries& libraries, const RocblasApi& api) {
  expect_kernels(libraries, api);
  Handle<Blas> blas = libraries.make(api, api.create, api.destroy);
  [[maybe_unused]] static const bool is_watched = (watch_for_exit(), true);
  libraries.require(api, "start", api.set_stream, blas.get(), libraries.stream);
  libraries.require(api, "start", api.set_atomics, blas.get(), rocblas_without_atomics);
  // Without a workspace it would allocate inside a captured graph.
  const auto give_workspace = [&libraries, &api, handle = blas.get()] {
    libraries.require(api, "take its workspace", api.set_workspace, handle, libraries.workspace(),
                      libraries.memory_bytes);
  };
  libraries.reserve(least_workspace);
  give_workspace();
  libraries.on_workspace_moved.emplace_back(give_workspace);
  libraries.blas = std::move(blas);
}

void verify_gemm(const Call& call) {
  const DType sums = cuda::verify_product(call), result = call.results[0].dtype;
  cuda::expect(call, result == sums || result == call.inputs[0].dtype,
               "a result of the sums' type or the factors'");
}

Work plan_gemm(Libraries& libraries, const Call& call, std::span<const Address> operands) {
  const RocblasApi& api = rocblas();
  const artifact::StridedTensor &lhs = call.inputs[0], &rhs = call.inputs[1];
  expect_subnormals(libraries, api.library, lhs.dtype);
  if (!libraries.blas) start(libraries, api);
  const auto multiply = [&api, blas = libraries.blas.get(), a = Layout(rhs), b = Layout(lhs),
                         c = Layout(call.results[0]), a_start = cuda::start_of(operands[1], rhs),
                         b_start = cuda::start_of(operands[0], lhs),
                         c_start = cuda::device_pointer(operands[2]), depth = lhs.shape[2], dtype = lhs.dtype,
                         result_type = type_of(call.results[0].dtype)] {
    return api.gemm(blas, operation_of(a), operation_of(b), c.length, c.lines, depth,
                    cuda::scale_factor(dtype, 1), a_start, type_of(dtype), a.pitch, a.batch_stride, b_start,
                    type_of(dtype), b.pitch, b.batch_stride, cuda::scale_factor(dtype, 0), c_start,
                    result_type, c.pitch, c.batch_stride, c_start, result_type, c.pitch, c.batch_stride,
                    c.batches, type_of(dtype == f64 ? f64 : f32), rocblas_own_choice, 0, 0);
  };
  // During a query the call computes nothing, but tells whether the library has a kernel for it.
  size_t bytes = 0;
  libraries.require(api, "plan a product", [&] {
    if (const Status status = api.start_query(libraries.blas.get()); status != 0) return status;
    const Status status = multiply(), stopped = api.stop_query(libraries.blas.get(), &bytes);
    return status == 0 || status == rocblas_needs_more || status == rocblas_needs_no_more ? stopped : status;
  });
  libraries.reserve(bytes);
  return [&libraries, &api, multiply] { libraries.require(api, "multiply matrices", multiply); };
}

}  // namespace
}  // namespace weft::gpu::hip

std::span<const weft::gpu::cuda::LibraryFunction> weft::gpu::cuda::rocblas_functions() {
  static const LibraryFunction table[] = {{"rocblas_gemm", {}, hip::verify_gemm, hip::plan_gemm}};
  return table;
}
