#include <algorithm>
#include <numeric>

#include "formulas/formula.h"

namespace weft {
namespace {

/// What `pad` puts on one side of an axis.
Value margin(const Scope& scope, const Value& x, int64_t axis, int64_t width, bool is_before,
             const PadOptions& options) {
  Shape shape = x.shape();
  const int64_t extent = std::exchange(shape[axis], width);
  if (options.mode == PadMode::constant) return full(shape, options.value, x.dtype());
  const bool fits = options.mode == PadMode::reflect    ? width < extent
                    : options.mode == PadMode::circular ? width <= extent
                                                        : extent > 0;
  if (!fits)
    scope.fail(
        fmt::format("axis {} of {} is too short to give a margin of {}", axis, to_string(x.type()), width));
  if (is_bounded(x, axis))
    check(lengths(x, axis) >=
              (options.mode == PadMode::replicate ? 1 : width + (options.mode == PadMode::reflect)),
          scope.label(fmt::format("axis {} is too short to give a margin of {}", axis, width)));
  // So many positions from `start`, which is counted from the end if it is negative.
  const auto part = [&](int64_t start, int64_t count) {
    if (!is_bounded(x, axis))
      return slice(x, axis, start, start + count == 0 ? std::nullopt : std::optional(start + count));
    return detail::part_of(x, axis, [&](const detail::Size& length) {
      return detail::Part{start < 0 ? length + start : start, count};
    });
  };
  if (options.mode == PadMode::replicate) return expand(part(is_before ? 0 : -1, 1), shape);
  if (options.mode == PadMode::circular) return part(is_before ? -width : 0, width);
  return flip(part(is_before ? 1 : -width - 1, width), axis);
}

/// Each element's column less its row.
Value diagonals(const Scope& scope, const TensorType& type) {
  return arange(type.shape[scope.axis(type, -1)]) - unsqueeze(arange(type.shape[scope.axis(type, -2)]), 1);
}

}  // namespace

Value flatten(const Operand& x, int64_t first, int64_t last) {
  const Scope scope("flatten", x);
  TensorType type = x.type();
  if (type.shape.empty()) type.shape = {1};
  const auto begin = type.shape.begin() + scope.axis(type, first),
             end = type.shape.begin() + scope.axis(type, last) + 1;
  if (begin >= end) scope.fail(fmt::format("axis {} comes after axis {}", first, last));
  *begin = element_count({begin, end});
  type.shape.erase(begin + 1, end);
  return reshape(x, type.shape);
}

Value squeeze(const Operand& x, const Axes& axes) {
  const Scope scope("squeeze", x);
  Shape shape = x.type().shape;
  for (int64_t axis : axes.resolve(scope, x.type()))
    if (shape[axis] == 1) shape[axis] = -1;
  std::erase(shape, -1);
  return reshape(x, shape);
}

Value unsqueeze(const Operand& x, int64_t axis) {
  const Scope scope("unsqueeze", x);
  Shape shape = x.type().shape;
  const int64_t rank = std::ssize(shape) + 1;
  if (axis < -rank || axis >= rank)
    scope.fail(fmt::format("a new axis of {} cannot be at position {}", to_string(x.type()), axis));
  shape.insert(shape.begin() + (axis + rank) % rank, 1);
  return reshape(x, shape);
}

Value transpose(const Operand& x, int64_t first, int64_t second) {
  const Scope scope("transpose", x);
  std::vector<int64_t> axes = Axes().resolve(scope, x.type());
  std::swap(axes[scope.axis(x.type(), first)], axes[scope.axis(x.type(), second)]);
  return permute(x, axes);
}

Value select(const Operand& x, int64_t axis, int64_t index) {
  const Scope scope("select", x);
  const int64_t extent = x.type().shape[scope.axis(x.type(), axis)];
  if (index < -extent || index >= extent)
    scope.fail(fmt::format("axis {} of {} has no position {}", axis, to_string(x.type()), index));
  if (is_bounded(x, axis)) {
    check(lengths(x, axis) > (index < 0 ? -index - 1 : index),
          scope.label(fmt::format("axis {} has no position {} in this run", axis, index)));
    const auto one = [&](const detail::Size& length) {
      return detail::Part{index < 0 ? length + index : index, 1};
    };
    return squeeze(detail::part_of(x.value(), axis, one), axis);
  }
  const int64_t position = (index + extent) % extent;
  return squeeze(slice(x, axis, position, position + 1), axis);
}

std::vector<Value> split(const Operand& x, int64_t size, int64_t axis) {
  const Scope scope("split", x);
  if (size <= 0) scope.fail(fmt::format("the size of a piece is {}, but must be positive", size));
  const int64_t extent = x.type().shape[scope.axis(x.type(), axis)];
  std::vector<int64_t> sizes(extent / size, size);
  if (extent % size != 0 || extent == 0) sizes.push_back(extent % size);
  return split(x, sizes, axis);
}

std::vector<Value> split(const Operand& x, const std::vector<int64_t>& sizes, int64_t axis) {
  const Scope scope("split", x);
  const int64_t extent = x.type().shape[scope.axis(x.type(), axis)];
  if (std::ranges::any_of(sizes, [&](int64_t size) { return size < 0 || size > extent; }) ||
      std::accumulate(sizes.begin(), sizes.end(), int64_t{0}) != extent)
    scope.fail(fmt::format("the sizes {} do not add up to axis {} of {}", to_string(sizes), axis,
                           to_string(x.type())));
  std::vector<Value> pieces;
  for (int64_t start = 0; const int64_t size : sizes) {
    pieces.push_back(slice(x, axis, start, start + size));
    start += size;
  }
  return pieces;
}

Value flip(const Operand& x, const Axes& axes) {
  const Scope scope("flip", x);
  Value result = x.value();
  for (int64_t axis : axes.resolve(scope, x.type()))
    result = slice(result, axis, std::nullopt, std::nullopt, -1);
  return result;
}

Value stack(const Operands& parts, int64_t axis) {
  const Scope scope("stack", parts.location());
  std::vector<Value> layers;
  for (const Operand& part : parts) {
    if (part.type().shape != parts.front().type().shape && !is_bounded(part) && !is_bounded(parts.front()))
      scope.fail(
          fmt::format("cannot stack {} with {}", to_string(parts.front().type()), to_string(part.type())));
    layers.push_back(unsqueeze(part, axis));
  }
  return concat(layers, axis);
}

Value tile(const Operand& x, std::vector<int64_t> counts) {
  const Scope scope("tile", x);
  Shape shape = x.type().shape;
  if (shape.size() < counts.size()) shape.insert(shape.begin(), counts.size() - shape.size(), 1);
  Value result = reshape(x, shape);
  for (int64_t axis = std::ssize(shape) - std::ssize(counts); const int64_t count : counts) {
    if (count < 0) scope.fail(fmt::format("the counts {} must not be negative", to_string(counts)));
    Shape repeated = result.shape();
    repeated.insert(repeated.begin() + axis, count);
    result = flatten(expand(unsqueeze(result, axis), repeated), axis, axis + 1);
    ++axis;
  }
  return result;
}

Value pad(const Operand& x, const std::vector<int64_t>& widths, const PadOptions& options) {
  const Scope scope("pad", x);
  if (widths.size() % 2 != 0 || widths.size() > 2 * x.type().shape.size())
    scope.fail(fmt::format("expected two widths for each of the last axes of {}, found {}",
                           to_string(x.type()), to_string(widths)));
  Value result = x.value();
  for (size_t i = 0; i < widths.size(); i += 2) {
    const int64_t axis = result.rank() - 1 - i / 2, extent = result.shape()[axis], before = widths[i],
                  after = widths[i + 1];
    if (before < -extent || after < -extent - std::min<int64_t>(before, 0))
      scope.fail(fmt::format("the widths {} cut more than axis {} of {} has", to_string(widths), axis,
                             to_string(x.type())));
    if (is_bounded(result, axis) && options.mode == PadMode::constant) {
      const auto wider = [&](const detail::Size& length) {
        return detail::Part{-before, length + before + after};
      };
      result = detail::part_of(result, axis, wider, 1, options.value);
      continue;
    }
    std::vector<Value> parts{slice(result, axis, std::max<int64_t>(-before, 0), after < 0 ? after : extent)};
    if (before > 0) parts.insert(parts.begin(), margin(scope, result, axis, before, true, options));
    if (after > 0) parts.push_back(margin(scope, result, axis, after, false, options));
    result = concat(parts, axis);
  }
  return result;
}

Value tril(const Operand& x, int64_t diagonal) {
  const Scope scope("tril", x);
  return where(diagonals(scope, x.type()) <= diagonal, x, false);
}

Value triu(const Operand& x, int64_t diagonal) {
  const Scope scope("triu", x);
  return where(diagonals(scope, x.type()) >= diagonal, x, false);
}

}  // namespace weft
