// The fast Fourier transform. A long signal is cut into a matrix, as by Cooley and Tukey, and one of prime
// length becomes a convolution, as by Bluestein. No step is a matmul, whose table narrow weights and mixed
// precision would round.

#include "formulas/fourier.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "formulas/formula.h"

namespace weft::detail {
namespace {

// Up to this length, or up to the second for a prime, the transform is the sum that defines it.
constexpr int64_t max_direct = 32, max_direct_prime = 256;

/// `exp(sign * 2 pi i * steps(position) / period)` at each row-major position.
Complex roots(DType dtype, const Shape& shape, int sign, int64_t period,
              const std::function<int64_t(int64_t)>& steps) {
  const Tensor real(dtype, shape), imag(dtype, shape);
  for (int64_t i = 0; i < real.size(); ++i) {
    // Whole quarter turns are taken out first, so that they are exact.
    const int64_t quarters = steps(i) % period * 4;
    const double angle = std::numbers::pi / 2 * (quarters % period) / period;
    double x = std::cos(angle), y = std::sin(angle);
    for (int64_t turn = 0; turn < quarters / period; ++turn) x = 0 - std::exchange(y, x);
    real.set(i, x);
    imag.set(i, sign * y);
  }
  return {constant(real), constant(imag)};
}

/// Element (j, k) is `exp(sign * 2 pi i * j * k / period)`.
Complex root_matrix(DType dtype, int64_t rows, int64_t columns, int sign, int64_t period) {
  return roots(dtype, {rows, columns}, sign, period, [&](int64_t i) { return i / columns * (i % columns); });
}

Complex times(const Value& real, const std::optional<Value>& imag, const Complex& z) {
  if (!imag) return {real * z.real, real * z.imag};
  return {real * z.real - *imag * z.imag, real * z.imag + *imag * z.real};
}
Complex times(const Complex& x, const Complex& z) { return times(x.real, x.imag, z); }

Complex each_part(const Complex& z, const auto& function) { return {function(z.real), function(z.imag)}; }
std::optional<Value> if_any(const std::optional<Value>& x, const auto& function) {
  return x ? std::optional(function(*x)) : std::nullopt;
}

Complex whole_transform(const Complex& x, int sign) {
  return fourier(x.real, x.imag, sign, x.real.shape(-1));
}

/// Since `2 j k = j^2 + k^2 - (k - j)^2`, the transform is a convolution with a chirp.
Complex by_chirps(const Value& real, const std::optional<Value>& imag, int sign) {
  const int64_t length = real.shape(-1), size = std::bit_ceil<uint64_t>(2 * length - 1);
  const Complex chirp = roots(real.dtype(), {length}, sign, 2 * length, [](int64_t i) { return i * i; });
  const Complex filter = each_part({chirp.real, -chirp.imag}, [&](const Value& half) {
    return concat({pad(half, {0, size - 2 * length + 1}), slice(half, 0, -1, 0, -1)}) / size;
  });
  const Complex signal =
      each_part(times(real, imag, chirp), [&](const Value& x) { return pad(x, {0, size - length}); });
  const Complex convolved =
      whole_transform(times(whole_transform(signal, -1), whole_transform(filter, -1)), 1);
  return times(each_part(convolved, [&](const Value& x) { return slice(x, -1, 0, length); }), chirp);
}

}  // namespace

Complex fourier(const Value& real, const std::optional<Value>& imag, int sign, int64_t kept) {
  const int64_t length = real.shape(-1);
  auto rows = static_cast<int64_t>(std::sqrt(length));
  while (rows > 1 && length % rows != 0) --rows;
  const auto first = [&](const Value& x) { return slice(x, -1, 0, kept); };
  if (rows == 1 && length > max_direct_prime) return each_part(by_chirps(real, imag, sign), first);
  if (rows == 1 || length <= max_direct) {
    const auto column = [](const Value& x) { return unsqueeze(x, -1); };
    return each_part(
        times(column(real), if_any(imag, column), root_matrix(real.dtype(), length, kept, sign, length)),
        [](const Value& terms) { return sum(terms, -2); });
  }
  const int64_t columns = length / rows;
  Shape matrix = real.shape();
  matrix.back() = rows;
  matrix.push_back(columns);
  const auto cut = [&](const Value& x) { return transpose(reshape(x, matrix)); };
  const Complex twisted = each_part(times(fourier(cut(real), if_any(imag, cut), sign, rows),
                                          root_matrix(real.dtype(), columns, rows, sign, length)),
                                    [](const Value& x) { return transpose(x); });
  return each_part(fourier(twisted.real, twisted.imag, sign, (kept + rows - 1) / rows),
                   [&](const Value& x) { return first(flatten(transpose(x), -2)); });
}

}  // namespace weft::detail
