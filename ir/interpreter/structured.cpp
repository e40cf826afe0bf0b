// Ops that move, make or combine elements, in terms of each element's coordinates.

#include <array>
#include <cmath>
#include <numeric>

#include "interpreter/reference.h"

namespace weft::ir::reference {
namespace {

using Point = llvm::SmallVector<int64_t, 6>;

int64_t position(const Tensor& tensor, Extents point) {
  int64_t result = 0;
  for (auto [coordinate, extent] : llvm::zip_equal(point, tensor.shape()))
    result = result * extent + coordinate;
  return result;
}

Scalar at(const Tensor& tensor, Extents point) { return tensor.get(position(tensor, point)); }

Point moved(Point point, int64_t axis, int64_t coordinate) {
  point[axis] = coordinate;
  return point;
}

/// Calls `body` with each point of `shape`, in row-major order.
void for_each_point(Extents shape, llvm::function_ref<void(const Point&)> body) {
  Point point(shape.size());
  for (int64_t left = element_count(shape); left > 0; --left) {
    body(point);
    for (int64_t axis = std::ssize(shape) - 1; axis >= 0 && ++point[axis] == shape[axis]; --axis)
      point[axis] = 0;
  }
}

Tensor tabulate(mlir::Value result, llvm::function_ref<Scalar(const Point&)> element) {
  Tensor tensor = Tensor::uninitialized(type_of(result));
  int64_t next = 0;
  for_each_point(tensor.shape(), [&](const Point& point) { tensor.set(next++, element(point)); });
  return tensor;
}

int64_t clamped(Scalar index, int64_t last) { return std::clamp<int64_t>(index.as<int64_t>(), 0, last); }

std::array<uint32_t, 4> philox(uint64_t key, uint64_t stream, uint64_t block) {
  std::array<uint32_t, 4> words{uint32_t(block), uint32_t(block >> 32), uint32_t(stream),
                                uint32_t(stream >> 32)};
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * words[0], second = uint64_t{0xCD9E8D57} * words[2];
    words = {uint32_t(second >> 32) ^ words[1] ^ (uint32_t(key) + round * 0x9E3779B9), uint32_t(second),
             uint32_t(first >> 32) ^ words[3] ^ (uint32_t(key >> 32) + round * 0xBB67AE85), uint32_t(first)};
  }
  return words;
}

Tensor run(ConstantOp op, const Tensors& /*in*/) { return Tensor::full(type_of(op), op.scalar()); }

Tensor run(IotaOp op, const Tensors& /*in*/) {
  int64_t next = 0;
  return tabulate(op, [&](const Point&) { return next++; });
}

Tensor run(RandomBitsOp op, const Tensors& in) {
  uint64_t next = 0;
  return tabulate(op, [&](const Point&) {
    const uint64_t i = next++;
    return philox(in[0].item<uint64_t>(), in[1].item<uint64_t>(), i / 4)[i % 4];
  });
}

Tensor run(StopGradientOp /*op*/, const Tensors& in) { return in[0]; }

Tensor run(ReshapeOp op, const Tensors& in) { return in[0].reshape(shape_of(op).vec()); }

Tensor run(BroadcastOp op, const Tensors& in) {
  return tabulate(op, [&](const Point& point) {
    Point source(Extents(point).take_back(in[0].rank()));
    for (auto [coordinate, extent] : llvm::zip(source, in[0].shape())) coordinate %= extent;
    return at(in[0], source);
  });
}

Tensor run(TransposeOp op, const Tensors& in) {
  return tabulate(op, [&](const Point& point) {
    Point source(point.size());
    for (auto [coordinate, axis] : llvm::zip(point, op.getPermutation())) source[axis] = coordinate;
    return at(in[0], source);
  });
}

Tensor run(SliceOp op, const Tensors& in) {
  const int64_t axis = op.getAxis();
  return tabulate(
      op, [&](const Point& p) { return at(in[0], moved(p, axis, op.getStart() + p[axis] * op.getStep())); });
}

Tensor run(ConcatOp op, const Tensors& in) {
  const int64_t axis = op.getAxis();
  return tabulate(op, [&](Point point) {
    const Tensor* part = in.data();
    for (; point[axis] >= part->shape()[axis]; ++part) point[axis] -= part->shape()[axis];
    return at(*part, point);
  });
}

Tensor run(WindowOp op, const Tensors& in) {
  const int64_t axis = op.getAxis();
  return tabulate(op, [&](Point point) {
    point[axis] = point[axis] * op.getStride() + point[axis + 1] * op.getDilation();
    point.erase(point.begin() + axis + 1);
    return at(in[0], point);
  });
}

Tensor run(GatherOp op, const Tensors& in) {
  const int64_t axis = op.getAxis(), last = in[0].shape()[axis] - 1;
  return tabulate(
      op, [&](const Point& point) { return at(in[0], moved(point, axis, clamped(at(in[1], point), last))); });
}

Tensor run(DynamicSliceOp op, const Tensors& in) {
  const int64_t axis = op.getAxis(), start = clamped(in[1].get(0), in[0].shape()[axis] - shape_of(op)[axis]);
  return tabulate(op, [&](const Point& point) { return at(in[0], moved(point, axis, start + point[axis])); });
}

Tensor run(ScatterOp op, const Tensors& in) {
  const Tensor result = in[0].to(compute_type(in[0].dtype()));
  const int64_t axis = op.getAxis(), last = result.shape()[axis] - 1;
  for_each_point(in[1].shape(), [&](const Point& point) {
    const int64_t target = position(result, moved(point, axis, clamped(at(in[1], point), last)));
    result.set(target, op.getAdd() ? combine(Reduction::sum, result.get(target), at(in[2], point))
                                   : at(in[2], point));
  });
  return result.to(in[0].dtype());
}

Tensor run(DynamicUpdateOp op, const Tensors& in) {
  Tensor result = in[0].clone();
  const int64_t axis = op.getAxis(),
                start = clamped(in[1].get(0), result.shape()[axis] - in[2].shape()[axis]);
  for_each_point(in[2].shape(), [&](const Point& point) {
    result.set(position(result, moved(point, axis, start + point[axis])), at(in[2], point));
  });
  return result;
}

Tensor run(ReduceOp op, const Tensors& in) {
  Shape window(in[0].rank(), 1);
  for (int64_t axis : op.getAxes()) window[axis] = in[0].shape()[axis];
  const Reduction kind = op.getKind();
  return tabulate(op, [&](const Point& point) {
    Scalar total = identity_of(kind, in[0].dtype());
    const int64_t start = position(in[0], point);
    if (kind == Reduction::sum &&
        in[0].dtype() == f64) {  // in order, a long sum would be worse than any kernel's
      auto wide = static_cast<long double>(total.as<double>());
      for_each_point(window, [&](const Point& offset) {
        wide += in[0].get(start + position(in[0], offset)).as<double>();
      });
      return Scalar(static_cast<double>(wide));
    }
    for_each_point(window, [&](const Point& offset) {
      total = combine(kind, total, in[0].get(start + position(in[0], offset)));
    });
    return total;
  });
}

template <class T>
Tensor multiply_matrices(MatmulOp op, const Tensors& in) {
  const std::vector<T> a = in[0].to_vector<T>(), b = in[1].to_vector<T>();
  const int64_t rows = shape_of(op).rbegin()[1], columns = shape_of(op).back(), depth = in[0].shape().back();
  int64_t next = 0;
  return tabulate(op, [&](const Point&) {
    const int64_t row = next / columns, column = next % columns, batch = row / rows;
    ++next;
    T total = 0;
    for (int64_t k = 0; k < depth; ++k)
      total += a[row * depth + k] * b[(batch * depth + k) * columns + column];
    return total;
  });
}

Tensor run(MatmulOp op, const Tensors& in) {
  return is_float(dtype_of(op)) ? multiply_matrices<double>(op, in) : multiply_matrices<uint64_t>(op, in);
}

Tensor run(RecurrenceOp op, const Tensors& in) {
  Tensor result = Tensor::uninitialized(type_of(op));
  if (result.size() == 0) return result;
  const int64_t axis = op.getAxis();
  for_each_point(with_extent(result.shape(), axis, 1), [&](Point point) {
    for (Scalar y; point[axis] < result.shape()[axis]; ++point[axis]) {
      const Scalar term = at(in[1], point);
      y = point[axis] == 0 ? term
                           : combine(Reduction::sum, combine(Reduction::prod, at(in[0], point), y), term);
      result.set(position(result, point), y);
    }
  });
  return result;
}

bool precedes(Scalar a, Scalar b) {
  if (a.kind() == i64) return a.as<int64_t>() < b.as<int64_t>();
  if (a.kind() != f64) return a.as<uint64_t>() < b.as<uint64_t>();
  return a.as<double>() < b.as<double>() || (!std::isnan(a.as<double>()) && std::isnan(b.as<double>()));
}

Tensor run(ArgsortOp op, const Tensors& in) {
  Tensor result = Tensor::uninitialized(type_of(op));
  const int64_t axis = op.getAxis();
  for_each_point(with_extent(result.shape(), axis, 1), [&](const Point& point) {
    std::vector<int64_t> order(result.shape()[axis]);
    std::iota(order.begin(), order.end(), 0);
    llvm::sort(order, [&](int64_t i, int64_t j) {
      const Scalar a = at(in[0], moved(point, axis, i)), b = at(in[0], moved(point, axis, j));
      if (!precedes(a, b) && !precedes(b, a)) return i < j;
      return op.getDescending() ? precedes(b, a) : precedes(a, b);
    });
    for (auto [place, index] : llvm::enumerate(order))
      result.set(position(result, moved(point, axis, place)), index);
  });
  return result;
}

}  // namespace

Tensor structured(mlir::Operation* op, const Tensors& operands) {
  std::optional<Tensor> result;
  visit(op, [&](auto typed) {
    if constexpr (requires { run(typed, operands); }) result = run(typed, operands);
  });
  if (!result) internal_error(fmt::format("{} must be expanded before it is interpreted", mnemonic(op)));
  return *result;
}

}  // namespace weft::ir::reference
