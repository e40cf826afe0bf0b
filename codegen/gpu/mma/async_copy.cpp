#include "gpu/mma/async_copy.h"

#include "gpu/block.h"

namespace weft::codegen::gpu {

using namespace ir;

bool try_cp_async(KernelBuilder& kernel, Elements& elements, const Access& from, const Place& to,
                  Number is_inside) {
  auto [value, position] = from;
  llvm::SmallVector<Guard, 2> guards;
  while (mlir::Operation* op = value.getDefiningOp()) {
    if (!has<trait::Movement>(op)) return false;
    auto sources = sources_of(
        op, position, [&](const Access& at, int64_t extent) { return elements.read_index(at, extent); });
    llvm::erase_if(sources,
                   [](const Source& source) { return splat_of(source.value).value_or(1).bits(f64) == 0; });
    if (sources.size() != 1) return false;
    if (const std::optional<Guard>& guard = sources[0].guard) {
      if (guard->coordinate.varies()) return false;
      guards.push_back(*guard);
    }
    value = sources[0].value;
    position = sources[0].position;
  }
  const int64_t lanes = 16 / size_of(dtype_of(value));
  if (position.lane_stride() != 1 || position.first_lane() % lanes != 0 || position.min() < 0 ||
      position.max() >= size_of(value))
    return false;
  for (const auto& [coordinate, extent] : guards) {
    const Number along = kernel.evaluate(coordinate);
    is_inside = both(is_inside, (along >= 0) & (along <= std::min(extent - 1, coordinate.max())));
  }
  cp_async(kernel,
           {kernel.input(llvm::cast<mlir::BlockArgument>(value).getArgNumber()), position.first_lane()}, to,
           is_inside);
  return true;
}

}  // namespace weft::codegen::gpu
