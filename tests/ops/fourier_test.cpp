// Transforms that are too long for the fixtures, against their definition; bounded signals; errors.

#include <complex>
#include <numbers>

#include "frontend/expect.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("long transforms agree with the sum that defines them, and with their inverses") {
  for (const int64_t n : {1024, 2 * 263, 10007}) {
    INFO("length ", n);
    const Tensor a = noise({n}, 1, f64), b = noise({n}, 2, f64);
    const std::vector<Tensor> found = jit([&](Value x, Value y) {
      const Complex z = fft({x, y}), back = ifft(z);
      return std::vector{z.real, z.imag, back.real, back.imag, irfft(rfft(x), {.n = n})};
    })(a, b);
    for (int64_t k = 0; k < n; k += n / 23) {
      std::complex<double> total;
      for (int64_t j = 0; j < n; ++j)
        total += std::complex(a.data<double>()[j], b.data<double>()[j]) *
                 std::polar(1.0, -2 * std::numbers::pi * (j * k % n) / n);
      CHECK(std::abs(total - std::complex(found[0].data<double>()[k], found[1].data<double>()[k])) <
            1e-14 * n);
    }
    check_values(found[2], a, 1e-13);
    check_values(found[3], b, 1e-13);
    check_values(found[4], a, 1e-13);
  }
}

TEST_CASE("a spectrogram follows the length of its signal, and keeps its accuracy in low precision") {
  const auto spectrogram = [](Value x) { return abs(stft(x, 64, {.window = hann_window(64)})); };
  const auto narrow = jit(spectrogram, {.compile = {.weights = WeightType::int8, .mixed_precision = bf16},
                                        .axes = {{"batch", "time"}},
                                        .bounds = {{"batch", 3}, {"time", 300}}});
  const Tensor sound = noise({2, 150}, 1);
  check_values(narrow(sound), jit(spectrogram)(sound), 1e-5);
}

TEST_CASE("bad arguments of a transform are errors") {
  const auto refuses = [](std::string_view reason, auto function) {
    check_error(reason, [&] { evaluate(function); });
  };
  refuses("fft: the length is 0", [] { return fft(ones({2, 0})).real; });
  refuses("irfft: the length is 0", [] { return irfft({ones({1}), ones({1})}); });
  refuses("rfft: the length is 1099511627776", [] { return rfft(ones({4}), {.n = int64_t{1} << 40}).real; });
  refuses("the imaginary part is f32[3]", [] { return ifft({ones({2}), ones({3})}).real; });
  refuses("must be fixed", [] { return rfft(masked_select(arange(4), arange(4) > 1)).real; });
  refuses("stft: the window must be", [] { return stft(ones({32}), 8, {.window = ones({9})}).real; });
  refuses("stft: hop_length is 0", [] { return stft(ones({32}), 8, {.hop_length = 0}).real; });
  refuses("stft: the length is -8", [] { return stft(ones({32}), -8, {.hop_length = 2}).real; });
}
