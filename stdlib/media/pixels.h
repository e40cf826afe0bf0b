#pragma once

// What the decoders of image formats have in common.

#include <cstdint>
#include <span>
#include <vector>

#include "weft/tensor.h"

namespace weft::media {

/// An image as its file stores it.
struct Pixels {
  /// u8 or u16 [rows, columns, channels], where the channels are grey or RGB, and then maybe alpha.
  Tensor samples;
  /// The EXIF data from its TIFF header on, if there is any.
  std::vector<unsigned char> exif;
};

/// Throws if an image of this size is past the limit.
void expect_within(int64_t rows, int64_t columns, int64_t max_pixels);

Pixels decode_jpeg(std::span<const std::byte> bytes, int64_t max_pixels);
Pixels decode_png(std::span<const std::byte> bytes, int64_t max_pixels);

}  // namespace weft::media
