#pragma once

#include <llvm/ADT/MapVector.h>

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "bounded/layout.h"
#include "scope_state.h"
#include "weft/communicator.h"
#include "weft/graph.h"
#include "weft/ir/builder.h"
#include "weft/ir/module.h"
#include "weft/runtime/fork.h"

namespace weft::detail {

/// A variable as one entry or body sees it: a value when it starts, and one now.
struct VariableUse {
  Variable variable;
  mlir::Value outer;    ///< of a body: the variable's value just outside
  mlir::Value initial;  ///< a read, in a loop a placeholder argument, and in another body `outer`
  mlir::Value current;
  ir::Values replaced;  ///< what `current` was before each assignment

  bool is_assigned() const { return current != initial; }
};
using VariableUses = llvm::MapVector<const void*, VariableUse>;

/// A traced body that no op owns yet. Its block has no terminator.
struct Body {
  std::unique_ptr<mlir::Region> region;
  ir::Values results;
  std::vector<Spans> spans;  ///< of those
  VariableUses variables;
  bool is_loop;
};

/// A graph's tensor constants, by a hash of their bytes.
using Constants = std::multimap<uint64_t, Variable>;

/// A graph while it is built. Each thread has a stack of them, and ops go to the top one.
class Trace : public std::enable_shared_from_this<Trace> {
 public:
  Trace() = default;
  /// A finished graph. Those that share a context share its lock.
  explicit Trace(ir::Module module, std::shared_ptr<std::mutex> lock = std::make_shared<std::mutex>());

  static Trace& of(const Graph& graph) { return *graph.trace_; }
  /// A finished graph of a module that was made from this one's.
  Graph derive(ir::Module module) const { return Graph(std::make_shared<Trace>(std::move(module), lock_)); }

  /// The top of this thread's stack, or null.
  static Trace* current();
  /// Makes this the top of the stack.
  void activate(const Scope& scope);
  void begin_entry(const Scope& scope, std::string_view name);
  /// Ends the current entry. Nothing can be added until another begins.
  void end_entry();

  /// A builder at the end of the innermost body, with the location of the open scope.
  ir::Builder& builder();
  Value wrap(mlir::Value value, Spans spans = {});
  Spans spans_of(mlir::Value value) const { return spans_.lookup(value); }
  ir::SizeAnalysis& sizes() { return sizes_; }
  /// Notes that the graph computes with a size as a number.
  void note_use_of(const Size& size);
  /// The size that `make` gave for these counts within this limit, or gives now. Operands that get their
  /// lengths from one vector are then known to agree.
  Size lengths_from(mlir::Value counts, const Size& limit, llvm::function_ref<Size()> make);
  ir::Function entry() const { return entry_; }
  /// Fails unless the value can be used here.
  mlir::Value unwrap(const Scope& scope, const Value& value) const;

  mlir::Value add_input(const Scope& scope, const Port& port);
  void expect_new_output(const Scope& scope, const Port& port) {
    expect_new_port(scope, port, entry_.getResAttrsAttr());
  }

  mlir::Value constant(const Tensor& data);
  const Constants& constants() const { return constants_; }
  /// Lets `constant` use another graph's copy of the same data.
  void share(std::shared_ptr<const Constants> other) { shared_constants_.push_back(std::move(other)); }
  mlir::Value read(const Variable& variable) { return use(variable, frames_.size() - 1).current; }
  void assign(const Variable& variable, mlir::Value value) {
    VariableUse& found = use(variable, frames_.size() - 1);
    found.replaced.push_back(std::exchange(found.current, value));
  }
  /// Until `end_local`, which returns its last value, the variable is only a name for values of this body.
  void begin_local(const Variable& variable, mlir::Value value) {
    frames_.back().variables.insert({variable.identity(), {variable, value, value, value}});
  }
  mlir::Value end_local(const Variable& variable) {
    const mlir::Value last = read(variable);
    frames_.back().variables.erase(variable.identity());
    return last;
  }
  /// Whether the value is what a sparse variable holds now.
  bool is_sparse_table(mlir::Value value) const {
    return llvm::any_of(llvm::make_second_range(frames_.back().variables), [&](const VariableUse& use) {
      return use.current == value && use.variable.sparse();
    });
  }
  /// If the innermost body has assigned a variable: the values that it had before, there and outside.
  ir::Values replaced(const Variable& variable);

  /// Calls `fill` to build a body with these arguments.
  Body trace_body(mlir::TypeRange arguments,
                  llvm::function_ref<std::vector<Value>(const std::vector<Value>&)> fill, const Scope& scope,
                  bool is_loop);

  /// Traces `build` as an entry, which it interprets and drops. Gives nothing if a variable is used, or a
  /// result has more than `most` elements.
  std::optional<std::vector<Tensor>> fold(llvm::function_ref<std::vector<Value>()> build, int64_t most);

  /// The variables, other than constants, that the entry which ended last reads or assigns.
  const std::vector<VariableUse>& last_uses() const { return last_uses_; }
  /// As in `ModuleScope`. The first reason is kept.
  void forbid_saving_unless_training(std::string_view reason);

  /// Notes a condition under which the graph is the right one for its function.
  void guard(std::function<bool()> holds) { guards_.push_back(std::move(holds)); }
  const std::vector<std::function<bool()>>& guards() const { return guards_; }

  /// Calls `action` with a finished copy of the graph, while no other thread uses its context.
  template <class Action>
  auto with_module(Action action) {
    const Lock held(*lock_);
    return action(snapshot());
  }

  /// If the graph is traced for a call of a `data_parallel` function: the ranks that make that call.
  std::shared_ptr<Communicator> callers;
  /// The sizes along the axes of the entry's outputs that are not those of its inputs.
  std::vector<std::pair<Size, Bound>> output_bounds;

 private:
  /// An entry, or a body within it.
  struct Frame {
    uint64_t id;
    mlir::Block* block;
    VariableUses variables;
    bool is_loop = false;
    std::vector<std::tuple<mlir::Value, Size, Size>> lengths;  // of `lengths_from`
  };

  static uint64_t next_id();
  VariableUse& use(const Variable& variable, size_t depth);
  ir::VariableOp declare(const Variable& variable);
  void expect_new_port(const Scope& scope, const Port& port, mlir::ArrayAttr ports) const;
  llvm::SmallVector<ir::AssignOp> add_assigns();
  void mark_save_error();
  ir::Module snapshot();

  const uint64_t id_ = next_id();
  ir::Module module_;
  ir::Builder builder_{mlir::UnknownLoc::get(module_.context()), module_.context()};
  ir::Function entry_;
  ir::SizeAnalysis sizes_{module_};
  llvm::DenseMap<mlir::Value, Spans> spans_;
  std::vector<Frame> frames_;
  llvm::DenseMap<const void*, ir::VariableOp> declarations_;
  Constants constants_;
  std::vector<std::shared_ptr<const Constants>> shared_constants_;
  llvm::DenseSet<const void*> is_constant_;
  std::vector<std::function<bool()>> guards_;
  std::vector<VariableUse> last_uses_;
  std::string save_error_;  // of the current entry, unless that trains
  std::shared_ptr<std::mutex> lock_ = std::make_shared<std::mutex>();
};

}  // namespace weft::detail
