// Archives of arrays. NumPy wrote the fixtures, and tools/check-clients has it read what weft writes.

#include <doctest/doctest.h>

#include "runtime/expect.h"
#include "support/temporary.h"
#include "weft/media.h"
#include "weft/runtime/files.h"

using namespace weft;
using namespace weft::testing;

namespace {

const Tensor matrix = Tensor::from<float>({0, 1, 2, 3, 4, 5}, {2, 3});
const TensorMap arrays = {{"matrix", matrix},
                          {"columns first", matrix},
                          {"big/endian", matrix},
                          {"größe", Tensor::scalar<int64_t>(7)},
                          {"empty", Tensor(u8, {0, 2})}};

bool same(const TensorMap& a, const TensorMap& b) {
  return std::ranges::equal(
      a, b, [](const auto& x, const auto& y) { return x.first == y.first && identical(x.second, y.second); });
}

}  // namespace

TEST_CASE("npz files are read as NumPy and zip tools write them") {
  for (const char* name : {FIXTURES "/stored.npz", FIXTURES "/compressed.npz", FIXTURES "/by-hand.npz"})
    CHECK(same(media::load_npz(name), arrays));
  check_error("mixed.npz: the array \"names\": the element type '<U1'",
              [] { media::load_npz(FIXTURES "/mixed.npz"); });
  CHECK(same(media::load_npz(FIXTURES "/mixed.npz", {.names = {"arr_0"}}), {{"arr_0", matrix}}));
  check_error("there are: arr_0, names, other",
              [] { media::load_npz(FIXTURES "/mixed.npz", {.names = {"x"}}); });
}

TEST_CASE("an npz file gives back what was saved, and a failed save leaves the old one") {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder / "a.npz";
  const TensorMap zeros = {{"zeros.npy", Tensor(f64, {1 << 18})}};
  for (const bool compress : {false, true}) {
    for (const TensorMap& tensors : {TensorMap(), arrays, zeros}) {
      media::save_npz(path, tensors, {.compress = compress});
      CHECK(same(media::load_npz(path), tensors));
    }
    CHECK((file_size(path) < 1 << 14) == compress);
  }
  check_error("NumPy has no bf16", [&] { media::save_npz(path, {{"x", Tensor(bf16, {1})}}); });
  check_error("the array", [&] { media::save_npz(path, {{"\xff", matrix}}); });
  CHECK(same(media::load_npz(path), zeros));
  check_error("more than max_bytes", [&] { media::load_npz(path, {.max_bytes = 1 << 20}); });
}

TEST_CASE("a damaged npz file is refused") {
  const TemporaryFolder folder;
  std::string bytes = files::read(FIXTURES "/stored.npz");
  const auto load = [&](std::string_view contents) { media::load_npz(folder.write("a.npz", contents)); };
  check_error("truncated", [&] { load(bytes.substr(0, bytes.size() / 2)); });
  check_error("empty", [&] { load(""); });
  check_error("not a zip archive", [&] { load("\x93NUMPY and so on, for some more bytes"); });
  check_error("No such file", [&] { media::load_npz(folder / "absent.npz"); });
  bytes[bytes.find("\x93NUMPY") + 130] ^= 1;
  check_error("the array \"matrix\": CRC error", [&] { load(bytes); });
}
