#pragma once

// Files of images, of sound and of arrays. Link `weft::media`.

#include <filesystem>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "weft/data/dataset.h"
#include "weft/tensor.h"

namespace weft::media {

/// How an image is read.
struct ImageOptions {
  /// 1 for grey, 2 for grey and alpha, 3 for RGB or 4 for RGBA. 0 keeps the file's, with CMYK as RGB.
  /// Alpha that is not asked for is dropped.
  int channels = 3;
  /// f32 for values from 0 to 1, or u8 or u16 for those up to the type's largest.
  DType dtype = f32;
  /// Whether the image is turned as its EXIF orientation says, which is how viewers show it.
  bool upright = true;
  /// An image with more pixels is refused before it is decoded, as is a file of more than 2 GiB.
  int64_t max_pixels = int64_t{1} << 28;
};

/// Reads a PNG or JPEG file, whatever its name, as [channels, rows, columns]. Throws for a file that is
/// damaged or cut short. Colour profiles and gamma are not applied.
///
///     const Tensor photo = media::load_image("cat.jpg");
Tensor load_image(const std::filesystem::path& path, const ImageOptions& options = {});
/// The same for the bytes of such a file.
Tensor decode_image(std::span<const std::byte> bytes, const ImageOptions& options = {});

/// How an `ImageFolder` finds its classes and reads its files.
struct ImageFolderOptions {
  ImageOptions image;  ///< for each file
  /// The names of the classes in the order of their labels, such as those of the training set. The folder may
  /// lack some, but may have no others. By default they are its subfolders, in sorted order.
  std::vector<std::string> classes;
};

/// A data set with a subfolder of images for each class. It lists the files at once, and reads each when a
/// loader asks for it. Names that start with a dot are left out, as are files that are not named as images.
///
///     const media::ImageFolder photos("flowers");
///     data::DataLoader loader(photos, {.batch_size = 32, .transform = data::resize(224, 224)});
class ImageFolder {
 public:
  /// Throws if a subfolder has no image, or if an image is in a format that cannot be read or in no class.
  explicit ImageFolder(const std::filesystem::path& folder, const ImageFolderOptions& options = {});

  /// The number of images.
  int64_t size() const { return std::ssize(files_); }
  /// An image as `load_image` gives it, and its label as an i64 of rank 0.
  data::Example get(int64_t position) const;
  /// The file of an example.
  const std::filesystem::path& path(int64_t position) const;
  /// The name of each label.
  const std::vector<std::string>& classes() const { return options_.classes; }
  /// Two parts at random, of which the first has a `share` of the images. Both have all the classes' names.
  std::pair<ImageFolder, ImageFolder> random_split(double share, uint64_t seed = 0) const;

 private:
  struct File {
    std::filesystem::path path;
    int64_t label;
  };

  ImageFolderOptions options_;
  std::vector<File> files_;
};

/// How a sound is read.
struct AudioOptions {
  int rate = 0;       ///< The samples in a second, up to 768,000. 0 keeps the file's.
  bool mono = false;  ///< Whether the channels are averaged into one.
};

/// A sound in memory.
struct Audio {
  Tensor samples;  ///< f32[channels, frames], with full scale from -1 to 1
  int rate = 0;    ///< the frames in a second
};

/// Reads a WAV file, or another that libsndfile reads, such as FLAC or Ogg. Throws for a file that is
/// damaged, or that has more than 2^30 samples before or after resampling.
///
///     const Tensor speech = media::load_audio("talk.wav", {.rate = 16000, .mono = true}).samples;
Audio load_audio(const std::filesystem::path& path, const AudioOptions& options = {});

/// Which arrays `load_npz` reads.
struct LoadNpzOptions {
  /// By default all. Those that are not named may hold what weft cannot read, such as text.
  std::vector<std::string> names;
  /// The most that they may take together. A larger archive is refused before anything is unpacked.
  uint64_t max_bytes = uint64_t{4} << 30;
};

/// Reads what `numpy.savez` or `numpy.savez_compressed` wrote. Throws if a checksum fails.
TensorMap load_npz(const std::filesystem::path& path, const LoadNpzOptions& options = {});

/// How `save_npz` stores the arrays.
struct SaveNpzOptions {
  bool compress = false;  ///< as `numpy.savez_compressed` does
};

/// Writes an archive for `numpy.load`, which appears whole or not at all. Throws for bf16 and FP8.
void save_npz(const std::filesystem::path& path, const TensorMap& tensors,
              const SaveNpzOptions& options = {});

}  // namespace weft::media
