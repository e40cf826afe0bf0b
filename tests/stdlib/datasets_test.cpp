// CIFAR-10, transforms and made-up data.

#include <cmath>
#include <set>

#include "runtime/expect.h"
#include "support/temporary.h"
#include "weft/data.h"

using namespace weft;
using namespace weft::data;
using namespace weft::testing;

namespace {

/// Black, but for the green of row 1 and column 2.
std::string cifar_record(char label) {
  std::string record(3073, 0);
  record[0] = label;
  record[1 + 1024 + 32 + 2] = '\xff';
  return record;
}

std::vector<int> applied(const Transform& transform, const Tensor& input, uint64_t seed = 0) {
  Random random(seed);
  return transform(input, random).to_vector<int>();
}

}  // namespace

TEST_CASE("CIFAR-10 is read from its binary files") {
  const TemporaryFolder folder;
  check_error("cannot find test_batch.bin", [&] { load_cifar10(folder.path(), Split::test); });
  folder.write("test_batch", "");
  check_error("which holds the Python version", [&] { load_cifar10(folder.path(), Split::test); });

  create_directory(folder / "cifar-10-batches-bin");
  for (char batch = 1; batch <= 5; ++batch)
    folder.write(fmt::format("cifar-10-batches-bin/data_batch_{:d}.bin", batch),
                 cifar_record(batch) + cifar_record(9));
  const auto [images, labels] = load_cifar10(folder.path(), Split::train);
  CHECK(images.type() == TensorType{f32, {10, 3, 32, 32}});
  CHECK(labels.to_vector<int>() == std::vector{1, 9, 2, 9, 3, 9, 4, 9, 5, 9});
  CHECK(images.get(9 * 3072 + 1024 + 32 + 2).as<float>() == 1);
  CHECK(std::ranges::count(images.span<float>(), 0) == images.size() - 10);

  const std::pair<std::string, const char*> faults[] = {
      {"", "test_batch.bin: expected whole records of 3073 bytes, found 0"},
      {cifar_record(0) + "x", "found 3074 bytes"},
      {cifar_record(0) + cifar_record(10), "record 2 has the label 10"}};
  for (const auto& [contents, message] : faults) {
    folder.write("test_batch.bin", contents);
    check_error(message, [&] { load_cifar10(folder.path(), Split::test); });
  }
}

TEST_CASE("transforms") {
  const Tensor image = Tensor::from<float>({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, {2, 2, 3});
  CHECK(applied(random_horizontal_flip(1), image) == std::vector{3, 2, 1, 6, 5, 4, 9, 8, 7, 12, 11, 10});
  CHECK(applied(random_vertical_flip(1), image) == std::vector{4, 5, 6, 1, 2, 3, 10, 11, 12, 7, 8, 9});
  CHECK(applied(random_horizontal_flip(0), image) == image.to_vector<int>());
  CHECK(applied(compose({center_crop(2, 1), normalize({1, 2}, {1, 3})}), image) == std::vector{1, 4, 2, 3});
  CHECK(image.get(0).as<int>() == 1);

  std::set<std::vector<int>> crops;
  for (uint64_t seed = 0; seed < 50; ++seed)
    crops.insert(applied(random_crop(2, 2, 1), Tensor::from<uint8_t>({7}, {1, 1}), seed));
  CHECK(crops == std::set<std::vector<int>>{{7, 0, 0, 0}, {0, 7, 0, 0}, {0, 0, 7, 0}, {0, 0, 0, 7}});

  check_error("cannot cut 3 by 3 from f32[2,2,3]", [&] { applied(random_crop(3, 3), image); });
  check_error("expected floats with 3 channels first",
              [&] { applied(normalize({0, 0, 0}, {1, 1, 1}), image); });
}

TEST_CASE("make_regression is linear in its informative features") {
  Tensor coefficients;
  const auto [x, y] = make_regression(
      {.n_samples = 5, .n_features = 8, .n_informative = 3, .bias = 2, .dtype = f64}, &coefficients);
  const auto weights = coefficients.span<double>();
  CHECK(std::ranges::count(weights, 0) == 5);
  for (int64_t row = 0; row < 5; ++row)
    CHECK(std::inner_product(weights.begin(), weights.end(), x.data<double>() + 8 * row, 2.0) ==
          doctest::Approx(y.get(row).as<double>()));
  CHECK(make_regression({.n_targets = 2}).targets.type() == TensorType{f32, {100, 2}});
}

TEST_CASE("made-up classes lie where they should") {
  Tensor centres;
  const Dataset blobs = make_blobs({.n_samples = 3000, .cluster_std = 0.5}, &centres);
  double squares = 0;
  for (int64_t i = 0; i < 6000; ++i)
    squares += std::pow(blobs.inputs.get(i).as<double>() -
                            centres.get(2 * blobs.targets.get(i / 2).as<int>() + i % 2).as<double>(),
                        2);
  CHECK(std::abs(std::sqrt(squares / 6000) - 0.5) < 0.02);
  CHECK(std::ranges::count(blobs.targets.span<int64_t>(), 2) == 1000);

  const Dataset moons = make_moons({.n_samples = 21});
  for (int64_t row = 0; row < 21; ++row) {
    const auto point = moons.get(row).input.to_vector<double>();
    const auto label = moons.get(row).target.item<int>();
    CHECK(std::hypot(point[0] - label, point[1] - 0.5 * label) == doctest::Approx(1));
    CHECK((point[1] - 0.5 * label) * (1 - 2 * label) > -1e-6);
  }

  // Far apart, the signs of the informative features tell the cluster, and so the class.
  const Dataset cube = make_classification(
      {.n_features = 3, .n_informative = 3, .n_redundant = 0, .n_classes = 3, .flip_y = 0, .class_sep = 50});
  std::map<int, std::set<int>> labels_at_corner;
  for (int64_t row = 0; row < 100; ++row) {
    const auto point = cube.get(row).input.to_vector<double>();
    labels_at_corner[(point[0] > 0) + 2 * (point[1] > 0) + 4 * (point[2] > 0)].insert(
        cube.get(row).target.item<int>());
  }
  CHECK(labels_at_corner.size() == 6);
  for (const auto& [corner, labels] : labels_at_corner) CHECK(labels.size() == 1);
  CHECK(identical(make_classification().inputs, make_classification().inputs));
  CHECK_FALSE(identical(make_classification().inputs, make_classification({.seed = 1}).inputs));
  check_error("must be in [1, 2^n_informative]", [] { make_classification({.n_classes = 3}); });
}
