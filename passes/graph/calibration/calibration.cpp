#include "weft/passes/calibration.h"

#include "graph/calibration/layers.h"
#include "graph/invariants.h"
#include "graph/padding.h"
#include "weft/ir/diagnostics.h"
#include "weft/ir/traversal.h"
#include "weft/passes/passes.h"
#include "weft/runtime/lengths.h"
#include "weft/runtime/suggest.h"

namespace weft::passes {

using namespace ir;

namespace {

/// A body may transpose its weight itself. Outside it, that is seen to be fixed.
void hoist_views_of_weights(Function entry) {
  for (mlir::Operation* op : ops_within(entry)) {
    mlir::Operation* outer = entry.front().findAncestorOpInBlock(*op);
    if (outer != op && llvm::isa<TransposeOp, ReshapeOp, BroadcastOp, SliceOp>(op) &&
        op->getOperand(0).getParentBlock() == &entry.front())
      op->moveBefore(outer);
  }
}

void remove_unused_variables(Module& module) {
  remove_dead_code(module);
  std::set<llvm::StringRef> used;
  module.op().walk([&](ReadOp op) { used.insert(op.getVariable()); });
  module.op().walk([&](AssignOp op) { used.insert(op.getVariable()); });
  for (VariableOp variable : llvm::make_early_inc_range(module.op().getOps<VariableOp>()))
    if (!used.contains(variable.getSymName())) module.erase(variable);
}

/// Numbers about some of the places, which become an entry's last output.
class Table {
 public:
  Table(Function entry, size_t places, DType dtype, int64_t columns)
      : entry_(entry),
        b_(entry.front().getTerminator()),
        rows_(places, b_.constant(dtype, {1, columns}, 0)) {}

  Builder& builder() { return b_; }
  void set(size_t place, llvm::ArrayRef<Expr> numbers) { rows_[place] = concat(numbers, 1); }

  /// Of all that is not padding, as [1, 1].
  static Expr total(Reduction kind, Expr x, Expr is_needed) {
    return reduce(kind, reshape(is_needed ? keep(is_needed, x) : x, {1, size_of(x)}), 1);
  }

  /// The runs that measure must not change the user's variables.
  void finish() {
    add_output(entry_, {"weft.calibration"}, concat(rows_, 0));
    for (AssignOp assign : llvm::make_early_inc_range(entry_.getOps<AssignOp>())) assign.erase();
  }

 private:
  Function entry_;
  Builder b_;
  std::vector<Expr> rows_;
};

/// The outputs of floats that callers see.
std::vector<std::pair<std::string, mlir::Value>> float_outputs(Function entry) {
  std::vector<std::pair<std::string, mlir::Value>> outputs;
  for (auto [port, value] :
       llvm::zip(artifact::visible(signature_of(entry)).outputs, yielded(entry.getBody())))
    if (is_float(dtype_of(value)) && !is_empty(value)) outputs.emplace_back(port.name, value);
  return outputs;
}

}  // namespace

Calibration::Calibration(Module module, const std::vector<std::string>& keep_float)
    : module_(std::move(module)), kept_(keep_float.begin(), keep_float.end()) {
  module_.op().walk([](GradOp grad) {
    fail_at(grad.getLoc(),
            "calibrate: the graph takes a gradient, which rounding would make zero; quantise one that only "
            "predicts");
  });
  drop_gradient_marks(module_);
  differentiate(module_);
  remove_dead_code(module_);
  fold_batch_norms(module_);
  remove_dead_code(module_);

  const auto add = [&](Place place) {
    if (positions_.try_emplace({place.name, place.is_output}, places_.size()).second)
      places_.push_back(std::move(place));
  };
  std::vector<std::string> names;
  for (Function entry : module_.entries()) {
    hoist_views_of_weights(entry);
    for (const Layer& layer : layers_of(module_, entry)) {
      names.push_back(layer.name);
      if (!kept_.contains(layer.name)) add({layer.name, describe(layer.op->getLoc())});
    }
  }
  for (const std::string& name : kept_)
    if (!llvm::is_contained(names, name))
      fail("calibrate: there is no layer '{}' to keep{}", name, did_you_mean(name, names));
  if (places_.empty())
    fail(
        "calibrate: nothing to quantise: the graph has no {}convolution, matmul or embedding with a fixed "
        "weight of f32; a matmul's weight is its second factor",
        kept_.empty() ? "" : "other ");
  for (Function entry : module_.entries())
    for (const auto& [name, value] : float_outputs(entry)) add({name, "", true});
}

size_t Calibration::place_of(const std::string& name, bool is_output) const {
  return positions_.at({name, is_output});
}

Module Calibration::weights() const {
  Module module = module_.clone();
  const std::vector<Function> entries = module.entries();
  Function encode = module.add_function("weights", module.op().getLoc());
  Builder b(encode.front().getTerminator());
  Values results;
  for (Function entry : entries) {
    for (const Layer& layer : layers_of(module, entry, kept_)) {
      mlir::IRMapping mapping;
      for (mlir::Operation* op : dependency_order(layer.weight->get(), [](mlir::Value) { return true; }))
        b.clone(*op, mapping);
      const auto [codes, scales] = encode_weight(layer, b(mapping.lookup(layer.weight->get())));
      results.append({codes, scales});
    }
    entry.erase();
  }
  std::vector<Port> ports(results.size());
  for (auto [number, port] : llvm::enumerate(ports)) port.name = std::to_string(number);
  add_outputs(encode, ports, results);
  return module;
}

void Calibration::set_weights(const std::vector<Tensor>& results) {
  // Entries, and layers that are tied, keep one copy.
  std::multimap<std::string, Variable> known;
  const auto variable = [&](const std::string& name, const Tensor& data) {
    for (const auto& [key, other] : llvm::make_range(known.equal_range(name)))
      if (other.type() == data.type() && std::ranges::equal(other.storage().raw_span(), data.raw_span()))
        return other;
    return known.emplace(name, Variable::adopt(name, data, {.trainable = false}))->second;
  };
  for (Function entry : module_.entries()) {
    for (const Layer& layer : layers_of(module_, entry, kept_)) {
      const Tensor &codes = results.at(2 * weights_.size()), &scales = results.at(2 * weights_.size() + 1);
      if (!llvm::all_of(scales.span<float>(), [](float scale) { return std::isfinite(scale); }))
        fail_at(layer.op->getLoc(), "calibrate: the weight '{}' holds an infinity or a NaN", layer.name);
      const std::string stem = layer.name.substr(0, layer.name.rfind('#'));
      weights_.push_back({variable(stem + ".codes", codes), variable(stem + ".scales", scales)});
    }
  }
}

Module Calibration::ranges() const {
  Module module = module_.clone();
  for (Function entry : module.entries()) {
    const PaddingAnalysis padding(entry);
    const std::vector<Layer> layers = layers_of(module, entry, kept_);
    Table table(entry, places_.size(), f32, 3);
    for (const Layer& layer : layers) {
      if (layer.input == nullptr) continue;
      const Expr x = table.builder()(layer.input->get()), is_needed = padding.is_needed(x);
      const Expr most = Table::total(Reduction::max, x, is_needed);
      table.set(place_of(layer.name), {Table::total(Reduction::max, -x, is_needed), most, most.like(1)});
    }
    table.finish();
  }
  return module;
}

void Calibration::set_ranges(const Tensor& ranges) { ranges_ = ranges; }

Module Calibration::quantized() const { return with_rewrites(false); }
Module Calibration::errors() const { return with_rewrites(true); }

Module Calibration::with_rewrites(bool measures) const {
  Module module = module_.clone();
  std::map<const void*, VariableOp> declared;
  const auto read = [&](Function entry, const Variable& data) {
    VariableOp& variable = declared[data.storage().raw()];
    Builder b(entry.getLoc(), entry.getBody());
    if (!variable) {
      variable = module.declare(data.name(), b.type(data.dtype(), data.shape()), {"frozen"});
      module.bind(variable, data);
    }
    return mlir::Value(b.read(variable));
  };
  const auto grid_of = [&](const Layer& layer) {
    const auto row = ranges_.span<float>().subspan(3 * place_of(layer.name));
    if (row[2] == 0)
      fail_at(layer.op->getLoc(),
              "calibrate: no sample reaches the layer '{}'; add one that does, or keep it as floats",
              layer.name);
    if (!std::isfinite(row[0]) || !std::isfinite(row[1]))
      fail_at(layer.op->getLoc(),
              "calibrate: on a sample, the input of the layer '{}' holds an infinity or a NaN", layer.name);
    if (row[0] == 0 && row[1] == 0)
      fail_at(layer.op->getLoc(),
              "calibrate: the input of the layer '{}' is 0 on every sample, which gives it no range; add "
              "samples like those that the model will get, or keep it as floats",
              layer.name);
    return Grid(-row[0], row[1]);
  };

  auto weight = weights_.begin();
  for (auto [entry, original] : llvm::zip_equal(module.entries(), module_.entries())) {
    const std::vector<Layer> layers = layers_of(module, entry, kept_);
    std::vector<mlir::Value> decoded;
    llvm::DenseSet<mlir::Value> shared;
    for (const Layer& layer : layers) {
      Builder b(layer.weight->getOwner());
      const Expr codes = b(read(entry, weight->codes));
      b.setInsertionPoint(entry.front().findAncestorOpInBlock(*layer.weight->getOwner()));
      decoded.push_back(decode_weight(layer, codes, b(read(entry, weight++->scales))));
      layer.weight->set(decoded.back());
      if (layer.input == nullptr || shared.contains(layer.input->get())) continue;

      const Grid grid = grid_of(layer);
      const mlir::Value input = layer.input->get();
      for (mlir::OpOperand* part : picked_from(input)) {
        b.setInsertionPoint(part->getOwner());
        part->set(grid.rounded(b(part->get())));
      }
      const auto uses = llvm::to_vector(llvm::make_pointer_range(input.getUses()));
      b.setInsertionPointAfterValue(input);
      const Expr rounded = grid.rounded(b(input));
      shared.insert(rounded);
      for (mlir::OpOperand* use : uses)
        if (use == layer.input ||
            (layer.shares_codes && !use->getOwner()->hasTrait<mlir::OpTrait::IsTerminator>() &&
             !llvm::isa<AssignOp>(use->getOwner())))
          use->set(rounded);
    }
    if (!measures) continue;

    const PaddingAnalysis padding(entry);
    const auto outputs = float_outputs(entry);
    Table table(entry, places_.size(), f64, 3);
    Builder& b = table.builder();
    mlir::IRMapping twin;
    twin.map(original.getArguments(), entry.getArguments());
    for (mlir::Operation& op : original.front().without_terminator()) b.clone(op, twin);
    const auto measure = [&](size_t place, mlir::Value right, mlir::Value alone, mlir::Value found) {
      const Expr is_needed = padding.is_needed(b(found)), wide = cast(b(right), f64);
      const auto squares = [&](Expr x) { return Table::total(Reduction::sum, x * x, is_needed); };
      table.set(place,
                {squares(wide), squares(cast(b(alone), f64) - wide), squares(cast(b(found), f64) - wide)});
    };
    for (auto [layer, before, weights] :
         llvm::zip_equal(layers, layers_of(module_, original, kept_), decoded)) {
      const mlir::Value right = twin.lookupOrNull(before.op->getResult(0));
      if (layer.op->getParentOp() != entry) {
        measure(place_of(layer.name), twin.lookup(before.weight->get()), weights, weights);
        continue;
      }
      // The layer again, from its weight and its input on, in the float graph.
      mlir::IRMapping alone;
      alone.map(twin.lookup(before.weight->get()), weights);
      if (layer.input != nullptr) {
        const mlir::Value input = twin.lookup(before.input->get());
        alone.map(input, grid_of(layer).rounded(b(input)));
      }
      const auto is_between = [&](mlir::Value value) {
        return value == right ||
               (!alone.contains(value) && dtype_of(value) == f32 &&
                (has<trait::Movement>(value.getDefiningOp()) || value.getDefiningOp<SelectOp>()));
      };
      for (mlir::Operation* op : dependency_order(right, is_between)) b.clone(*op, alone);
      measure(place_of(layer.name), right, alone.lookup(right), layer.op->getResult(0));
    }
    for (auto [output, before] : llvm::zip_equal(outputs, float_outputs(original))) {
      const mlir::Value right = twin.lookup(before.second);
      measure(place_of(output.first, true), right, right, output.second);
    }
    table.finish();
  }
  remove_unused_variables(module);
  module.verify();
  return module;
}

}  // namespace weft::passes
