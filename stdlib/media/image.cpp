#include <libexif/exif-data.h>

#include "media/pixels.h"
#include "weft/media.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"

namespace weft::media {
namespace {

using namespace std::string_view_literals;

constexpr uint64_t max_file_bytes = uint64_t{2} << 30;

/// From 1 to 8. Viewers show an image as it is stored if the tag is missing or invalid.
int orientation_of(std::vector<unsigned char> exif) {
  if (exif.empty()) return 1;
  constexpr std::string_view name = "Exif\0\0"sv;
  exif.insert(exif.begin(), name.begin(), name.end());
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(exif_data_new_from_data(exif.data(), exif.size()),
                                                            exif_data_unref);
  const ExifEntry* entry =
      data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

/// Where the pixels of the upright image lie among the stored ones.
struct Layout {
  Layout(const Shape& stored, int orientation) : rows(stored[0]), columns(stored[1]), down(stored[1]) {
    if (orientation >= 5) {
      std::swap(rows, columns);
      std::swap(down, across);
    }
    if (orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7)
      first += (columns - 1) * std::exchange(across, -across);
    if (orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8)
      first += (rows - 1) * std::exchange(down, -down);
  }

  int64_t rows, columns, first = 0, down, across = 1;
};

template <class To, class From>
To rescaled(From sample) {
  constexpr uint32_t white = std::numeric_limits<From>::max();
  if constexpr (std::floating_point<To>)
    return static_cast<To>(sample) / white;
  else
    return (sample * uint32_t{std::numeric_limits<To>::max()} + white / 2) / white;
}

template <class To, class From>
Tensor planes_of(const Tensor& samples, const Layout& layout, int64_t channels) {
  const int64_t stored = samples.shape()[2];
  const Tensor image = Tensor::uninitialized({dtype_of<To>(), {channels, layout.rows, layout.columns}});
  const From* const origin = samples.data<From>() + layout.first * stored;
  To* next = image.data<To>();
  const auto fill_plane = [&](auto sample_of) {
    for (int64_t row = 0; row < layout.rows; ++row)
      for (int64_t column = 0; column < layout.columns; ++column)
        *next++ =
            rescaled<To, From>(sample_of(origin + (row * layout.down + column * layout.across) * stored));
  };
  const auto copy_plane = [&](int64_t channel) {
    fill_plane([=](const From* pixel) { return pixel[channel]; });
  };

  if (channels < 3 && stored >= 3) {
    // The luma of ITU-R BT.601, in 65536ths.
    fill_plane([](const From* rgb) -> From {
      return (19595U * rgb[0] + 38470U * rgb[1] + 7471U * rgb[2] + 32768U) >> 16;
    });
  } else {
    for (int64_t channel = 0; channel < (channels < 3 ? 1 : 3); ++channel)
      copy_plane(stored < 3 ? 0 : channel);
  }
  if (channels % 2 == 0 && stored % 2 == 0) copy_plane(stored - 1);
  if (channels % 2 == 0 && stored % 2 != 0)
    fill_plane([](const From*) { return std::numeric_limits<From>::max(); });
  return image;
}

template <class To>
Tensor planes_of(const Tensor& samples, const Layout& layout, int64_t channels) {
  return samples.dtype() == u8 ? planes_of<To, uint8_t>(samples, layout, channels)
                               : planes_of<To, uint16_t>(samples, layout, channels);
}

using Decoder = Pixels (*)(std::span<const std::byte>, int64_t);

Decoder decoder_for(std::string_view start) {
  if (start.starts_with("\x89PNG")) return decode_png;
  if (start.starts_with("\xff\xd8\xff")) return decode_jpeg;
  if (start.empty()) fail("the file is empty");
  // What is often saved under the name of a JPEG.
  constexpr std::tuple<size_t, std::string_view, std::string_view> others[] = {
      {8, "WEBP", "a WebP image"},   {4, "ftyp", "a HEIF or AVIF image"},
      {0, "GIF8", "a GIF image"},    {0, "BM", "a BMP image"},
      {0, "II*", "a TIFF image"},    {0, "MM\0*"sv, "a TIFF image"},
      {0, "<", "a web page or SVG"}, {0, "version http", "a Git LFS pointer"}};
  for (const auto& [offset, mark, name] : others)
    if (start.size() > offset && start.substr(offset).starts_with(mark))
      fail("this is {}, but only PNG and JPEG are read", name);
  fail("this is neither a PNG nor a JPEG file");
}

}  // namespace

void expect_within(int64_t rows, int64_t columns, int64_t max_pixels) {
  if (rows * columns > max_pixels)
    fail("the image has {} rows of {} pixels, but max_pixels is {}", rows, columns, max_pixels);
}

Tensor decode_image(std::span<const std::byte> bytes, const ImageOptions& options) {
  if (options.channels < 0 || options.channels > 4)
    fail("an image has from 1 to 4 channels, not {}", options.channels);
  if (options.dtype != f32 && options.dtype != u8 && options.dtype != u16)
    fail("an image is read as f32, u8 or u16, not as {}", name_of(options.dtype));
  const Decoder decode = decoder_for({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  const auto [samples, exif] = decode(bytes, options.max_pixels);
  const Layout layout(samples.shape(), options.upright ? orientation_of(exif) : 1);
  const int64_t channels = options.channels != 0 ? options.channels : samples.shape()[2];
  return options.dtype == f32  ? planes_of<float>(samples, layout, channels)
         : options.dtype == u8 ? planes_of<uint8_t>(samples, layout, channels)
                               : planes_of<uint16_t>(samples, layout, channels);
}

Tensor load_image(const std::filesystem::path& path, const ImageOptions& options) {
  return files::parse(path, [&](const files::Reader& file) {
    if (file.size() > max_file_bytes)
      fail("the file has {} bytes, but an image may have at most {}", file.size(), max_file_bytes);
    return decode_image({file.copy().get(), file.size()}, options);
  });
}

}  // namespace weft::media
