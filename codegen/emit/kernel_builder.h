#pragma once

#include <mlir/Dialect/Func/IR/FuncOps.h>

#include <vector>

#include "emit/control.h"
#include "weft/codegen/target.h"
#include "weft/ir/index.h"
#include "weft/ir/ops.h"

namespace weft::codegen {

using ir::Index;

/// The attribute of the arguments that a kernel only reads.
inline constexpr llvm::StringLiteral input_marker = "weft.input";

/// Elements in a row: an operand, a result or a part of the scratch.
struct Buffer {
  mlir::Value memref;
  DType dtype;
  int64_t size;
};

/// How near to the core a prefetch brings its line.
enum class Cache : uint8_t { level1, level2 };

/// The function of one `weft.kernel` while it is written: its memory, and the run-time values of index
/// variables.
class KernelBuilder {
 public:
  /// Adds the function to `module`. It takes the kernel's operands, its results, the task, the scratch and
  /// the status.
  KernelBuilder(mlir::ModuleOp module, llvm::StringRef name, ir::KernelOp kernel, const Target& target);
  KernelBuilder(const KernelBuilder&) = delete;
  KernelBuilder& operator=(const KernelBuilder&) = delete;

  const Target& target() const { return target_; }
  mlir::ImplicitLocOpBuilder& builder() { return builder_; }
  mlir::func::FuncOp function() const { return function_; }
  const Buffer& input(unsigned position) const { return buffers_[position]; }
  const Buffer& result(unsigned position) const { return buffers_[inputs_ + position]; }
  Number task() const { return task_; }
  /// Calls `write` as for a kernel within this one, for one of its tasks. Its results go to these buffers.
  void nested(ir::KernelOp kernel, llvm::ArrayRef<Buffer> results, Number task,
              llvm::function_ref<void()> write);
  const Buffer& nested_result(mlir::Value result) const { return nested_results_.at(result); }
  Number constant(DType dtype, Scalar value) { return Number::constant(builder_, dtype, value); }
  Number integer(int64_t value) { return constant(i64, value); }

  /// Sets aside a part of the scratch, aligned to a cache line or to more bytes.
  Buffer allocate(DType dtype, int64_t size, int alignment = ir::cache_line);
  /// Another buffer in the place of the parts from `first` on, which are no longer needed.
  Buffer reuse(const Buffer& first, DType dtype, int64_t size);
  int64_t scratch_bytes() const { return scratch_bytes_; }

  /// Says that the kernel reads its task as `artifact::Kernel::cuts` describes.
  void allow_cuts(uint8_t count) { cuts_ = count; }
  uint8_t cuts() const { return cuts_; }

  /// An index variable that stands for an integer in `[0, extent)`.
  Index bind(Number value, int64_t extent);
  /// Gives such a variable another value from here on.
  void rebind(const Index& variable, Number value);
  /// The value of an index: a vector if it varies between lanes. It is i32 if that holds it, except for a
  /// CPU's scalar.
  Number evaluate(const Index& index);

  /// The elements at `position`, which is a scalar unless the position varies between its `lanes`. A position
  /// outside the buffer gives any number, without a stray access.
  Number load(const Buffer& buffer, const Index& position, int lanes);
  /// Stores at each lane's position, which is inside the buffer.
  void store(const Buffer& buffer, const Index& position, int lanes, Number value);
  /// Asks for the cache line at a uniform position, which may be anywhere.
  void prefetch(const Buffer& buffer, const Index& position, Cache cache);

  /// Whether no check of this run has failed.
  Number all_is_well();
  /// From here on, results are stored only if this holds.
  void guard_results(Number condition) { guard_ = condition; }
  /// Records that the check with this number failed.
  void report(int64_t check);

 private:
  Buffer scratch_at(int64_t offset, DType dtype, int64_t size);
  mlir::Value address(Number offset);
  Number load_one(const Buffer& buffer, Number offset);
  Number load_run(const Buffer& buffer, Number offset, int lanes);
  Number load_masked(const Buffer& buffer, Number offset, Number mask);
  Number load_stored(const Buffer& buffer, const Index& position, int lanes);
  void store_run(const Buffer& buffer, Number offset, Number value);
  Number lane_numbers(DType dtype, int lanes);
  /// Whether a position of whole lanes in a row can be accessed at once.
  bool is_run(const Index& position, int lanes) const;
  /// The width at which a run that fills no whole register is accessed under a mask, or 0 to do it in pieces.
  int masked_width(int lanes) const;

  const Target& target_;
  mlir::ImplicitLocOpBuilder builder_;
  mlir::func::FuncOp function_;
  std::vector<Buffer> buffers_;
  unsigned inputs_;
  Number task_;
  llvm::DenseMap<mlir::Value, Buffer> nested_results_;
  int64_t scratch_bytes_ = 0;
  uint8_t cuts_ = 0;
  std::vector<Number> variables_;
  Number guard_;
};

}  // namespace weft::codegen
