// 3x3 convolutions by Winograd's algorithm, against f64.

#include "frontend/expect.h"
#include "support/temporary.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// The largest error, over the root mean square of the results.
double error_of(const Tensor& found, const Tensor& exact) {
  REQUIRE(found.shape() == exact.shape());
  double worst = 0, squares = 0;
  for (int64_t i = 0; i < exact.size(); ++i) {
    const double expected = exact.get(i).as<double>(), error = std::abs(found.get(i).as<double>() - expected);
    worst = error <= worst ? worst : error;  // which keeps a NaN
    squares += expected * expected;
  }
  return worst / std::sqrt(squares / exact.size());
}

/// A convolution, and its gradients for the image and the filter.
Graph convolution_in(DType dtype, const Shape& image, const Shape& filter, int64_t padding) {
  Graph graph;
  const Value x = cast(graph.input("x", f32, image), dtype), w = cast(graph.input("w", f32, filter), dtype),
              y = conv2d(x, w, {.padding = padding});
  const std::vector<Value> slopes = grad(y, {x, w}, cast(graph.input("g", f32, y.shape()), dtype));
  graph.output("y", y);
  graph.output("dx", slopes[0]);
  graph.output("dw", slopes[1]);
  return graph;
}

/// What docs/numerics.md makes the error of each of those results relative to.
std::vector<Value> scales_of(const Value& x, const Value& w, const Value& g, int64_t padding) {
  const auto sizes = [](const Value& v) { return cast(where(isnan(v), INFINITY, abs(v)), f64); };
  const Value pixels = max(sizes(x), 1, true), features = max(sizes(g), 1, true);
  const auto in_windows = [&](const Value& image, int64_t margin, int64_t axis) {
    return max_pool2d(pad(image, {margin, margin, margin, margin}), 3, {.stride = 1}) *
           reshape(sum(sizes(w), {axis, 2, 3}), {-1, 1, 1});
  };
  const Value tap = zeros({1, 1, 3, 3}, f64);
  return {in_windows(pixels, padding, 1), in_windows(features, 2 - padding, 0),
          expand(grad(conv2d(pixels, tap, {.padding = padding}), tap, features), w.shape())};
}

/// The largest error over its scale. It is infinite if a result is not the exact one where that is not
/// finite, or where the scale is zero.
double error_of(const Tensor& found, const Tensor& exact, const Tensor& scales) {
  double worst = 0;
  for (int64_t i = 0; i < exact.size(); ++i) {
    const double x = found.span<float>()[i], y = exact.span<double>()[i];
    if (x == y || (std::isnan(x) && std::isnan(y))) continue;
    if (!std::isfinite(x) || !std::isfinite(y)) return INFINITY;
    worst = std::max(worst, std::abs(x - y) / scales.span<double>()[i]);
  }
  return worst;
}

/// Changes an element of an image, by its channel, row and column.
using Edit = std::function<float(float value, int64_t channel, int64_t row, int64_t column)>;

Tensor edited(const Shape& shape, uint64_t seed, const Edit& edit) {
  const Tensor image = noise(shape, seed);
  const int64_t plane = shape[2] * shape[3];
  for (int64_t i = 0; edit && i < image.size(); ++i) {
    float& value = image.span<float>()[i];
    value = edit(value, i / plane % shape[1], i % plane / shape[3], i % shape[3]);
  }
  return image;
}

}  // namespace

TEST_CASE("Winograd's convolutions and their gradients stay within the documented error") {
  struct Row {
    Shape image;
    int64_t outputs, padding;
    const char* points;
  };
  // Whole tiles; cut tiles without padding, and with more than usual; tiles of 2x2; few channels, with a
  // gradient in uneven parts.
  for (const auto& [image, outputs, padding, points] :
       {Row{{2, 64, 32, 32}, 64, 1, "36x"}, Row{{2, 96, 25, 33}, 128, 0, "36x"},
        Row{{3, 128, 17, 21}, 112, 2, "36x"}, Row{{24, 256, 2, 6}, 256, 1, "16x"},
        Row{{3, 32, 35, 43}, 48, 1, "36x"}}) {
    INFO(to_string(TensorType{f32, image}));
    const Tensor x = noise(image, 1), w = noise({outputs, image[1], 3, 3}, 2);
    const Tensor g = noise({image[0], outputs, image[2] + 2 * padding - 2, image[3] + 2 * padding - 2}, 3);
    const std::vector<Tensor> exact =
        Context(compile(convolution_in(f64, image, w.shape(), padding))).run({x, w, g});
    const Graph graph = convolution_in(f32, image, w.shape(), padding);
    const std::string text = inspect(graph, Stage::optimized);
    CHECK(count_in(text, "weft.winograd ") == 2);
    CHECK(count_in(text, "weft.winograd_gradient") == 1);
    CHECK(count_in(text, fmt::format("tensor<{}9xf32>", points)) > 0);
    for (const int bits : {256, 512}) {
      const Executable executable = compile(graph, {.vector_bits = bits, .verify_passes = true});
      const std::vector<Tensor> found = Context(executable, {1}).run({x, w, g});
      for (size_t i = 0; i < found.size(); ++i) CHECK(error_of(found[i], exact[i]) < 3e-5);
      CHECK(std::ranges::equal(Context(executable, {16}).run({x, w, g}), found, identical));
    }
  }
}

TEST_CASE("each of Winograd's results is as accurate as its own window allows") {
  const auto at_pixel = [](float number, int64_t channels) -> Edit {
    return [=](float v, int64_t c, int64_t y, int64_t x) {
      return c < channels && y == 1 && x == 4 ? number : v;
    };
  };
  const auto peaks = [](float height) -> Edit {
    return [=](float v, int64_t, int64_t y, int64_t x) { return y % 4 == 0 && x % 4 == 0 ? v * height : v; };
  };
  // Whole windows of just over 1 among pixels of just under 16, in every position of a tile.
  const Edit holes = [](float v, int64_t, int64_t y, int64_t x) {
    return y % 7 < 3 && x % 7 < 3 ? std::copysign(1.0F, v) + v / 64 : std::copysign(15.0F, v) + v;
  };
  const auto equal_holes = [](int64_t period) -> Edit {
    return [=](float, int64_t, int64_t y, int64_t x) {
      const float wave = std::sin(static_cast<float>(y % period * 37 + x % period * 11 + 1));
      return y % period < 3 && x % period < 3 ? std::copysign(1.01F, wave)
                                              : std::copysign(15.0F, wave) + wave;
    };
  };
  const Edit equal_peaks = [](float, int64_t, int64_t y, int64_t x) {
    return y % 4 == 0 && x % 4 == 0 ? 0.7F : 0;
  };
  const Edit equal_taps = [](float, int64_t, int64_t y, int64_t x) { return y == 2 && x == 2 ? 0.7F : 0; };
  const Edit masked = [](float v, int64_t, int64_t y, int64_t x) { return y < 4 && x > 1 && x < 7 ? 0 : v; };
  const Edit left = [](float v, int64_t, int64_t, int64_t x) { return x < 3 ? v : 0; };
  const Edit right = [](float v, int64_t, int64_t, int64_t x) { return x > 2 ? v : 0; };
  const Edit sparse = [](float v, int64_t, int64_t y, int64_t x) {
    return (7 * y + 3 * x) % 11 == 1 ? v : 0;
  };
  const Edit steep = [](float v, int64_t, int64_t y, int64_t x) {
    return std::ldexp(v, (5 * y + 3 * x) % 40 - 20);
  };
  const Edit ends = [](float v, int64_t c, int64_t y, int64_t) {
    return c == 3 && y % 16 == 0 ? INFINITY : v;
  };
  const Edit huge = [](float v, int64_t, int64_t, int64_t) { return v * 3e38F; };
  const Edit tiny = [](float v, int64_t, int64_t, int64_t) { return v * 1e-6F; };
  const Edit one_tap = [](float v, int64_t c, int64_t y, int64_t x) {
    return c == 0 && y == 2 && x == 2 ? v : 0;
  };
  const Edit infinite_tap = [](float v, int64_t c, int64_t y, int64_t x) {
    return c == 5 && y == 1 && x == 1 ? INFINITY : v;
  };
  struct Input {
    std::string name;
    Edit x, w, g;
    /// Equal terms all round one way. Only they come near the documented bound.
    bool has_equal_terms = false;
  };
  const Input inputs[] = {
      {"noise", {}, {}, {}},
      {"a pixel of -9999 that the loss leaves out", at_pixel(-9999, 1000), {}, masked},
      {"one channel of 1e6", at_pixel(1e6, 1), {}, masked},
      {"a large cotangent among zeros", masked, {}, at_pixel(1e6, 1)},
      {"infinity", at_pixel(INFINITY, 1), {}, {}},
      {"an infinite cotangent", {}, {}, at_pixel(-INFINITY, 1)},
      {"NaN", at_pixel(NAN, 1), {}, at_pixel(NAN, 1)},
      {"infinite rows, as at the ends", ends, {}, {}},
      {"an infinite weight", {}, infinite_tap, {}},
      {"zeros on either side", left, {}, right},
      {"sparse pixels", sparse, {}, sparse},
      {"twelve orders of magnitude", steep, {}, steep},
      {"pixels whose transform overflows", huge, tiny, tiny},
      {"peaks just within the range", peaks(15), {}, peaks(15)},
      {"those peaks and a single weight", peaks(15), one_tap, peaks(15)},
      {"holes just within the range and a single weight", holes, one_tap, holes},
      {"equal channels with holes", equal_holes(7), equal_taps, equal_holes(7), true},
      {"equal tiles with holes", equal_holes(4), equal_taps, equal_peaks, true},
      {"peaks beyond the range and a single weight", peaks(200), one_tap, peaks(200)},
  };
  struct Row {
    Shape image;
    int64_t outputs, padding;
  };
  // Tiles of 4x4 that are cut to one row and to two columns, or to three; tiles of 2x2.
  for (const Row& row :
       {Row{{1, 64, 33, 30}, 64, 1}, Row{{2, 48, 33, 37}, 32, 0}, Row{{24, 256, 2, 6}, 256, 1}}) {
    const Shape filter{row.outputs, row.image[1], 3, 3},
        features{row.image[0], row.outputs, row.image[2] + 2 * row.padding - 2,
                 row.image[3] + 2 * row.padding - 2};
    const Graph graph = convolution_in(f32, row.image, filter, row.padding);
    REQUIRE(count_in(inspect(graph, Stage::optimized), "weft.winograd") == 3);
    Context exact(compile(convolution_in(f64, row.image, filter, row.padding)));
    Context narrow(compile(graph, {.vector_bits = 256})), wide(compile(graph, {.vector_bits = 512}));
    const auto scales = jit([&](Value x, Value w, Value g) { return scales_of(x, w, g, row.padding); });
    const std::array terms{row.image[1], row.outputs, 32 + element_count(features) / row.outputs / 512};
    for (const Input& input : inputs) {
      const std::vector operands{edited(row.image, 1, input.x), edited(filter, 2, input.w),
                                 edited(features, 3, input.g)};
      const std::vector<Tensor> expected = exact.run(operands),
                                units = scales(operands[0], operands[1], operands[2]);
      for (Context* context : {&narrow, &wide}) {
        const std::vector<Tensor> found = context->run(operands);
        for (size_t i = 0; i < found.size(); ++i) {
          INFO(input.name, " in ", to_string(row.image), ": result ", i);
          CHECK(error_of(found[i], expected[i], units[i]) < (input.has_equal_terms ? 2e-5 * terms[i] : 1e-4));
        }
      }
    }
  }
}

TEST_CASE("Winograd's ops in graph text are a convolution and its filter's gradient") {
  const TemporaryFolder folder;
  Context context(compile(Graph::load(folder.write("ops.mlir", R"(
    !image = tensor<1x8x6x3xf32>
    func.func @main(%x: !image, %u: tensor<16x3x2xf32>, %g: tensor<1x6x4x2xf32>)
        -> (tensor<1x5x4x2xf32>, tensor<4x2x9x3xf32>) {
      %y = weft.winograd %x, %u {side = 2} : (!image, tensor<16x3x2xf32>) -> tensor<1x5x4x2xf32>
      %d = weft.winograd_gradient %x, %g {side = 2} : (!image, tensor<1x6x4x2xf32>) -> tensor<4x2x9x3xf32>
      return %y, %d : tensor<1x5x4x2xf32>, tensor<4x2x9x3xf32>
    })"))));
  const Tensor x = noise({1, 8, 6, 3}, 1), w = noise({2, 3, 3, 3}, 2), g = noise({1, 6, 4, 2}, 3);
  // The taps as a polynomial at 0, 1, -1 and infinity, over the product of each point's distances to the
  // others.
  const Tensor at_points = Tensor::from<float>({-1, 0, 0, 0.5, 0.5, 0.5, 0.5, -0.5, 0.5, 0, 0, 1}, {4, 3});
  const auto [u, y, slope] = evaluate([&] {
    const Value taps = constant(w), matrix = constant(at_points);
    const Value features = permute(conv2d(permute(constant(x), {0, 3, 1, 2}), taps), {0, 2, 3, 1});
    return std::tuple{reshape(einsum("ai,bj,kcij->abck", {matrix, matrix, taps}), {16, 3, 2}),
                      slice(features, 1, 0, 5),
                      permute(reshape(grad(features, taps, constant(g)), {2, 3, 9}), {0, 2, 1})};
  });
  const std::vector<Tensor> found = context.run({x, u, g});
  check_values(found[0], y, 1e-5);
  check_values(evaluate([&] { return sum(constant(found[1]), 0); }), slope, 1e-5);
}

TEST_CASE("a fixed filter is transformed ahead of the runs, unless Winograd is off or the filter is narrow") {
  const Variable w("w", noise({64, 64, 3, 3}, 1));
  Graph graph;
  graph.output("y", relu(conv2d(graph.input("x", f32, {1, 64, 28, 28}), w, {.padding = 1})));
  const auto transforms = [&](const CompileOptions& options) {
    return count_in(inspect(graph, Stage::optimized, options), "@winograd") > 0;
  };
  CHECK(transforms({}));
  CHECK(!transforms({.winograd = false}));
  CHECK(!transforms({.weights = WeightType::int8}));
  CHECK(!transforms({.mixed_precision = bf16}));

  const Executable executable = compile(graph);
  CHECK(executable.statistics().kernels == 3);  // the convolution, between two changes of layout
  const std::vector inputs{noise({1, 64, 28, 28}, 2)};
  CHECK(error_of(Context(executable).run(inputs)[0],
                 Context(compile(graph, {.winograd = false})).run(inputs)[0]) < 3e-5);
}
