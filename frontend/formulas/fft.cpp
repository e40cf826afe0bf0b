// The Fourier ops: their axes, lengths and scales.

#include <cmath>
#include <numbers>

#include "formulas/formula.h"
#include "formulas/fourier.h"

namespace weft {
namespace {

using detail::cast_if_needed;

// The square of a position must fit an i64, and a table of roots must fit the host.
constexpr int64_t max_length = int64_t{1} << 28;

int64_t checked_length(const Scope& scope, int64_t length) {
  if (length < 1 || length > max_length)
    scope.fail(fmt::format("the length is {}, but must be from 1 to {}", length, max_length));
  return length;
}

/// One call of a transform, which works along the last axis and in at least f32.
class Transform : public Scope {
 public:
  Transform(std::string_view name, const Operand& x, const FftOptions& options, Location where)
      : Scope(name, where), options_(options), dtype_(detail::float_type(x)) {
    extent = x.type().shape[axis(x.type(), options.axis)];
  }
  Transform(std::string_view name, const Complex& x, const FftOptions& options, Location where)
      : Transform(name, x.real, options, where) {
    if (x.real.type() != x.imag.type())
      fail(fmt::format("the real part is {}, but the imaginary part is {}", to_string(x.real.type()),
                       to_string(x.imag.type())));
  }

  int64_t length(int64_t fallback) const { return checked_length(*this, options_.n.value_or(fallback)); }

  /// The input, cut or padded to `count` positions.
  Value input(const Operand& x, int64_t count) const {
    const Value turned = transpose(detail::widened(x), options_.axis, -1);
    if (is_bounded(turned, -1))
      fail("the length of the axis varies from run to run, but must be fixed; call padded on the signal");
    return pad(slice(turned, -1, 0, count), {0, std::max<int64_t>(count - extent, 0)});
  }

  Value output(const Value& y, int64_t n, bool is_inverse) const {
    const bool divides = (options_.norm == FftNorm::backward) == is_inverse;
    const Value scaled = options_.norm == FftNorm::ortho ? y / std::sqrt(n) : divides ? y / n : y;
    return cast_if_needed(transpose(scaled, options_.axis, -1), dtype_);
  }
  Complex output(const Complex& y, int64_t n, bool is_inverse) const {
    return {output(y.real, n, is_inverse), output(y.imag, n, is_inverse)};
  }

  int64_t extent;

 private:
  FftOptions options_;
  DType dtype_;
};

Complex of_complex(const Transform& call, const Complex& x, bool is_inverse) {
  const int64_t n = call.length(call.extent);
  return call.output(detail::fourier(call.input(x.real, n), call.input(x.imag, n), is_inverse ? 1 : -1, n), n,
                     is_inverse);
}

Complex of_real(const Transform& call, const Operand& x, bool is_onesided) {
  const int64_t n = call.length(call.extent);
  return call.output(detail::fourier(call.input(x, n), {}, -1, is_onesided ? n / 2 + 1 : n), n, false);
}

}  // namespace

Value abs(const Complex& z, Location where) {
  const Scope scope("abs", where);
  const Value x = detail::widened(z.real), y = detail::widened(z.imag);
  // Dividing by the larger part keeps the squares in range.
  const Value larger = stop_gradient(maximum(abs(x), abs(y))), is_plain = larger > 0 && isfinite(larger);
  const Value unit = weft::where(is_plain, larger, 1);
  const Value root = sqrt(weft::where(is_plain, square(x / unit) + square(y / unit), 1));
  return cast_if_needed(weft::where(is_plain, root * unit, larger), detail::float_type(z.real));
}

Complex fft(const Complex& x, const FftOptions& options, Location where) {
  return of_complex(Transform("fft", x, options, where), x, false);
}

Complex ifft(const Complex& y, const FftOptions& options, Location where) {
  return of_complex(Transform("ifft", y, options, where), y, true);
}

Complex fft(const Operand& real, const FftOptions& options) {
  return of_real(Transform("fft", real, options, real.location()), real, false);
}

Complex rfft(const Operand& x, const FftOptions& options) {
  return of_real(Transform("rfft", x, options, x.location()), x, true);
}

Value irfft(const Complex& y, const FftOptions& options, Location where) {
  const Transform call("irfft", y, options, where);
  const int64_t n = call.length(2 * (call.extent - 1)), half = n / 2 + 1;
  const auto mirrored = [&](const Value& part, int sign) {
    const Value given = call.input(part, half);
    return concat({given, sign * slice(given, -1, n - half, 0, -1)}, -1);
  };
  return call.output(detail::fourier(mirrored(y.real, 1), mirrored(y.imag, -1), 1, n).real, n, true);
}

Complex stft(const Operand& x, int64_t n_fft, const StftOptions& options) {
  const Scope scope("stft", x);
  checked_length(scope, n_fft);
  const int64_t hop = options.hop_length.value_or(std::max<int64_t>(n_fft / 4, 1));
  if (hop < 1) scope.fail(fmt::format("hop_length is {}, but must be positive", hop));
  Value signal = detail::widened(x);
  if (options.center) signal = pad(signal, {n_fft / 2, n_fft / 2}, {.mode = options.pad_mode});
  Value frames = windows(signal, -1, n_fft, hop);
  if (const std::optional<Operand>& window = options.window) {
    const int64_t spare = n_fft - window->type().size();
    if (window->type().shape.size() != 1 || spare < 0 || is_bounded(*window))
      scope.fail(fmt::format("the window must be a fixed vector of up to {} elements, but is {}", n_fft,
                             to_string(window->type())));
    frames *= pad(cast(*window, frames.dtype()), {spare / 2, spare - spare / 2});
  }
  const FftOptions each{.norm = options.normalized ? FftNorm::ortho : FftNorm::backward};
  const auto [real, imag] = options.onesided ? rfft(frames, each) : fft(frames, each);
  return {cast_if_needed(transpose(real), detail::float_type(x)),
          cast_if_needed(transpose(imag), detail::float_type(x))};
}

Value hann_window(int64_t size, DType dtype, Location where) {
  const Scope scope("hann_window", where);
  if (!is_float(dtype)) scope.fail(fmt::format("expected a float type, found {}", name_of(dtype)));
  const Tensor window(dtype, {checked_length(scope, size)});
  // As in PyTorch, a window of one element lets it pass.
  for (int64_t i = 0; i < size; ++i)
    window.set(i, size == 1 ? 1 : std::pow(std::sin(std::numbers::pi * i / size), 2));
  return constant(window);
}

}  // namespace weft
