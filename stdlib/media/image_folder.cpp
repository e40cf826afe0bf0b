#include "weft/media.h"
#include "weft/runtime/fail.h"

namespace weft::media {
namespace {

namespace fs = std::filesystem;

/// What the folder holds in sorted order, without what systems and tools hide there.
std::vector<fs::path> visible_entries(const fs::path& folder) {
  std::vector<fs::path> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder))
    if (const std::string name = entry.path().filename(); !name.starts_with('.') && name != "__MACOSX")
      entries.push_back(entry.path());
  std::ranges::sort(entries);
  // It may stand for a class or a folder of examples, on a disk that is not mounted.
  for (const fs::path& entry : entries)
    if (!fs::exists(entry)) fail("{}: this link leads to nothing", entry.string());
  return entries;
}

/// Throws for an image in another format, since leaving it out would lose an example unnoticed.
bool is_image(const fs::path& file) {
  static const std::set<std::string> readable{".jfif", ".jpe", ".jpeg", ".jpg", ".png"};
  static const std::set<std::string> others{".avif", ".bmp", ".gif", ".heic", ".heif", ".jp2",
                                            ".jxl",  ".pgm", ".ppm", ".tif",  ".tiff", ".webp"};
  std::string extension = file.extension();
  for (char& letter : extension) letter = letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
  if (others.contains(extension))
    fail("{}: only PNG and JPEG are read; convert this image, or move it away", file.string());
  return readable.contains(extension);
}

/// Adds the images at any depth. `above` has the folders on the way there, so a link back to one is noticed.
void collect(const fs::path& folder, std::vector<fs::path> above, std::vector<fs::path>& images) {
  const fs::path real = fs::canonical(folder);
  if (std::ranges::count(above, real) > 0)
    fail("{}: this link leads back to a folder above it", folder.string());
  above.push_back(real);
  for (const fs::path& entry : visible_entries(folder)) {
    if (fs::is_directory(entry))
      collect(entry, above, images);
    else if (is_image(entry))
      images.push_back(entry);
  }
}

}  // namespace

ImageFolder::ImageFolder(const fs::path& folder, const ImageFolderOptions& options) try : options_(options) {
  std::vector<std::string>& classes = options_.classes;
  std::map<std::string, int64_t> labels;
  for (const std::string& name : classes)
    if (!labels.emplace(name, labels.size()).second) fail("ImageFolder: the class '{}' is named twice", name);
  for (const fs::path& entry : visible_entries(folder)) {
    if (!fs::is_directory(entry)) {
      if (is_image(entry))
        fail("{}: this image has no class; put it in the subfolder of one", entry.string());
      continue;
    }
    const std::string name = entry.filename();
    if (labels.emplace(name, labels.size()).second) {
      if (!options.classes.empty())
        fail("{}: this is none of the classes, which are: {}", entry.string(), fmt::join(classes, ", "));
      classes.push_back(name);
    }
    std::vector<fs::path> images;
    collect(entry, {fs::canonical(folder)}, images);
    if (images.empty() && options.classes.empty())
      fail("{}: this class has no PNG or JPEG file", entry.string());
    for (fs::path& image : images) files_.push_back({std::move(image), labels[name]});
  }
  if (files_.empty()) fail("{}: expected a subfolder of images for each class, found none", folder.string());
} catch (const fs::filesystem_error& error) {
  fail("cannot list {}: {}", (error.path1().empty() ? folder : error.path1()).string(),
       error.code().message());
}

const fs::path& ImageFolder::path(int64_t position) const {
  if (position < 0 || position >= size()) fail("a folder of {} images has none at {}", size(), position);
  return files_[position].path;
}

data::Example ImageFolder::get(int64_t position) const {
  return {load_image(path(position), options_.image), Tensor::scalar(files_[position].label)};
}

std::pair<ImageFolder, ImageFolder> ImageFolder::random_split(double share, uint64_t seed) const {
  const Tensor positions(i64, {size()});
  std::iota(positions.data<int64_t>(), positions.data<int64_t>() + size(), 0);
  const auto subset = [&](const data::Dataset& chosen) {
    ImageFolder part = *this;
    part.files_.clear();
    for (const int64_t position : chosen.inputs.span<int64_t>()) part.files_.push_back(files_[position]);
    return part;
  };
  const auto [first, second] = data::random_split({positions, positions}, share, seed);
  return {subset(first), subset(second)};
}

}  // namespace weft::media
