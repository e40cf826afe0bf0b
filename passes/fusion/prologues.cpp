// A launch on a GPU takes longer than a small kernel's work, such as the norm before a product with one row.
// So each block of the reduction that reads its results runs it again, as a kernel within that one.

#include "weft/ir/builder.h"
#include "weft/ir/column_sum.h"
#include "weft/ir/index_map.h"
#include "weft/ir/limits.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

// What a block reads from the cache for a prologue, and what that leaves in shared memory.
constexpr size_t max_read_bytes = 32 << 10, max_result_bytes = 16 << 10;
// A reduction of the first size has few blocks. Beyond the second, a launch no longer counts.
constexpr int64_t small_size = 1 << 16, large_size = 1 << 26;
constexpr size_t max_readers = 3;

size_t bytes_of(mlir::ValueRange values) {
  size_t bytes = 0;
  for (const mlir::Value value : values) bytes += llvm::alignTo(type_of(value).bytes(), cache_line);
  return bytes;
}

bool has_op(KernelOp kernel, llvm::function_ref<bool(mlir::Operation&)> test) {
  return llvm::any_of(kernel.getBody().front(), test);
}

bool is_small(KernelOp kernel) {
  const auto is_plain = [](mlir::Operation& op) {
    const bool is_short =
        llvm::all_of(op.getResults(), [](mlir::Value value) { return size_of(value) <= small_size / 4; });
    return is_short && (is_inlinable(&op) || llvm::isa<YieldOp>(op) ||
                        (llvm::isa<ReduceOp>(op) && !op.hasAttr(column_sum_marker)));
  };
  return bytes_of(kernel.getInputs()) <= max_read_bytes &&
         bytes_of(kernel.getResults()) <= max_result_bytes &&
         llvm::all_of(kernel.getBody().front(), is_plain);
}

/// Whether each of the reader's blocks needs all of a value, or there are few of them.
bool can_hold(KernelOp reader, mlir::Value value) {
  if (reader.getKind() != KernelKind::reduction || has_op(reader, [](mlir::Operation& op) {
        return llvm::isa<KernelOp>(op) || op.hasAttr(column_sum_marker);
      }))
    return false;
  const Domain domain = Domain::of(*reader.getBody().getOps<ReduceOp>().begin());
  return domain.size() <= small_size ||
         (llvm::is_contained({domain.columns(), int64_t{1}}, size_of(value)) && domain.size() <= large_size);
}

/// The operands that are a kernel's results or their reshapes, each with the result; none unless all can hold
/// it.
llvm::MapVector<mlir::OpOperand*, mlir::OpResult> uses_to_serve(KernelOp kernel) {
  llvm::MapVector<mlir::OpOperand*, mlir::OpResult> uses;
  for (const mlir::OpResult result : kernel->getOpResults())
    for (Values views{result}; !views.empty();)
      for (mlir::OpOperand& use : views.pop_back_val().getUses()) {
        auto reader = llvm::dyn_cast<KernelOp>(use.getOwner());
        if (llvm::isa<ReshapeOp>(use.getOwner()))
          views.push_back(use.getOwner()->getResult(0));
        else if (reader && reader->getBlock() == kernel->getBlock() && can_hold(reader, result))
          uses.insert({&use, result});
        else
          return {};
      }
  return uses;
}

/// Gives the notes on one kernel's operands to another that has some of them.
void add_notes(KernelOp from, mlir::ValueRange operands, llvm::SmallVector<mlir::Attribute>& notes) {
  if (!from.getNotesAttr()) return;
  for (llvm::StringRef note : from.getNotesAttr().getAsValueRange<mlir::StringAttr>())
    for (auto [position, operand] : llvm::enumerate(from.getInputs()))
      if (llvm::StringRef reason = note; reason.consume_front(fmt::format("operand {}: ", position)) &&
                                         llvm::is_contained(operands, operand))
        notes.push_back(mlir::StringAttr::get(
            from.getContext(),
            fmt::format("operand {}: {}", llvm::find(operands, operand) - operands.begin(), reason.str())));
}

void nest(KernelOp kernel, KernelOp reader, const llvm::MapVector<mlir::OpOperand*, mlir::OpResult>& uses) {
  mlir::Block& body = reader.getBody().front();
  KernelLimits limits = limits_of(reader);
  for (Limits* list : {&limits.unneeded, &limits.zero_depth}) {
    for (Limit& limit : *list)
      limit.lengths = reader.getOperand(llvm::cast<mlir::BlockArgument>(limit.lengths).getArgNumber());
    llvm::erase_if(*list, [&](const Limit& limit) {
      return llvm::any_of(uses, [&](const auto& use) {
        return use.first->getOwner() == reader && use.first->get() == limit.lengths;
      });
    });
  }
  llvm::BitVector served;
  Values operands;
  for (mlir::OpOperand& operand : reader->getOpOperands()) {
    served.push_back(uses.contains(&operand));
    if (!served.back()) operands.push_back(operand.get());
  }
  mlir::IRMapping mapping;
  mapping.map(reader.getInputs(), body.getArguments());
  for (const mlir::Value input : kernel.getInputs())
    if (!mapping.contains(input))
      mapping.map(operands.emplace_back(input), body.addArgument(input.getType(), input.getLoc()));

  Builder b(&body.front());
  auto inner = llvm::cast<KernelOp>(b.clone(*kernel, mapping));
  inner.removeNotesAttr();
  set_limits(inner, {});
  for (const unsigned position : served.set_bits()) {
    mlir::Value argument = body.getArgument(position);
    const mlir::Value result =
        inner.getResult(uses.lookup(&reader->getOpOperand(position)).getResultNumber());
    argument.replaceAllUsesWith(reshape(b(result), shape_of(argument)));
  }
  served.resize(body.getNumArguments());
  body.eraseArguments(served);

  llvm::SmallVector<mlir::Attribute> notes;
  add_notes(reader, operands, notes);
  add_notes(kernel, operands, notes);
  reader.setNotesAttr(notes.empty() ? nullptr : b.getArrayAttr(notes));
  reader->setOperands(operands);
  set_limits(reader, limits);
}

}  // namespace

void nest_small_kernels(Module& module, const Target& target) {
  for (Function entry : module.entries()) {
    std::vector<KernelOp> kernels;
    entry.walk([&](KernelOp kernel) { kernels.push_back(kernel); });
    for (KernelOp kernel : kernels) {
      if (!is_small(kernel)) continue;
      const auto uses = uses_to_serve(kernel);
      llvm::SetVector<mlir::Operation*> readers;
      for (const auto& [use, result] : uses) readers.insert(use->getOwner());
      const auto has_room = [&](mlir::Operation* reader) {
        return reader->getNumOperands() + reader->getNumResults() + kernel.getNumOperands() <=
               target.kernel_operands;
      };
      if (readers.size() > max_readers || !llvm::all_of(readers, has_room)) continue;
      for (mlir::Operation* reader : readers) nest(kernel, llvm::cast<KernelOp>(reader), uses);
    }
  }
  remove_dead_code(module);
}

}  // namespace weft::passes
