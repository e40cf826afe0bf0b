// A user's kernel knows nothing of padding. Its tensors are dense at the lengths of the run, so where an
// inner axis is bounded, they are gathered before it and after it.

#include "weft/ir/custom_kernel.h"
#include "weft/ir/diagnostics.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

/// The shape of a tensor's type, and its lengths in a run.
class Frame {
 public:
  Frame(Builder& b, Extents shape, mlir::ValueRange extents) : b_(b), shape_(shape) {
    for (auto [bound, extent] : llvm::zip_equal(shape, extents)) {
      const Expr most = b.constant(i64, {}, bound);
      const std::optional<Scalar> fixed = splat_of(extent);
      is_bounded.push_back(!fixed || fixed->as<int64_t>() != bound);
      lengths.push_back(is_bounded.back() ? apply<MinOp>(apply<MaxOp>(b(extent), most.like(0)), most) : most);
    }
  }

  Expr packed(Expr x) const { return moved(x, /*packs=*/true); }
  Expr padded(Expr x) const { return moved(x, /*packs=*/false); }

  std::vector<Expr> lengths;
  std::vector<bool> is_bounded;

 private:
  /// Each position is taken apart by the one shape's extents, and put together by the other's.
  Expr moved(Expr x, bool packs) const {
    if (shape_.size() < 2 || !llvm::is_contained(llvm::drop_begin(is_bounded), true)) return x;
    const Shape flat{size_of(x)};
    Expr rest = b_.iota(flat, 0), source = rest.like(0), stride = rest.like(1);
    for (size_t axis = shape_.size(); axis-- > 0;) {
      const Expr length = broadcast(lengths[axis], flat), bound = rest.like(shape_[axis]);
      source = source + apply<RemOp>(rest, packs ? length : bound) * stride;
      rest = rest / (packs ? length : bound);
      stride = stride * (packs ? bound : length);
    }
    return reshape(gather(reshape(x, flat), source, 0), shape_);
  }

  Builder& b_;
  Extents shape_;
};

void call(CustomKernelOp op, mlir::DictionaryAttr implementation) {
  Builder b(op);
  std::vector<Frame> frames;
  std::vector<Expr> extents;
  Shape bounded;
  for (const mlir::ValueRange values : {op.getInputs(), op.getDefinitions()}) {
    for (const mlir::Value value : values) {
      const Extents shape = shape_of(value);
      const Frame& frame = frames.emplace_back(b, shape, op.getExtents().slice(extents.size(), shape.size()));
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (frame.is_bounded[axis]) bounded.push_back(std::ssize(extents));
        extents.push_back(reshape(frame.lengths[axis], {1}));
      }
    }
  }
  Values operands;
  for (auto [input, frame] : llvm::zip(op.getInputs(), frames)) operands.push_back(frame.packed(b(input)));
  operands.push_back(materialize(extents.empty() ? b.constant(i64, {1}, 0) : concat(extents, 0)));
  auto called = b.add<CustomCallOp>(
      op.getResultTypes(), operands,
      {b.integers("bounded", bounded), {"kernel", op.getKernelAttr()}, {"implementation", implementation}});
  Values results;
  for (auto [result, frame] : llvm::zip(called.getResults(), llvm::drop_begin(frames, op.getInputs().size())))
    results.push_back(frame.padded(b(result)));
  replace(op, results);
}

}  // namespace

void choose_custom_kernels(Module& module, std::string_view device, bool trusts_files) {
  bool has_any = false;
  module.op().walk([&](CustomKernelOp op) {
    has_any = true;
    const auto implementation = op.getImplementations().getAs<mlir::DictionaryAttr>(device);
    if (!implementation || llvm::any_of(op->getOperands(), is_empty)) return replace(op, op.getDefinitions());
    if (device != "cpu" && op->hasAttr(loaded_marker) && !trusts_files)
      fail_at(
          op.getLoc(),
          "the graph's file holds source code for the kernel '{}'. If you trust it as you would a program, "
          "set CompileOptions::trust_kernels, or pass --trust-kernels",
          op.getKernel().str());
    call(op, implementation);
  });
  if (has_any) remove_dead_code(module);
}

}  // namespace weft::passes
