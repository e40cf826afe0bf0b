#include <limits>

#include "weft/passes/precision.h"

namespace weft::passes {
namespace {

/// The largest magnitude whose bits are less than `bound`. Floats without their signs order as their bits do.
template <class Bits>
uint64_t largest_bits(const Tensor& data, uint64_t bound) {
  constexpr Bits magnitude = std::numeric_limits<Bits>::max() >> 1;
  const auto most = static_cast<Bits>(bound - 1);
  Bits largest = 0;
  for (const Bits bits : std::span(reinterpret_cast<const Bits*>(data.raw()), data.size()))
    largest = std::max<Bits>(largest, (bits & magnitude) <= most ? bits & magnitude : 0);
  return largest;
}

}  // namespace

double largest_magnitude(const Tensor& data, bool is_finite) {
  const DType dtype = data.dtype();
  const uint64_t bound =
      is_finite ? Scalar(std::numeric_limits<double>::infinity()).to(dtype).bits(dtype) : 0;
  const size_t width = size_of(dtype);
  const auto largest = width == 8   ? largest_bits<uint64_t>
                       : width == 4 ? largest_bits<uint32_t>
                       : width == 2 ? largest_bits<uint16_t>
                                    : largest_bits<uint8_t>;
  return Scalar::from_bits(dtype, largest(data, bound)).as<double>();
}

}  // namespace weft::passes
