#include <cmath>
#include <numbers>

#include "frames.h"
#include "weft/models/speech.h"
#include "weft/runtime/fail.h"

namespace weft::models {
namespace {

constexpr int64_t frequencies = frame_length / 2 + 1;
constexpr double turn = 2 * std::numbers::pi;

/// [frame_length, 2 * frequencies]: a Hann window times the cosines, and then the sines.
Tensor fourier_basis() {
  const Tensor basis(f32, {frame_length, 2 * frequencies});
  for (int64_t sample = 0; sample < frame_length; ++sample) {
    const double window = 0.5 - 0.5 * std::cos(turn * static_cast<double>(sample) / frame_length);
    for (int64_t k = 0; k < frequencies; ++k) {
      const double angle = turn * static_cast<double>(sample * k % frame_length) / frame_length;
      basis.set(2 * sample * frequencies + k, window * std::cos(angle));
      basis.set((2 * sample + 1) * frequencies + k, window * std::sin(angle));
    }
  }
  return basis;
}

/// [frequencies, bins]: triangles of equal area on Slaney's scale, which is linear up to 15 mels at 1 kHz and
/// then takes 27 mels to grow by 6.4 times.
Tensor mel_filters(int64_t bins) {
  const double growth = std::log(6.4) / 27, highest = 15 + std::log(speech_rate / 2000.0) / growth;
  const auto edge = [&](int64_t number) {
    const double mels = highest * static_cast<double>(number) / static_cast<double>(bins + 1);
    return mels < 15 ? mels * 1000 / 15 : 1000 * std::exp((mels - 15) * growth);
  };
  const Tensor filters(f32, {frequencies, bins});
  for (int64_t bin = 0; bin < bins; ++bin) {
    const double low = edge(bin), peak = edge(bin + 1), high = edge(bin + 2);
    for (int64_t k = 0; k < frequencies; ++k) {
      const double hertz = static_cast<double>(k) * speech_rate / frame_length;
      const double height = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      filters.set(k * bins + bin, std::max(height, 0.0) * 2 / (high - low));
    }
  }
  return filters;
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
