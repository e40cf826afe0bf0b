// A kernel that describes its buffers in a `weft_kernel_call`, and passes that to a user's function. The
// runtime, or an object's driver, gives the function's address as one more buffer.

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

#include "cpu/schedules.h"
#include "weft/ir/custom_kernel.h"

namespace weft::codegen::cpu {
namespace {

namespace LLVM = mlir::LLVM;

/// The user has chosen.
struct Schedule {
  void members(ScheduleFields& /*fields*/) {}
};

std::optional<Schedule> choose(const KernelView& /*view*/, const Target& /*target*/) { return Schedule(); }

/// C's data on the stack.
class Stack {
 public:
  explicit Stack(mlir::ImplicitLocOpBuilder& builder) : b_(builder) {}

  mlir::Value integer(int bits, int64_t value) {
    return LLVM::ConstantOp::create(b_, b_.getIntegerType(bits), value);
  }
  /// Lowering makes each memref a bare pointer, which this struct holds second.
  mlir::Value address(mlir::Value memref) {
    const mlir::Type word = b_.getI64Type(), extents = LLVM::LLVMArrayType::get(word, 1);
    const mlir::Type descriptor =
        LLVM::LLVMStructType::getLiteral(b_.getContext(), {pointer_, pointer_, word, extents, extents});
    return LLVM::ExtractValueOp::create(
        b_, mlir::UnrealizedConversionCastOp::create(b_, descriptor, memref).getResult(0), 1);
  }
  mlir::Value element(mlir::Value array, mlir::Type type, int64_t position) {
    return LLVM::GEPOp::create(b_, pointer_, type, array, mlir::ValueRange(integer(32, position)));
  }
  mlir::Value structure(mlir::ValueRange fields) {
    const mlir::Type type =
        LLVM::LLVMStructType::getLiteral(b_.getContext(), llvm::to_vector(fields.getTypes()));
    mlir::Value whole = LLVM::PoisonOp::create(b_, type);
    for (auto [position, field] : llvm::enumerate(fields))
      whole = LLVM::InsertValueOp::create(b_, whole, field, position);
    return whole;
  }
  mlir::Value array(mlir::ValueRange elements) {
    if (elements.empty()) return LLVM::ZeroOp::create(b_, pointer_);
    const mlir::Type type = elements.front().getType();
    const mlir::Value first = LLVM::AllocaOp::create(b_, pointer_, type, integer(32, std::ssize(elements)));
    for (auto [position, value] : llvm::enumerate(elements))
      LLVM::StoreOp::create(b_, value, element(first, type, static_cast<int64_t>(position)));
    return first;
  }

 private:
  mlir::ImplicitLocOpBuilder& b_;
  mlir::Type pointer_ = LLVM::LLVMPointerType::get(b_.getContext());
};

int64_t emit(const KernelView& view, KernelBuilder& kernel, const Schedule& /*schedule*/) {
  auto call = llvm::cast<ir::CustomCallOp>(view.dominant.front());
  const auto implementation = ir::Implementation::of(call.getImplementation());
  mlir::ImplicitLocOpBuilder& b = kernel.builder();
  mlir::func::FuncOp function = kernel.function();
  const mlir::Value scratch = function.getArguments().end()[-2];
  const unsigned inputs = call.getInputs().size(), buffers = inputs + 1 + call.getNumResults();
  if (mlir::failed(function.insertArgument(buffers, scratch.getType(), {}, b.getLoc())))
    ir::internal_error("a kernel cannot take the address of a function");
  if (implementation.scratch_bytes > 0) kernel.allocate(u8, implementation.scratch_bytes);

  Stack stack(b);
  const mlir::Value shapes = stack.address(function.getArgument(inputs));
  int64_t axes = 0;
  const auto describe = [&](mlir::ValueRange values, unsigned buffer) {
    ir::Values tensors;
    for (const mlir::Value value : values) {
      const int64_t rank = std::ssize(ir::shape_of(value));
      tensors.push_back(
          stack.structure({stack.address(function.getArgument(buffer++)),
                           stack.integer(32, static_cast<int>(ir::dtype_of(value))), stack.integer(32, rank),
                           stack.element(shapes, b.getI64Type(), axes)}));
      axes += rank;
    }
    return stack.array(tensors);
  };
  const mlir::Value argument = stack.array(stack.structure(
      {describe(call.getInputs(), 0), describe(call.getResults(), inputs + 1), stack.integer(32, inputs),
       stack.integer(32, call.getNumResults()), function.getArgument(buffers + 1),
       stack.integer(64, implementation.tasks), stack.address(scratch)}));
  LLVM::CallOp::create(
      b, LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(b.getContext()), argument.getType()),
      mlir::ValueRange{stack.address(function.getArgument(buffers)), argument});
  note_schedule(kernel, "the function '{}'", call.getKernel().str());
  return implementation.tasks;
}

}  // namespace

const Algorithm custom_call = Algorithm::of<Schedule, choose, emit>("custom_call");

}  // namespace weft::codegen::cpu
