// Fourier transforms, and the loss for sequences of sound. A length of up to 32, or a prime up to 256, is one
// sum; a longer one is cut in two, or is a convolution if it is prime.

#include "ops/table.h"
#include "weft/nn/losses.h"

namespace weft::testing {
namespace {

using enum Accuracy;

constexpr Domain samples{{-1, 1}};

Values parts(const std::vector<Complex>& results) {
  Values all;
  for (const auto& [real, imag] : results) all.insert(all.end(), {real, imag});
  return all;
}

Op of_two_parts(std::string name, decltype(Op::call) call, const std::vector<Shape>& shapes,
                const Types& types = wide_floats) {
  Layouts layouts;
  for (const Shape& shape : shapes) layouts.push_back({shape, shape});
  return {std::move(name), call, types, summed, {samples, samples}, layouts};
}

/// The lengths fall short of the most by `c`.
Values ctc_losses(const Value& logits, const Value& labels, const Value& c) {
  const Value scores = log_softmax(logits, -1), steps = logits.shape(0) - c, counts = labels.shape(1) - c;
  return {nn::ctc_loss(scores, labels + 1, steps, counts),
          nn::ctc_loss(scores, flatten(labels), steps, counts - 1,
                       {.blank = 3, .reduction = nn::Reduction::none})};
}

}  // namespace

std::vector<Op> table() {
  constexpr Domain below_three{{0, 2}, i64};
  return {
      of_two_parts("fft", CALL(parts({fft({a, b}), fft(a, {.n = 3, .axis = 0, .norm = FftNorm::forward})})),
                   {{2, 6}, {1}, {3, 37}, {2, 2, 64}, {4, 33}, {0, 4}}, {f32, f64, bf16}),
      of_two_parts("ifft", CALL(parts({ifft({a, b})})), {{2, 6}, {1, 257}, {1155}}),
      of_two_parts("rfft", CALL(parts({rfft(a + b, {.norm = FftNorm::ortho})})),
                   {{2, 6}, {1}, {3, 400}, {2, 75}}),
      of_two_parts("irfft", CALL(Values{irfft({a, b}), irfft({a, b}, {.n = 5, .norm = FftNorm::ortho})}),
                   {{2, 6}, {2}, {3, 33}}),
      of_two_parts("complex_abs", CALL(abs(Complex{a, b})), {{2, 19}}, {f32, f64, f16}),
      {"stft",
       CALL(parts({stft(a, 8, {.window = b}), stft(a, 8,
                                                   {.hop_length = 3,
                                                    .window = hann_window(8, type),
                                                    .center = false,
                                                    .normalized = true,
                                                    .onesided = false})})),
       wide_floats,
       summed,
       {samples, samples},
       {{{2, 21}, {6}}, {{8}, {8}}, {{2, 2, 70}, {3}}}},
      {"ctc_loss",
       CALL(ctc_losses(a, b, c)),
       wide_floats,
       summed,
       {samples, below_three, {{0, 2}, i32}},
       {{{7, 3, 4}, {3, 3}, {3}}, {{21, 2, 17}, {2, 9}, {2}}}},
  };
}

}  // namespace weft::testing
