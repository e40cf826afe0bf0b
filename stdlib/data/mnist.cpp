#include <fmt/format.h>

#include <algorithm>

#include "weft/data/readers.h"
#include "weft/runtime/fail.h"

namespace weft::data {
namespace {

/// Reads the unsigned bytes of a file such as train-images-idx3-ubyte, under any of its usual names.
Tensor read_part(const std::filesystem::path& folder, Split split, std::string_view part, int rank) {
  std::vector<std::string> names;
  for (char separator : {'-', '.'})
    for (const char* suffix : {"", ".gz"})
      names.push_back(fmt::format("{}-{}{}idx{}-ubyte{}", split == Split::train ? "train" : "t10k", part,
                                  separator, rank, suffix));
  // Some archives unpack each file into a folder of the same name, which is not a match.
  std::error_code error;
  const auto name = std::ranges::find_if(
      names, [&](const std::string& name) { return is_regular_file(folder / name, error); });
  if (name == names.end())
    fail("cannot find the {} in {}{}: looked for {}", part, folder.string(),
         is_directory(folder, error) ? "" : ", which is not a folder", fmt::join(names, ", "));
  const Tensor tensor = load_idx(folder / *name);
  if (tensor.dtype() != u8 || tensor.rank() != rank)
    fail("{}: expected {} as u8 of rank {}, found {}", (folder / *name).string(), part, rank,
         to_string(tensor.type()));
  return tensor;
}

}  // namespace

Dataset load_mnist(const std::filesystem::path& folder, Split split) {
  const Tensor images = read_part(folder, split, "images", 3);
  const Tensor labels = read_part(folder, split, "labels", 1);
  if (images.shape()[0] != labels.size())
    fail("{}: found {} images but {} labels", folder.string(), images.shape()[0], labels.size());
  const Tensor inputs =
      Tensor::uninitialized({f32, {labels.size(), 1, images.shape()[1], images.shape()[2]}});
  std::ranges::transform(images.span<uint8_t>(), inputs.data<float>(),
                         [](uint8_t level) { return level / 255.0F; });
  return {inputs, labels.to(i64)};
}

}  // namespace weft::data
