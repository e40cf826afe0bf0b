#pragma once

// The table of ops. Each file in families/ defines `table()` and becomes one test program, in which
// agreement_test.cpp, derivative_test.cpp and fixture_test.cpp check every row.

#include <optional>
#include <string>
#include <vector>

#include "support/cases.h"
#include "support/random_tensors.h"

namespace weft::testing {

using Types = std::vector<DType>;
inline const Types wide_floats = {f32, f64};
inline const Types floats = {f32, f64, f16, bf16, f8e4m3fn, f8e5m2};
inline const Types integers = {i32, u8, i64, u16, i8, u32, i16, u64};
inline const Types integers_and_bool = {i32, u8, i64, u16, boolean, i8, u32, i16, u64};
inline const Types numbers = {f32, i32, f64, u8, f16, i64, bf16, u16, f8e4m3fn, i8, f8e5m2, u32, i16, u64};
inline const Types every_type = {f32, i32,      f64, u8,     f16, i64, bf16, boolean,
                                 u16, f8e4m3fn, i8,  f8e5m2, u32, i16, u64};
/// One type for each number of lanes in a vector.
inline const Types every_width = {f32, f64, i16, u8};

/// The tolerance of an op's floats, in epsilons of f32 or f64. A narrow float may also round to its
/// neighbour.
enum class Accuracy : uint8_t {
  exact,     ///< the same bits
  relative,  ///< 8 of the result
  absolute,  ///< 16 of the result, or of 1 if that is larger: for formulas that cancel near a zero
  summed,    ///< 16 of the largest result, or of the root of the number of terms; derivatives get twice that
};

/// How the data of an operand is made.
struct Domain {
  /// For derivatives it is used without edge values.
  Distribution distribution;
  /// By default, the type of the case.
  std::optional<DType> dtype;
  /// Makes the elements valid indices along this axis of the first operand.
  std::optional<int64_t> indexes;
  Source source = Source::input;
};
inline constexpr Domain ordinary{{.edge_integers = 0.3}};
inline constexpr Domain small{};
inline constexpr Domain anything{{.edge_floats = 0.4, .edge_integers = 0.5}};
inline constexpr Domain conditions{.dtype = boolean};
/// The range in which a function is smooth, and edge values.
constexpr Domain between(double low, double high) { return {{low, high, 0.4, 0.5}}; }

struct Arguments {
  Value a, b, c, d;
  DType type;
};

struct Results : Values {
  Results(const Value& value) : Values{value} {}
  Results(const Ranked& ranked) : Values{ranked.values, ranked.indices} {}
  Results(const Values& values) : Values(values) {}
};

/// An expression in the operands `a` to `d`, and in the `type` of the case.
#define CALL(...)                                                \
  [](const Arguments& arguments) -> Results {                    \
    [[maybe_unused]] const auto& [a, b, c, d, type] = arguments; \
    return __VA_ARGS__;                                          \
  }

/// The shape of each operand.
using Layout = std::vector<Shape>;
using Layouts = std::vector<Layout>;

struct Op {
  /// Also the name of its fixtures in make_fixtures.py. What follows a space tells rows of one op apart.
  std::string name;
  Results (*call)(const Arguments&);
  Types types;
  Accuracy accuracy;
  std::vector<Domain> domains;
  /// The first runs in every type, and the others take the types in turn.
  Layouts layouts;
  /// For rows that test a schedule: every layout runs in every type.
  bool is_crossed = false;

  Function function(DType type) const;
  /// Random operands. Smooth ones have no edge values.
  Tensors operands(DType type, const Layout& layout, bool is_smooth = false) const;
  /// A case that expects the interpreter's results of `function`.
  Case against_interpreter(std::string_view what, const Function& function, const Tensors& operands,
                           bool is_derivative = false) const;
  std::vector<Tolerance> tolerances(const Tensors& operands, const Tensors& results,
                                    bool is_derivative) const;
};

std::vector<Op> table();

/// The function from `count` operands and then a cotangent for each float result, to the gradient of each
/// float operand.
Function backward(const Function& forward, size_t count);

/// Sizes on each side of every vector width and of the unrolled loops' steps.
inline const std::vector<int64_t> straddling = {1, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 129, 257};

/// One operand of each shape.
Layouts each_of(const std::vector<Shape>& shapes);

}  // namespace weft::testing
