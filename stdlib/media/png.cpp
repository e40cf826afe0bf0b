#include <png.h>

#include "media/pixels.h"
#include "weft/runtime/fail.h"

namespace weft::media {
namespace {

/// libpng's state, which reads from memory and throws its errors.
struct Reader {
  explicit Reader(std::span<const std::byte> bytes) : rest(bytes) {
    png = png_create_read_struct(
        PNG_LIBPNG_VER_STRING, nullptr,
        [](png_structp, const char* message) { fail("the PNG file is damaged: {}", message); },
        [](png_structp, const char*) {});
    if (png == nullptr) throw std::bad_alloc();
    info = png_create_info_struct(png);
    png_set_read_fn(png, &rest, [](png_structp reading, png_bytep into, size_t count) {
      auto& left = *static_cast<std::span<const std::byte>*>(png_get_io_ptr(reading));
      if (count > left.size()) fail("the PNG file is truncated");
      std::memcpy(into, left.data(), count);
      left = left.subspan(count);
    });
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { png_destroy_read_struct(&png, &info, nullptr); }

  std::span<const std::byte> rest;
  png_structp png = nullptr;
  png_infop info = nullptr;
};

}  // namespace

Pixels decode_png(std::span<const std::byte> bytes, int64_t max_pixels) {
  Reader reader(bytes);
  png_struct* const png = reader.png;
  png_info* const info = reader.info;
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  // Text and profiles are compressed too, and are not worth unpacking. This keeps the palette and its alpha.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, reinterpret_cast<png_const_bytep>("eXIf"), 1);
  // Without its transparency, or its orientation, a damaged file would give another image.
  png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
  png_read_info(png, info);
  const int64_t rows = png_get_image_height(png, info), columns = png_get_image_width(png, info);
  expect_within(rows, columns, max_pixels);

  png_set_expand(png);
  png_set_swap(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  Pixels pixels{Tensor::uninitialized(
      {png_get_bit_depth(png, info) == 16 ? u16 : u8, {rows, columns, png_get_channels(png, info)}})};
  const size_t row_bytes = png_get_rowbytes(png, info);
  for (int pass = 0; pass < passes; ++pass)
    for (int64_t row = 0; row < rows; ++row)
      png_read_row(png, reinterpret_cast<png_bytep>(pixels.samples.raw() + row * row_bytes), nullptr);
  png_read_end(png, info);

  png_uint_32 size = 0;
  if (png_bytep exif = nullptr; png_get_eXIf_1(png, info, &size, &exif) != 0)
    pixels.exif.assign(exif, exif + size);
  return pixels;
}

}  // namespace weft::media
