#include <fmt/core.h>

#include "weft/ir/target.h"

namespace weft::ir {
namespace {

constexpr GpuArchitecture architectures[] = {{90, 227 << 10}, {80, 99 << 10}, {75, 64 << 10}, {0, 48 << 10}};

constexpr MmaShape mma_shapes[] = {
    {f16, f32, 16, 8, 16, 75}, {bf16, f32, 16, 8, 16, 80},     {i8, i32, 16, 8, 32, 80},
    {f64, f64, 8, 8, 4, 80},   {f8e4m3fn, f32, 16, 8, 32, 90},  // only as wgmma, and for E5M2 too
};

}  // namespace

std::span<const GpuArchitecture> gpu_architectures() { return architectures; }

std::string MmaShape::name() const {
  return fmt::format("mma.m{}n{}k{}.{}", rows, columns, depth, name_of(factors));
}

const MmaShape* MmaShape::of(DType factors) {
  const MmaShape* found = std::ranges::find(mma_shapes, factors, &MmaShape::factors);
  return found == std::end(mma_shapes) ? nullptr : found;
}

const MmaShape* MmaShape::named(std::string_view name) {
  const MmaShape* found = std::ranges::find(mma_shapes, name, &MmaShape::name);
  return found == std::end(mma_shapes) ? nullptr : found;
}

const MmaShape* Target::mma_for(DType factors) const {
  const MmaShape* shape = MmaShape::of(factors);
  return has_tensor_cores && shape != nullptr && architecture >= shape->architecture ? shape : nullptr;
}

}  // namespace weft::ir
