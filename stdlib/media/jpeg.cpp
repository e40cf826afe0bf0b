#include <cstdio>  // libjpeg's headers take it for granted

#include "media/pixels.h"
#include "weft/runtime/fail.h"

// Its second header needs the first.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace weft::media {
namespace {

// Each scan passes over the whole image, and may take only a few bytes. Encoders write about ten.
constexpr int max_scans = 100;

j_decompress_ptr decompressor_of(j_common_ptr common) { return reinterpret_cast<j_decompress_ptr>(common); }

[[noreturn]] void throw_error(j_common_ptr common) {
  char message[JMSG_LENGTH_MAX];
  common->err->format_message(common, message);
  fail("the JPEG file is damaged, or of a kind that cannot be read: {}", message);
}

/// libjpeg only warns where it makes pixels up, so those warnings are errors here.
void judge_message(j_common_ptr common, int level) {
  if (level >= 0) return;
  switch (common->err->msg_code) {
    // What cameras and editors write beside intact pixels.
    case JWRN_ADOBE_XFORM:
    case JWRN_EXTRANEOUS_DATA:
    case JWRN_JFIF_MAJOR:
    case JWRN_NOT_SEQUENTIAL: return;
    case JWRN_JPEG_EOF:
      // A single scan in Huffman codes may lack only the end marker. If it lacks more, another warning
      // follows.
      if (const jpeg_decompress_struct& jpeg = *decompressor_of(common);
          jpeg.output_height > 0 && jpeg.progressive_mode == FALSE && jpeg.arith_code == FALSE &&
          jpeg.input_scan_number == 1 && jpeg.comps_in_scan == jpeg.num_components)
        return;
      [[fallthrough]];
    case JWRN_HIT_MARKER: fail("the JPEG file is truncated, or its data ends early");
    default: throw_error(common);
  }
}

/// Reads an APP1 segment, and keeps the first that has Exif data. libjpeg could save them all, but the time
/// that it takes for that grows with the square of their number.
::boolean keep_exif(j_decompress_ptr jpeg) {
  const std::span rest(jpeg->src->next_input_byte, jpeg->src->bytes_in_buffer);
  const size_t length = rest.size() < 2 ? 2 : std::max(2, rest[0] * 256 + rest[1]);
  if (length > rest.size()) fail("the JPEG file is truncated, or its data ends early");
  const std::span data = rest.subspan(2, length - 2);
  constexpr std::string_view name("Exif\0", 5);
  auto& exif = *static_cast<std::vector<unsigned char>*>(jpeg->client_data);
  if (exif.empty() && data.size() > name.size() && std::ranges::equal(data.first(name.size()), name))
    exif.assign(data.begin() + name.size() + 1, data.end());
  jpeg->src->skip_input_data(jpeg, static_cast<long>(length));
  return TRUE;
}

/// libjpeg's state, which throws its errors.
struct Reader {
  Reader() {
    jpeg.err = jpeg_std_error(&errors);
    errors.error_exit = throw_error;
    errors.emit_message = judge_message;
    jpeg_create_decompress(&jpeg);
    progress.progress_monitor = [](j_common_ptr common) {
      if (decompressor_of(common)->input_scan_number > max_scans)
        fail("the JPEG file has more than {} scans", max_scans);
    };
    jpeg.progress = &progress;
    jpeg.client_data = &exif;
    jpeg_set_marker_processor(&jpeg, JPEG_APP0 + 1, keep_exif);
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { jpeg_destroy_decompress(&jpeg); }

  jpeg_decompress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{};
  std::vector<unsigned char> exif;
};

/// Adobe's files, which are nearly all that have CMYK, store 255 for no ink.
void cmyk_to_rgb(std::span<const uint8_t> inks, bool is_inverted, uint8_t* rgb) {
  const auto light = [&](size_t i) { return is_inverted ? inks[i] : 255 - inks[i]; };
  for (size_t pixel = 0; pixel < inks.size(); pixel += 4)
    for (size_t channel = 0; channel < 3; ++channel)
      *rgb++ = (light(pixel + channel) * light(pixel + 3) + 127) / 255;
}

}  // namespace

Pixels decode_jpeg(std::span<const std::byte> bytes, int64_t max_pixels) {
  Reader reader;
  jpeg_decompress_struct& jpeg = reader.jpeg;
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_read_header(&jpeg, TRUE);
  const int64_t rows = jpeg.image_height, columns = jpeg.image_width;
  expect_within(rows, columns, max_pixels);
  if (jpeg.out_color_space == JCS_UNKNOWN)
    fail("the JPEG file has {} channels, which are not grey, RGB or CMYK", jpeg.num_components);

  const bool is_cmyk = jpeg.out_color_space == JCS_CMYK;
  const int64_t channels = std::min(jpeg.num_components, 3);
  Pixels pixels{Tensor::uninitialized({u8, {rows, columns, channels}}), reader.exif};
  std::vector<uint8_t> inks(is_cmyk ? 4 * columns : 0);
  jpeg_start_decompress(&jpeg);
  for (int64_t row = 0; row < rows; ++row) {
    uint8_t* const samples = pixels.samples.data<uint8_t>() + row * columns * channels;
    JSAMPROW line = is_cmyk ? inks.data() : samples;
    jpeg_read_scanlines(&jpeg, &line, 1);
    cmyk_to_rgb(inks, jpeg.saw_Adobe_marker != FALSE, samples);
  }
  return pixels;
}

}  // namespace weft::media
