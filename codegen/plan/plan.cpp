// The memory planner. It alone decides where each value lives, and so what runs in place.

#include "plan/plan.h"

#include <llvm/ADT/MapVector.h>

#include <set>

#include "plan/arena.h"
#include "plan/exchange.h"
#include "plan/fingerprint.h"

#include "plan/order.h"
#include "plan/work.h"
#include "weft/ir/bounds.h"
#include "weft/ir/collectives.h"
#include "weft/ir/library_call.h"
#include "weft/ir/limits.h"
#include "weft/passes/batch.h"
#include "weft/passes/data_parallel.h"
#include "weft/runtime/steps.h"

namespace weft::codegen {

using namespace ir;
using artifact::Operand;
using artifact::Space;
using artifact::Steps;

namespace {

bool same_place(const Operand& a, const Operand& b) {
  return a.space == b.space && a.index == b.index && a.offset == b.offset;
}

/// The operands of a kernel that name the memory of `storage`.
llvm::SmallVector<unsigned> uses_of(mlir::Value storage, mlir::Operation* op) {
  return llvm::filter_to_vector(llvm::seq(op->getNumOperands()),
                                [&](unsigned i) { return storage_of(op->getOperand(i)) == storage; });
}

/// Whether a kernel can write a result over `storage`, which it may read.
bool can_overwrite(const KernelView& view, unsigned result, mlir::Value storage) {
  const auto uses = uses_of(storage, view.op);
  if (KernelOp(view.op).getKind() != KernelKind::update)
    return llvm::all_of(uses, [&](unsigned input) { return view.may_overwrite(input, result); });
  const unsigned base = view.base_of(result);
  return uses.empty() ||
         (uses.size() == 1 && uses[0] == base && view.op->getRegion(0).getArgument(base).hasOneUse());
}

/// Until the arena is laid out, the `index` of an operand in it is the number of its allocation, and
/// the `offset` counts from there.
class ProgramPlanner {
 public:
  ProgramPlanner(const llvm::StringMap<uint32_t>& variables, KernelSet& kernels, const Target& target)
      : variables_(variables), kernels_(kernels), target_(target) {}

  std::pair<artifact::Program, ProgramRecord> plan(Function function) && {
    program_.signature = signature_of(function);
    program_.formulas = formulas_of(function);
    if (const auto hash = function->getAttrOfType<mlir::IntegerAttr>(data_parallel_marker))
      program_.graph_hash = hash.getValue().getLimitedValue();
    if (const auto hash = function->getAttrOfType<mlir::IntegerAttr>(passes::update_marker))
      program_.update_hash = hash.getValue().getLimitedValue();
    if (const auto reads = function->getAttrOfType<mlir::ArrayAttr>(passes::update_reads_marker))
      for (const llvm::StringRef name : reads.getAsValueRange<mlir::StringAttr>())
        program_.update_reads.emplace_back(name);
    program_.trains_alone = function->hasAttr(passes::alone_marker);
    if (const auto refusal = function->getAttrOfType<mlir::StringAttr>(passes::unsplittable_marker))
      program_.split_refusal = refusal.str();

    for (mlir::BlockArgument input : function.getArguments())
      places_[input] = whole(Space::input, input.getArgNumber(), input);

    if (function->hasAttr(prepare_marker)) program_.fingerprint = fingerprint_of(function, target_);
    if (const auto message = function->getAttrOfType<mlir::StringAttr>(save_error))
      program_.save_error = message.str();

    llvm::StringMap<mlir::Value> previous;
    for (ReadOp read : function.getOps<ReadOp>()) {
      const auto [first, is_new] = previous.try_emplace(read.getVariable(), read);
      if (!is_new) {
        read.getResult().replaceAllUsesWith(first->second);
        continue;
      }
      program_.reads.push_back(variables_.at(read.getVariable()));
      places_[read] = whole(Space::variable, program_.reads.back(), read);
    }
    std::vector<Sink> sinks;
    std::vector<Operand> destinations;
    for (AssignOp assign : function.getOps<AssignOp>()) {
      program_.writes.push_back(variables_.at(assign.getVariable()));
      sinks.push_back({assign.getValue(), previous.lookup(assign.getVariable()), true});
      destinations.push_back(whole(Space::variable, program_.writes.back(), assign.getValue()));
    }
    for (auto [position, output] : llvm::enumerate(yielded(function.getBody()))) {
      sinks.push_back({output});
      destinations.push_back(whole(Space::output, position, output));
    }
    function.walk([&](CheckOp check) {
      program_.checks.resize(std::max<size_t>(program_.checks.size(), check.getNumber() + 1));
      program_.checks[check.getNumber()] = located(check.getLoc(), check.getMessage());
    });

    program_.first_write = UINT32_MAX;
    program_.steps = plan_block(function.front(), sinks, destinations);
    program_.arena_bytes = lay_out_arena(allocations_);
    program_.live_bytes = most_in_use(allocations_);
    for_each_step(program_.steps, [&](artifact::Step& step, int) {
      for_each_operand(step, [&](Operand& operand) {
        if (operand.space == Space::arena)
          operand.offset += allocations_[std::exchange(operand.index, 0)].offset;
      });
    });
    return {std::move(program_), ProgramRecord{std::move(recorded_), std::move(allocations_)}};
  }

 private:
  /// The collectives of a block that no step has waited for yet, with their numbers.
  using UnderWay = llvm::MapVector<mlir::Operation*, uint32_t>;

  static Operand whole(Space space, uint32_t index, mlir::Value value) {
    return {space, index, 0, type_of(value).bytes()};
  }

  Operand allocate(uint64_t bytes) {
    allocations_.push_back({bytes, now_, now_});
    return {Space::arena, static_cast<uint32_t>(allocations_.size() - 1), 0, bytes};
  }

  /// Keeps the operand's memory until the current step.
  Operand use(const Operand& operand) {
    if (operand.space == Space::arena) allocations_[operand.index].last = now_;
    return operand;
  }
  Operand use(mlir::Value value) { return use(places_.at(storage_of(value))); }

  void copy(const Operand& from, const Operand& to, Steps& steps) {
    if (same_place(from, to) || from.bytes == 0) return;
    if (to.space == Space::variable) note_write();
    if (is_guarded(to)) return copy_guarded(std::pair(from, to), steps);
    recorded_.push_back({nullptr, now_, {from, to}});
    steps.push_back({artifact::Copy{use(from), use(to)}});
  }

  /// Whether a copy there must be a kernel, since only that sees a GPU's status without a wait.
  bool is_guarded(const Operand& to) const {
    return to.space == Space::variable && target_.is_gpu() && !program_.checks.empty();
  }

  /// Copies of one size, from the first of each pair to the second, in one launch.
  void copy_guarded(llvm::ArrayRef<std::pair<Operand, Operand>> copies, Steps& steps) {
    note_write();
    const uint64_t bytes = copies.front().first.bytes;
    artifact::Launch launch{
        kernels_.add_guarded_copy(bytes, copies.size()), {}, "copy", 0, 2.0 * bytes * copies.size()};
    for (const auto& [from, to] : copies) launch.operands.push_back(use(from));
    for (const auto& [from, to] : copies) launch.operands.push_back(use(to));
    recorded_.push_back({nullptr, now_, launch.operands});
    steps.push_back({std::move(launch)});
  }

  /// No source may be a destination too.
  void copy_all(llvm::ArrayRef<Operand> sources, llvm::ArrayRef<Operand> destinations, Steps& steps) {
    // A thread holds an element of each.
    constexpr size_t most_at_once = 24;
    std::map<uint64_t, std::vector<std::pair<Operand, Operand>>> guarded;
    for (auto [from, to] : llvm::zip(sources, destinations))
      if (is_guarded(to) && !same_place(from, to) && from.bytes > 0)
        guarded[from.bytes].emplace_back(from, to);
      else
        copy(from, to, steps);
    for (const auto& [bytes, copies] : guarded)
      for (size_t first = 0; first < copies.size(); first += most_at_once)
        copy_guarded(llvm::ArrayRef(copies).drop_front(first).take_front(most_at_once), steps);
  }

  /// The next of the outermost steps writes a variable, or has a step within it that does.
  void note_write() { program_.first_write = std::min<size_t>(program_.first_write, outermost_->size()); }

  Steps plan_block(mlir::Block& block, llvm::ArrayRef<Sink> sinks, llvm::ArrayRef<Operand> destinations) {
    const BlockOrder order(block, sinks);
    for (auto [number, sink] : llvm::enumerate(sinks)) {
      const mlir::OpResult writer = order.direct_writer(number);
      if (!writer) continue;
      auto kernel = llvm::dyn_cast<KernelOp>(writer.getOwner());
      if (kernel && !can_overwrite(KernelView(kernel), writer.getResultNumber(), sink.previous)) continue;
      // A user's kernel does not heed a failed check, and a library does not work in place either.
      if (kernel && kernel.getKind() == KernelKind::custom && destinations[number].space == Space::variable)
        continue;
      if (llvm::isa<LibraryOp>(writer.getOwner()) &&
          (is_guarded(destinations[number]) || !uses_of(sink.previous, writer.getOwner()).empty()))
        continue;
      places_[writer] = destinations[number];
      if (!kernel) replaced_[writer] = sink.previous;
    }
    reserve_slots(order);
    Steps steps;
    if (outermost_ == nullptr) outermost_ = &steps;
    UnderWay under_way;
    for (mlir::Operation* op : order.ops()) {
      ++now_;
      wait_before(op, under_way, steps);
      if (has<trait::Collective>(op)) under_way.insert({op, plan_exchange(op, steps)});
      if (auto kernel = llvm::dyn_cast<KernelOp>(op)) plan_kernel(kernel, order, steps);
      if (auto loop = llvm::dyn_cast<WhileOp>(op)) plan_loop(loop, order, steps);
      if (auto branch = llvm::dyn_cast<CondOp>(op)) plan_branch(branch, order, steps);
      if (auto call = llvm::dyn_cast<LibraryOp>(op)) plan_library(call, steps);
    }

    // The rest is copied, all as if at once: a source that another copy would overwrite is set aside first.
    ++now_;
    wait_if([](mlir::Operation*) { return true; }, under_way, steps);
    std::vector<Operand> sources;
    std::set<std::pair<Space, uint32_t>> overwritten;
    for (auto [sink, destination] : llvm::zip(sinks, destinations)) {
      sources.push_back(use(sink.value));
      if (!same_place(sources.back(), use(destination)))
        overwritten.emplace(destination.space, destination.index);
    }
    for (Operand& source : sources) {
      if (!overwritten.contains({source.space, source.index})) continue;
      const Operand aside = allocate(source.bytes);
      copy(std::exchange(source, aside), aside, steps);
    }
    copy_all(sources, destinations, steps);
    return steps;
  }

  void plan_kernel(KernelOp kernel, const BlockOrder& order, Steps& steps) {
    const KernelView view(kernel);
    const bool is_update = kernel.getKind() == KernelKind::update;
    artifact::Launch launch;
    for (mlir::Value input : kernel.getInputs()) launch.operands.push_back(use(input));

    llvm::SmallDenseSet<mlir::Value> reused;
    bool writes_variables = false;
    for (mlir::OpResult result : kernel.getResults()) {
      // Writing over an input that dies here saves memory, and the lines are in cache already.
      const auto is_reusable = [&](mlir::Value input) {
        const mlir::Value storage = storage_of(input);
        return type_of(storage).bytes() == type_of(result).bytes() && order.dies_at(storage, kernel) &&
               !reused.contains(storage) && (is_update || places_.at(storage).space == Space::arena) &&
               can_overwrite(view, result.getResultNumber(), storage);
      };
      if (const auto slot = slots_.find(result); slot != slots_.end())
        places_[result] = place_in_message(slot->second);
      if (!places_.contains(result)) {
        const auto candidates = is_update
                                    ? kernel.getInputs().slice(view.base_of(result.getResultNumber()), 1)
                                    : kernel.getInputs();
        const auto found = llvm::find_if(candidates, is_reusable);
        if (found != candidates.end()) reused.insert(storage_of(*found));
        const Operand place = found != candidates.end() ? use(*found) : allocate(type_of(result).bytes());
        places_[result] = place;
      }
      launch.operands.push_back(use(result));
      writes_variables |= launch.operands.back().space == Space::variable;
    }
    if (view.domain.size() == 0) return;
    std::vector<Operand> worked_on = launch.operands;
    for (unsigned result = 0; is_update && result < kernel.getNumResults(); ++result) {
      const Operand& place = launch.operands[kernel.getNumOperands() + result];
      copy(launch.operands[view.base_of(result)], place, steps);
      worked_on[view.base_of(result)] = place;
    }
    describe_work(view, launch);
    if (const auto live = kernel->getAttrOfType<mlir::ArrayAttr>(live_marker)) {
      launch.whole = llvm::cast<mlir::FloatAttr>(live[0]).getValueAsDouble();
      for (const mlir::Attribute formula : llvm::drop_begin(live))
        launch.live.push_back(llvm::cast<mlir::StringAttr>(formula).str());
    }
    recorded_.push_back({kernel, now_, std::move(worked_on)});
    if (writes_variables) note_write();
    launch.kernel = kernels_.add(kernel, writes_variables && !program_.checks.empty());
    steps.push_back({std::move(launch)});
  }

  void plan_library(LibraryOp op, Steps& steps) {
    std::vector<Operand> operands;
    for (mlir::Value input : op.getInputs()) operands.push_back(use(input));
    const mlir::OpResult result = op->getOpResult(0);
    if (const auto slot = slots_.find(result); slot != slots_.end())
      places_[result] = place_in_message(slot->second);
    if (!places_.contains(result)) places_[result] = allocate(type_of(result).bytes());
    const Operand place = operands.emplace_back(use(result));
    if (place.space == Space::variable) note_write();

    artifact::Step call{call_of(op, operands)};
    if (has_fallback(op)) recorded_.push_back({op, now_, {}});
    recorded_.push_back({op, now_, std::move(operands)});
    if (!has_fallback(op)) return steps.push_back(std::move(call));
    Steps fallback = plan_block(op.getBody().front(), Sink{yielded(op.getBody()).front()}, place);
    steps.push_back({artifact::Choice{{std::move(call)}, std::move(fallback)}});
  }

  /// Where a collective's result lies.
  Operand place_in_message(mlir::OpResult result) {
    const Message message(result.getOwner());
    const auto [buffer, is_new] = messages_.try_emplace(result.getOwner());
    if (is_new) buffer->second = allocate(message.bytes);
    return use({Space::arena, buffer->second.index, message.offsets[result.getResultNumber()],
                type_of(result).bytes()});
  }

  /// Lets kernels write what is sent straight into its message.
  void reserve_slots(const BlockOrder& order) {
    for (mlir::Operation* op : llvm::make_filter_range(order.ops(), sends)) {
      if (!Message(op).is_in_place) continue;
      for (auto [input, result] : llvm::zip(op->getOperands(), op->getOpResults()))
        if (const mlir::Value storage = storage_of(input);
            order.dies_at(storage, op) && !places_.contains(storage))
          slots_.try_emplace(storage, result);
    }
  }

  /// Returns its number.
  uint32_t plan_exchange(mlir::Operation* op, Steps& steps) {
    const bool is_in_place = Message(op).is_in_place;
    std::vector<Operand> operands;
    for (mlir::Value input : op->getOperands()) operands.push_back(use(input));
    for (mlir::OpResult result : op->getOpResults()) {
      const Operand place = place_in_message(result);
      if (is_in_place) copy(std::exchange(operands[result.getResultNumber()], place), place, steps);
      operands.push_back(places_[result] = place);
    }
    artifact::Exchange exchange = exchange_of(op);
    exchange.number = exchanges_++;
    exchange.result = messages_.at(op);
    exchange.input = is_in_place || op->getNumOperands() == 0 ? exchange.result : operands.front();
    if (op->getNumOperands() == 0) exchange.input.bytes = 0;
    recorded_.push_back({op, now_, std::move(operands)});
    steps.push_back({exchange});
    return exchange.number;
  }

  void wait_if(llvm::function_ref<bool(mlir::Operation*)> is_needed, UnderWay& under_way, Steps& steps) {
    under_way.remove_if([&](const auto& exchange) {
      if (!is_needed(exchange.first)) return false;
      use(messages_.at(exchange.first));
      recorded_.push_back({nullptr, now_, {}});
      steps.push_back({artifact::Wait{exchange.second}});
      return true;
    });
  }

  /// Waits for the exchanges that a step reads, and for all before a variable changes.
  void wait_before(mlir::Operation* op, UnderWay& under_way, Steps& steps) {
    if (under_way.empty() || llvm::isa<ReshapeOp, ReadOp, AssignOp>(op) || has<trait::Forwards>(op)) return;
    const bool writes_variables = llvm::any_of(op->getResults(), [&](mlir::Value result) {
      return places_.lookup(result).space == Space::variable;
    });
    const auto sources = llvm::map_to_vector(
        dependencies(op), [](mlir::Value value) { return storage_of(value).getDefiningOp(); });
    wait_if(
        [&](mlir::Operation* exchange) { return writes_variables || llvm::is_contained(sources, exchange); },
        under_way, steps);
  }

  void plan_loop(WhileOp loop, const BlockOrder& order, Steps& steps) {
    mlir::Region& body = loop.getBody();
    const auto needed = llvm::map_to_vector(dependencies(loop), storage_of);
    std::vector<Sink> sinks;
    std::vector<Operand> state;
    for (auto [initial, current, next, result] :
         llvm::zip(loop.getInputs(), body.getArguments(), yielded(body), loop.getResults())) {
      const bool is_blank = initial.getDefiningOp<BlankOp>() != nullptr;
      const Operand source = is_blank ? allocate(type_of(initial).bytes()) : use(initial);
      const bool takes_over =
          is_blank || (source.space == Space::arena && order.dies_at(storage_of(initial), loop) &&
                       llvm::count(needed, storage_of(initial)) == 1);
      state.push_back(takes_over ? source : allocate(source.bytes));
      copy(source, state.back(), steps);
      places_[current] = state.back();
      places_[result] = state.back();
      sinks.push_back({next, current});
    }
    recorded_.push_back({loop, now_, {state.front()}});
    steps.push_back({artifact::Loop{state.front(), plan_block(body.front(), sinks, state),
                                    static_cast<uint64_t>(loop.getTrips())}});
    for (mlir::Value value : llvm::drop_begin(needed, state.size()))
      use(value);  // the next round reads it too
  }

  /// A side that passes on what a result's place already holds then copies nothing.
  void plan_branch(CondOp branch, const BlockOrder& order, Steps& steps) {
    const Operand condition = use(branch.getCondition());
    std::vector<Operand> results;
    llvm::SmallDenseSet<mlir::Value> reused;
    for (mlir::OpResult result : branch.getResults()) {
      if (!places_.contains(result)) {
        const mlir::Value base = passed_on(result);
        const bool takes_over = base && order.dies_at(base, branch) && reused.insert(base).second;
        if (takes_over) replaced_[result] = base;
        const Operand place = takes_over ? use(base) : allocate(type_of(result).bytes());
        places_[result] = place;
      }
      results.push_back(use(result));
    }
    const auto plan_side = [&](mlir::Region& body) {
      std::vector<Sink> sinks;
      for (auto [value, result] : llvm::zip(yielded(body), branch.getResults()))
        sinks.push_back({value, replaced_.lookup(result)});
      return plan_block(body.front(), sinks, results);
    };
    recorded_.push_back({branch, now_, {condition}});
    Steps if_true = plan_side(branch.getIfTrue());
    steps.push_back({artifact::Branch{condition, std::move(if_true), plan_side(branch.getIfFalse())}});
  }

  const llvm::StringMap<uint32_t>& variables_;
  KernelSet& kernels_;
  const Target& target_;

  artifact::Program program_;
  llvm::DenseMap<mlir::Value, Operand> places_;
  llvm::DenseMap<mlir::Operation*, Operand> messages_;
  llvm::DenseMap<mlir::Value, mlir::OpResult> slots_;  // the collective's result whose place a value has
  llvm::DenseMap<mlir::Value, mlir::Value> replaced_;  // what is in the place of a branch's result before it
  const Steps* outermost_ = nullptr;
  uint32_t exchanges_ = 0;
  std::vector<Allocation> allocations_;
  std::vector<ProgramRecord::Step> recorded_;
  int now_ = 0;
};

}  // namespace

artifact::Artifact plan(const Module& module, KernelSet& kernels, const Target& target, PlanRecord* record) {
  artifact::Artifact result;
  llvm::StringMap<uint32_t> variables;
  for (VariableOp variable : module.op().getOps<VariableOp>()) {
    using artifact::Role;
    variables[variable.getSymName()] = result.variables.size();
    result.variables.push_back({variable.getSymName().str(), type_of(variable.getType()),
                                variable.getPrepared()   ? Role::prepared
                                : variable.getConstant() ? Role::constant
                                                         : Role::state});
  }
  for (Function function : module.op().getOps<Function>()) {
    const bool is_prepare = function->hasAttr(prepare_marker);
    auto [program, recorded] = ProgramPlanner(variables, kernels, target).plan(function);
    (is_prepare ? result.prepares : result.entries).push_back(std::move(program));
    if (record != nullptr) (is_prepare ? record->prepares : record->entries).push_back(std::move(recorded));
  }

  llvm::DenseMap<uint32_t, uint32_t> preparers;
  for (auto [number, prepare] : llvm::enumerate(result.prepares))
    for (uint32_t variable : prepare.writes) preparers[variable] = number;
  for (artifact::Program& entry : result.entries) {
    const auto is_prepared = [&](uint32_t variable) { return preparers.contains(variable); };
    llvm::copy_if(entry.writes, std::back_inserter(entry.refreshes), is_prepared);
    std::erase_if(entry.writes, is_prepared);
    std::set<uint32_t> needed;
    for (uint32_t variable : entry.reads)
      if (preparers.contains(variable)) needed.insert(preparers.at(variable));
    entry.prepares.assign(needed.begin(), needed.end());
  }
  return result;
}

}  // namespace weft::codegen
