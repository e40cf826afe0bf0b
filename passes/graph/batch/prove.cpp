#include <map>

#include "graph/batch/full_batch.h"
#include "graph/batch/rows.h"
#include "graph/batch/sizes.h"
#include "weft/ir/bounds.h"
#include "weft/runtime/lengths.h"

namespace weft::passes {
namespace {

using namespace ir;

constexpr const char* depends_on_size = "depends on the size of the batch";

/// Where the ports of an entry have their rows.
struct Batch {
  int64_t rows = 0;
  std::vector<std::optional<Place>> inputs;
  std::vector<Place> outputs;
};

/// Nothing for an entry without a batch, or with axes that the runtime refuses anyway.
std::optional<Batch> batch_of(Function entry) {
  Batch batch;
  bool is_sound = true;
  const auto place_in = [&](const Port& port) -> std::optional<Place> {
    const int64_t axis = llvm::find(port.axes, batch_axis) - port.axes.begin();
    if (axis == std::ssize(port.axes)) return std::nullopt;
    const int64_t extent = axis < std::ssize(port.type.shape) ? port.type.shape[axis] : 0;
    is_sound &= extent > 0 && (batch.rows == 0 || batch.rows == extent);
    batch.rows = extent;
    return Place{axis};
  };
  const Signature signature = signature_of(entry);
  for (const Port& port : signature.inputs) batch.inputs.push_back(place_in(port));
  if (batch.rows == 0) return std::nullopt;
  for (const Port& port : signature.outputs) {
    const std::optional<Place> place = place_in(port);
    if (!place) return std::nullopt;
    batch.outputs.push_back(*place);
  }
  return is_sound ? std::optional(batch) : std::nullopt;
}

std::optional<Obstacle> obstacle_in(Function entry, const Batch& batch, Constants& constants) {
  return RowAnalysis(entry.getBody(), batch.rows, batch.inputs, constants).obstacle(batch.outputs);
}

/// The shapes of an entry's inputs for a single row.
std::vector<Shape> row_shapes(Function entry, const Batch& batch) {
  std::vector<Shape> shapes;
  for (auto [input, place] : llvm::zip_equal(entry.getArguments(), batch.inputs)) {
    shapes.push_back(type_of(input).shape);
    if (place) shapes.back()[place->axis] = 1;
  }
  return shapes;
}

/// Why calls cannot be split among these entries, or nothing.
std::string refusal_of(const Module& module, llvm::ArrayRef<Function> namesakes) {
  std::vector<std::pair<Function, Batch>> batched;
  for (const Function entry : namesakes) {
    if (const std::optional<Batch> batch = batch_of(entry)) batched.emplace_back(entry, *batch);
  }
  // An entry for one row shows little that one for several does not.
  const bool has_several = llvm::any_of(batched, [](const auto& each) { return each.second.rows > 1; });
  for (const auto& [entry, batch] : batched) {
    if (has_several && batch.rows == 1) continue;
    Constants constants(module);
    if (const std::optional<Obstacle> found = obstacle_in(entry, batch, constants))
      return located(found->op->getLoc(), found->text());
  }
  std::map<std::vector<Shape>, Function> models;
  for (const auto& [entry, batch] : batched)
    if (const auto [model, is_first] = models.try_emplace(row_shapes(entry, batch), entry); !is_first)
      if (mlir::Operation* op = dependence_by_constant(model->second, entry))
        return located(op->getLoc(), Obstacle{op, depends_on_size}.text());
  return "";
}

bool has_bounded_batch(Function entry) {
  return artifact::find_bound(signature_of(entry), batch_axis) != nullptr;
}

/// What stands in the way of splitting an entry whose batch had a length, apart from its ops.
std::string objection_to(Function entry) {
  if (const auto use = entry->getAttrOfType<mlir::LocationAttr>(batch_length_marker))
    return located(use, fmt::format("a number {}", depends_on_size));
  if (!entry.getOps<AssignOp>().empty()) return "the entry assigns variables";
  if (llvm::any_of(ops_within(entry), has<trait::Collective>)) return "the entry involves other ranks";
  return batch_of(entry) ? "" : "not every output has a row for each row of the batch";
}

/// Entries whose rows are proved independent need no length for their batch, since the runtime fills it with
/// real rows. The proof reads copies without one, which then take their place.
std::string try_full_batches(Module& module, llvm::ArrayRef<Function> namesakes) {
  std::vector<Function> copies;
  std::string objection;
  for (Function entry : namesakes) {
    copies.push_back(llvm::cast<Function>(mlir::OpBuilder(entry).clone(*entry)));
    if (!fill_batch(module, copies.back()))
      objection = fmt::format("the size of an output {}", depends_on_size);
  }
  std::string refusal = objection.empty() ? refusal_of(module, copies) : objection;
  for (const Function copy : copies)
    if (refusal.empty()) refusal = objection_to(copy);
  for (Function dropped : refusal.empty() ? namesakes : llvm::ArrayRef(copies)) dropped.erase();
  return refusal;
}

}  // namespace

std::string Obstacle::text() const {
  auto reduce = llvm::dyn_cast<ReduceOp>(op);
  const std::string_view name = reduce ? std::string_view(stringifyReduction(reduce.getKind()))
                                : llvm::isa<Function>(op) ? "the entry"
                                : llvm::isa<ReadOp>(op)   ? "a variable or a table"
                                                          : mnemonic(op);
  return fmt::format("{} {}", name, reason);
}

void mark_unsplittable(Module& module) {
  std::map<std::string, std::vector<Function>> by_name;
  for (const Function entry : module.entries()) by_name[signature_of(entry).name].push_back(entry);
  for (const std::vector<Function>& namesakes : llvm::make_second_range(by_name)) {
    const auto marked = llvm::find_if(namesakes, [](Function entry) {
      return entry->hasAttrOfType<mlir::StringAttr>(unsplittable_marker);
    });
    const std::string refusal =
        marked != namesakes.end() ? (*marked)->getAttrOfType<mlir::StringAttr>(unsplittable_marker).str()
        : llvm::any_of(namesakes, has_bounded_batch) ? try_full_batches(module, namesakes)
                                                     : refusal_of(module, namesakes);
    if (refusal.empty()) continue;
    for (const Function entry : namesakes)
      entry->setAttr(unsplittable_marker, mlir::StringAttr::get(module.context(), refusal));
  }
}

std::optional<Obstacle> obstacle_at_any_size(const Module& module, Function smaller, Function larger) {
  const std::optional<Batch> few = batch_of(smaller), more = batch_of(larger);
  if (!few || !more) return Obstacle{larger, "does not give a row of each output for each row of the batch"};
  Constants constants(module);
  if (const std::optional<Obstacle> found = obstacle_in(larger, *more, constants)) return found;
  if (const std::optional<Obstacle> found = obstacle_in(smaller, *few, constants)) return found;
  mlir::Operation* op = dependence_on_size({smaller, few->rows}, {larger, more->rows}, constants);
  return op != nullptr ? std::optional(Obstacle{op, depends_on_size}) : std::nullopt;
}

}  // namespace weft::passes
