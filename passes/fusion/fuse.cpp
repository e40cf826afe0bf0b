// Rewrites each block as its groups: a `weft.kernel` holds a group's roots and a copy of every op inlined in
// them.

#include "fusion/groups.h"
#include "fusion/skipping.h"
#include "weft/ir/bounds.h"
#include "weft/ir/builder.h"
#include "weft/ir/traversal.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

class Outliner {
 public:
  Outliner(const Roots& roots, const Skipping* skipping, bool merge, size_t max_operands)
      : roots_(roots), skipping_(skipping), merge_(merge), max_operands_(max_operands) {}

  void fuse(mlir::Block& block) {
    std::vector<mlir::Operation*> replaced;
    for (mlir::Operation& op : block) {
      for (mlir::Region& body : op.getRegions()) fuse(body.front());
      if (roots_.contains(&op) || (is_inlinable(&op) && !roots_.is_view(&op))) replaced.push_back(&op);
    }
    mlir::Operation* terminator = block.getTerminator();
    Builder builder(terminator);
    const std::vector<Group> groups = find_groups(block, roots_, merge_, max_operands_);
    std::vector<std::pair<const Group*, KernelOp>> kernels;
    for (const Group& group : groups) {
      if (group.kind)
        kernels.emplace_back(&group, outline(group, *group.kind, builder));
      else if (group.members[0] != terminator)
        group.members[0]->moveBefore(terminator);
      done_.insert_range(group.members);
    }
    for (auto [group, kernel] : kernels)
      for (auto [value, result] : llvm::zip(group->results, kernel.getResults()))
        mlir::Value(value).replaceAllUsesWith(result);
    for (mlir::Operation* op : llvm::reverse(replaced)) {
      op->remove();
      op->dropAllReferences();
      removed_.emplace_back(op);
    }
  }

 private:
  KernelOp outline(const Group& group, KernelKind kind, Builder& builder) {
    llvm::SetVector<mlir::Operation*> ops;
    llvm::SetVector<mlir::Value> inputs;
    builder.setLoc(group.members.front()->getLoc());
    for (mlir::Operation* member : group.members) {
      // What an update overwrites is an operand of its kernel.
      const mlir::Value base = has<trait::Update>(member) ? member->getOperand(0) : nullptr;
      if (base) inputs.insert(base);
      ops.insert_range(dependency_order(member->getOperands(), [&](mlir::Value value) {
        if (ops.contains(value.getDefiningOp())) return false;
        if (value != base && roots_.is_inlined(value)) return true;
        inputs.insert(value);
        return false;
      }));
      ops.insert(member);
      if (!is_inlinable(member) && !llvm::isa<CheckOp>(member)) builder.setLoc(member->getLoc());
    }

    KernelLimits limits;
    if (skipping_ != nullptr)
      limits = skipping_->limits_for(group, [&](mlir::Operation* op) { return done_.contains(op); });
    if (inputs.size() + group.results.size() + limits.unneeded.size() + limits.zero_depth.size() >
        max_operands_)
      limits = {};
    for (const Limit& limit : llvm::concat<Limit>(limits.unneeded, limits.zero_depth))
      inputs.insert(limit.lengths);

    auto kernel = builder.add<KernelOp>(mlir::ValueRange(group.results).getTypes(), inputs.getArrayRef(),
                                        builder.choice("kind", kind));
    builder.fill(kernel.getBody(), kernel.getOperandTypes(), [&](mlir::ValueRange arguments) {
      mlir::IRMapping mapping;
      mapping.map(inputs, arguments);
      for (mlir::Operation* op : ops) builder.clone(*op, mapping);
      return llvm::map_to_vector(group.results, [&](mlir::Value value) { return mapping.lookup(value); });
    });

    if (skipping_ != nullptr) skipping_->attach(limits, group, kernel);

    llvm::SetVector<mlir::Attribute> notes;
    for (auto [value, reason] : group.refusals)
      notes.insert(builder.getStringAttr(
          fmt::format("operand {}: {}", llvm::find(inputs, value) - inputs.begin(), reason)));
    if (!notes.empty()) kernel.setNotesAttr(builder.getArrayAttr(notes.getArrayRef()));
    return kernel;
  }

  const Roots& roots_;
  const Skipping* skipping_;
  llvm::DenseSet<mlir::Operation*> done_;
  bool merge_;
  size_t max_operands_;
  // Kept until the end, so that no new op takes the address by which `roots_` knows an old one.
  std::vector<mlir::OwningOpRef<mlir::Operation*>> removed_;
};

/// A user's code fuses with nothing, and has a buffer for each of its operands and results.
void outline_alone(CustomCallOp op) {
  Builder b(op);
  auto kernel = b.add<KernelOp>(op.getResultTypes(), op->getOperands(), b.choice("kind", KernelKind::custom));
  b.fill(kernel.getBody(), kernel.getOperandTypes(), [&](mlir::ValueRange arguments) {
    mlir::Operation* copy = b.clone(*op);
    copy->setOperands(arguments);
    return Values(copy->getResults());
  });
  replace(op, kernel.getResults());
}

}  // namespace

void fuse(Module& module, const Target& target, bool merge) {
  remove_dead_code(module);
  const size_t max_operands = target.kernel_operands;
  bool has_lengths = false;

  for (Function function : module.op().getOps<Function>()) {
    std::optional<Skipping> skipping;
    if (merge && function->hasAttr(has_padding_marker)) skipping.emplace(module, function, target);
    Roots roots(function, merge, target);
    if (target.is_gpu()) roots.limit_reads(function, max_operands - 4);  // for its results
    Outliner(roots, skipping ? &*skipping : nullptr, merge, max_operands).fuse(function.front());
    if (skipping) skipping->finish();
    function.walk(outline_alone);
    has_lengths |= skipping.has_value();
  }
  if (has_lengths) remove_dead_code(module);  // lengths that no kernel has taken
}

}  // namespace weft::passes
