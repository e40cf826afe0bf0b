#include "gpu/intrinsics.h"

namespace weft::codegen::gpu {

void cp_async(KernelBuilder& kernel, const Place& from, const Place& to, Number is_inside) {
  Call(kernel)
      .with(to)
      .with(from)
      .with({is_inside ? is_inside : kernel.constant(boolean, true)})
      .to("cp_async");
}

void wait_for_copies(KernelBuilder& kernel) { Call(kernel).to("wait_for_copies"); }

void commit_copies(KernelBuilder& kernel) {
  Call(kernel)
      .defined_as(R"cuda(() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" : : : "memory");
#endif
})cuda")
      .to("cp_async_commit");
}

void wait_for_groups(KernelBuilder& kernel, int pending) {
  Call(kernel)
      .defined_as(fmt::format(R"cuda(() {{
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group {};" : : : "memory");
#endif
}})cuda",
                              pending))
      .to(fmt::format("cp_async_wait_{}", pending));
}

Numbers load_matrices(KernelBuilder& kernel, const Place& row, bool by_columns) {
  return Call(kernel).with(row).to(by_columns ? "load_columns" : "load_rows", 4);
}

Numbers multiply_matrices(KernelBuilder& kernel, DType dtype, const Numbers& a, const Numbers& b,
                          const Numbers& c) {
  return Call(kernel).with(a).with(b).with(c).to(fmt::format("mma_{}", name_of(dtype)), c.size(),
                                                 c[0].dtype());
}

Number round_pair(KernelBuilder& kernel, DType dtype, Number first, Number second) {
  return Call(kernel).with({first, second}).to(fmt::format("pair_{}", name_of(dtype)), 1)[0];
}

Number quick_exp2(KernelBuilder& kernel, Number x) {
  return Call(kernel).with({x}).to("quick_exp2", 1, f32)[0];
}

}  // namespace weft::codegen::gpu
