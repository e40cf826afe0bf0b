#pragma once

// Discrete Fourier transforms of any length, along an axis whose size is fixed. Narrow floats are computed in
// f32, and integers give f32.

#include <optional>

#include "weft/ops/movement.h"

namespace weft {

/// Complex numbers. No element type holds them, so they are two values of one shape.
struct Complex {
  Value real, imag;  ///< the two parts
};
/// The magnitude, whose gradient at 0 is 0.
Value abs(const Complex& z, Location where = Location::current());

/// Which direction divides by the length `n`. With `ortho`, both divide by its root.
enum class FftNorm : uint8_t { backward, ortho, forward };
/// For `fft`, `rfft` and their inverses.
struct FftOptions {
  /// The length of the signal, to which the input is cut or padded with zeros. By default it is the extent of
  /// the axis, and for `irfft` twice that less 2.
  std::optional<int64_t> n;
  int64_t axis = -1;                 ///< The one that is transformed.
  FftNorm norm = FftNorm::backward;  ///< Give an inverse that of its transform.
};
/// `y[k]` is the sum of `x[j] * exp(-2 pi i j k / n)`.
Complex fft(const Complex& x, const FftOptions& options = {}, Location where = Location::current());
Complex fft(const Operand& real, const FftOptions& options = {});
/// The inverse of `fft`.
Complex ifft(const Complex& y, const FftOptions& options = {}, Location where = Location::current());
/// The first `n / 2 + 1` frequencies of a real signal, of which the others are mirror images.
Complex rfft(const Operand& x, const FftOptions& options = {});
/// The inverse of `rfft`. A signal of odd length needs `n`.
Value irfft(const Complex& y, const FftOptions& options = {}, Location where = Location::current());

/// For `stft`.
struct StftOptions {
  std::optional<int64_t> hop_length;  ///< From one frame to the next; by default `n_fft / 4`.
  /// A vector that multiplies each frame. One that is shorter than `n_fft` is padded with zeros on both
  /// sides.
  std::optional<Operand> window;
  bool center = true;                   ///< Whether the signal is padded by `n_fft / 2` on both sides.
  PadMode pad_mode = PadMode::reflect;  ///< How it is.
  bool normalized = false;              ///< Whether to divide by the root of `n_fft`.
  bool onesided = true;                 ///< Whether to keep only the frequencies that `rfft` does.
};
/// The transforms of frames of `n_fft` samples. A real signal of [..., time], whose time may be bounded,
/// gives [..., frequencies, frames].
Complex stft(const Operand& x, int64_t n_fft, const StftOptions& options = {});
/// `sin(pi * i / size)^2` for each position `i`: the periodic Hann window.
Value hann_window(int64_t size, DType dtype = f32, Location where = Location::current());

}  // namespace weft
