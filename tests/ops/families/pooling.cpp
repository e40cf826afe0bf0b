// Windows, pools and resizing.

#include "ops/table.h"

namespace weft::testing {
namespace {

using enum Accuracy;
using enum Interpolation;

/// The same image, with its channels last in memory as after a convolution.
Value convolved(const Value& x) {
  return conv2d(x, ones({x.shape(1), 1, 1, 1}, x.dtype()), {.groups = x.shape(1)});
}

}  // namespace

std::vector<Op> table() {
  const Layouts lines = each_of({{2, 3, 11}, {4, 40}, {1, 1, 7}});
  const Layouts images = each_of({{2, 3, 7, 6}, {1, 17, 8, 9}, {1, 2, 35, 37}, {0, 2, 5, 5}});
  const Layouts deep_images = each_of({{2, 3, 7, 6}, {1, 35, 8, 9}, {2, 64, 5, 5}});
  const Layouts volumes = each_of({{2, 2, 4, 5, 6}, {1, 5, 3, 4, 19}});
  const Types some = {f32, f64, bf16}, with_integers = {f32, f64, f16, f8e4m3fn, i8, u16};
  const auto pool = [](std::string name, decltype(Op::call) call, const Layouts& layouts,
                       Accuracy accuracy = summed) {
    return Op{std::move(name), call, wide_floats, accuracy, {small}, layouts};
  };
  return {
      {"windows", CALL(windows(a, -1, 3, 2)), every_width, exact, {anything}, lines},
      pool("windows_dilated",
           CALL(Values{windows(a, -1, 3, 1, 2), windows(a, -1, 2, 3), windows(a, -1, 4, 4)}), lines, exact),

      {"max_pool2d",
       CALL(max_pool2d(a, 3, {.stride = 2, .padding = 1})),
       with_integers,
       relative,
       {anything},
       images},
      pool("max_pool2d channels last", CALL(max_pool2d(convolved(a), 3, {.stride = 2, .padding = 1})),
           deep_images, exact),
      pool("max_pool2d_halves", CALL(max_pool2d(a, 2)), images, exact),
      pool("max_pool2d_halves channels last", CALL(max_pool2d(convolved(a), 2)), deep_images, exact),
      pool("max_pool2d_awkward",
           CALL(max_pool2d(
               a, {2, 3}, {.stride = Sizes{3, 2}, .padding = {1, 0}, .dilation = {1, 2}, .ceil_mode = true})),
           images, exact),
      pool("max_pool1d", CALL(max_pool1d(a, 4, {.stride = 1, .padding = 2})), lines, exact),
      pool("max_pool3d", CALL(max_pool3d(a, {2, 3, 2}, {.stride = 2, .ceil_mode = true})), volumes, exact),

      {"avg_pool2d",
       CALL(avg_pool2d(a, 3, {.stride = 2, .padding = 1, .ceil_mode = true})),
       some,
       summed,
       {small},
       images},
      pool("avg_pool2d channels last",
           CALL(avg_pool2d(convolved(a), 3, {.stride = 2, .padding = 1, .ceil_mode = true})), deep_images),
      pool("avg_pool2d_awkward",
           CALL(avg_pool2d(
               a, {4, 2},
               {.stride = Sizes{3, 1}, .padding = {2, 1}, .ceil_mode = true, .count_include_pad = false})),
           images),
      pool("avg_pool1d", CALL(avg_pool1d(a, 3, {.divisor_override = 2})), lines),
      pool("avg_pool3d", CALL(avg_pool3d(a, 2, {.padding = {0, 1, 1}})), volumes),

      pool("adaptive_max_pool1d", CALL(adaptive_max_pool1d(a, 13)), lines, exact),
      pool("adaptive_max_pool2d", CALL(adaptive_max_pool2d(a, {4, 3})), images, exact),
      pool("adaptive_max_pool3d", CALL(adaptive_max_pool3d(a, {1, 2, 4})), volumes, exact),
      pool("adaptive_avg_pool1d", CALL(adaptive_avg_pool1d(a, 4)), lines),
      pool("adaptive_avg_pool2d", CALL(Values{adaptive_avg_pool2d(a, 1), adaptive_avg_pool2d(a, {5, 3})}),
           images),
      pool("adaptive_avg_pool2d channels last",
           CALL(Values{adaptive_avg_pool2d(convolved(a), 1), adaptive_avg_pool2d(convolved(a), {5, 3})}),
           deep_images),
      pool("adaptive_avg_pool3d", CALL(adaptive_avg_pool3d(a, {3, 7, 2})), volumes),

      {"nearest",
       CALL(Values{interpolate(a, {.scale_factor = {2}}), interpolate(a, {.scale_factor = {1.7, 0.6}})}),
       every_width,
       exact,
       {anything},
       images},
      pool("nearest_exact", CALL(interpolate(a, {.size = Sizes{5, 9}, .mode = nearest_exact})), images,
           exact),
      pool("linear1d", CALL(interpolate(a, {.size = 17, .mode = linear, .align_corners = true})),
           each_of({{2, 3, 11}, {1, 2, 1}})),
      {"bilinear",
       CALL(interpolate(a, {.scale_factor = {1.5, 0.7}, .mode = linear})),
       some,
       summed,
       {small},
       images},
      pool("bilinear channels last",
           CALL(interpolate(convolved(a), {.scale_factor = {1.5, 0.7}, .mode = linear})), deep_images),
      pool("trilinear", CALL(interpolate(a, {.size = Sizes{6, 1, 6}, .mode = linear})), volumes),
      pool("bicubic",
           CALL(Values{interpolate(a, {.size = Sizes{9, 4}, .mode = cubic}),
                       interpolate(a, {.scale_factor = {2}, .mode = cubic, .align_corners = true})}),
           images),
      pool("area", CALL(interpolate(a, {.size = Sizes{3, 4}, .mode = area})), images),
  };
}

}  // namespace weft::testing
