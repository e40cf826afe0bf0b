// The instructions of warpgroups and of the tensor memory accelerator, which only the source for sm_90 has.

#include <fmt/format.h>
#include <llvm/ADT/TypeSwitch.h>

#include "gpu/ops/ops.h"
#include "gpu/print/intrinsics.h"

namespace weft::codegen::gpu {
namespace {

Intrinsic plain(const std::string& name, std::string_view instruction) {
  return {name, fmt::format(R"cuda(
static __device__ __forceinline__ void {}() {{ asm volatile("{};" : : : "memory"); }}
)cuda",
                            name, instruction)};
}

constexpr std::string_view tensor_map = R"cuda(
typedef struct __align__(64) { uint64 opaque[16]; } tensor_map;
)cuda";

constexpr std::string_view tma_load = R"cuda(

static __device__ __forceinline__ void tma_load(void* to, uint64* mbarrier, uint64 map, uint column, uint row, uint origin) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%2, {%3, %4, %5}], [%1];"
               : : "r"((uint)__cvta_generic_to_shared(to)), "r"((uint)__cvta_generic_to_shared(mbarrier)), "l"(map),
                   "r"(column), "r"(row), "r"(origin) : "memory");
}
)cuda";

constexpr std::string_view mbarrier_init = R"cuda(
static __device__ __forceinline__ void mbarrier_init(uint64* mbarrier, uint arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;"
               : : "r"((uint)__cvta_generic_to_shared(mbarrier)), "r"(arrivals) : "memory");
}
)cuda";

Intrinsic on_mbarrier(const std::string& name, std::string_view instruction) {
  return {name, fmt::format(R"cuda(
static __device__ __forceinline__ void {}(uint64* mbarrier) {{
  asm volatile("{};" : : "r"((uint)__cvta_generic_to_shared(mbarrier)) : "memory");
}}
)cuda",
                            name, instruction)};
}

Intrinsic for_named_barrier(std::string_view action) {
  return {fmt::format("barrier_{}", action), fmt::format(R"cuda(
static __device__ __forceinline__ void barrier_{0}(uint number, uint threads) {{
  asm volatile("barrier.{0} %0, %1;" : : "r"(number), "r"(threads) : "memory");
}}
)cuda",
                                                         action)};
}

constexpr std::string_view mbarrier_expect = R"cuda(
static __device__ __forceinline__ void mbarrier_expect(uint64* mbarrier, uint bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
               : : "r"((uint)__cvta_generic_to_shared(mbarrier)), "r"(bytes) : "memory");
}
)cuda";

constexpr std::string_view mbarrier_wait = R"cuda(
static __device__ __forceinline__ void mbarrier_wait(uint64* mbarrier, uint parity) {
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }"
               : : "r"((uint)__cvta_generic_to_shared(mbarrier)), "r"(parity) : "memory");
}
)cuda";

constexpr std::string_view uniform = R"cuda(
static __device__ __forceinline__ uint uniform(uint x) { return __shfl_sync(0xffffffffu, x, 0); }
)cuda";

Intrinsic for_pin(bool is_float) {
  const std::string_view type = is_float ? "float" : "uint";
  return {fmt::format("pin_{}", type), fmt::format(R"cuda(
static __device__ __forceinline__ {0} pin_{0}({0} x) {{
  asm volatile("" : "+{1}"(x));
  return x;
}}
)cuda",
                                                   type, is_float ? 'f' : 'r')};
}

// A matrix descriptor counts in 16 bytes. Its upper word has the distance between groups of eight rows, and
// the swizzle of 128 bytes.
constexpr uint32_t upper_descriptor = 1 << 30 | 1024 / 16;

/// The lower one has the address, and the distance between panels.
std::string lower_descriptor(std::string_view pointer, uint32_t panel_bytes, int element_bytes) {
  return fmt::format(
      R"("r"(((uint)__cvta_generic_to_shared({0}) >> 4 & 0x3fffu) + ({1:#x}u + {0}_skip / {2})))", pointer,
      panel_bytes / 16 << 16, 16 / element_bytes);
}

Intrinsic for_product(ops::WgmmaOp op) {
  const bool is_left_shared = llvm::isa<mlir::MemRefType>(op.getArguments()[3].getType());
  std::string types = op.getTypes().str();
  const int bytes = types.ends_with("16") ? 2 : 1;
  const std::string_view element = bytes == 2 ? "ushort" : "uchar";
  // Bytes cannot be transposed.
  const std::string transposes = bytes == 1 ? ""
                                 : is_left_shared
                                     ? fmt::format(", {:d}, {:d}", op.getTransposedA(), op.getTransposedB())
                                     : fmt::format(", {:d}", op.getTransposedB());
  const std::string instruction = fmt::format("m64n{}k{}.f32.{}", op.getColumns(), 32 / bytes, types);
  llvm::replace(types, '.', '_');
  const uint32_t count = op.getColumns() / 2, panel_bytes = op.getTransposedB() ? op.getPanelBytes() : 16;
  std::string numbers, sums;
  for (uint32_t i = 0; i < count; ++i) {
    const bool ends_line = i > 0 && i % 8 == 0;
    numbers += fmt::format("{}{}%{}", i > 0 ? ", " : "", ends_line ? "\"\n      \"" : "", i);
    sums += fmt::format(R"({}"+f"(d[{}]))",
                        ends_line ? ",\n        "
                        : i > 0   ? ", "
                                  : "",
                        i / 2 % 2 * op.getPitch() + i / 4 * 2 + i % 2);
  }
  const std::string name =
      fmt::format("wgmma_{}_{}of{}_{}{}{}", types, op.getColumns(), op.getPitch() * 4,
                  !is_left_shared       ? 'r'
                  : op.getTransposedA() ? 't'
                                        : 'n',
                  op.getTransposedB() ? 't' : 'n', op.getTransposedB() ? std::to_string(panel_bytes) : "");
  const auto descriptor = [](std::string_view factor, uint32_t operand) {
    return fmt::format("mov.b64 {}, {{%{}, {:#x}}}; ", factor, operand, upper_descriptor);
  };
  using namespace fmt::literals;
  return {
      name,
      fmt::format(
          R"cuda(
static __device__ __forceinline__ void {name}(bool adds, float* d, {parameters}, const {element}* b, uint b_skip) {{
  asm volatile("{{ .reg .pred p; .reg .b64 a, b; setp.ne.u32 p, %{adds}, 0; {descriptors}"
      "wgmma.mma_async.sync.aligned.{instruction} {{"
      "{numbers}}}, {left}, b, p, 1, 1{transposes}; }}"
      : {sums}
      : "r"((uint)adds), {b},
        {a});
}}
)cuda",
          "name"_a = name,
          "parameters"_a = is_left_shared ? fmt::format("const {}* a, uint a_skip", element)
                                          : "uint a0, uint a1, uint a2, uint a3",
          "adds"_a = count, "element"_a = element, "instruction"_a = instruction, "numbers"_a = numbers,
          "left"_a = is_left_shared
                         ? "a"
                         : fmt::format("{{%{}}}", fmt::join(llvm::seq(count + 2, count + 6), ", %")),
          "descriptors"_a = descriptor("b", count + 1) + (is_left_shared ? descriptor("a", count + 2) : ""),
          "transposes"_a = transposes, "sums"_a = sums, "b"_a = lower_descriptor("b", panel_bytes, bytes),
          "a"_a =
              is_left_shared ? lower_descriptor("a", 16, bytes) : R"("r"(a0), "r"(a1), "r"(a2), "r"(a3))")};
}

}  // namespace

Intrinsic wgmma_intrinsic_for(mlir::Operation* op) {
  return llvm::TypeSwitch<mlir::Operation*, Intrinsic>(op)
      .Case([](ops::WgmmaOp product) { return for_product(product); })
      .Case([](ops::WgmmaFenceOp) { return plain("wgmma_fence", "wgmma.fence.sync.aligned"); })
      .Case([](ops::WgmmaCommitOp) { return plain("wgmma_commit", "wgmma.commit_group.sync.aligned"); })
      .Case([](ops::WgmmaWaitOp wait) {
        return plain(fmt::format("wgmma_wait_{}", wait.getPending()),
                     fmt::format("wgmma.wait_group.sync.aligned {}", wait.getPending()));
      })
      .Case([](ops::ProxyFenceOp) { return plain("proxy_fence", "fence.proxy.async.shared::cta"); })
      .Case([](ops::TensorMapOp) { return Intrinsic{"tensor_map", std::string(tensor_map)}; })
      .Case([](ops::TmaLoadOp) { return Intrinsic{"tma_load", std::string(tma_load)}; })
      .Case([](ops::MbarrierArriveOp) {
        return on_mbarrier("mbarrier_arrive", "mbarrier.arrive.shared::cta.b64 _, [%0]");
      })
      .Case([](ops::CpAsyncArriveOp) {
        return on_mbarrier("cp_async_arrive", "cp.async.mbarrier.arrive.shared::cta.b64 [%0]");
      })
      .Case([](ops::NamedBarrierOp barrier) {
        return for_named_barrier(barrier.getWaits() ? "sync" : "arrive");
      })
      .Case([](ops::WarpBarrierOp) { return plain("warp_barrier", "bar.warp.sync 0xffffffff"); })
      .Case([](ops::SetmaxnregOp set) {
        const std::string_view way = set.getIncreases() ? "inc" : "dec";
        return plain(fmt::format("setmaxnreg_{}_{}", way, set.getCount()),
                     fmt::format("setmaxnreg.{}.sync.aligned.u32 {}", way, set.getCount()));
      })
      .Case([](ops::MbarrierInitOp) { return Intrinsic{"mbarrier_init", std::string(mbarrier_init)}; })
      .Case([](ops::MbarrierExpectOp) { return Intrinsic{"mbarrier_expect", std::string(mbarrier_expect)}; })
      .Case([](ops::MbarrierWaitOp) { return Intrinsic{"mbarrier_wait", std::string(mbarrier_wait)}; })
      .Case([](ops::UniformOp) { return Intrinsic{"uniform", std::string(uniform)}; })
      .Case([](ops::PinOp pin) { return for_pin(pin.getType().isF32()); })
      .DefaultUnreachable("no instruction of PTX");
}

}  // namespace weft::codegen::gpu
