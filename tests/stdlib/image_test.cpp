// PNG and JPEG files, against what Pillow reads in those of make_media_fixtures.py.

#include <doctest/doctest.h>

#include "runtime/expect.h"
#include "weft/media.h"
#include "weft/runtime/files.h"

using namespace weft;
using namespace weft::testing;
using namespace std::string_literals;

namespace {

const std::filesystem::path images = FIXTURES "/images";

Tensor decode(const std::string& bytes, const media::ImageOptions& options = {}) {
  return media::decode_image(std::as_bytes(std::span(bytes)), options);
}

}  // namespace

TEST_CASE("each ordinary variant of PNG and JPEG gives Pillow's pixels") {
  const TensorMap expected = media::load_npz(FIXTURES "/images.npz");
  size_t count = 0;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(images)) {
    INFO(path.string());
    const Tensor& rgba = expected.at(path.filename());
    CHECK(identical(media::load_image(path, {.channels = 4, .dtype = rgba.dtype()}), rgba));
    const Tensor rgb = rgba.rows(0, 3).to(f32);
    for (float& sample : rgb.span<float>()) sample /= rgba.dtype() == u8 ? 255 : 65535;
    CHECK(identical(media::load_image(path), rgb));
    ++count;
  }
  CHECK(count + 1 == expected.size());
  CHECK(identical(media::load_image(images / "rgb.png", {.channels = 1, .dtype = u8}), expected.at("luma")));
}

TEST_CASE("a JPEG may have any number of segments of metadata") {
  const std::string plain = files::read(images / "420.jpg");
  std::string padded = plain.substr(0, 2);
  for (int i = 0; i < 1'000'000; ++i) padded += "\xff\xe1\0\2"s;
  CHECK(identical(decode(padded + plain.substr(2)), decode(plain)));
  check_error("truncated", [&] { decode(padded + "\xff\xe1\1\0Exif"s); });
}

TEST_CASE("an image's channels, depth and orientation may be chosen") {
  for (const auto& [name, channels] : std::map<std::string, int64_t>{{"grey.jpg", 1},
                                                                     {"grey-alpha.png", 2},
                                                                     {"palette.png", 3},
                                                                     {"cmyk.jpg", 3},
                                                                     {"palette-alpha.png", 4}})
    CHECK(media::load_image(images / name, {.channels = 0}).shape() == Shape{channels, 13, 19});
  CHECK(identical(media::load_image(images / "rgba.png", {.channels = 2}),
                  media::load_image(images / "grey-alpha.png", {.channels = 0})));
  // The first row of the file is 0, 3400, 6800 and so on, and 6800 / 257 is 26.46.
  CHECK(media::load_image(images / "deep-grey.png", {.dtype = u8}).get(2).as<int>() == 26);
  CHECK(media::load_image(images / "rgb.png", {.dtype = u16}).get(2).as<int>() == 26 * 257);
  CHECK(identical(media::load_image(images / "orientation-6.jpg", {.upright = false}),
                  media::load_image(images / "orientation-1.jpg")));
  check_error("from 1 to 4 channels", [] { media::load_image(images / "rgb.png", {.channels = 5}); });
  check_error("not as i32", [] { media::load_image(images / "rgb.png", {.dtype = i32}); });
}

TEST_CASE("a file that is cut anywhere is refused, or gives the whole image") {
  for (const char* name : {"420.jpg", "progressive.jpg", "restarts.jpg", "rgb.png", "interlaced.png"}) {
    const std::string whole = files::read(images / name);
    int wrong = 0;
    for (size_t size = 0; size < whole.size(); ++size)
      error_of([&] { wrong += !identical(decode(whole.substr(0, size)), decode(whole)); });
    CHECK_MESSAGE(wrong == 0, std::string(name));
    check_error("truncated", [&] { decode(whole.substr(0, whole.size() - 20)); });
  }
  const std::string jpeg = files::read(images / "420.jpg");
  CHECK(identical(decode(jpeg.substr(0, jpeg.size() - 2)), decode(jpeg)));
}

TEST_CASE("what is no image, or a damaged one, is named") {
  std::string png = files::read(images / "palette-alpha.png");
  png[png.find("tRNS") + 5] ^= 1;
  check_error("damaged", [&] { decode(png); });
  check_error("empty", [] { decode(""); });
  check_error("a WebP image", [] { decode("RIFF\0\0\0\0WEBPVP8 "s); });
  check_error("a web page", [] { decode("<!DOCTYPE html>"); });
  check_error("images.npz: this is neither", [] { media::load_image(FIXTURES "/images.npz"); });
  check_error("absent.png", [] { media::load_image(images / "absent.png"); });
}

TEST_CASE("an image past the limits is refused from its header") {
  std::string jpeg = files::read(images / "420.jpg");
  jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, "\xea\x60\xea\x60");
  check_error("60000 rows of 60000 pixels, but max_pixels is 268435456", [&] { decode(jpeg); });
  check_error("max_pixels is 246",
              [] { media::load_image(images / "rgb.png", {.max_pixels = 13 * 19 - 1}); });
  CHECK(media::load_image(images / "rgb.png", {.max_pixels = 13 * 19}).size() == 3 * 13 * 19);

  // The first scan, of the means of the blocks, over and over.
  std::string scans = files::read(images / "progressive.jpg");
  const size_t first = scans.find("\xff\xda"), end = scans.find("\xff\xc4", first);
  std::string scan = scans.substr(first, end - first);
  scan[13] = 0;  // at full precision, after which it may start anew
  scans.resize(first);
  for (int i = 0; i < 101; ++i) scans += scan;
  check_error("more than 100 scans", [&] { decode(scans + "\xff\xd9"); });
}
