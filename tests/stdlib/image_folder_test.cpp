#include <doctest/doctest.h>

#include "runtime/expect.h"
#include "support/temporary.h"
#include "weft/data.h"
#include "weft/media.h"

using namespace weft;
using namespace weft::testing;
namespace fs = std::filesystem;

namespace {

struct Photos : TemporaryFolder {
  Photos() {
    add("dog/b.JPG", "orientation-6.jpg");
    add("dog/a.jpeg", "grey.jpg");
    add("dog/2024/c.png", "rgba.png");
    add("chat é/x.jpg", "cmyk.jpg");
    for (const char* litter :
         {"dog/._b.JPG", "dog/Thumbs.db", ".DS_Store", "LICENSE.txt", ".cache/a.png", "__MACOSX/dog/a.png"})
      add(litter, "../stored.npz");
  }
  void add(const fs::path& name, const char* fixture) const {
    fs::create_directories((path() / name).parent_path());
    fs::copy_file(fs::path(FIXTURES "/images") / fixture, path() / name);
  }
};

}  // namespace

TEST_CASE("a folder of images in any form gives batches, in sorted order") {
  const Photos photos;
  const media::ImageFolder folder(photos.path());
  CHECK(folder.classes() == std::vector<std::string>{"chat é", "dog"});
  CHECK(folder.path(1) == photos / "dog/2024/c.png");
  CHECK(identical(folder.get(3).input, media::load_image(photos / "dog/b.JPG")));
  const data::DataLoader loader(folder, {.batch_size = 8, .transform = data::resize(4, 5), .prefetch = 1});
  const auto [x, y] = *loader.begin();
  CHECK(x.type() == TensorType{f32, {4, 3, 4, 5}});
  CHECK(y.to_vector<int64_t>() == std::vector<int64_t>{0, 1, 1, 1});
  check_error("has none at 4", [&] { folder.get(4); });

  const auto [most, rest] = folder.random_split(0.75, 1);
  CHECK(rest.classes() == folder.classes());
  CHECK(std::set{most.path(0), most.path(1), most.path(2), rest.path(0)}.size() == 4);
  CHECK(most.size() + rest.size() == 4);
}

TEST_CASE("given classes keep their labels in a folder that lacks some") {
  const Photos photos;
  const media::ImageFolder folder(photos.path(), {.classes = {"dog", "bird", "chat é"}});
  CHECK(folder.get(0).target.item<int>() == 2);
  CHECK(folder.get(1).target.item<int>() == 0);
  check_error("none of the classes", [&] { media::ImageFolder(photos.path(), {.classes = {"dog"}}); });
  check_error("named twice", [&] { media::ImageFolder(photos.path(), {.classes = {"dog", "dog"}}); });
}

TEST_CASE("no image of a folder is left out unnoticed") {
  const Photos photos;
  const auto list = [&] { return media::ImageFolder(photos.path()); };
  SUBCASE("another format") {
    photos.add("dog/d.HEIC", "grey.jpg");
    check_error("d.HEIC: only PNG and JPEG", list);
  }
  SUBCASE("no class") {
    photos.add("loose.jpg", "grey.jpg");
    check_error("loose.jpg: this image has no class", list);
  }
  SUBCASE("an empty class") {
    fs::create_directory(photos / "bird");
    check_error("bird: this class has no", list);
  }
  SUBCASE("a loop of links") {
    fs::create_directory_symlink("..", photos / "dog/up");
    check_error("leads back", list);
  }
  SUBCASE("a broken link") {
    fs::create_directory_symlink("unmounted", photos / "bird");
    check_error("bird: this link leads to nothing", list);
  }
  SUBCASE("a damaged file") {
    photos.write("dog/a.jpeg", "");
    check_error("a.jpeg: the file is empty", [&] { list().get(2); });
  }
  check_error("absent: No such file", [&] { media::ImageFolder(photos / "absent"); });
}
