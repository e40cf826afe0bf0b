#include "ops/common.h"

namespace weft::onnx {
namespace {

// A larger table would be computed on the host and kept in memory.
constexpr int64_t max_table_size = int64_t{1} << 28;

}  // namespace

int64_t axis_in(int64_t rank, int64_t axis) {
  if (axis < -rank || axis >= rank) fail("there is no axis {} among {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Shape axes_in(int64_t rank, Shape axes) {
  for (int64_t& axis : axes) axis = axis_in(rank, axis);
  if (std::set(axes.begin(), axes.end()).size() < axes.size())
    fail("an axis stands twice in {}", weft::to_string(axes));
  return axes;
}

Shape count_up(int64_t first, int64_t end) {
  Shape numbers(std::max<int64_t>(end - first, 0));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

Shape part(const Shape& shape, int64_t first, int64_t end) {
  end = std::clamp<int64_t>(end, 0, std::ssize(shape));
  return {shape.begin() + std::clamp<int64_t>(first, 0, end), shape.begin() + end};
}

Shape operator+(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Value of_rank(const Value& x, int64_t rank, bool or_more) {
  if (or_more ? x.rank() < rank : x.rank() != rank)
    fail("expected {}{} axes, found {}", or_more ? "at least " : "", rank, weft::to_string(x.type()));
  return x;
}

Value along(const Value& vector, int64_t axis, int64_t rank) {
  return reshape(vector, Shape{vector.size()} + Shape(rank - 1 - axis_in(rank, axis), 1));
}

Value pad_axis(const Value& x, int64_t axis, int64_t before, int64_t after, const PadOptions& options) {
  if (before == 0 && after == 0) return x;
  if (std::max(before, after) > max_elements) fail("a padding of {} is too large", std::max(before, after));
  return pad(x, Shape(2 * (x.rank() - 1 - axis_in(x.rank(), axis)), 0) + Shape{before, after}, options);
}

Scalar extreme(DType dtype, bool is_most) {
  if (dtype == boolean) return is_most;
  return Scalar((is_most ? 1 : -1) * (dtype == f8e4m3fn ? 448 : infinity)).to(dtype);
}

std::optional<Shape> listed(const Node& node, const std::string& attribute, size_t input) {
  if (node.has(attribute)) return node.integers(attribute);
  return node.has_input(input) ? std::optional(node.constant(input).to_vector<int64_t>()) : std::nullopt;
}

Dims sizes_of(const Node& node, size_t input, const std::string& attribute) {
  if (!node.has(attribute) && std::holds_alternative<Value>(Invocation::of(node).input(input).content))
    return detail::sizes_in(node[input]);
  const Shape numbers =
      node.has(attribute) ? node.integers(attribute) : node.constant(input).to_vector<int64_t>();
  return {numbers.begin(), numbers.end()};
}

Operand size_along(const Value& x, int64_t axis) {
  if (!is_bounded(x, axis)) return x.shape(axis);
  return detail::value_of(detail::common_length(x, axis));
}

void expect_fixed(const Value& x, const Axes& axes, std::string_view what) {
  if (is_bounded(x, axes))
    fail("{} needs a fixed size, but {} is bounded there", what, weft::to_string(x.type()));
}

Scalar constant_number(const Node& node, size_t input) {
  const Tensor data = node.constant(input);
  if (data.size() != 1)
    fail("expected one number as its input {}, found {}", input, weft::to_string(data.type()));
  return data.get(0);
}

int64_t positive(const Node& node, const std::string& attribute, std::optional<int64_t> fallback) {
  const int64_t value = node.integer(attribute, fallback);
  if (value < 1 || value > INT32_MAX) fail("{} is {}, but must be from 1 to {}", attribute, value, INT32_MAX);
  return value;
}

DType dtype_attribute(const Node& node, const std::string& attribute, std::optional<DType> fallback) {
  const ElementType element =
      element_type(node.integer(attribute, fallback ? std::optional<int64_t>(0) : std::nullopt));
  if (fallback && element.name == "undefined") return *fallback;
  if (!element.dtype || element.packed_bits > 0) fail("weft has no element type {}", element.name);
  return *element.dtype;
}

size_t choice(const Node& node, const std::string& attribute, const std::vector<std::string>& choices) {
  const std::string text = node.text(attribute, choices.front());
  const auto found = std::ranges::find(choices, text);
  if (found == choices.end())
    fail("{} is '{}', but must be one of {}", attribute, text, fmt::join(choices, ", "));
  return found - choices.begin();
}

Value table(DType dtype, const Shape& shape, const std::function<Scalar(int64_t)>& element) {
  if (element_count(shape) > max_table_size)
    fail("it needs a table of {}, which is too large", weft::to_string(shape));
  const Tensor data(dtype, shape);
  for (int64_t i = 0; i < data.size(); ++i) data.set(i, element(i));
  return constant(data);
}

Value rows_of_each(const Value& matrices, const Value& rows) {
  const int64_t count = matrices.shape(0), width = matrices.shape(2),
                picks = element_count(part(rows.shape(), 1));
  return reshape(gather(matrices, 1, expand(reshape(rows, {count, picks, 1}), {count, picks, width})),
                 rows.shape() + Shape{width});
}

Value with_gradient_of(const Value& value, const Value& surrogate) {
  return custom_gradient(value, {surrogate}, [](const Value&, const Value& g) { return Values{g}; });
}

Value root_of(const Value& x, const std::function<Value(const Value&)>& root) {
  const Value value = root(x);
  return with_gradient_of(value, root(where(x == 0, 1, x)));
}

Value root_of(const Value& x) {
  return root_of(x, [](const Value& v) { return sqrt(v); });
}

}  // namespace weft::onnx
