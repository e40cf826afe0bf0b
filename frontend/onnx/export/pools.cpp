// Finds a pool in a reduction over windows: [batch, channels, outputs, taps, outputs, taps, ...].

#include <cmath>

#include "translator.h"

namespace weft::onnx::exporter {
namespace {

using namespace ir;

struct Pool {
  mlir::Value image;
  Shape counts, sizes, strides, dilations, before, after;

  /// Takes the windows along `axis` off the image, in either of the forms that `ir::window` gives them.
  bool peel_windows(int64_t axis) {
    const int64_t count = shape_of(image)[axis], size = shape_of(image)[axis + 1];
    counts.push_back(count);
    sizes.push_back(size);
    if (auto window = image.getDefiningOp<WindowOp>(); window && window.getAxis() == axis) {
      strides.push_back(window.getStride());
      dilations.push_back(window.getDilation());
      image = window.getInput();
      return true;
    }
    auto split = image.getDefiningOp<ReshapeOp>();
    auto taken = split ? split.getInput().getDefiningOp<SliceOp>() : nullptr;
    Shape merged = with_extent(shape_of(image), axis + 1, count * size);
    merged.erase(merged.begin() + axis);
    if (!taken || taken.getAxis() != axis || taken.getStart() != 0 || shape_of(taken) != Extents(merged))
      return false;
    strides.push_back(size * taken.getStep());
    dilations.push_back(size == 1 ? 1 : taken.getStep());
    image = taken.getInput();
    return true;
  }

  /// Takes off the image an op that changes nothing, or a padding with `filler`, which ONNX Runtime wants
  /// smaller than a window.
  bool peel_padding(const Translator& t, double filler) {
    if (mlir::Operation* op = image.getDefiningOp();
        has<trait::Movement>(op) && op->getOperand(0).getType() == image.getType() &&
        t.compact(op->getOperand(0)).name == t.compact(image).name) {
      image = op->getOperand(0);
      return true;
    }
    auto padded = image.getDefiningOp<ConcatOp>();
    if (!padded || padded.getAxis() < 2) return false;
    const int64_t axis = padded.getAxis(), i = axis - 2;
    const auto margin = [&](mlir::Value part) {
      return t.compact(part).is(filler) ? shape_of(part)[axis] : 0;
    };
    const int64_t front = margin(padded.getInputs().front()), back = margin(padded.getInputs().back());
    if (std::ssize(padded.getInputs()) != 1 + (front > 0) + (back > 0) ||
        std::max(before[i] + front, after[i] + back) >= sizes[i])
      return false;
    before[i] += front;
    after[i] += back;
    image = padded.getInputs()[front > 0 ? 1 : 0];
    return true;
  }
};

std::optional<Pool> find_pool(const Translator& t, ReduceOp op, double filler) {
  const int64_t rank = std::ssize(op.getAxes());
  if (rank < 1 || rank > 3 || std::ssize(shape_of(op)) != 2 + 2 * rank) return std::nullopt;
  Pool pool{.image = op.getInput(), .before = Shape(rank), .after = Shape(rank)};
  for (int64_t i = 0; i < rank; ++i)
    if (op.getAxes()[i] != 3 + 2 * i || !pool.peel_windows(2 + i)) return std::nullopt;
  while (pool.peel_padding(t, filler)) {
  }
  return pool;
}

}  // namespace

std::optional<Wire> as_pool(Translator& t, ReduceOp op) {
  const bool is_max = op.getKind() == Reduction::max && !t.options().exact_max_pools;
  if (dtype_of(op) != f32 || (!is_max && op.getKind() != Reduction::sum)) return std::nullopt;
  const std::optional<Pool> pool = find_pool(t, op, is_max ? -HUGE_VAL : 0);
  if (!pool) return std::nullopt;

  const Wire image = t.full(pool->image);
  Shape pooled = image.shape, pads = pool->before;
  llvm::append_range(pads, pool->after);
  for (size_t i = 0; i < pool->sizes.size(); ++i) {
    const int64_t span = (pool->sizes[i] - 1) * pool->dilations[i] + 1;
    pooled[i + 2] = (pooled[i + 2] + pool->before[i] + pool->after[i] - span) / pool->strides[i] + 1;
  }
  Attributes attributes{{"kernel_shape", pool->sizes}, {"strides", pool->strides}, {"pads", pads}};
  if (element_count(pool->dilations) > 1) attributes.push_back({"dilations", pool->dilations});
  if (!is_max) attributes.push_back({"count_include_pad", 1});
  Wire result = node(is_max ? "MaxPool" : "AveragePool", {image}, pooled, attributes);
  for (auto [i, count] : llvm::enumerate(pool->counts)) result = slice(result, i + 2, 0, count);
  return result;
}

}  // namespace weft::onnx::exporter
