#include <cmath>
#include <numbers>

#include "frames.h"
#include "weft/models/speech.h"
#include "weft/runtime/fail.h"

namespace weft::models {
namespace {

constexpr int64_t frequencies = frame_length / 2 + 1;
constexpr double turn = 2 * std::numbers::pi;

// Both matrices are formulas, since `CompileOptions::weights` would take tables of them for weights and round
// them. The levels span eight powers of ten.

/// [frame_length, 2 * frequencies]: a Hann window times the cosines, and then the sines.
Value fourier_basis() {
  const auto angles_of = [](const Value& steps) {
    return cast(steps % frame_length, f32) * (turn / frame_length);
  };
  const Value samples = unsqueeze(arange(frame_length), 1), angles = angles_of(samples * arange(frequencies));
  return (0.5 - 0.5 * cos(angles_of(samples))) * concat({cos(angles), sin(angles)}, 1);
}

/// [frequencies, bins]: triangles of equal area on Slaney's scale, which is linear up to 15 mels at 1 kHz and
/// then takes 27 mels to grow by 6.4 times.
Value mel_filters(int64_t bins) {
  const double growth = std::log(6.4) / 27, highest = 15 + std::log(speech_rate / 2000.0) / growth;
  const auto edge = [&](int64_t number) {
    const double mels = highest * static_cast<double>(number) / static_cast<double>(bins + 1);
    return mels < 15 ? mels * 1000 / 15 : 1000 * std::exp((mels - 15) * growth);
  };
  const Tensor all(f32, {bins + 2});
  for (int64_t number = 0; number < all.size(); ++number) all.set(number, edge(number));
  const Value edges = constant(all), low = slice(edges, 0, 0, bins), peak = slice(edges, 0, 1, bins + 1),
              high = slice(edges, 0, 2);
  const Value hertz = unsqueeze(cast(arange(frequencies), f32), 1) * (1.0 * speech_rate / frame_length);
  return relu(minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak))) * 2 / (high - low);
}

}  // namespace

Value log_mel_spectrogram(const Operand& samples, int64_t mel_bins) {
  const Scope scope("log_mel_spectrogram", samples);
  const TensorType type = samples.type();
  if (!is_float(type.dtype) || type.shape.size() != 2 || type.shape[1] < frame_length || mel_bins < 1)
    scope.fail(fmt::format("expected floats of [batch, {} samples or more] and some bins, found {} and {}",
                           frame_length, to_string(type), mel_bins));
  const Value whole =
      pad(cast(samples, f32), {frame_length / 2, frame_length / 2}, {.mode = PadMode::reflect});
  const Value frames = slice(windows(whole, 1, frame_length, frame_step), 1, 0, type.shape[1] / frame_step);
  const Value spectrum = matmul(frames, fourier_basis());
  const std::vector<Value> squares = split(spectrum * spectrum, frequencies, -1);
  const Value levels =
      log(maximum(matmul(squares[0] + squares[1], mel_filters(mel_bins)), 1e-10)) / std::numbers::ln10;
  return transpose(maximum(levels, max(levels, {1, 2}, /*keepdim=*/true) - 8) + 4) / 4;
}

}  // namespace weft::models
