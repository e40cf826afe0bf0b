#include "plan/order.h"

#include <set>

#include "emit/kernel_view.h"
#include "weft/ir/collectives.h"

namespace weft::codegen {

using namespace ir;

mlir::Value storage_of(mlir::Value value) {
  while (value.getDefiningOp<ReshapeOp>() || has<trait::Forwards>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(llvm::cast<mlir::OpResult>(value).getResultNumber());
  return value;
}

mlir::Value passed_on(mlir::OpResult result) {
  for (mlir::Region& side : result.getOwner()->getRegions()) {
    mlir::Value storage = storage_of(yielded(side)[result.getResultNumber()]);
    if (llvm::isa_and_nonnull<KernelOp, CondOp>(storage.getDefiningOp()) &&
        storage.getParentBlock() == result.getParentBlock())
      return storage;
  }
  return nullptr;
}

bool has_checks(mlir::Operation* op) {
  return op->walk([](CheckOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted();
}

namespace {

bool has_collectives(mlir::Operation* op) {
  return involves_others(op) ||
         op->walk([](MembershipOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted();
}

/// Whether a run may fail or be cancelled within the op's bodies.
bool may_stop(mlir::Operation* op) {
  return has_checks(op) || has_collectives(op) ||
         op->walk([](WhileOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted();
}

/// Among the ops that can run. A collective goes first, so that it overlaps with as much as possible. An op
/// that runs against its wish cannot write in place, so one that would then copy a large variable goes last.
enum class Turn : uint8_t { collective, ordinary, wishing, wishing_large };
constexpr size_t large_bytes = 256 << 10;

}  // namespace

BlockOrder::BlockOrder(mlir::Block& block, llvm::ArrayRef<Sink> sinks) : block_(&block), sinks_(sinks) {
  for (mlir::Operation& op : block) {
    if (!llvm::isa<KernelOp, LibraryOp, WhileOp, CondOp>(op) && !has<trait::Collective>(&op)) continue;
    if (llvm::isa<CondOp>(op) && !may_stop(&op)) sure_branches_.insert(&op);
    // A loop is where a run may be cancelled, which is like a failed check. So is an exchange that fails.
    if (has_checks(&op) || llvm::isa<WhileOp>(op) || has_collectives(&op)) checks_.push_back(&op);
    for (mlir::Value value : dependencies(&op)) {
      auto& readers = readers_[storage_of(value)];
      if (readers.empty() || readers.back() != &op) readers.push_back(&op);
    }
  }
  llvm::SmallVector<bool> is_first;
  for (const Sink& sink : sinks) is_first.push_back(sunk_.insert(storage_of(sink.value)).second);
  // A previous value that goes to a sink itself is copied there at the end, so it must last until then.
  for (auto [sink, first] : llvm::zip(sinks, is_first))
    writers_.push_back(first && !sunk_.contains(sink.previous) ? first_link(storage_of(sink.value))
                                                               : nullptr);
  sort(block);
}

mlir::OpResult BlockOrder::first_link(mlir::Value storage) const {
  const auto can_write = [&](mlir::Value value) {
    mlir::Operation* op = value ? value.getDefiningOp() : nullptr;
    return op != nullptr && op->getBlock() == block_ &&
           (llvm::isa<KernelOp, LibraryOp>(op) || sure_branches_.contains(op));
  };
  const auto base_of = [](mlir::Value link) -> mlir::Value {
    auto kernel = link.getDefiningOp<KernelOp>();
    if (!kernel) return passed_on(llvm::cast<mlir::OpResult>(link));
    if (kernel.getKind() != KernelKind::update) return nullptr;
    return storage_of(
        kernel.getOperand(KernelView(kernel).base_of(llvm::cast<mlir::OpResult>(link).getResultNumber())));
  };
  if (!can_write(storage)) return nullptr;
  for (mlir::Value base = base_of(storage);
       can_write(base) && !sunk_.contains(base) && readers_.at(base).size() == 1; base = base_of(storage))
    storage = base;
  return llvm::cast<mlir::OpResult>(storage);
}

// List scheduling in the order of the block. An op waits for its operands and, unless nothing else can run,
// for the ops that it would rather follow.
void BlockOrder::sort(mlir::Block& block) {
  struct Node {
    mlir::Operation* op;
    int needs = 0, wishes = 0;
    llvm::SmallVector<int> needed_by, wished_by;
    Turn while_wishing = Turn::wishing;
  };
  std::vector<Node> nodes;
  llvm::DenseMap<mlir::Operation*, int> numbers;
  int last_collective = -1;
  for (mlir::Operation& op : block.without_terminator()) {
    const int number = numbers[&op] = std::ssize(nodes);
    nodes.push_back({&op});
    for (mlir::Value value : dependencies(&op)) {
      const auto source = numbers.find(value.getDefiningOp());
      if (source == numbers.end()) continue;
      nodes[source->second].needed_by.push_back(number);
      ++nodes[number].needs;
    }
    if (!involves_others(&op)) continue;
    if (const int previous = std::exchange(last_collective, number); previous >= 0) {
      nodes[previous].needed_by.push_back(number);
      ++nodes[number].needs;
    }
  }
  const auto wish = [&](mlir::Operation* writer, llvm::ArrayRef<mlir::Operation*> earlier) {
    for (mlir::Operation* op : earlier) {
      if (op == writer) continue;
      nodes[numbers.at(op)].wished_by.push_back(numbers.at(writer));
      ++nodes[numbers.at(writer)].wishes;
    }
  };
  for (auto [sink, writer] : llvm::zip(sinks_, writers_)) {
    if (writer) wish(writer.getOwner(), readers_.lookup(sink.previous));
    if (writer && sink.is_variable) wish(writer.getOwner(), checks_);
    if (writer && sink.is_variable && type_of(writer).bytes() >= large_bytes)
      nodes[numbers.at(writer.getOwner())].while_wishing = Turn::wishing_large;
  }

  std::set<std::pair<Turn, int>> ready;
  const auto offer = [&](int number) {
    const Node& node = nodes[number];
    if (node.needs > 0) return;
    ready.emplace(node.wishes > 0                   ? node.while_wishing
                  : has<trait::Collective>(node.op) ? Turn::collective
                                                    : Turn::ordinary,
                  number);
  };
  llvm::for_each(llvm::seq<int>(nodes.size()), offer);
  while (!ready.empty()) {
    const Node& node = nodes[ready.extract(ready.begin()).value().second];
    times_[node.op] = std::ssize(ops_);
    ops_.push_back(node.op);
    for (int waiting : node.wished_by)
      if (--nodes[waiting].wishes == 0 && ready.erase({nodes[waiting].while_wishing, waiting}) > 0)
        offer(waiting);
    for (int waiting : node.needed_by)
      if (--nodes[waiting].needs == 0) offer(waiting);
  }
}

bool BlockOrder::runs_last(mlir::Operation* op, llvm::ArrayRef<mlir::Operation*> others) const {
  return llvm::all_of(others, [&](mlir::Operation* other) { return times_.at(other) <= times_.at(op); });
}

mlir::OpResult BlockOrder::direct_writer(size_t number) const {
  const mlir::OpResult writer = writers_[number];
  if (!writer || !runs_last(writer.getOwner(), readers_.lookup(sinks_[number].previous))) return nullptr;
  const bool is_safe = !sinks_[number].is_variable ||
                       (runs_last(writer.getOwner(), checks_) &&
                        (sure_branches_.contains(writer.getOwner()) || !has_checks(writer.getOwner())));
  return is_safe ? writer : nullptr;
}

bool BlockOrder::dies_at(mlir::Value storage, mlir::Operation* op) const {
  return llvm::isa_and_nonnull<KernelOp, LibraryOp, WhileOp, CondOp>(storage.getDefiningOp()) &&
         storage.getParentBlock() == block_ && !sunk_.contains(storage) &&
         runs_last(op, readers_.at(storage));
}

}  // namespace weft::codegen
