#include "runtime/expect.h"
#include "support/temporary.h"
#include "weft/runtime/files.h"

using namespace weft;
using namespace weft::testing;
using namespace std::string_literals;

namespace {

std::string npy(const std::string& header, const std::string& data, char version = 1) {
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + header + data;
}

std::string header(std::string_view type, std::string_view shape, bool column_major = false) {
  return fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n", type,
                     column_major ? "True" : "False", shape);
}

Tensor load(std::string_view bytes) { return load_npy(TemporaryFolder().write("a.npy", bytes)); }

}  // namespace

TEST_CASE("npy keeps every type that NumPy has") {
  const TemporaryFolder folder;
  for (DType type : all_dtypes)
    for (const Tensor& values :
         {Tensor::scalar(3), Tensor(i32, {2, 0}), Tensor::from<int>({0, 1, 2, 3, 4, 5}, {2, 3})}) {
      const Tensor tensor = values.to(type);
      if (is_narrow_float(type) && type != f16) {
        check_error("NumPy has no", [&] { save_npy(folder / "a.npy", tensor); });
      } else {
        save_npy(folder / "a.npy", tensor);
        CHECK(identical(load_npy(folder / "a.npy"), tensor));
      }
    }
  save_npy(folder / "a.npy", Tensor::from<int16_t>({258}));
  CHECK(files::read(folder / "a.npy") ==
        npy(fmt::format("{:117}\n", "{'descr': '<i2', 'fortran_order': False, 'shape': (1,), }"), "\2\1"));
}

TEST_CASE("npy is read in each of its forms") {
  const Tensor matrix = Tensor::from<int16_t>({1, 2, 3, 4}, {2, 2});
  const std::string little = "\1\0\2\0\3\0\4\0"s;
  const std::pair<std::string, Tensor> cases[] = {
      {npy(header("'<i2'", "(2, 2)"), little, 2), matrix},
      {npy(header("'=i2'", "(2L, 2L)"), little, 3), matrix},
      {npy(R"({"shape":(2,2),"fortran_order":False,"descr":"<i2"})", little), matrix},
      {npy(header("'>i2'", "(2, 2)", true), "\0\1\0\3\0\2\0\4"s), matrix},
      {npy(header("'|u1'", "(2, 3, 2)", true), "\0\6\2\10\4\12\1\7\3\11\5\13"s),
       Tensor::from<uint8_t>({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, {2, 3, 2})},
      {npy(header("'>f4'", "()"), "\x3f\xc0\0\0"s), Tensor::scalar(1.5F)},
      {npy(header("'|b1'", "(3,)"), "\0\1\xff"s), Tensor::from<bool>({false, true, true})},
  };
  for (const auto& test : cases)
    CHECK_MESSAGE(identical(load(test.first), test.second), test.first.substr(12));
}

TEST_CASE("a bad npy file is an error") {
  const std::pair<std::string, const char*> cases[] = {
      {"", "a.npy: not a .npy file"},
      {"PK\3\4", ".npz"},
      {npy(header("'|u1'", "()"), "x", 4), "version 4"},
      {npy(header("'|u1'", "()"), "x").substr(0, 30), "truncated"},
      {npy(header("'<f4'", "(2,)"), "1234"), "expected 8 bytes of data for f32[2], found 4"},
      {npy(header("'|u1'", "(2,)"), "123"), "found 3"},
      {npy(header("'<c8'", "()"), ""), "'<c8' is not supported"},
      {npy(header("[('a', '<f4')]", "()"), ""), "structured"},
      {npy(header("'|u1'", "(-1,)"), ""), "negative"},
      {npy(header("'|u1'", "(4294967296, 4294967296)"), ""), "too large"},
      {npy(header("'|u1'", "(99999999999999999999,)"), ""), "expected an extent"},
      {npy("{'descr': '|u1', 'shape': ()}", "x"), "lacks"},
      {npy("{'shape': (), 'shape': ()}", "x"), "twice"},
      {npy("{'descr", ""), "expected a string"},
  };
  for (const auto& test : cases) check_error(test.second, [&] { load(test.first); });
}
