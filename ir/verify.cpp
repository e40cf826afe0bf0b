// The rules of each op beyond the element types in ops.td. Whatever passes them is safe to compile.

#include <llvm/ADT/SmallBitVector.h>

#include "weft/ir/attention.h"
#include "weft/ir/blocks.h"
#include "weft/ir/convolution.h"
#include "weft/ir/custom_kernel.h"
#include "weft/ir/narrow.h"
#include "weft/ir/quantize.h"
#include "weft/ir/target.h"
#include "weft/ir/winograd.h"

namespace weft::ir {
namespace {

using mlir::failure;
using mlir::LogicalResult;
using mlir::success;

template <class... Args>
LogicalResult reject(mlir::Operation* op, fmt::format_string<Args...> format, Args&&... args) {
  return op->emitError(fmt::format("{}: {}", mnemonic(op), fmt::format(format, std::forward<Args>(args)...)));
}

std::string text(mlir::Value value) { return to_string(type_of(value)); }

LogicalResult expect(mlir::Operation* op, const char* what, mlir::Value value, DType dtype, Extents shape) {
  if (dtype_of(value) == dtype && shape_of(value) == shape) return success();
  return reject(op, "expected {} to be {}, found {}", what, to_string(TensorType{dtype, shape.vec()}),
                text(value));
}

LogicalResult expect_result(mlir::Operation* op, DType dtype, Extents shape) {
  return expect(op, "the result", op->getResult(0), dtype, shape);
}

LogicalResult expect_axes(mlir::Operation* op, mlir::Value value, Extents axes) {
  llvm::SmallBitVector seen(shape_of(value).size());
  for (int64_t axis : axes) {
    if (axis < 0 || axis >= std::ssize(seen)) return reject(op, "{} has no axis {}", text(value), axis);
    if (seen.test(axis)) return reject(op, "axis {} is named twice", axis);
    seen.set(axis);
  }
  return success();
}

LogicalResult expect_sorted_axes(mlir::Operation* op, mlir::Value value, Extents axes) {
  return llvm::is_sorted(axes) ? expect_axes(op, value, axes) : reject(op, "the axes are not in order");
}

/// `value` has the element type `dtype`, and the shape of `model` except along `axis`.
LogicalResult expect_like(mlir::Operation* op, const char* what, mlir::Value value, DType dtype,
                          mlir::Value model, int64_t axis) {
  if (failed(expect_axes(op, model, axis)) || failed(expect_axes(op, value, axis))) return failure();
  return expect(op, what, value, dtype, with_extent(shape_of(model), axis, shape_of(value)[axis]));
}

/// The rules that Winograd's two ops share.
LogicalResult expect_tiled_image(mlir::Operation* op, int64_t side, mlir::Value features) {
  if (side != 2 && side != 4) return reject(op, "the side is {}, but must be 2 or 4", side);
  const mlir::Value image = op->getOperand(0);
  for (const mlir::Value value : {image, features, mlir::Value(op->getResult(0))})
    if (shape_of(value).size() != 4) return reject(op, "expected rank 4, found {}", text(value));
  const WinogradSizes s(op);
  return expect(op, "the image", image, f32,
                {s.batch, s.tiles_down() * side + 2, s.tiles_across() * side + 2, s.inputs});
}

LogicalResult expect_window(mlir::Operation* op, mlir::Value input, mlir::Value start, mlir::Value window,
                            int64_t axis) {
  if (failed(expect(op, "the start", start, i64, {})) ||
      failed(expect_like(op, "the window", window, dtype_of(input), input, axis)))
    return failure();
  if (shape_of(window)[axis] <= shape_of(input)[axis]) return success();
  return reject(op, "{} does not fit in {}", text(window), text(input));
}

LogicalResult expect_indices(mlir::Operation* op, mlir::Value input, mlir::Value indices, int64_t axis) {
  if (failed(expect_like(op, "the indices", indices, i64, input, axis))) return failure();
  if (size_of(input) > 0 || size_of(indices) == 0) return success();
  return reject(op, "{} has no element to index", text(input));
}

LogicalResult expect_types(mlir::Operation* op, const char* what, mlir::TypeRange found,
                           mlir::TypeRange expected) {
  if (found == expected) return success();
  return op->emitError() << mnemonic(op) << ": expected " << what << " to be (" << expected << "), found ("
                         << found << ")";
}

LogicalResult expect_body(mlir::Operation* op, mlir::Region& body, mlir::TypeRange arguments,
                          mlir::TypeRange results) {
  if (body.front().empty() || !llvm::isa<YieldOp>(body.front().back()))
    return reject(op, "a body must end with weft.yield");
  if (failed(expect_types(op, "the body's arguments", body.getArgumentTypes(), arguments))) return failure();
  return expect_types(op, "the yielded values", yielded(body).getTypes(), results);
}

LogicalResult expect_variable(mlir::Operation* op, mlir::SymbolTableCollection& symbols,
                              mlir::FlatSymbolRefAttr name, mlir::Value value) {
  auto variable = symbols.lookupNearestSymbolFrom<VariableOp>(op, name);
  if (!variable) return reject(op, "there is no variable named '{}'", name.getValue().str());
  if (variable.getConstant() && llvm::isa<AssignOp>(op))
    return reject(op, "'{}' is a constant", name.getValue().str());
  return expect_types(op, "the value", value.getType(), variable.getType());
}

/// Pairs of types for the two sides of a scan's body: carries as they are, the others without their first
/// axis.
LogicalResult append_slices(ScanOp op, mlir::ValueRange values, llvm::SmallVectorImpl<mlir::Type>& types) {
  for (auto [position, value] : llvm::enumerate(values)) {
    const Extents shape = shape_of(value);
    const bool is_carry = std::cmp_less(position, op.getCarries());
    if (!is_carry && (shape.empty() || shape[0] != op.getLength()))
      return reject(op, "expected a first axis of {}, found {}", op.getLength(), text(value));
    types.push_back(tensor_type(op.getContext(), dtype_of(value), shape.drop_front(is_carry ? 0 : 1)));
  }
  return success();
}

bool has_fitting_factors(mlir::Operation* product) {
  const DType sums = dtype_of(product->getResult(0));
  return llvm::all_of(product->getOperands(), [&](mlir::Value factor) {
    return dtype_of(factor) == sums || is_narrow_factor(dtype_of(factor), sums);
  });
}

LogicalResult expect_convolution(mlir::Operation* op) {
  const mlir::Value lhs = op->getOperand(0), rhs = op->getOperand(1), result = op->getResult(0);
  const char* fault = has_fitting_factors(op) ? Convolution::of(op).fault() : "the element types differ";
  return fault ? reject(op, "cannot make {} from {} and {}: {}", text(result), text(lhs), text(rhs), fault)
               : success();
}

struct Expected {
  const char* what;
  mlir::Value value;
  DType dtype;
  int64_t rows, columns;
};

/// `more` gets the element type and the numbers of queries, keys, and columns of the query and of the value.
LogicalResult expect_attention(mlir::Operation* op, auto more) {
  const Attention a = Attention::of(op);
  const DType factors = dtype_of(a.query);
  const DType dtype = is_half(factors) && dtype_of(op->getResult(0)) == f32 ? f32 : factors;
  if (const auto scales = op->getAttrOfType<mlir::DenseF64ArrayAttr>("scales");
      scales && std::cmp_not_equal(scales.size(), Attention::factors_of(op).size()))
    return reject(op, "expected {} scales, found {}", Attention::factors_of(op).size(), scales.size());
  const Extents query = shape_of(a.query), value = shape_of(a.value);
  if (query.size() < 2 || value.size() < 2 || is_narrow_float(dtype))
    return reject(op, "expected matrices of f32 or f64, found {} and {}", text(a.query), text(a.value));
  const int64_t queries = query.end()[-2], keys = value.end()[-2];
  const DType bias = size_of(dtype_of(a.bias)) < size_of(dtype) ? dtype_of(a.bias) : dtype;
  std::vector<Expected> all = more(dtype, queries, keys, query.back(), value.back());
  all.insert(all.begin(), {{"the key", a.key, factors, keys, query.back()},
                           {"the value", a.value, factors, keys, value.back()},
                           {"the limits", a.limits, i64, queries, 1},
                           {"the mask", a.mask, boolean, queries, keys},
                           {"the bias", a.bias, bias, queries, keys},
                           {"keep", a.keep, dtype, queries, keys}});
  return success(llvm::all_of(all, [&](const Expected& each) {
    Shape shape = query.drop_back(2).vec();
    shape.insert(shape.end(), {each.rows, each.columns});
    return succeeded(expect(op, each.what, each.value, each.dtype, shape));
  }));
}

}  // namespace

LogicalResult ReadOp::verifySymbolUses(mlir::SymbolTableCollection& symbolTable) {
  return expect_variable(*this, symbolTable, getVariableAttr(), getResult());
}

LogicalResult AssignOp::verifySymbolUses(mlir::SymbolTableCollection& symbolTable) {
  return expect_variable(*this, symbolTable, getVariableAttr(), getValue());
}

LogicalResult ConstantOp::verify() {
  auto elements = llvm::dyn_cast<mlir::DenseIntOrFPElementsAttr>(getValue());
  if (elements && (elements.empty() || elements.isSplat())) return success();
  return reject(*this,
                "expected one number for all elements; other data belongs in a constant weft.variable");
}

LogicalResult RandomBitsOp::verify() {
  return success(succeeded(expect(*this, "the key", getKey(), u64, {})) &&
                 succeeded(expect(*this, "the stream", getStream(), u64, {})));
}

LogicalResult CastOp::verify() { return expect_result(*this, dtype_of(getResult()), shape_of(getInput())); }

LogicalResult BitcastOp::verify() {
  const DType from = dtype_of(getInput()), to = dtype_of(getResult());
  if (size_of(from) != size_of(to))
    return reject(*this, "{} and {} differ in width", name_of(from), name_of(to));
  return expect_result(*this, to, shape_of(getInput()));
}

LogicalResult BroadcastOp::verify() {
  const Extents from = shape_of(getInput()), to = shape_of(getResult());
  const auto stretches = [](int64_t source, int64_t target) { return source == target || source == 1; };
  if (from.size() > to.size() || !llvm::all_of_zip(from, to.take_back(from.size()), stretches))
    return reject(*this, "cannot broadcast {} to {}", text(getInput()), to_string(to));
  return expect_result(*this, dtype_of(getInput()), to);
}

LogicalResult ReshapeOp::verify() {
  if (size_of(getInput()) != size_of(getResult()))
    return reject(*this, "cannot reshape {} to {}", text(getInput()), to_string(shape_of(getResult())));
  return expect_result(*this, dtype_of(getInput()), shape_of(getResult()));
}

LogicalResult TransposeOp::verify() {
  const Extents from = shape_of(getInput());
  if (failed(expect_axes(*this, getInput(), getPermutation()))) return failure();
  if (getPermutation().size() != from.size())
    return reject(*this, "expected all axes of {}", text(getInput()));
  return expect_result(*this, dtype_of(getInput()),
                       llvm::map_to_vector(getPermutation(), [&](int64_t axis) { return from[axis]; }));
}

LogicalResult SliceOp::verify() {
  if (failed(expect_like(*this, "the result", getResult(), dtype_of(getInput()), getInput(), getAxis())))
    return failure();
  const int64_t extent = shape_of(getInput())[getAxis()], count = shape_of(getResult())[getAxis()];
  if (getStep() == 0 || getStep() < -max_elements || getStep() > max_elements)
    return reject(*this, "{} is not a valid step", getStep());
  if (count == 0) return success();
  if (getStart() >= 0 && getStart() < extent) {
    const int64_t room = getStep() > 0 ? extent - 1 - getStart() : getStart();
    if (count - 1 <= room / std::abs(getStep())) return success();
  }
  return reject(*this, "{} steps of {} from {} leave an axis of {}", count, getStep(), getStart(), extent);
}

LogicalResult ConcatOp::verify() {
  if (getInputs().empty()) return reject(*this, "expected at least one operand");
  int64_t total = 0;
  for (mlir::Value input : getInputs()) {
    if (failed(expect_like(*this, "an operand", input, dtype_of(getResult()), getResult(), getAxis())))
      return failure();
    total = std::min(total + shape_of(input)[getAxis()], max_elements + 1);
  }
  return expect_result(*this, dtype_of(getResult()), with_extent(shape_of(getResult()), getAxis(), total));
}

LogicalResult WindowOp::verify() {
  const int64_t axis = getAxis();
  if (failed(expect_axes(*this, getInput(), axis)) || failed(expect_axes(*this, getResult(), axis + 1)))
    return failure();
  const int64_t count = shape_of(getResult())[axis], size = shape_of(getResult())[axis + 1];
  const double last = (count - 1.0) * getStride() + (size - 1.0) * getDilation();
  if (std::min({count, size}) < 2 || std::min(getStride(), getDilation()) < 1 ||
      last >= shape_of(getInput())[axis])
    return reject(*this, "expected at least two windows of at least two elements, inside axis {} of {}", axis,
                  text(getInput()));
  Shape shape = with_extent(shape_of(getInput()), axis, size);
  shape.insert(shape.begin() + axis, count);
  return expect_result(*this, dtype_of(getInput()), shape);
}

LogicalResult GatherOp::verify() {
  if (failed(expect_indices(*this, getInput(), getIndices(), getAxis()))) return failure();
  return expect_result(*this, dtype_of(getInput()), shape_of(getIndices()));
}

LogicalResult DynamicSliceOp::verify() {
  return expect_window(*this, getInput(), getStart(), getResult(), getAxis());
}

LogicalResult ScatterOp::verify() {
  if (failed(expect_indices(*this, getInput(), getIndices(), getAxis())) ||
      failed(expect(*this, "the updates", getUpdates(), dtype_of(getInput()), shape_of(getIndices()))))
    return failure();
  if (getAdd() && dtype_of(getInput()) == boolean) return reject(*this, "cannot add bools");
  return expect_result(*this, dtype_of(getInput()), shape_of(getInput()));
}

LogicalResult DynamicUpdateOp::verify() {
  if (failed(expect_window(*this, getInput(), getStart(), getUpdates(), getAxis()))) return failure();
  return expect_result(*this, dtype_of(getInput()), shape_of(getInput()));
}

LogicalResult ReduceOp::verify() {
  if (failed(expect_sorted_axes(*this, getInput(), getAxes()))) return failure();
  if (dtype_of(getInput()) == boolean && (getKind() == Reduction::sum || getKind() == Reduction::prod))
    return reject(*this, "cannot add or multiply bools");
  return expect_result(*this, dtype_of(getInput()), reduced_shape(shape_of(getInput()), getAxes()));
}

LogicalResult MatmulOp::verify() {
  const Extents lhs = shape_of(getLhs()), rhs = shape_of(getRhs());
  if (lhs.size() < 2 || lhs.size() != rhs.size() || lhs.drop_back(2) != rhs.drop_back(2) ||
      lhs.back() != rhs[rhs.size() - 2] ||
      (dtype_of(getLhs()) != dtype_of(getRhs()) && !has_fitting_factors(*this)))
    return reject(*this, "cannot contract {} with {}", text(getLhs()), text(getRhs()));
  return expect_result(*this, dtype_of(has_fitting_factors(*this) ? getResult() : getLhs()),
                       with_extent(lhs, std::ssize(lhs) - 1, rhs.back()));
}

LogicalResult ConvolutionOp::verify() { return expect_convolution(*this); }
LogicalResult TransposedConvolutionOp::verify() { return expect_convolution(*this); }
LogicalResult FilterGradientOp::verify() { return expect_convolution(*this); }

LogicalResult RecurrenceOp::verify() {
  if (failed(expect_axes(*this, getTerms(), getAxis())) ||
      failed(expect_types(*this, "the factors", getFactors().getType(), getTerms().getType())))
    return failure();
  return expect_result(*this, dtype_of(getTerms()), shape_of(getTerms()));
}

LogicalResult ArgsortOp::verify() {
  if (failed(expect_axes(*this, getInput(), getAxis()))) return failure();
  return expect_result(*this, i64, shape_of(getInput()));
}

LogicalResult SoftmaxOp::verify() { return expect_axes(*this, getInput(), getAxis()); }
LogicalResult LogSoftmaxOp::verify() { return expect_axes(*this, getInput(), getAxis()); }
LogicalResult NormalizeOp::verify() { return expect_sorted_axes(*this, getInput(), getAxes()); }

LogicalResult BatchNormOp::verify() {
  if (failed(expect_axes(*this, getInput(), 1))) return failure();
  for (mlir::Value channels : getOperands().drop_front())
    if (failed(expect(*this, "each other operand", channels, compute_type(dtype_of(getInput())),
                      shape_of(getInput())[1])))
      return failure();
  return expect_result(*this, dtype_of(getInput()), shape_of(getInput()));
}

LogicalResult DequantizeOp::verify() {
  const std::string problem = dequantize_problem(type_of(getCodes()), type_of(getScales()));
  return problem.empty() ? expect_result(*this, f32, dequantized_shape(type_of(getCodes())))
                         : reject(*this, "{}", problem);
}

LogicalResult DequantizeBlocksOp::verify() {
  const std::string problem =
      blocks_problem(type_of(getLevels()), type_of(getScales()),
                     getOffsets() ? std::optional(type_of(getOffsets())) : std::nullopt, getBits());
  return problem.empty() ? expect_result(*this, f32, shape_of(getLevels())) : reject(*this, "{}", problem);
}

LogicalResult BlockMatmulOp::verify() {
  const Extents rows = shape_of(getCodes()), result = shape_of(getResult());
  if (rows.empty() || result.empty() || is_empty(getCodes()) || is_empty(getResult()) ||
      (getHigh() && shape_of(getHigh()).size() != 2))
    return reject(*this, "expected rows and a matrix, none of them empty");
  const int64_t depth = rows.back(), channels = llvm::alignTo(result.back(), panel_width(f32));
  const int64_t extra = getHigh() ? 8 * shape_of(getHigh())[1] / depth : 0;
  const std::string problem =
      blocks_problem({u8, {channels, depth}}, type_of(getScales()),
                     getOffsets() ? std::optional(type_of(getOffsets())) : std::nullopt, 4 + extra);
  if (!problem.empty()) return reject(*this, "{}", problem);
  const auto by_row = [&](int64_t count) { return with_extent(rows, std::ssize(rows) - 1, count); };
  const int64_t runs = depth / run_length;
  return success(succeeded(expect(*this, "the codes", getCodes(), i8, rows)) &&
                 succeeded(expect(*this, "the steps", getSteps(), f32, by_row(runs))) &&
                 succeeded(expect(*this, "the sums", getSums(), f32,
                                  by_row(std::max(runs, shape_of(getScales())[1])))) &&
                 succeeded(expect(*this, "the low bits", getLow(), u8, {channels, depth / 2})) &&
                 (!getHigh() ||
                  succeeded(expect(*this, "the high bits", getHigh(), i8, {channels, depth * extra / 8}))) &&
                 succeeded(expect_result(*this, f32, by_row(result.back()))));
}

LogicalResult WinogradOp::verify() {
  if (failed(expect_tiled_image(*this, getSide(), getResult()))) return failure();
  const WinogradSizes s(*this);
  if (failed(expect(*this, "the filter", getFilter(), f32, {s.points(), s.inputs, s.outputs})) ||
      (getTaps() && failed(expect(*this, "the taps", getTaps(), f32, {9, s.inputs, s.outputs}))))
    return failure();
  return expect_result(*this, f32, shape_of(getResult()));
}

LogicalResult WinogradGradientOp::verify() {
  if (failed(expect_tiled_image(*this, getSide(), getFeatures()))) return failure();
  const WinogradSizes s(*this);
  if (failed(expect(*this, "the features", getFeatures(), f32, {s.batch, s.height, s.width, s.outputs})))
    return failure();
  return expect_result(*this, f32, {shape_of(getResult())[0], s.outputs, 9, s.inputs});
}

LogicalResult AttentionOp::verify() {
  return expect_attention(
      *this, [&](DType dtype, int64_t queries, int64_t, int64_t, int64_t width) -> std::vector<Expected> {
        return {{"the output", getOutput(), dtype, queries, width},
                {"the maximum", getMaximum(), dtype, queries, 1},
                {"the total", getLogTotal(), dtype, queries, 1}};
      });
}

LogicalResult AttentionGradientOp::verify() {
  return expect_attention(
      *this,
      [&](DType dtype, int64_t queries, int64_t keys, int64_t depth, int64_t width) -> std::vector<Expected> {
        return {{"the cotangent", getCotangent(), dtype_of(getQuery()), queries, width},
                {"the agreement", getAgreement(), dtype, queries, 1},
                {"the maximum", getMaximum(), dtype, queries, 1},
                {"the total", getLogTotal(), dtype, queries, 1},
                {"the first result", getOfQuery(), dtype, queries, depth},
                {"the second result", getOfKey(), dtype, keys, depth},
                {"the third result", getOfValue(), dtype, keys, width},
                {"the last result", getOfBias(), dtype, queries, keys}};
      });
}

LogicalResult TreeEnsembleOp::verify() {
  for (const mlir::Value matrix : {getFeatures(), getVotes()})
    if (shape_of(matrix).size() != 2 || is_narrow_float(dtype_of(matrix)) || shape_of(matrix)[1] == 0)
      return reject(*this, "expected a matrix of f32 or f64 with columns, found {}", text(matrix));
  const Extents trees = shape_of(getTrees());
  const int64_t nodes = shape_of(getVotes())[0];
  if (trees.size() != 3)
    return reject(*this, "expected the trees to have 3 axes, found {}", text(getTrees()));
  if (nodes == 0 || nodes > INT32_MAX) return reject(*this, "{} is not a valid number of nodes", nodes);
  if (getDepth() < 0 || getDepth() > nodes) return reject(*this, "{} is not a valid depth", getDepth());
  if (failed(expect(*this, "the trees", getTrees(), i32, {trees[0], trees[1], 3})) ||
      failed(expect(*this, "the nodes", getNodes(), i32, {nodes, 2})) ||
      failed(expect(*this, "the thresholds", getThresholds(), dtype_of(getFeatures()), nodes)) ||
      failed(expect(*this, "the branches", getBranches(), i32, size_of(getBranches()))))
    return failure();
  return expect_result(*this, dtype_of(getVotes()),
                       {shape_of(getFeatures())[0], trees[0], shape_of(getVotes())[1]});
}

LogicalResult AllReduceOp::verify() {
  if (getInputs().empty()) return reject(*this, "expected an operand");
  for (mlir::Value input : getInputs())
    if (failed(expect(*this, "an operand", input, dtype_of(getInputs()[0]), shape_of(input))))
      return failure();
  return expect_types(*this, "the results", getResultTypes(), getOperandTypes());
}

LogicalResult AllGatherOp::verify() {
  const Extents stacked = shape_of(getResult());
  if (stacked.empty() || stacked[0] < 1) return reject(*this, "the result needs an axis for the ranks");
  return expect(*this, "the operand", getInput(), dtype_of(getResult()), stacked.drop_front());
}

LogicalResult BroadcastFromOp::verify() {
  if (getRoot() < 0 || getRoot() > INT32_MAX) return reject(*this, "{} is not a rank", getRoot());
  return expect_result(*this, dtype_of(getInput()), shape_of(getInput()));
}

LogicalResult MembershipOp::verify() { return expect_result(*this, i64, Shape{2}); }

LogicalResult ScanOp::verifyRegions() {
  if (getLength() < 0 || getLength() > max_elements)
    return reject(*this, "{} is not a valid length", getLength());
  if (getCarries() < 0 || getCarries() > std::min(getNumOperands(), getNumResults()))
    return reject(*this, "it has too few inputs or results for {} carries", getCarries());
  llvm::SmallVector<mlir::Type> arguments, results;
  if (failed(append_slices(*this, getInputs(), arguments)) ||
      failed(append_slices(*this, getResults(), results)) ||
      failed(expect_types(*this, "the final carries", llvm::ArrayRef(results).take_front(getCarries()),
                          llvm::ArrayRef(arguments).take_front(getCarries()))))
    return failure();
  return expect_body(*this, getBody(), arguments, results);
}

LogicalResult WhileOp::verifyRegions() {
  if (getInputs().empty()) return reject(*this, "expected a condition");
  if (failed(expect(*this, "the condition", getInputs()[0], boolean, {})) ||
      failed(expect_types(*this, "the results", getResultTypes(), getOperandTypes())))
    return failure();
  return expect_body(*this, getBody(), getOperandTypes(), getResultTypes());
}

LogicalResult CondOp::verifyRegions() {
  return success(succeeded(expect(*this, "the condition", getCondition(), boolean, {})) &&
                 succeeded(expect_body(*this, getIfTrue(), {}, getResultTypes())) &&
                 succeeded(expect_body(*this, getIfFalse(), {}, getResultTypes())));
}

LogicalResult CustomKernelOp::verify() {
  if (!is_kernel_name(getKernel())) return reject(*this, "its name must be of letters, digits and '_'");
  if (getResults().empty()) return reject(*this, "it has no result");
  size_t axes = 0;
  for (const mlir::ValueRange values : {getInputs(), getDefinitions()})
    for (const mlir::Value value : values) axes += shape_of(value).size();
  if (getExtents().size() != axes)
    return reject(*this, "expected {} extents, found {}", axes, getExtents().size());
  for (const mlir::Value extent : getExtents())
    if (failed(expect(*this, "an extent", extent, i64, {}))) return failure();
  for (const mlir::NamedAttribute entry : getImplementations()) {
    const auto fields = llvm::dyn_cast<mlir::DictionaryAttr>(entry.getValue());
    const std::string fault = fields ? Implementation::of(fields).fault() : "expected a dictionary";
    if (!fault.empty()) return reject(*this, "for {}, {}", entry.getName().str(), fault);
  }
  return expect_types(*this, "the results", getResultTypes(), getDefinitions().getTypes());
}

LogicalResult LibraryOp::verifyRegions() { return expect_body(*this, getBody(), {}, getResultTypes()); }

LogicalResult GradOp::verify() {
  for (const int64_t position : getOfVariables().value_or(Extents()))
    if (position < 0 || position >= static_cast<int64_t>(getInputs().size()))
      return reject(*this, "it has no input {}", position);
  if (failed(expect_types(*this, "the cotangent", getCotangent().getType(), getOutput().getType())))
    return failure();
  return expect_types(*this, "the results", getResultTypes(), getInputs().getTypes());
}

LogicalResult CustomGradientOp::verifyRegions() {
  const mlir::Type type = getOutput().getType();
  if (failed(expect_types(*this, "the result", getResultTypes(), type))) return failure();
  return expect_body(*this, getBody(), {type, type}, getInputs().getTypes());
}

LogicalResult CheckpointOp::verifyRegions() { return expect_body(*this, getBody(), {}, getResultTypes()); }

LogicalResult BarrierOp::verify() {
  return expect_types(*this, "the results", getResultTypes(), getOperandTypes());
}

LogicalResult KernelOp::verifyRegions() {
  return expect_body(*this, getBody(), getOperandTypes(), getResultTypes());
}

}  // namespace weft::ir
