#include "emit/kernel_builder.h"

#include <llvm/Support/SaveAndRestore.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>

#include <bit>

#include "emit/conversion.h"

namespace weft::codegen {
namespace {

namespace memref = mlir::memref;
namespace vector = mlir::vector;

mlir::MemRefType memref_type(mlir::MLIRContext* context, DType dtype, int64_t size) {
  return mlir::MemRefType::get({size}, number_type(context, storage_type(dtype), 0));
}

Number reversed(Number x) {
  return codegen::shuffle(x, x, llvm::to_vector(llvm::reverse(llvm::seq<int64_t>(x.lanes()))));
}

}  // namespace

KernelBuilder::KernelBuilder(mlir::ModuleOp module, llvm::StringRef name, ir::KernelOp kernel,
                             const Target& target)
    : target_(target),
      builder_(mlir::UnknownLoc::get(module.getContext()), module.getContext()),
      inputs_(kernel.getNumOperands()) {
  mlir::MLIRContext* context = module.getContext();
  llvm::SmallVector<mlir::Type> types;
  for (mlir::ValueRange values :
       {mlir::ValueRange(kernel.getInputs()), mlir::ValueRange(kernel.getResults())}) {
    for (mlir::Value value : values) {
      buffers_.push_back({nullptr, ir::dtype_of(value), ir::size_of(value)});
      types.push_back(memref_type(context, ir::dtype_of(value), ir::size_of(value)));
    }
  }
  types.append({builder_.getI64Type(), memref_type(context, u8, 0), memref_type(context, u32, 1)});
  builder_.setInsertionPointToEnd(module.getBody());
  function_ = mlir::func::FuncOp::create(builder_, name, builder_.getFunctionType(types, {}));
  llvm::SmallVector<mlir::DictionaryAttr> attributes(types.size(), builder_.getDictionaryAttr({}));
  std::fill_n(attributes.begin(), inputs_,
              builder_.getDictionaryAttr({{input_marker, builder_.getUnitAttr()}}));
  function_.setAllArgAttrs(attributes);
  builder_.setInsertionPointToEnd(function_.addEntryBlock());
  builder_.setInsertionPoint(mlir::func::ReturnOp::create(builder_));
  for (auto [buffer, argument] : llvm::zip(buffers_, function_.getArguments())) buffer.memref = argument;
  task_ = {builder_, function_.getArgument(buffers_.size()), i64};
}

void KernelBuilder::nested(ir::KernelOp kernel, llvm::ArrayRef<Buffer> results, Number task,
                           llvm::function_ref<void()> write) {
  std::vector<Buffer> buffers;
  for (const mlir::Value operand : kernel.getInputs())
    buffers.push_back(input(llvm::cast<mlir::BlockArgument>(operand).getArgNumber()));
  llvm::append_range(buffers, results);
  const llvm::SaveAndRestore own_buffers(buffers_, buffers);
  const llvm::SaveAndRestore own_inputs(inputs_, kernel.getNumOperands());
  const llvm::SaveAndRestore own_task(task_, task);
  const llvm::SaveAndRestore no_guard(guard_, Number());
  write();
  for (auto [value, buffer] : llvm::zip(kernel.getResults(), results))
    nested_results_.try_emplace(value, buffer);
}

Buffer KernelBuilder::allocate(DType dtype, int64_t size, int alignment) {
  return scratch_at(llvm::alignTo(scratch_bytes_, alignment), dtype, size);
}

Buffer KernelBuilder::reuse(const Buffer& first, DType dtype, int64_t size) {
  auto shift =
      first.memref.getDefiningOp<memref::ViewOp>().getByteShift().getDefiningOp<mlir::arith::IndexCastOp>();
  return scratch_at(shift.getIn().getDefiningOp<mlir::arith::ConstantIntOp>().value(), dtype, size);
}

Buffer KernelBuilder::scratch_at(int64_t offset, DType dtype, int64_t size) {
  mlir::BlockArgument scratch = function_.getArguments().end()[-2];
  const mlir::OpBuilder::InsertionGuard guard(builder_);
  builder_.setInsertionPointToStart(&function_.front());
  const mlir::Value view = memref::ViewOp::create(builder_, memref_type(builder_.getContext(), dtype, size),
                                                  scratch, address(integer(offset)), mlir::ValueRange());
  scratch_bytes_ =
      std::max<int64_t>(scratch_bytes_, offset + llvm::alignTo(size * size_of(dtype), cache_line));
  scratch.setType(memref_type(builder_.getContext(), u8, scratch_bytes_));
  function_.setType(builder_.getFunctionType(function_.front().getArgumentTypes(), {}));
  return {view, dtype, size};
}

Index KernelBuilder::bind(Number value, int64_t extent) {
  variables_.push_back(value);
  return Index::variable(std::ssize(variables_) - 1, extent, value.lanes() > 0);
}

void KernelBuilder::rebind(const Index& variable, Number value) {
  for (const Index::Term& term : variable.terms()) variables_[term.atom.id] = value;
}

// A GPU's vectors are aligned, as all buffers are.
bool KernelBuilder::is_run(const Index& position, int lanes) const {
  return position.lane_stride() == 1 && (!target_.is_gpu() || position.first_lane() % lanes == 0);
}

Number KernelBuilder::lane_numbers(DType dtype, int lanes) {
  return Number::constants(builder_, dtype, llvm::to_vector_of<Scalar>(llvm::seq(lanes)));
}

// Terms come outermost first, so the partial sums that an inner loop does not change can be hoisted out of
// it.
Number KernelBuilder::evaluate(const Index& index) {
  const DType lane_type = index.min() >= INT32_MIN && index.max() <= INT32_MAX ? i32 : i64;
  const DType uniform_type = target_.is_gpu() ? lane_type : i64;
  Number uniform, varying;
  for (const auto& [atom, coefficient] : index.terms()) {
    Number term;
    if (atom.is_clamp()) {
      term = evaluate(*atom.base);
      if (atom.base->min() < 0) term = greater(0, term);
      if (atom.base->max() >= atom.extent) term = lesser(atom.extent - 1, term);
    } else if (atom.base) {
      term = evaluate(*atom.base);
      term = bitcast(term, term.dtype() == i32 ? u32 : u64);
      if (atom.divisor > 1) term = term / atom.divisor;
      if (atom.modulus > 0) term = term % atom.modulus;
    } else {
      term = atom.id == Index::lane_id ? lane_numbers(lane_type, atom.extent) : variables_[atom.id];
    }
    term = convert(term, atom.varies ? lane_type : uniform_type);
    if (coefficient != 1) term = term * coefficient;
    Number& sum = atom.varies ? varying : uniform;
    sum = sum ? sum + term : term;
  }
  if (!uniform)
    uniform = constant(uniform_type, index.constant());
  else if (index.constant() != 0)
    uniform = uniform + index.constant();
  return varying ? varying + convert(uniform, lane_type) : uniform;
}

mlir::Value KernelBuilder::address(Number offset) {
  return mlir::arith::IndexCastOp::create(builder_, builder_.getIndexType(), offset.value());
}

int KernelBuilder::masked_width(int lanes) const {
  return target_.has_cheap_masks && !std::has_single_bit<unsigned>(lanes) ? std::bit_ceil<unsigned>(lanes)
                                                                          : 0;
}

Number KernelBuilder::load_one(const Buffer& buffer, Number offset) {
  return {builder_, memref::LoadOp::create(builder_, buffer.memref, address(offset)),
          storage_type(buffer.dtype)};
}

Number KernelBuilder::load_masked(const Buffer& buffer, Number offset, Number mask) {
  const Number zeros = constant(storage_type(buffer.dtype), 0).splat(mask.lanes());
  return zeros.with(vector::MaskedLoadOp::create(builder_, zeros.value().getType(), buffer.memref,
                                                 address(offset), mask.value(), zeros.value()));
}

Number KernelBuilder::load_run(const Buffer& buffer, Number offset, int lanes) {
  if (const int width = masked_width(lanes))
    return take_lanes(load_masked(buffer, offset, lane_numbers(i32, width) < lanes), 0, lanes);
  const DType dtype = storage_type(buffer.dtype);
  const auto type = llvm::cast<mlir::VectorType>(number_type(builder_.getContext(), dtype, lanes));
  return {builder_, vector::LoadOp::create(builder_, type, buffer.memref, address(offset)), dtype};
}

Number KernelBuilder::load_stored(const Buffer& buffer, const Index& position, int lanes) {
  const bool is_inside = position.min() >= 0 && position.max() < buffer.size;
  const auto confined = [&] {
    const Number offset = evaluate(position);
    const int64_t last =
        offset.dtype() == i32 ? std::min<int64_t>(buffer.size - 1, INT32_MAX) : buffer.size - 1;
    return is_inside ? offset : clamp(offset, 0, last);
  };
  const std::optional<int64_t> stride = position.lane_stride();
  if (stride == 0) return load_one(buffer, confined());
  if (is_inside && is_run(position, lanes)) return load_run(buffer, evaluate(position.first_lane()), lanes);
  if (stride && is_inside && !target_.is_gpu()) {
    const Number first = evaluate(position.first_lane());
    if (stride == -1) return reversed(load_run(buffer, first - (lanes - 1), lanes));
    return pack_lanes(llvm::map_to_vector(
        llvm::seq(lanes), [&](int lane) { return load_one(buffer, first + lane * *stride); }));
  }
  if (stride == 1 && !target_.is_gpu() && (target_.has_cheap_masks || size_of(buffer.dtype) >= 4)) {
    const Number offsets = evaluate(position);
    return load_masked(buffer, evaluate(position.first_lane()), equal(offsets, confined()));
  }
  const Number zeros = constant(storage_type(buffer.dtype), 0).splat(lanes);
  return zeros.with(vector::GatherOp::create(builder_, llvm::cast<mlir::VectorType>(zeros.value().getType()),
                                             buffer.memref, address(integer(0)), confined().value(),
                                             constant(boolean, true).splat(lanes).value(), zeros.value()));
}

Number KernelBuilder::load(const Buffer& buffer, const Index& position, int lanes) {
  return decode(load_stored(buffer, position, lanes), buffer.dtype);
}

void KernelBuilder::store_run(const Buffer& buffer, Number offset, Number value) {
  if (const int width = masked_width(value.lanes())) {
    const Number mask = lane_numbers(i32, width) < value.lanes();
    vector::MaskedStoreOp::create(builder_, buffer.memref, address(offset), mask.value(),
                                  take_lanes(value, 0, width).value());
  } else {
    vector::StoreOp::create(builder_, value.value(), buffer.memref, address(offset));
  }
}

void KernelBuilder::store(const Buffer& buffer, const Index& position, int lanes, Number value) {
  if (guard_ && llvm::isa<mlir::BlockArgument>(buffer.memref)) {
    const Number guard = std::exchange(guard_, {});
    when(guard, [&] { store(buffer, position, lanes, value); });
    guard_ = guard;
    return;
  }
  const Number stored = encode(value, buffer.dtype);
  const std::optional<int64_t> stride = position.lane_stride();
  // For aarch64, LLVM 22 stores the wrong bytes of three 64-bit lanes that are truncated.
  const bool is_miscompiled =
      lanes == 3 && size_of(buffer.dtype) == 1 && target_.level.starts_with("aarch64");
  if (is_run(position, lanes) && !is_miscompiled)
    return store_run(buffer, evaluate(position.first_lane()), stored.splat(lanes));
  const Number offsets = evaluate(stride ? position.first_lane() : position);
  for (int lane = 0; lane < (stride == 0 ? 1 : lanes); ++lane) {
    const Number offset = stride && lane > 0 ? offsets + lane * *stride : offsets.lane(lane);
    memref::StoreOp::create(builder_, stored.lane(lane).value(), buffer.memref, address(offset));
  }
}

void KernelBuilder::prefetch(const Buffer& buffer, const Index& position, Cache cache) {
  memref::PrefetchOp::create(builder_, buffer.memref, address(evaluate(position)), /*isWrite=*/false,
                             /*localityHint=*/cache == Cache::level1 ? 3 : 2,
                             /*isDataCache=*/true);
}

Number KernelBuilder::all_is_well() {
  return equal(load_one({function_.getArguments().back(), u32, 1}, integer(0)), 0);
}

// The lowest number wins, whichever thread comes first. The status is that number plus one, or 0.
void KernelBuilder::report(int64_t check) {
  auto update =
      memref::GenericAtomicRMWOp::create(builder_, function_.getArguments().back(), address(integer(0)));
  const mlir::OpBuilder::InsertionGuard guard(builder_);
  builder_.setInsertionPointToEnd(update.getBody());
  const Number status(builder_, update.getCurrentValue(), u32);
  memref::AtomicYieldOp::create(builder_, (lesser(status - 1, check) + 1).value());
}

}  // namespace weft::codegen
