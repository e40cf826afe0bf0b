#pragma once

// Changes to the input of each example, which a loader makes on the host.
// An image is [channels, rows, columns], or has other leading axes or none.

#include <functional>
#include <vector>

#include "weft/data/random.h"
#include "weft/tensor.h"

namespace weft::data {

/// It returns its input or a new tensor, and never writes to the input. Chance must come from `random` alone,
/// which depends only on the loader's seed, the epoch and the example.
using Transform = std::function<Tensor(const Tensor& input, Random& random)>;

/// One after the other.
Transform compose(std::vector<Transform> transforms);

/// `(x - mean) / stddev` for floats, with one number for all or one for each position of the first axis.
Transform normalize(std::vector<double> mean, std::vector<double> stddev);

/// A window at a random place, after a border of `padding` zeros has been added.
Transform random_crop(int64_t rows, int64_t columns, int64_t padding = 0);
/// The window in the middle. An image that is smaller is an error.
Transform center_crop(int64_t rows, int64_t columns);

/// How `resize` weighs the pixels around a point.
enum class Filter : uint8_t {
  bilinear,  ///< by a triangle
  bicubic,   ///< by Keys' cubic with a = -0.5, which is sharper and may overshoot
};

/// The image at another size. Shrinking widens the filter, as in Pillow and with PyTorch's `antialias`.
/// Integers are rounded, and clamped to their type. The result may have at most 2^30 elements.
Transform resize(int64_t rows, int64_t columns, Filter filter = Filter::bilinear);
/// The same to a size whose shorter side is `side`, in the image's proportions.
Transform resize_shorter(int64_t side, Filter filter = Filter::bilinear);

/// Which windows `random_resized_crop` draws.
struct ResizedCropOptions {
  double least_area = 0.08, most_area = 1;              ///< as shares of the image's
  double least_aspect = 0.75, most_aspect = 4.0 / 3.0;  ///< columns for each row
  Filter filter = Filter::bilinear;                     ///< as for `resize`
};

/// A window of a random size and shape at a random place, resized.
Transform random_resized_crop(int64_t rows, int64_t columns, const ResizedCropOptions& options = {});

/// Swaps left and right with probability `p`.
Transform random_horizontal_flip(double p = 0.5);
/// Swaps top and bottom with probability `p`.
Transform random_vertical_flip(double p = 0.5);

}  // namespace weft::data
