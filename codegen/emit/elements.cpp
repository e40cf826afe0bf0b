#include "emit/elements.h"

#include "emit/conversion.h"
#include "emit/pointwise.h"

namespace weft::codegen {

using namespace ir;

std::vector<Access> loads_for(llvm::ArrayRef<Access> elements) {
  AccessWalker walker;
  for (const Access& element : elements) walker.walk(element);
  for (const Access& access : walker.computed())
    if (llvm::isa<GatherOp, DynamicSliceOp>(access.value.getDefiningOp())) return {};
  std::vector<Access> loads = walker.leaves();
  std::erase_if(loads, [](const Access& load) { return load.value.getDefiningOp() != nullptr; });
  return loads;
}

Number Elements::get(mlir::Value value, const Index& position) {
  if (const auto found = provided_.find(value); found != provided_.end()) return found->second;
  const Access access{value, value.getDefiningOp<ConstantOp>() ? 0 : position};
  if (const auto found = emitted_.find(access); found != emitted_.end()) return found->second;
  const Number element = compute(value, position);
  return emitted_[access] = element;
}

Number Elements::bits(mlir::Value value, const Index& position) {
  const Access access{value, position};
  if (const auto found = bits_.find(access); found != bits_.end()) return found->second;
  const Number stored = find_bits(value, position);
  return bits_[access] = stored;
}

Number Elements::find_bits(mlir::Value value, const Index& position) {
  const DType dtype = dtype_of(value);
  if (auto argument = llvm::dyn_cast<mlir::BlockArgument>(value))
    return kernel_.load(as_stored(kernel_.input(argument.getArgNumber())), position, lanes_);
  mlir::Operation* op = value.getDefiningOp();
  if (llvm::isa<KernelOp>(op)) return kernel_.load(as_stored(kernel_.nested_result(value)), position, lanes_);
  if (is_narrow_float(dtype) && has<trait::Movement>(op)) return move(op, position, /*as_bits=*/true);
  if (is_narrow_float(dtype) && llvm::isa<SelectOp>(op)) {
    const Number condition = get(op->getOperand(0), position), if_true = bits(op->getOperand(1), position);
    return select(condition, if_true, bits(op->getOperand(2), position));
  }
  if (llvm::isa<BitcastOp>(op)) return bitcast(bits(op->getOperand(0), position), storage_type(dtype));
  const Number element = get(value, position);
  // It has been rounded already. LLVM sees that for a CPU, but NVRTC cannot see into the instruction.
  if (dtype == bf16 && kernel_.target().is_gpu()) return convert(bitcast(element, u32) >> 16, u16);
  return encode(element, dtype);
}

Index Elements::read_index(const Access& access, int64_t extent) {
  return kernel_.bind(clamp(get(access.value, access.position), 0, extent - 1), extent);
}

void Elements::preload(llvm::ArrayRef<Access> elements) {
  for (const auto& [value, position] : loads_for(elements)) bits(value, position);
}

Number Elements::compute(mlir::Value value, const Index& position) {
  mlir::Operation* op = value.getDefiningOp();
  if (op == nullptr || llvm::isa<BitcastOp, KernelOp>(op))
    return decode(bits(value, position), dtype_of(value));
  if (has<trait::Movement>(op)) return move(op, position, /*as_bits=*/false);
  if (auto constant = llvm::dyn_cast<ConstantOp>(op))
    return kernel_.constant(compute_type(dtype_of(value)), constant.scalar());
  if (llvm::isa<IotaOp>(op)) return convert(kernel_.evaluate(position), i64);
  Numbers operands;
  for (mlir::Value operand : op->getOperands())
    operands.push_back(get(operand, has<trait::Generator>(op) ? 0 : position));
  if (llvm::isa<RandomBitsOp>(op))
    return random_bits(operands[0], operands[1], convert(kernel_.evaluate(position), u64));
  return emit_pointwise(op, operands, kernel_.target().is_gpu() ? Math::library : Math::inlined);
}

// Lanes outside a part of a concat compute something harmless, which is then not selected.
Number Elements::move(mlir::Operation* op, const Index& position, bool as_bits) {
  const auto fetch = [&](Elements& elements, const Source& source) {
    return as_bits ? elements.bits(source.value, source.position)
                   : elements.get(source.value, source.position);
  };
  const auto sources =
      sources_of(op, position, [&](const Access& at, int64_t extent) { return read_index(at, extent); });
  if (sources.size() == 1) return fetch(*this, sources[0]);

  const auto is_inside = [&](const Source& source) {
    const auto [coordinate, extent] = source.guard.value_or(Guard{0, 1});
    const Number along = kernel_.evaluate(coordinate);
    return (along >= 0) & (along <= std::min(extent - 1, coordinate.max()));
  };
  const auto is_data = [](const Source& source) { return !splat_of(source.value); };
  const bool is_padding = llvm::count_if(sources, is_data) < 2;
  // Margins of one number need no test of their own.
  const auto* margin = llvm::find_if_not(sources, is_data);
  const DType dtype = compute_type(dtype_of(op->getResult(0)));
  const Scalar filler = margin == sources.end() ? 0 : splat_of(margin->value).value_or(0);
  Number result = kernel_.constant(dtype, filler);
  if (as_bits) result = encode(result, dtype_of(op->getResult(0)));
  result = result.splat(position.varies() ? lanes_ : 0);
  for (const Source& source : sources) {
    if (const auto splat = splat_of(source.value); splat && splat->bits(dtype) == filler.bits(dtype))
      continue;
    const Number inside = is_inside(source);
    if (is_padding) {
      result = select(inside, fetch(*this, source), result);
      continue;
    }
    result = replace_when(any(inside), {result}, [&] {
      Elements branch = *this;
      return Numbers{select(inside, fetch(branch, source), result)};
    })[0];
  }
  return result;
}

Buffer as_stored(const Buffer& buffer) { return {buffer.memref, storage_type(buffer.dtype), buffer.size}; }

void prefetch(KernelBuilder& kernel, llvm::ArrayRef<Access> elements, Cache cache) {
  // What is small, such as a bias, stays in the cache.
  constexpr size_t repeated_bytes = 64 << 10;
  for (const auto& [value, position] : loads_for(elements))
    if (type_of(value).bytes() > repeated_bytes)
      kernel.prefetch(kernel.input(llvm::cast<mlir::BlockArgument>(value).getArgNumber()), position, cache);
}

void prefetch_gathered(KernelBuilder& kernel, Access element, Cache cache) {
  Elements indices(kernel, 1);
  const auto read = [&](const Access& at, int64_t extent) { return indices.read_index(at, extent); };
  while (mlir::Operation* op = element.value.getDefiningOp()) {
    if (llvm::isa<CastOp>(op))
      element.value = op->getOperand(0);
    else if (has<trait::Movement>(op) && !llvm::isa<ConcatOp>(op))
      element = sources_of(op, element.position, read)[0];
    else
      return;
  }
  kernel.prefetch(kernel.input(llvm::cast<mlir::BlockArgument>(element.value).getArgNumber()),
                  element.position, cache);
}

}  // namespace weft::codegen
