#include "weft/ir/limits.h"

namespace weft::ir {
namespace {

// The attribute has a row of numbers for each limit.
enum Field : uint8_t { is_of_depth, operand, stride, extent, example_stride, fields };

}  // namespace

void set_limits(KernelOp kernel, const KernelLimits& limits) {
  llvm::SmallVector<int64_t> numbers;
  for (const Limits* list : {&limits.unneeded, &limits.zero_depth})
    for (const Limit& limit : *list)
      numbers.append({list == &limits.zero_depth,
                      llvm::find(kernel.getInputs(), limit.lengths) - kernel.getInputs().begin(),
                      limit.stride, limit.extent, limit.example_stride});
  kernel->removeAttr(limits_marker);
  if (!numbers.empty())
    kernel->setAttr(limits_marker, mlir::DenseI64ArrayAttr::get(kernel.getContext(), numbers));
}

KernelLimits limits_of(KernelOp kernel) {
  KernelLimits limits;
  const auto attribute = kernel->getAttrOfType<mlir::DenseI64ArrayAttr>(limits_marker);
  for (Extents row = attribute ? attribute.asArrayRef() : Extents(); !row.empty();
       row = row.drop_front(fields)) {
    if (row.size() < fields || static_cast<uint64_t>(row[operand]) >= kernel.getNumOperands() ||
        std::min({row[stride], row[extent], row[example_stride]}) < 1 ||
        dtype_of(kernel.getOperand(row[operand])) != i64 || is_empty(kernel.getOperand(row[operand])))
      fail_at(kernel.getLoc(), "the kernel's limits are malformed");
    (row[is_of_depth] != 0 ? limits.zero_depth : limits.unneeded)
        .push_back(
            {kernel.getBody().getArgument(row[operand]), row[stride], row[extent], row[example_stride]});
  }
  return limits;
}

}  // namespace weft::ir
