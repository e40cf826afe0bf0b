#include <zlib.h>

#include "runtime/expect.h"
#include "support/temporary.h"
#include "weft/data.h"
#include "weft/runtime/files.h"

using namespace weft;
using namespace weft::data;
using namespace weft::testing;
using namespace std::string_literals;

namespace {

std::string idx(char type, const std::vector<char>& shape, const std::string& data) {
  std::string bytes = "\0\0"s + type + static_cast<char>(shape.size());
  for (char extent : shape) bytes += "\0\0\0"s + extent;
  return bytes + data;
}

std::string gzip(const std::string& bytes) {
  const TemporaryFolder folder;
  gzFile file = gzopen((folder / "a").c_str(), "wb");
  gzwrite(file, bytes.data(), bytes.size());
  gzclose(file);
  return files::read(folder / "a");
}

Tensor load(std::string_view bytes) { return load_idx(TemporaryFolder().write("a.idx", bytes)); }

const char* const fashion_mnist = "/usr/share/datasets/fashion-mnist";
bool has_fashion_mnist() noexcept {
  std::error_code error;
  return std::filesystem::is_directory(fashion_mnist, error);
}

}  // namespace

TEST_CASE("IDX of each element type, plain or compressed") {
  const std::pair<std::string, Tensor> cases[] = {
      {idx(0x08, {2, 1}, "\1\xff"), Tensor::from<uint8_t>({1, 255}, {2, 1})},
      {idx(0x08, {0, 5}, ""), Tensor(u8, {0, 5})},
      {idx(0x09, {}, "\xff"), Tensor::scalar<int8_t>(-1)},
      {idx(0x0b, {2}, "\1\2\xff\xfe"), Tensor::from<int16_t>({258, -2})},
      {idx(0x0c, {1}, "\1\2\3\4"), Tensor::from<int32_t>({0x01020304})},
      {idx(0x0d, {1}, "\x3f\xc0\0\0"s), Tensor::from<float>({1.5F})},
      {idx(0x0e, {1}, "\xc0\4\0\0\0\0\0\0"s), Tensor::from<double>({-2.5})},
  };
  for (const auto& test : cases) {
    CAPTURE(test.second);
    CHECK(identical(load(test.first), test.second));
    CHECK(identical(load(gzip(test.first)), test.second));
  }
}

TEST_CASE("a bad IDX file is an error") {
  const std::string good = idx(0x08, {3}, "abc"), packed = gzip(good);
  std::string bad_checksum = packed;
  bad_checksum[packed.size() - 8] ^= 1;
  const std::pair<std::string, const char*> cases[] = {
      {"", "a.idx: not an IDX file"},
      {"<html>", "not an IDX file"},
      {idx(0x0a, {}, ""), "0x0a is no element type"},
      {good.substr(0, 6), "ends within the header"},
      {good.substr(0, 10), "expected 3 bytes of data for u8[3], found 2"},
      {good + "d", "more data than the u8[3]"},
      {gzip(good + std::string(1 << 20, 'd')), "more data than the u8[3]"},
      {"\0\0\10\2"s + std::string(8, '\xff'), "too large"},
      {packed.substr(0, packed.size() - 4), "gzip data is truncated"},
      {bad_checksum, "gzip data is damaged"},
      {gzip(packed), "compressed twice"},
  };
  for (const auto& test : cases) check_error(test.second, [&] { load(test.first); });
  check_error("absent: cannot read the file: No such file", [] { load_idx(TemporaryFolder() / "absent"); });
}

TEST_CASE("load_mnist finds its files under their usual names") {
  const TemporaryFolder folder;
  const auto test_split = [&] { return load_mnist(folder.path(), Split::test); };
  check_error("looked for t10k-images-idx3-ubyte, t10k-images-idx3-ubyte.gz, t10k-images.idx3-ubyte,",
              test_split);
  folder.write("t10k-images.idx3-ubyte", idx(0x08, {2, 1, 2}, "\0\x33\xff\0"s));
  folder.write("t10k-labels-idx1-ubyte.gz", gzip(idx(0x08, {2}, "\7\3")));
  CHECK(identical(test_split().inputs, Tensor::from<float>({0, 0.2F, 1, 0}, {2, 1, 1, 2})));
  CHECK(identical(test_split().targets, Tensor::from<int64_t>({7, 3})));

  folder.write("t10k-labels-idx1-ubyte.gz", idx(0x08, {1}, "\7"));
  check_error("2 images but 1 labels", test_split);
  folder.write("t10k-labels-idx1-ubyte.gz", idx(0x08, {2, 1}, "\7\3"));
  check_error("expected labels as u8 of rank 1, found u8[2,1]", test_split);
}

TEST_CASE("Fashion-MNIST" * doctest::skip(!has_fashion_mnist())) {
  const Dataset train = load_mnist(fashion_mnist, Split::train);
  CHECK(train.inputs.type() == TensorType{f32, {60000, 1, 28, 28}});
  for (int label = 0; label < 10; ++label)
    CHECK(std::ranges::count(train.targets.span<int64_t>(), label) == 6000);
}
