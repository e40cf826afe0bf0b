#include "weft/codegen/weight_types.h"

#include <cmath>

namespace weft {
namespace {

struct Row {
  WeightType type;
  std::string_view name;
  std::optional<ir::Encoding> encoding;
};

constexpr Row rows[] = {
    {WeightType::unchanged, "unchanged", std::nullopt},
    {WeightType::f16, "f16", {{f16}}},
    {WeightType::bf16, "bf16", {{bf16}}},
    {WeightType::fp8, "fp8", {{f8e4m3fn, 448}}},
    {WeightType::fp8_e5m2, "fp8-e5m2", {{f8e5m2, 57344}}},
    {WeightType::int8, "int8", {{i8, 127}}},
    {WeightType::int4, "int4", {{u8, 8, 32}}},
};

const Row& row_of(WeightType type) {
  const Row* row = std::ranges::find(rows, type, &Row::type);
  if (row == std::end(rows)) fail("{} is not a WeightType", static_cast<int>(type));
  return *row;
}

}  // namespace

std::string_view name_of(WeightType type) { return row_of(type).name; }

std::optional<WeightType> parse_weight_type(std::string_view name) {
  const Row* row = std::ranges::find(rows, name, &Row::name);
  return row == std::end(rows) ? std::nullopt : std::optional(row->type);
}

std::optional<ir::Encoding> codegen::encoding_of(WeightType type) { return row_of(type).encoding; }

void codegen::expect_encodable(const ir::Module& module, const passes::Rounded& variables,
                               const ir::Encoding& encoding, std::string_view option) {
  // A scale gives codes the range of f32, but one infinity or NaN would spoil all that share it.
  const bool is_scaled = encoding.largest > 0;
  for (const std::string& name : variables) {
    const Tensor& data = module.data(name).storage();
    const double largest = passes::largest_magnitude(data, /*is_finite=*/!is_scaled);
    if (!std::isfinite(Scalar(largest).to(is_scaled ? f32 : encoding.code).as<double>()))
      fail("{}: the weight '{}' has a number of magnitude {:g}, which that type cannot hold{}", option, name,
           largest, encoding.code == f16 ? "; its largest is 65504, and bf16 has the range of f32" : "");
  }
}

}  // namespace weft
