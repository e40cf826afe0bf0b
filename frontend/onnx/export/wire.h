#pragma once

// Writes ONNX nodes as formulas: `where(less(x, y), x, y * 2)`. Operands broadcast as they do in ONNX. A node
// for whose element type ONNX Runtime has no kernel is computed in a wider one, between casts.

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "weft/ir/types.h"

namespace weft::onnx::exporter {

using ir::Extents;
class Writer;

constexpr bool is_fp8(DType dtype) { return dtype == f8e4m3fn || dtype == f8e5m2; }

/// A value of the ONNX graph.
struct Wire {
  Writer* writer = nullptr;
  std::string name;
  DType dtype = f32;
  Shape shape;
  /// Of a constant scalar.
  std::optional<Scalar> number;
  /// Of a reshape: what it reshapes, from which the next one starts too.
  std::shared_ptr<const Wire> unshaped;

  int64_t rank() const { return std::ssize(shape); }
  int64_t size() const { return element_count(shape); }
  /// Whether it is this constant. The two zeros are equal.
  bool is(double value) const { return number && number->as<double>() == value; }
  /// A constant scalar of this type.
  Wire like(Scalar value) const;
  /// A constant list of i64, such as the sizes or axes that many nodes take.
  Wire list(Extents values) const;
};
using Wires = std::vector<Wire>;

struct Attribute {
  std::string_view name;
  std::variant<int64_t, float, std::string_view, Shape> value;
};
using Attributes = std::vector<Attribute>;

/// `x` in the type in which `op` computes it. Integers may change their sign where the op does not mind.
Wire widened_for(std::string_view op, const Wire& x);
/// A node whose result has the element type of its first input.
Wire node(std::string_view op, const Wires& inputs, Extents shape, const Attributes& attributes = {});
/// The same, in the shape that the inputs broadcast to.
Wire elementwise(std::string_view op, const Wires& inputs, const Attributes& attributes = {});
Shape broadcast_shape(Extents a, Extents b);

inline Wire operator-(const Wire& x) { return elementwise("Neg", {x}); }
inline Wire operator+(const Wire& a, const Wire& b) { return elementwise("Add", {a, b}); }
inline Wire operator-(const Wire& a, const Wire& b) { return elementwise("Sub", {a, b}); }
Wire operator*(const Wire& a, const Wire& b);
Wire operator/(const Wire& a, const Wire& b);
inline Wire operator-(const Wire& a, Scalar b) { return a - a.like(b); }
inline Wire operator*(const Wire& a, Scalar b) { return a * a.like(b); }
// These are logical for bools, and bitwise for integers.
Wire operator~(const Wire& x);
Wire operator&(const Wire& a, const Wire& b);
Wire operator|(const Wire& a, const Wire& b);
Wire operator^(const Wire& a, const Wire& b);

Wire maximum(const Wire& a, const Wire& b);
Wire minimum(const Wire& a, const Wire& b);
Wire equal(const Wire& a, const Wire& b);
Wire less(const Wire& a, const Wire& b);
Wire less_equal(const Wire& a, const Wire& b);
Wire is_nan(const Wire& x);
Wire where(const Wire& condition, const Wire& if_true, const Wire& if_false);
/// ONNX's cast, which is undefined for a float that the integer type cannot hold.
Wire cast(const Wire& x, DType dtype);
inline Wire widen(const Wire& x) { return cast(x, ir::compute_type(x.dtype)); }

Wire reshape(const Wire& x, Extents shape);
Wire expand(const Wire& x, Extents shape);
Wire slice(const Wire& x, int64_t axis, int64_t start, int64_t count, int64_t step = 1);
Wire concat(const Wires& parts, int64_t axis);
/// The positions of one axis that `indices` lists, whose axes take its place.
Wire gather(const Wire& x, const Wire& indices, int64_t axis);
Wire gather_elements(const Wire& x, const Wire& indices, int64_t axis);
/// 0 to `count - 1`, as i64.
Wire range(Writer& writer, int64_t count);
/// One of the `Reduce` nodes. The axes stay, with extent 1.
Wire reduce(std::string_view op, const Wire& x, Extents axes);

}  // namespace weft::onnx::exporter
