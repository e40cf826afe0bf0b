// A product of polynomials follows from its values at some points and its leading coefficient. Transposed,
// that is a correlation.

#include "weft/ir/winograd.h"

#include <cmath>

namespace weft::ir {
namespace {

using Row = std::vector<double>;
using Matrix = ToomCook::Matrix;

/// `size` coefficients of the product of `x - point` over the points but one, lowest first.
Row polynomial(const Row& points, size_t left_out, size_t size) {
  Row coefficients(size);
  coefficients[0] = 1;
  for (size_t i = 0; i < points.size(); ++i) {
    if (i == left_out) continue;
    for (size_t power = size; power-- > 0;)
      coefficients[power] = (power > 0 ? coefficients[power - 1] : 0) - points[i] * coefficients[power];
  }
  return coefficients;
}

/// Turns `size` coefficients into the values at the points, then the leading one.
Matrix evaluation(const Row& points, size_t size) {
  Matrix matrix(points.size() + 1, Row(size));
  for (size_t i = 0; i < points.size(); ++i)
    for (size_t power = 0; power < size; ++power) matrix[i][power] = std::pow(points[i], power);
  matrix.back().back() = 1;
  return matrix;
}

/// `matrix` times `x` along `axis`.
Expr transformed(const Matrix& matrix, Expr x, int64_t axis) {
  llvm::SmallVector<Expr> sums;
  for (const Row& row : matrix) {
    Expr sum;
    for (auto [i, factor] : llvm::enumerate(row)) {
      if (factor == 0) continue;
      const Expr term = slice(x, axis, i, 1) * factor;
      sum = sum ? sum + term : term;
    }
    sums.push_back(sum);
  }
  return concat(sums, axis);
}

Expr both_ways(const Matrix& matrix, Expr x, int64_t first, int64_t second) {
  return transformed(matrix, transformed(matrix, x, first), second);
}

/// `matrix` along both axes of each tile of `image`, as [points, tiles, channels].
Expr points_of(const Matrix& matrix, Expr image, const WinogradSizes& s) {
  const int64_t size = std::ssize(matrix[0]);
  image = reframe(image, 1, 0, (s.tiles_down() - 1) * s.side + size);
  image = reframe(image, 2, 0, (s.tiles_across() - 1) * s.side + size);
  const Expr squares =
      window(window(image, 2, s.tiles_across(), size, s.side, 1), 1, s.tiles_down(), size, s.side, 1);
  return reshape(transpose(both_ways(matrix, squares, 2, 4), {2, 4, 0, 1, 3, 5}),
                 {s.points(), s.tiles(), image.shape()[3]});
}

}  // namespace

ToomCook::ToomCook(int64_t side) {
  // A point and its reciprocal round less than the usual 2 and -2.
  const Row points = side == 2 ? Row{0, 1, -1} : Row{0, 1, -1, 2, -0.5};
  for (size_t i = 0; i <= points.size(); ++i) input.push_back(polynomial(points, i, points.size() + 1));
  filter = evaluation(points, 3);
  for (size_t i = 0; i < points.size(); ++i)
    for (const double other : points)
      for (double& tap : filter[i]) tap /= other == points[i] ? 1 : points[i] - other;
  output = transposed(evaluation(points, side));
}

Matrix transposed(const Matrix& matrix) {
  Matrix columns(matrix[0].size());
  for (const Row& row : matrix)
    for (auto [column, element] : llvm::zip(columns, row)) column.push_back(element);
  return columns;
}

int64_t gradient_slice(int64_t channels) {
  // Each slice transforms its tiles anew, so wider ones do that less often. At 64, the sums fill the cache.
  int64_t size = 64;
  while (size > channel_line && channels % size != 0) size -= channel_line;
  return size;
}

WinogradSizes::WinogradSizes(mlir::Operation* op)
    : side(op->getAttrOfType<mlir::IntegerAttr>("side").getInt()), inputs(shape_of(op->getOperand(0))[3]) {
  const Extents features =
      shape_of(llvm::isa<WinogradOp>(op) ? mlir::Value(op->getResult(0)) : op->getOperand(1));
  std::tie(batch, height, width, outputs) = std::tuple(features[0], features[1], features[2], features[3]);
}

Expr define_winograd(WinogradGradientOp op, Builder& b) {
  const WinogradSizes s(op);
  if (size_of(op) == 0 || s.tiles() == 0) return b.zeros_like(op);
  const ToomCook matrices(s.side);
  const int64_t parts = shape_of(op)[0], each = llvm::divideCeil(s.tiles(), parts);
  const auto in_parts = [&](const Matrix& matrix, mlir::Value image) {
    return reshape(pad(points_of(matrix, b(image), s), 1, 0, parts * each - s.tiles()),
                   {s.points(), parts, each, shape_of(image)[3]});
  };
  const Expr pixels = in_parts(matrices.input, op.getImage());
  const Expr sums =
      reshape(matmul(transpose(in_parts(transposed(matrices.output), op.getFeatures())), pixels),
              {s.span(), s.span(), parts, s.outputs, s.inputs});
  return reshape(transpose(both_ways(transposed(matrices.filter), sums, 0, 1), {2, 3, 0, 1, 4}),
                 shape_of(op));
}

Expr define_winograd(WinogradOp op, Builder& b) {
  const WinogradSizes s(op);
  if (size_of(op) == 0) return b.zeros_like(op);
  const ToomCook matrices(s.side);
  const Expr pixels = points_of(matrices.input, b(op.getImage()), s);
  const Expr sums = reshape(matmul(pixels, b(op.getFilter())),
                            {s.span(), s.span(), s.batch, s.tiles_down(), s.tiles_across(), s.outputs});
  const Expr all = reshape(transpose(both_ways(matrices.output, sums, 0, 1), {2, 3, 0, 4, 1, 5}),
                           {s.batch, s.tiles_down() * s.side, s.tiles_across() * s.side, s.outputs});
  return slice(slice(all, 1, 0, s.height), 2, 0, s.width);
}

}  // namespace weft::ir
