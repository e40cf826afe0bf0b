// The brackets of a `Value`. Positions and slices are applied first, and then all index arrays together.

#include <numeric>

#include "formulas/formula.h"

namespace weft {
namespace {

/// Integers for one axis, or a mask for as many as it has.
struct IndexArray {
  int64_t axis;
  Value value;
};

template <class T>
const T* basic(const ValueSubscript& subscript) {
  return subscript.basic() != nullptr ? subscript.basic()->as<T>() : nullptr;
}

int64_t axes_taken(const TensorType& array) { return array.dtype == boolean ? std::ssize(array.shape) : 1; }

/// `x` with `count` axes from position `from` on moved to position `to`.
Value with_axes_moved(const Value& x, int64_t from, int64_t count, int64_t to) {
  std::vector<int64_t> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  if (to < from)
    std::rotate(axes.begin() + to, axes.begin() + from, axes.begin() + from + count);
  else
    std::rotate(axes.begin() + from, axes.begin() + from + count, axes.begin() + to + count);
  return permute(x, axes);
}

/// As i64s, with the negative ones counted from the end.
Value from_the_start(const Value& x, const IndexArray& array) {
  Value indices = cast(array.value, i64);
  if (is_unsigned(array.value.dtype()) || detail::is_ragged(x, array.axis)) return indices;
  return where(indices < 0, indices + length(x, array.axis), indices);
}

/// The arrays, with each mask replaced by the coordinates of its true elements.
std::vector<IndexArray> without_masks(const Scope& scope, const Value& x,
                                      const std::vector<IndexArray>& arrays) {
  std::vector<IndexArray> integers;
  for (const auto& [axis, value] : arrays) {
    if (value.dtype() != boolean) {
      integers.push_back({axis, value});
      continue;
    }
    if (value.rank() == 0) scope.fail("a mask without axes cannot stand beside other index arrays");
    const Value coordinates = nonzero(value);
    for (int64_t each = 0; each < value.rank(); ++each) {
      const std::string misfit = fmt::format("the mask {} does not fit the axes of {} from {} on",
                                             to_string(value.type()), to_string(x.type()), axis);
      if (is_bounded(value, each) || is_bounded(x, axis + each))
        check(length(value, each) == length(x, axis + each), scope.label(misfit));
      else if (value.shape(each) != x.shape(axis + each))
        scope.fail(misfit);
      integers.push_back({axis + each, select(coordinates, 1, each)});
    }
  }
  return integers;
}

/// The arrays broadcast together. Their axes stand where those that they index stood, or first if those are
/// not neighbours.
Value picked(const Scope& scope, const Value& x, std::vector<IndexArray> arrays) {
  const int64_t first = arrays.front().axis;
  if (const Value& only = arrays.front().value; arrays.size() == 1) {
    if (only.dtype() != boolean) return index_select(x, first, from_the_start(x, arrays.front()));
    return with_axes_moved(masked_select(with_axes_moved(x, first, only.rank(), 0), only), 0, 1, first);
  }
  arrays = without_masks(scope, x, arrays);
  const int64_t count = std::ssize(arrays), place = arrays.back().axis - first + 1 == count ? first : 0;
  Value gathered = x, position = scalar(0);
  for (int64_t next = place; const IndexArray& array : arrays) {
    const Value indices = from_the_start(x, array), extent = length(x, array.axis);
    check(indices >= 0 && indices < extent,
          scope.label(fmt::format("an index is outside axis {} of {}", array.axis, to_string(x.type()))));
    position = position * extent + indices;
    gathered = with_axes_moved(gathered, array.axis, 1, next++);
  }
  return index_select(flatten(gathered, place, place + count - 1), place, position);
}

}  // namespace

const Value Value::operator[](const ValueSubscript& subscript) const { return (*this)[{subscript}]; }

const Value Value::operator[](std::initializer_list<ValueSubscript> subscripts) const {
  if (subscripts.size() == 0) return *this;
  const Scope scope("[]", subscripts.begin()->location());
  int64_t named = 0, ellipses = 0;
  for (const ValueSubscript& each : subscripts) {
    if (const Operand* array = each.array()) {
      if (is_float(array->type().dtype))
        scope.fail(fmt::format("expected integers or bools, found {}", to_string(array->type())));
      named += axes_taken(array->type());
    }
    named += basic<int64_t>(each) != nullptr || basic<Slice>(each) != nullptr;
    ellipses += basic<Ellipsis>(each) != nullptr;
  }
  if (named > rank())
    scope.fail(fmt::format("there are subscripts for {} axes of {}", named, to_string(type())));
  if (ellipses > 1) scope.fail("there is more than one ellipsis");

  Value part = *this;
  std::vector<IndexArray> arrays;
  for (int64_t axis = 0; const ValueSubscript& each : subscripts) {
    if (const Operand* array = each.array()) {
      arrays.push_back({axis, array->value()});
      axis += axes_taken(array->type());
    } else if (const auto* position = basic<int64_t>(each)) {
      const int64_t extent = part.shape(axis), own = rank() - (part.rank() - axis);
      if (*position < -extent || *position >= extent)
        scope.fail(fmt::format("axis {} of {} has no position {}", own, to_string(type()), *position));
      part = select(part, axis, *position);
    } else if (const auto* range = basic<Slice>(each)) {
      if (range->start || range->stop || range->step != 1)
        part = slice(part, axis, range->start, range->stop, range->step);
      ++axis;
    } else if (basic<NewAxis>(each) != nullptr) {
      part = unsqueeze(part, axis++);
    } else {
      axis += rank() - named;
    }
  }
  // Like any op's, the result is a node of its own.
  return arrays.empty() ? reshape(part, part.shape()) : picked(scope, part, std::move(arrays));
}

}  // namespace weft
