#include "report/explain.h"

#include "cpu/kernels.h"
#include "emit/schedule.h"
#include "gpu/kernels.h"
#include "gpu/print/language.h"
#include "report/contents.h"
#include "weft/codegen/origins.h"
#include "weft/codegen/phases.h"
#include "weft/ir/traversal.h"

namespace weft::codegen {

using namespace ir;

namespace {

using Access = Report::Operand::Access;

std::string text_of(mlir::Operation* op) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  op->print(stream, mlir::OpPrintingFlags().useLocalScope().assumeVerified());
  return text + "\n";
}

struct Scheduled {
  artifact::Kernel launch;
  std::string schedule;
  std::vector<Report::Listing> listings;
};

/// Each kernel is scheduled on its own, so that its source for a GPU is complete.
Scheduled schedule_alone(Function holder, const Target& target, bool verify) {
  mlir::OwningOpRef<mlir::ModuleOp> alone = mlir::ModuleOp::create(holder.getLoc());
  alone->push_back(holder.clone());
  const auto describe_loops = [&](const auto& loops) {
    const Function function = *mlir::ModuleOp(*loops.functions).getOps<Function>().begin();
    const auto note = function->getAttrOfType<mlir::StringAttr>(schedule_marker);
    return Scheduled{loops.table.front(),
                     note ? note.str() : "",
                     {{Stage::fused, text_of(holder)}, {Stage::kernel, text_of(function)}}};
  };
  if (!target.is_gpu()) return describe_loops(cpu::Kernels(*alone, target, verify));
  const gpu::Kernels loops(*alone, target, verify);
  Scheduled scheduled = describe_loops(loops);
  const std::vector<std::byte> source = gpu::print_source(loops, target).image;
  scheduled.listings.push_back(
      {gpu::language_of(target.level).stage, {reinterpret_cast<const char*>(source.data()), source.size()}});
  return scheduled;
}

/// The primitives of a kernel or of a library's call, gathered under the ops that they came from, in the
/// order of the graph.
std::vector<Report::Op> ops_of(mlir::Operation* step, const std::vector<Origin>& origins) {
  const std::vector<mlir::Operation*> primitives = ops_within(step);
  std::map<std::pair<bool, int64_t>, Report::Op> ops;
  for (mlir::Operation& primitive : llvm::make_pointee_range(primitives)) {
    if (llvm::isa<ConstantOp, YieldOp, KernelOp>(primitive) || has<trait::Forwards>(&primitive)) continue;
    const mlir::Location location = primitive.getLoc();
    const size_t number = std::min(origin_number(location).value_or(origins.size()), origins.size());
    const bool is_gradient = is_backward(location);
    Report::Op& op = ops[{is_gradient, (is_gradient ? -1 : 1) * static_cast<int64_t>(number)}];
    if (op.primitives.empty()) {
      op.origin = number < origins.size() ? origins[number] : origin_at(location);
      op.name = op.origin.op.empty() ? title_of(&primitive) : op.origin.op;
      op.is_backward = is_gradient;
    }
    if (has<trait::Attends>(&primitive)) op.name = "attention";
    op.is_indexing &= has<trait::Movement>(&primitive) && !llvm::isa<GatherOp, DynamicSliceOp>(primitive);
    op.primitives.push_back(title_of(&primitive));
  }
  const auto all = llvm::make_second_range(ops);
  return {all.begin(), all.end()};
}

/// Why a kernel does not include the one that makes its input, or nothing if that is no kernel.
std::string refusal_for(KernelOp kernel, unsigned input, bool is_optimized) {
  if (const mlir::ArrayAttr notes = kernel.getNotesAttr())
    for (llvm::StringRef note : notes.getAsValueRange<mlir::StringAttr>())
      if (note.consume_front(fmt::format("operand {}: ", input))) return note.str();
  const char* reason = "";
  mlir::Value value = kernel.getInputs()[input];
  for (mlir::Operation* op = value.getDefiningOp();
       llvm::isa_and_nonnull<ReshapeOp>(op) || has<trait::Forwards>(op); op = value.getDefiningOp()) {
    if (llvm::isa<BarrierOp, AfterOp>(op)) reason = "a barrier keeps the two apart";
    if (llvm::isa<MaterializeOp, PackOp>(op)) reason = "it is needed in memory in this order";
    value = op->getOperand(llvm::cast<mlir::OpResult>(value).getResultNumber());
  }
  if (value.getDefiningOp<LibraryOp>()) return "a library computes it";
  if (!value.getDefiningOp<KernelOp>()) return "";
  if (value.getParentBlock() != kernel->getBlock()) return "a loop or a branch begins between the two";
  if (!is_optimized) return "optimisation is off";
  return reason;
}

/// Follows the data through a program's memory: what a step reads is from the last that wrote there.
class ProgramExplainer {
 public:
  ProgramExplainer(Report::Program& program, const Report& report, const std::vector<Origin>& origins,
                   bool is_optimized)
      : program_(program), report_(report), origins_(origins), is_optimized_(is_optimized) {}

  void explain(const ProgramRecord& record) && {
    add_buffers(record);
    for (auto [number, recorded] : llvm::enumerate(record.steps)) explain_step(number, recorded);
    for (auto [position, source] : llvm::enumerate(program_.output_sources))
      if (const auto found = writes_.find({artifact::Space::output, position, 0}); found != writes_.end())
        source = seen_from(std::nullopt, found->second.step);
  }

 private:
  struct Write {
    size_t step;
    std::optional<TensorType> type;
  };

  void add_buffers(const ProgramRecord& record) {
    const auto steps_before = [&](int time) -> size_t {
      return std::ranges::lower_bound(record.steps, time, {}, &ProgramRecord::Step::time) -
             record.steps.begin();
    };
    program_.buffers.clear();
    if (record.steps.empty()) return;
    for (const Allocation& allocation : record.allocations) {
      const size_t first = std::min(steps_before(allocation.first), record.steps.size() - 1);
      const size_t end = std::max(steps_before(allocation.last + 1), first + 1);
      program_.buffers.push_back({allocation.offset, allocation.bytes, first, end - 1});
    }
  }

  void explain_step(size_t number, const ProgramRecord::Step& recorded) {
    Report::Step& step = program_.steps.at(number);
    auto kernel = llvm::dyn_cast_or_null<KernelOp>(recorded.op);

    auto call = step.is_kernel() ? llvm::dyn_cast_or_null<LibraryOp>(recorded.op) : nullptr;
    if (kernel || call) step.ops = ops_of(recorded.op, origins_);
    if (recorded.op != nullptr)
      step.source = place_of(origin_at(recorded.op->getLoc())) +
                    (is_backward(recorded.op->getLoc()) ? ", backward" : "");

    step.operands.clear();
    const bool computes = kernel || call || has<trait::Collective>(recorded.op);
    const size_t reads =
        computes ? recorded.op->getNumOperands() : std::max<size_t>(recorded.operands.size() / 2, 1);
    for (auto [position, place] : llvm::enumerate(recorded.operands)) {
      Report::Operand operand = report_operand(place, program_.signature, report_.variables);
      const std::tuple key(place.space, place.index, place.offset);
      if (position >= reads) {
        operand.access = Access::write;
        if (!operand.type)
          operand.type = computes ? type_of(recorded.op->getResult(position - reads))
                                  : step.operands[position - reads].type;
        writes_[key] = {number, operand.type};
      } else {
        operand.access = Access::read;
        if (const auto found = writes_.find(key); found != writes_.end()) {
          operand.source = seen_from(step.parent, found->second.step);
          operand.type = found->second.type;
          if (kernel && program_.steps[found->second.step].is_kernel())
            operand.refusal = refusal_for(kernel, position, is_optimized_);
        }
      }
      step.operands.push_back(std::move(operand));
    }
  }

  /// A step, or the outermost loop or branch around it that is not also around `viewer`, or `viewer` itself.
  size_t seen_from(std::optional<size_t> viewer, size_t step) const {
    const std::optional<size_t> parent = program_.steps[step].parent;
    if (!parent) return step;
    for (std::optional<size_t> around = viewer; around; around = program_.steps[*around].parent)
      if (around == parent) return step;
    return seen_from(viewer, *parent);
  }

  Report::Program& program_;
  const Report& report_;
  const std::vector<Origin>& origins_;
  bool is_optimized_;
  std::map<std::tuple<artifact::Space, uint32_t, uint64_t>, Write> writes_;
};

}  // namespace

Report explain(artifact::Artifact artifact, const PlanRecord& record, const KernelSet& kernels,
               const std::vector<Origin>& origins, const Target& target, const CompileOptions& options) {
  std::vector<Scheduled> scheduled;
  artifact.code = {{target.level}};
  for (Function holder : kernels.module().getOps<Function>()) {
    PhaseListener::announce("scheduling " + holder.getName().str());
    scheduled.push_back(schedule_alone(holder, target, options.verify_passes));
    artifact.code[0].kernels.push_back(scheduled.back().launch);
  }

  Report report = report_contents(artifact);
  report.has_graph = true;
  for (auto [kernel, own] : llvm::zip_equal(report.kernels, scheduled)) {
    kernel.schedule = std::move(own.schedule);
    kernel.listings = std::move(own.listings);
  }
  for (auto [program, recorded] : llvm::zip_equal(report.entries, record.entries))
    ProgramExplainer(program, report, origins, options.optimize).explain(recorded);
  for (auto [program, recorded] : llvm::zip_equal(report.prepares, record.prepares))
    ProgramExplainer(program, report, origins, options.optimize).explain(recorded);
  return report;
}

}  // namespace weft::codegen
