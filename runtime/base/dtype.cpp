#include "weft/dtype.h"

#include <iterator>

namespace weft {
namespace {

struct Description {
  std::string_view name;
  size_t bytes;
};

constexpr Description descriptions[] = {{"bool", 1},   {"u8", 1},  {"u16", 2},  {"u32", 4}, {"u64", 8},
                                        {"i8", 1},     {"i16", 2}, {"i32", 4},  {"i64", 8}, {"f8e4m3fn", 1},
                                        {"f8e5m2", 1}, {"f16", 2}, {"bf16", 2}, {"f32", 4}, {"f64", 8}};
static_assert(std::size(descriptions) == std::size(all_dtypes));

}  // namespace

size_t size_of(DType type) { return descriptions[static_cast<size_t>(type)].bytes; }

std::string_view name_of(DType type) { return descriptions[static_cast<size_t>(type)].name; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (DType type : all_dtypes)
    if (name_of(type) == name) return type;
  return std::nullopt;
}

}  // namespace weft
