// Convolutions and batch norm. Channels in multiples of 16 are padded by the kernel, and fewer in memory; a
// group of one channel is depthwise. Each layout is an image, a weight and a bias.

#include "ops/table.h"

namespace weft::testing {
namespace {

constexpr Domain factors{{-1, 1}};
constexpr Domain weights{factors.distribution, {}, {}, Source::variable};
constexpr Domain variances{{0.5, 2}, {}, {}, Source::variable};

Op convolution(std::string name, decltype(Op::call) call, Layouts layouts, const Types& types = wide_floats,
               std::vector<Domain> domains = {factors, factors}) {
  return {std::move(name), call, types, Accuracy::summed, std::move(domains), std::move(layouts)};
}

Value block(const Value& x, const Value& first, const Value& second) {
  const Value hidden = tanh(conv2d(x, first, {.padding = 1}));
  return tanh(conv2d(hidden, second, {.padding = 1}) + hidden);
}

/// Ops that a layout is carried through.
Value between(const Value& x, const Value& first, const Value& second) {
  const Value hidden = conv2d(x, first, {.padding = 1});
  const Value turned = concat({flip(slice(hidden, 1, 1), 3), tanh(slice(hidden, 1, 0, 1))}, 1);
  const Value pooled =
      avg_pool2d(pad(turned - mean(turned, {2, 3}, true), {1, 0}, {PadMode::replicate}), 2, {.stride = 1});
  const Value pairs = reshape(pooled, {x.shape(0), -1, 2, pooled.shape(2), pooled.shape(3)});
  return conv2d(reshape(standardize(pairs, {2, 3, 4}), pooled.shape()), second);
}

Value normalized(const Value& x, const Value& scale, const Value& variance) {
  return batch_norm(
      x, {.running_mean = scale * 0.5, .running_var = variance, .weight = scale, .bias = -variance});
}

Values trained(const Value& x, const Value& weight, const Value& bias) {
  const Variable centre("mean", Tensor(x.dtype(), weight.shape())), variance("variance", centre.value());
  assign(centre, zeros_like(centre));  // every run starts alike
  assign(variance, ones_like(variance));
  const Value y = batch_norm(x, {centre, variance, weight, bias, /*training=*/true, /*momentum=*/0.25});
  // They have no gradient, so they are compared as integers.
  const auto digits = [](const Value& statistic) { return cast(round(cast(statistic, f64) * 64), i32); };
  return x.dtype() == f64 ? Values{y, digits(centre), digits(variance)} : Values{y};
}

}  // namespace

std::vector<Op> table() {
  const Types all = {f32, f64, f16, bf16};
  const Layouts images = {{{2, 3, 6, 5}, {4, 3, 3, 3}, {4}},     {{1, 16, 7, 9}, {17, 16, 3, 3}, {17}},
                          {{2, 32, 5, 4}, {16, 32, 3, 2}, {16}}, {{1, 80, 4, 5}, {70, 80, 3, 3}, {70}},
                          {{3, 1, 8, 8}, {33, 1, 5, 5}, {33}},   {{1, 20, 5, 6}, {1, 20, 3, 3}, {1}},
                          {{2, 48, 3, 3}, {32, 48, 1, 1}, {32}}, {{5, 7, 6}, {2, 5, 2, 4}, {2}},
                          {{0, 2, 4, 4}, {3, 2, 3, 3}, {3}}};
  const Layouts some_images(images.begin(), images.begin() + 3);
  const Layouts pairs = {
      {{2, 4, 6, 7}, {6, 2, 3, 3}}, {{1, 32, 7, 6}, {32, 16, 3, 2}}, {{1, 2, 7, 7}, {18, 1, 3, 3}}};
  const Layouts depthwise = {{{2, 3, 6, 5}, {3, 1, 3, 3}},
                             {{1, 37, 7, 6}, {37, 1, 3, 3}},
                             {{1, 64, 9, 8}, {64, 1, 5, 5}},
                             {{2, 5, 5, 5}, {10, 1, 3, 2}}};
  const Layouts spread = {{{2, 4, 3, 4}, {4, 3, 3, 3}},
                          {{1, 16, 4, 3}, {16, 16, 4, 4}},
                          {{1, 32, 3, 3}, {32, 5, 2, 5}},
                          {{2, 2, 3, 5}, {2, 1, 1, 7}}};
  const Layouts blocks = {{{2, 3, 5, 4}, {4, 3, 3, 3}, {4, 4, 3, 3}},
                          {{2, 2, 6, 7}, {32, 2, 3, 3}, {32, 32, 3, 3}}};
  const Layouts folded = {{{2, 4, 4, 5}, {4, 2, 3, 3}, {4}, {4}},
                          {{1, 32, 4, 4}, {32, 16, 3, 3}, {32}, {32}}};
  const Layouts channels = {
      {{3, 4, 2, 3}, {4}, {4}}, {{5, 17}, {17}, {17}}, {{2, 19, 40}, {19}, {19}}, {{2, 3, 50, 42}, {3}, {3}}};
  return {
      convolution("conv2d", CALL(conv2d(a, b, {.bias = c, .padding = 1})), images, all,
                  {factors, factors, factors}),
      convolution("conv2d variable", CALL(conv2d(a, b, {.bias = c, .padding = 1})), some_images, all,
                  {factors, weights, weights}),
      convolution("conv2d deep gradient", CALL(conv2d(a, b, {.bias = c, .padding = 1})),
                  {images[0], {{4, 1, 32, 32}, {2, 1, 3, 3}, {2}}, {{2, 16, 48, 44}, {2, 16, 3, 3}, {2}}},
                  wide_floats, {factors, factors, factors}),
      convolution("conv2d_strided", CALL(conv2d(a, b, {.stride = 2, .padding = 1})), images),
      convolution("conv2d_awkward",
                  CALL(conv2d(a, b, {.stride = {3, 2}, .padding = {4, 0}, .dilation = {1, 2}, .groups = 2})),
                  pairs),
      convolution("conv2d_same", CALL(conv2d(a, b, {.same_padding = true, .dilation = {2, 1}, .groups = 2})),
                  pairs),
      convolution("conv2d_depthwise", CALL(conv2d(a, b, {.padding = 1, .groups = a.shape(1)})), depthwise,
                  all),
      convolution("conv2d_depthwise_strided",
                  CALL(conv2d(a, b, {.stride = 2, .padding = 2, .groups = a.shape(1)})), depthwise),
      convolution("conv1d", CALL(conv1d(a, b, {.stride = 3, .padding = 2})),
                  {{{2, 3, 11}, {4, 3, 4}},
                   {{1, 16, 40}, {16, 16, 2}},
                   {{1, 1, 900}, {3, 1, 700}},
                   {{2, 0, 5}, {3, 0, 2}},
                   {{1, 2, 1}, {2, 2, 5}}}),
      convolution("conv3d", CALL(conv3d(a, b, {.stride = {1, 2, 2}, .padding = {1, 0, 1}})),
                  {{{2, 2, 3, 5, 4}, {3, 2, 2, 3, 3}}, {{1, 16, 3, 4, 5}, {16, 16, 3, 2, 3}}}),

      convolution(
          "conv_transpose2d",
          CALL(conv_transpose2d(a, b, {.bias = c, .stride = 2, .padding = 1, .output_padding = {1, 0}})),
          {{{2, 4, 3, 4}, {4, 3, 3, 3}, {3}},
           {{1, 16, 4, 3}, {16, 17, 4, 4}, {17}},
           {{32, 3, 3}, {32, 5, 2, 5}, {5}}},
          all, {factors, weights, factors}),
      convolution("conv_transpose2d_awkward",
                  CALL(conv_transpose2d(a, b,
                                        {.stride = {2, 3},
                                         .padding = {0, 2},
                                         .output_padding = {2, 1},
                                         .dilation = {3, 1},
                                         .groups = 2})),
                  spread),
      convolution("conv_transpose1d", CALL(conv_transpose1d(a, b, {.stride = 4})),
                  {{{2, 3, 5}, {3, 2, 4}}, {{1, 2, 3}, {2, 2, 2}}, {{1, 16, 1}, {16, 3, 9}}}),
      convolution("conv_transpose3d",
                  CALL(conv_transpose3d(a, b, {.stride = {2, 1, 2}, .padding = {0, 1, 1}})),
                  {{{1, 2, 2, 3, 3}, {2, 3, 3, 2, 3}}}),

      convolution("conv2d_block", CALL(block(a, b * 0.25, c * 0.125)), blocks, wide_floats,
                  {factors, factors, factors}),
      convolution("conv2d_between", CALL(between(a, b, c)), blocks, wide_floats, {factors, factors, factors}),
      convolution("batch_norm", CALL(normalized(a, b, c)), channels, all, {factors, weights, variances}),
      convolution("batch_norm_folded",
                  CALL(normalized(conv2d(a, b, {.bias = d, .padding = 1, .groups = 2}), c, d)), folded,
                  wide_floats, {factors, weights, weights, variances}),
      convolution("batch_norm_folded_transposed",
                  CALL(normalized(conv_transpose2d(a, b, {.stride = 2, .groups = 2}), c, d)), folded,
                  wide_floats, {factors, weights, weights, variances}),
      convolution("batch_norm_training", CALL(trained(a, b, c)), channels, all, {factors, factors, factors}),
  };
}

}  // namespace weft::testing
