#include <doctest/doctest.h>

#include "onnx_export/round_trip.h"
#include "ops/table.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// Large layouts are in the table for the kernels' schedules.
bool is_small(const Layout& layout) {
  return std::ranges::all_of(layout, [](const Shape& shape) { return element_count(shape) <= 4096; });
}

bool holds_floats(const Tensor& tensor) { return is_float(tensor.dtype()); }

void check_exported(const Op& op, DType type, const Case& each) {
  if (op.name.starts_with("attention dropout") || op.name.starts_with("multinomial"))
    return check_refused(each, "draws random numbers");
  if (op.name == "batch_norm_training") return check_refused(each, "assigns the variable 'mean'");
  if (op.name == "bitcast" && is_float(type) && size_of(type) == 1) return check_refused(each, "bits of FP8");
  check_round_trip(each);
}

}  // namespace

TEST_CASE("exported ops agree with the interpreter") {
  for (size_t turn = 0; const Op& op : table()) {
    const auto check = [&](DType type, const Layout& layout) {
      check_exported(op, type,
                     op.against_interpreter(name_of(type), op.function(type), op.operands(type, layout)));
    };
    for (const Layout& layout : op.layouts) {
      if (!is_small(layout)) continue;
      if (&layout == &op.layouts.front())
        for (const DType type : op.types) check(type, layout);
      else
        check(op.types[turn++ % op.types.size()], layout);
    }
  }
}

TEST_CASE("exported gradients agree with the interpreter") {
  for (const Op& op : table()) {
    const auto layout = std::ranges::find_if(op.layouts, is_small);
    if (layout == op.layouts.end() || std::ranges::count(op.types, f64) == 0) continue;
    for (const DType type : wide_floats) {
      Tensors operands = op.operands(type, *layout, /*is_smooth=*/true);
      const size_t count = operands.size();
      if (std::ranges::none_of(operands, holds_floats)) continue;
      RandomTensors random("cotangents");
      for (const Tensor& result : interpreted(op.function(type), operands))
        if (holds_floats(result)) operands.push_back(random(result.type(), {-1, 1}));
      if (operands.size() > count)
        check_exported(op, type,
                       op.against_interpreter("gradient", backward(op.function(type), count), operands,
                                              /*is_derivative=*/true));
    }
  }
}
