#include <numbers>

#include "ops/common.h"

namespace weft::onnx {
namespace {

constexpr double turn = 2 * std::numbers::pi;

/// Of a tensor whose last axis is a real part, or both parts.
Complex parts_of(const Value& given) {
  const Value x = widened(of_rank(given, 2, true)), real = select(x, -1, 0);
  if (x.shape(-1) > 2) fail("expected a last axis of 1 or 2, found {}", weft::to_string(x.type()));
  return {real, x.shape(-1) == 2 ? select(x, -1, 1) : zeros_like(real)};
}

/// The transform of those parts, with both of its own in a last axis.
Value spectrum(const Complex& x, bool is_real, bool is_onesided, const FftOptions& options) {
  const Complex y = !is_real ? fft(x, options) : is_onesided ? rfft(x.real, options) : fft(x.real, options);
  const Value both = stack({y.real, y.imag}, -1);
  return is_onesided && !is_real ? slice(both, options.axis, 0, both.shape(options.axis) / 2 + 1) : both;
}

int64_t length_in(const Node& node, size_t input, int64_t fallback = 0) {
  const int64_t length = node.has_input(input) ? constant_number(node, input).as<int64_t>() : fallback;
  if (length < 1 || length > INT32_MAX) fail("a length of {} is out of range", length);
  return length;
}

Value dft(const Node& node) {
  const int64_t given = node.opset() < 20   ? node.integer("axis", 1)
                        : node.has_input(2) ? constant_number(node, 2).as<int64_t>()
                                            : -2;
  const int64_t axis = axis_in(node[0].rank(), given), extent = node[0].shape(axis);
  expect_fixed(node[0], {axis, -1}, "the transform");
  const bool is_inverse = node.integer("inverse", 0) != 0, is_onesided = node.integer("onesided", 0) != 0;
  const FftOptions options{length_in(node, 1, is_inverse && is_onesided ? 2 * (extent - 1) : extent), axis};
  const Complex x = parts_of(node[0]);
  if (!is_inverse) return as(spectrum(x, node[0].shape(-1) == 1, is_onesided, options), node[0].dtype());
  if (is_onesided) return as(unsqueeze(irfft(x, options), -1), node[0].dtype());
  const Complex y = ifft(x, options);
  return as(stack({y.real, y.imag}, -1), node[0].dtype());
}

Value stft(const Node& node) {
  const Value signal = node[0].rank() == 2 ? unsqueeze(node[0], -1) : of_rank(node[0], 3);
  if (!node.has_input(2) && !node.has_input(3)) expect_fixed(signal, 1, "a frame as long as the signal");
  const int64_t step = length_in(node, 1),
                length = node.has_input(2) ? node[2].size() : length_in(node, 3, signal.shape(1));
  const auto framed = [&](const Value& each) {
    return node.has_input(2) ? windows(each, 1, length, step) * node[2] : windows(each, 1, length, step);
  };
  const auto [real, imag] = parts_of(signal);
  return as(spectrum({framed(real), framed(imag)}, signal.shape(-1) == 1, node.integer("onesided", 1) != 0,
                     {.axis = 2}),
            signal.dtype());
}

/// `a0 - a1 cos(t) + a2 cos(2 t)` over one turn.
Value window(const Node& node, double a0, double a1, double a2) {
  const int64_t size = length_in(node, 0);
  const double step = turn / (node.integer("periodic", 1) != 0 ? size : size - 1);
  return table(dtype_attribute(node, "output_datatype", f32), {size},
               [&](int64_t i) { return a0 - a1 * std::cos(i * step) + a2 * std::cos(2 * i * step); });
}

Value hamming_window(const Node& node) {
  const bool is_old = node.opset() < 29;
  return window(node, node.number("alpha", is_old ? 25.0 / 46 : 0.54),
                node.number("beta", is_old ? 21.0 / 46 : 0.46), 0);
}

// Triangles between whole bins of the spectrum.
Value mel_weights(const Node& node) {
  const int64_t bands = length_in(node, 0), length = length_in(node, 1), rate = length_in(node, 2);
  const auto mel = [&](size_t input) {
    return 2595 * std::log10(1 + constant_number(node, input).as<double>() / 700);
  };
  const double low = mel(3), step = (mel(4) - low) / (bands + 2);
  const auto edge = [&](int64_t i) {
    return std::floor((length + 1) * 700 * (std::pow(10, (low + i * step) / 2595) - 1) / rate);
  };
  return table(dtype_attribute(node, "output_datatype", f32), {length / 2 + 1, bands}, [&](int64_t i) {
    const int64_t bin = i / bands, band = i % bands;
    const double peak = edge(band + 1), foot = edge(bin < peak ? band : band + 2);
    return bin == peak ? 1 : foot == peak ? 0 : std::max((bin - foot) / (peak - foot), 0.0);
  });
}

}  // namespace

Ops signal_ops() {
  return {
      {"DFT", "axis inverse onesided", dft},
      {"STFT", "onesided", stft},
      {"HannWindow", "output_datatype periodic", [](const Node& node) { return window(node, 0.5, 0.5, 0); }},
      {"HammingWindow", "alpha beta output_datatype periodic", hamming_window},
      {"BlackmanWindow", "output_datatype periodic",
       [](const Node& node) { return window(node, 0.42, 0.5, 0.08); }},
      {"MelWeightMatrix", "output_datatype", mel_weights},
  };
}

}  // namespace weft::onnx
