#include "cpu/levels.h"

#include "cpu/dot.h"

namespace weft::codegen::cpu {

Target least_level(mlir::ModuleOp kernels, Target target) {
  if (!target.has_byte_dots()) return target;
  Target base = target;
  base.level = target.base_level();
  bool has_bf16_dots = false, has_integer_dots = false;
  kernels.walk([&](ir::MatmulOp op) {
    if (Dot(op, target).name() != Dot(op, base).name())
      (is_float(ir::dtype_of(op)) ? has_bf16_dots : has_integer_dots) = true;
  });
  kernels.walk([&](ir::BlockMatmulOp) { has_integer_dots = true; });
  if (!has_bf16_dots && !has_integer_dots) return base;
  if (target.has_bf16() && !has_bf16_dots) target.level = "x86-64-v4-vnni";
  return target;
}

std::vector<Target> least_levels(mlir::ModuleOp kernels, const std::vector<Target>& targets) {
  std::vector<Target> distinct;
  for (const Target& target : targets)
    if (Target least = least_level(kernels, target); distinct.empty() || distinct.back().level != least.level)
      distinct.push_back(std::move(least));
  return distinct;
}

}  // namespace weft::codegen::cpu
