#include "gpu/mma/hopper.h"

#include <fmt/ranges.h>

#include "gpu/block.h"

namespace weft::codegen::gpu {
namespace {

/// An instruction without operands.
void plain(KernelBuilder& kernel, const std::string& name, std::string_view instruction) {
  Call(kernel)
      .defined_as(fmt::format(R"(() {{ asm volatile("{};" : : : "memory"); }})", instruction))
      .to(name);
}

/// The C of a matrix descriptor: the address, the distance between panels, that of 1,024 bytes between groups
/// of eight rows, and the 128-byte swizzle. Distances count units of 16 bytes.
std::string descriptor(std::string_view pointer, const SharedFactor& factor) {
  const uint64_t panels = factor.is_transposed ? factor.panel_bytes / 16 : 1;
  return fmt::format("{0:#x}ull | (uint)__cvta_generic_to_shared({1}) / 16 + {1}_vector + {2:#x}u",
                     64ULL << 32 | 1ULL << 62, pointer, panels << 16);
}

}  // namespace

void await_earlier_kernel(KernelBuilder& kernel) {
  plain(kernel, "launch_dependents", "griddepcontrol.launch_dependents");
  plain(kernel, "await_earlier_kernel", "griddepcontrol.wait");
  std::prev(kernel.builder().getInsertionPoint())->setAttr(await_marker, kernel.builder().getUnitAttr());
}

Number warp_uniform(KernelBuilder& kernel, Number x) {
  return Call(kernel).with({x}).to("warp_uniform", 1, x.dtype())[0];
}

void mbarrier_init(KernelBuilder& kernel, const Place& barrier) {
  Call(kernel)
      .with(barrier)
      .defined_as(R"cuda((uint64* barrier) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" : : "r"((uint)__cvta_generic_to_shared(barrier)) : "memory");
})cuda")
      .to("mbarrier_init");
}

void mbarrier_expect(KernelBuilder& kernel, const Place& barrier, int bytes) {
  Call(kernel)
      .with(barrier)
      .with({kernel.constant(u32, bytes)})
      .defined_as(R"cuda((uint64* barrier, uint bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
               : : "r"((uint)__cvta_generic_to_shared(barrier)), "r"(bytes) : "memory");
})cuda")
      .to("mbarrier_expect");
}

void mbarrier_wait(KernelBuilder& kernel, const Place& barrier, Number parity) {
  Call(kernel)
      .with(barrier)
      .with({parity})
      .defined_as(R"cuda((uint64* barrier, uint parity) {
  asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }"
               : : "r"((uint)__cvta_generic_to_shared(barrier)), "r"(parity) : "memory");
})cuda")
      .to("mbarrier_wait");
}

void tma_load(KernelBuilder& kernel, size_t map, const Numbers& coordinates, const Place& to,
              const Place& barrier) {
  Call(kernel)
      .with_tensor_map(map)
      .with(coordinates)
      .with(to)
      .with(barrier)
      .defined_as(
          R"cuda((const TmaMap* map, uint x, uint y, uint z, void* to, uint64* barrier) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5];"
               : : "r"((uint)__cvta_generic_to_shared(to)), "l"(map), "r"(x), "r"(y), "r"(z),
                   "r"((uint)__cvta_generic_to_shared(barrier)) : "memory");
})cuda")
      .to("tma_load");
}

void fence_proxy_async(KernelBuilder& kernel) {
  plain(kernel, "fence_proxy_async", "fence.proxy.async.shared::cta");
}

void wgmma(KernelBuilder& kernel, DType dtype, const Buffer& sums,
           const std::variant<SharedFactor, Numbers>& left, const SharedFactor& right, bool clears) {
  const int64_t count = sums.size;
  const auto* shared = std::get_if<SharedFactor>(&left);
  // The instruction has two columns of the first row, the same of the second, and so on for each 8 columns.
  std::vector<std::string> registers, constraints;
  for (int64_t i = 0; i < count; ++i) {
    const char* gap = i % 8 == 0 ? "\n      " : "";
    registers.push_back(fmt::format("%{}", i));
    constraints.push_back(
        fmt::format(R"({}"{}f"(d[{}]))", gap, clears ? '=' : '+', i / 2 % 2 * count / 2 + i / 4 * 2 + i % 2));
  }
  const std::string factors =
      shared ? fmt::format("%{}, %{}, {:d}, 1, 1, {:d}, {:d}", count, count + 1, !clears,
                           shared->is_transposed, right.is_transposed)
             : fmt::format("{{%{}, %{}, %{}, %{}}}, %{}, {:d}, 1, 1, {:d}", count, count + 1, count + 2,
                           count + 3, count + 4, !clears, right.is_transposed);
  const std::string definition = fmt::format(
      R"cuda((float* d, {0}, const void* b, uint b_vector) {{
  asm volatile("wgmma.mma_async.sync.aligned.m64n{1}k16.f32.{2}.{2} "
               "{{{3}}}, {4};"
    : {5}
    : {6},
      "l"({7}) : "memory");
}})cuda",
      shared ? "const void* a, uint a_vector" : "uint a0, uint a1, uint a2, uint a3", 2 * count,
      name_of(dtype), fmt::join(registers, ", "), factors, fmt::join(constraints, ", "),
      shared ? fmt::format(R"("l"({}))", descriptor("a", *shared)) : R"("r"(a0), "r"(a1), "r"(a2), "r"(a3))",
      descriptor("b", right));
  const auto layout = [](const SharedFactor& factor) {
    return factor.is_transposed ? fmt::format("t{}", factor.panel_bytes) : "s";
  };
  Call call(kernel);
  call.with(Place{sums, 0});
  const auto add = [&](const SharedFactor& factor) -> Call& {
    return call.with(Place{factor.first.buffer, 0}).with({kernel.evaluate(factor.first.position / 8)});
  };
  shared ? add(*shared) : call.with(std::get<Numbers>(left));
  add(right)
      .defined_as(definition)
      .to(fmt::format("wgmma_{}_n{}_{}_{}{}", name_of(dtype), 2 * count, shared ? layout(*shared) : "r",
                      layout(right), clears ? "_first" : ""));
}

void wgmma_fence(KernelBuilder& kernel) { plain(kernel, "wgmma_fence", "wgmma.fence.sync.aligned"); }

void wgmma_commit(KernelBuilder& kernel) { plain(kernel, "wgmma_commit", "wgmma.commit_group.sync.aligned"); }

void wgmma_wait(KernelBuilder& kernel, int pending) {
  plain(kernel, fmt::format("wgmma_wait_{}", pending),
        fmt::format("wgmma.wait_group.sync.aligned {}", pending));
}

void pin_registers(KernelBuilder& kernel, const Buffer& sums) {
  Call(kernel)
      .with(Place{sums, 0})
      .defined_as(fmt::format(R"cuda(({0}* d) {{
  #pragma unroll
  for (uint i = 0; i < {1}; ++i) asm volatile("" : "+{2}"(d[i]) : : "memory");
}})cuda",
                              sums.dtype == f32 ? "float" : "uint", sums.size, sums.dtype == f32 ? 'f' : 'r'))
      .to(fmt::format("pin_{}_x{}", name_of(sums.dtype), sums.size));
}

}  // namespace weft::codegen::gpu
