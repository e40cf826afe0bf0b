#include "graph/batch/constants.h"

#include <cstring>

#include "weft/ir/builder.h"
#include "weft/ir/decompose.h"
#include "weft/ir/interpreter.h"
#include "weft/ir/traversal.h"

namespace weft::passes {
namespace {

using namespace ir;

// The interpreter takes a few seconds for so many, and keeps them all.
constexpr int64_t max_evaluated_elements = int64_t{1} << 26;

std::optional<Tensor> interpret_value(const Module& module, mlir::Value value) {
  bool is_constant = true;
  const std::vector<mlir::Operation*> ops = dependency_order(value, [&](mlir::Value source) {
    mlir::Operation* op = source.getDefiningOp();
    auto read = llvm::dyn_cast_or_null<ReadOp>(op);
    is_constant &= op != nullptr && op->getNumRegions() == 0 && !has<trait::Collective>(op) &&
                   !llvm::isa<GradOp>(op) && (!read || module.variable(read.getVariable()).getConstant());
    return is_constant;
  });
  int64_t elements = 0;
  for (mlir::Operation* op : ops) elements = std::min(elements + size_of(op->getResult(0)), max_elements);
  if (!is_constant || elements > max_evaluated_elements) return std::nullopt;

  Builder b(value.getLoc(), module.context());
  mlir::OwningOpRef<Function> function =
      Function::create(value.getLoc(), "constant", b.getFunctionType({}, value.getType()));
  b.setInsertionPointToEnd(function->addEntryBlock());
  mlir::IRMapping mapping;
  for (mlir::Operation* op : ops) b.clone(*op, mapping);
  mlir::func::ReturnOp::create(b, mapping.lookup(value));
  decompose(*function);
  return interpret(module, *function, {}).front();
}

}  // namespace

std::optional<Tensor> Constants::evaluate(mlir::Value value) {
  const auto [found, is_new] = values_.try_emplace(value);
  if (is_new) found->second = interpret_value(module_, value);
  return found->second;
}

bool has_equal_rows(const Tensor& tensor, Place place, int64_t rows) {
  const size_t row = place.stride(tensor.shape()) * size_of(tensor.dtype());
  for (size_t first = 0; first < tensor.bytes(); first += rows * row)
    if (std::memcmp(tensor.raw() + first, tensor.raw() + first + row, (rows - 1) * row) != 0) return false;
  return true;
}

std::optional<Place> place_of_indices(const Tensor& indices, Place target, int64_t extent, int64_t rows) {
  const std::span<const int64_t> all = indices.span<int64_t>();
  const auto row_of = [&](int64_t index) { return index / target.inner % rows; };
  const int64_t stride = llvm::find_if(all, [&](int64_t index) { return row_of(index) != 0; }) - all.begin();
  const std::optional<Place> place = stride > 0 ? Place::at(stride, indices.shape(), rows) : std::nullopt;
  if (!place || place->axis != target.axis) return std::nullopt;
  for (int64_t i = 0; i < std::ssize(all); ++i) {
    const int64_t row = i / stride % rows;
    if (all[i] < 0 || all[i] >= extent || row_of(all[i]) != row ||
        all[i] != all[i - row * stride] + row * target.inner)
      return std::nullopt;
  }
  return place;
}

}  // namespace weft::passes
