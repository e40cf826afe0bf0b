// Which convolutions go to cuDNN or MIOpen, and with what. The library's file in runtime/gpu/ has the other
// half.

#include "lower/libraries/dnn.h"

#include "lower/libraries/decoded.h"
#include "lower/libraries/epilogue_work.h"
#include "weft/ir/convolution.h"
#include "weft/ir/index_map.h"
#include "weft/ir/library_call.h"
#include "weft/ir/narrow.h"

namespace weft::passes {

using namespace ir;

namespace {

using Choice = DnnCalls::Choice;
using Taken = llvm::DenseSet<mlir::Operation*>;

/// Otherwise it is MIOpen, which has no epilogues and no f64.
bool is_cudnn(const Target& target) { return target.level == "cuda"; }

/// The libraries pad both ends alike, and count in 32 bits.
bool suits_library(const Convolution& c) {
  for (const Shape* shape : {&c.image, &c.filter, &c.features})
    if (element_count(*shape) > INT32_MAX) return false;
  for (int64_t i = 0; i < c.rank(); ++i) {
    const int64_t padded = c.image[i + 2] + 2 * c.padding[i],
                  span = (c.filter[i + 2] - 1) * c.dilations[i] + 1;
    if (std::max({padded, c.strides[i], c.dilations[i]}) > INT32_MAX || span > padded ||
        c.features[i + 2] != (padded - span) / c.strides[i] + 1)
      return false;
  }
  return true;
}

bool is_per_channel(mlir::Value term) {
  return term.getDefiningOp<BroadcastOp>() &&
         llvm::none_of(llvm::seq<int64_t>(shape_of(term).size()),
                       [&](int64_t axis) { return axis != 1 && varies_along(term, axis); });
}

/// Adds the next op to a call, if it is a bias, a residual or a ReLU, in this order, or a cast between them.
bool extend(Choice& choice, mlir::Operation* next, const Target& target) {
  const mlir::Value x = choice.ops.back()->getResult(0);
  const DType sums = dtype_of(choice.op->getResult(0));
  if (llvm::isa<CastOp>(next)) return llvm::is_contained({choice.dtype, sums}, dtype_of(next->getResult(0)));
  // cuDNN has no fused engine for groups, or in f64.
  if (!is_cudnn(target) || !llvm::isa<ConvolutionOp>(choice.op) || Convolution::of(choice.op).groups > 1 ||
      sums != f32 || choice.has_relu || !llvm::isa<AddOp, MaxOp>(next))
    return false;
  mlir::OpOperand& other = next->getOpOperand(next->getOperand(0) == x ? 1 : 0);
  if (llvm::isa<MaxOp>(next)) return choice.has_relu = splat_of(other.get()).value_or(1).bits(f32) == 0;
  if (choice.residual != nullptr) return false;
  if (is_per_channel(other.get())) return std::exchange(choice.bias, &other) == nullptr;
  choice.residual = &other;
  return !llvm::isa_and_nonnull<BroadcastOp, ConstantOp>(other.get().getDefiningOp()) &&
         (dtype_of(other.get()) == choice.dtype || narrow_type_of(other.get()) == choice.dtype);
}

/// The call with the longest epilogue that ends in `dtype`, since a library takes one type for all its
/// tensors.
std::optional<Choice> longest_call(mlir::Operation* op, DType dtype, const Target& target,
                                   const Taken& taken) {
  if (dtype == f64 && !is_cudnn(target)) return std::nullopt;
  std::optional<Choice> longest;
  for (Choice choice{op, dtype, {op}};;) {
    const mlir::Value result = choice.ops.back()->getResult(0);
    if (dtype_of(result) == dtype) longest = choice;
    mlir::Operation* next = only_user(result);
    if (next == nullptr || taken.contains(next) || !extend(choice, next, target)) return longest;
    choice.ops.push_back(next);
  }
}

std::optional<Choice> choose(mlir::Operation* op, const Target& target, const Invariants& invariants,
                             const Taken& taken) {
  const std::optional<DType> half = half_type_of(op);
  const auto is_half_type = [&](mlir::Value factor) { return dtype_of(factor) == half; };
  std::optional<Choice> choice;
  if (half && llvm::all_of(op->getOperands(), is_half_type)) choice = longest_call(op, *half, target, taken);

  // A generated kernel on tensor cores gives the wide result that cuDNN would need wide operands for, and may
  // save a second kernel. It is also faster where a pixel has less than 16 bytes, as in a photograph. Groups
  // are too narrow for its tiles.
  if (half && target.has_tensor_cores && Convolution::of(op).groups == 1 &&
      (!choice ||
       (target.fuses_epilogues && llvm::isa<ConvolutionOp>(op) &&
        (has_epilogue_work(op, choice->ops.back()->getResult(0)) || shape_of(op->getOperand(0))[1] < 8))))
    return std::nullopt;
  if (!choice) choice = longest_call(op, dtype_of(op->getResult(0)), target, taken);
  const auto is_decoded = [&](mlir::Value factor) {
    return choice && is_decoded_weight(factor, choice->dtype, invariants);
  };
  return llvm::any_of(op->getOperands(), is_decoded) ? std::nullopt : choice;
}

/// Whether on an H100 the generated kernels are faster in f32 than the engines that cuDNN has without tensor
/// cores. The filter's gradient for one channel takes those ten times as long.
bool beats_direct_engines(mlir::Operation* op) {
  const Convolution c = Convolution::of(op);
  if (c.groups > 1) return false;
  if (llvm::isa<FilterGradientOp>(op)) return c.filter[1] < 64;
  return llvm::isa<ConvolutionOp>(op) || element_count(c.strides) == 1;
}

/// The libraries have at least two spatial axes.
Shape with_two_axes(Shape numbers, int64_t first_spatial, int64_t filler) {
  if (std::ssize(numbers) == first_spatial + 1) numbers.insert(numbers.begin() + first_spatial, filler);
  return numbers;
}

/// Of a tensor whose channels come last in memory.
LibraryCall::View view_of(mlir::Value tensor) {
  LibraryCall::View view{with_two_axes(shape_of(tensor).vec(), 2, 1)};
  Shape in_memory = view.shape;
  std::rotate(in_memory.begin() + 1, in_memory.begin() + 2, in_memory.end());
  view.strides = LibraryCall::View::dense(in_memory).strides;
  std::rotate(view.strides.begin() + 1, view.strides.end() - 1, view.strides.end());
  return view;
}

LibraryCall describe(mlir::Operation* op, const Target& target) {
  const Convolution c = Convolution::of(op);
  const int64_t terms = element_count(c.filter) / c.filter[0];
  const std::string library = is_cudnn(target) ? "cudnn" : "miopen";
  return {.function = library + (llvm::isa<ConvolutionOp>(op)      ? "_convolution"
                                 : llvm::isa<FilterGradientOp>(op) ? "_filter_gradient"
                                                                   : "_image_gradient"),
          .result = view_of(op->getResult(0)),
          .attributes = {{"dilations", with_two_axes(c.dilations, 0, 1)},
                         {"groups", {c.groups}},
                         {"padding", with_two_axes(c.padding, 0, 0)},
                         {"strides", with_two_axes(c.strides, 0, 1)}},
          .flops = 2.0 * element_count(c.features) * terms};
}

Expr channels_of(Expr term) {
  for (int64_t axis = 0; axis < term.rank(); ++axis)
    if (axis != 1) term = slice(term, axis, 0, 1);
  return reshape(term, size_of(term));
}

}  // namespace

DnnCalls::DnnCalls(Module& module, const Target& target) : target_(target) {
  if (!target.has_dnn) return;
  for (Function entry : module.entries()) {
    const Invariants invariants(entry);
    entry.walk([&](mlir::Operation* op) {
      if (!has<trait::Convolves>(op) || !suits_library(Convolution::of(op))) return;
      const std::optional<Choice> choice = choose(op, target, invariants, taken_);
      if (!choice) return;
      taken_.insert_range(choice->ops);
      by_last_op_.try_emplace(choice->ops.back(), *choice);
    });
  }
}

bool DnnCalls::take(mlir::Operation* op, Layouts& layouts,
                    llvm::function_ref<void(mlir::Operation*, Layouts&)> lower) {
  const auto found = by_last_op_.find(op);
  if (found == by_last_op_.end()) return taken_.contains(op);
  const Choice& choice = found->second;
  Builder b(op);
  b.setLoc(choice.op->getLoc());

  LibraryCall call = describe(choice.op, target_);
  const auto add_input = [&](mlir::Value tensor) {
    Expr x = layouts.arranged(b(tensor), channels_last);
    x = materialize(size_of(x.dtype()) > size_of(choice.dtype) ? narrowed(x, choice.dtype)
                                                               : cast(x, choice.dtype));
    call.inputs.emplace_back(x, view_of(tensor));
    return x;
  };
  const Expr first = add_input(choice.op->getOperand(0)), second = add_input(choice.op->getOperand(1));
  Expr bias, residual;
  if (choice.bias != nullptr) {
    bias = materialize(channels_of(b(choice.bias->get())));
    call.inputs.emplace_back(bias, LibraryCall::View::dense(bias.shape()));
    call.attributes.push_back({"bias"});
  }
  if (choice.residual != nullptr) {
    residual = add_input(choice.residual->get());
    call.attributes.push_back({"residual"});
  }
  if (choice.has_relu) call.attributes.push_back({"relu"});
  if (choice.dtype == f32 && target_.allows_tf32) call.attributes.push_back({"tf32"});
  if (choice.dtype == f32 && is_cudnn(target_) && !target_.allows_tf32 && beats_direct_engines(choice.op))
    call.attributes.push_back({"declined", {artifact::hopper}});

  const Shape order = channels_last.order(first.rank());
  const auto shape =
      llvm::map_to_vector(order, [&](int64_t axis) { return shape_of(op->getResult(0))[axis]; });
  Layouts inside;
  mlir::Operation* copy = nullptr;
  const Expr result = call.build(b, choice.dtype, shape, [&] {
    const Expr left = inside.seen(first, channels_last), right = transpose(second, inverse_of(order));
    copy = b.clone(*choice.op);
    copy->setOperands({left, right});
    Expr y = transpose(b(copy->getResult(0)), order);
    b.setLoc(op->getLoc());
    if (bias) y = y + broadcast(widen(bias), shape);
    if (residual) y = y + widen(residual);
    return cast(choice.has_relu ? apply<MaxOp>(y, y.like(0)) : y, choice.dtype);
  });
  lower(copy, inside);

  // The optimiser that follows a filter's gradient works in the filter's own layout.
  op->getResult(0).replaceAllUsesWith(llvm::isa<FilterGradientOp>(choice.op)
                                          ? transpose(result, inverse_of(order))
                                          : layouts.seen(result, channels_last));
  for (mlir::Operation* each : llvm::reverse(choice.ops)) each->erase();
  return true;
}

}  // namespace weft::passes
