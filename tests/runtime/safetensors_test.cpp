#include "runtime/expect.h"
#include "support/temporary.h"

using namespace weft;
using namespace weft::testing;

namespace {

std::string file(const std::string& header, const std::string& data = "") {
  return static_cast<char>(header.size()) + std::string(7, '\0') + header + data;
}

std::string record(std::string_view name, std::string_view type, std::string_view shape,
                   std::string_view offsets) {
  return fmt::format(R"("{}":{{"dtype":"{}","shape":{},"data_offsets":{}}})", name, type, shape, offsets);
}

TensorMap load(std::string_view bytes) {
  return load_safetensors(TemporaryFolder().write("a.safetensors", bytes));
}

}  // namespace

TEST_CASE("safetensors keeps every type") {
  const TemporaryFolder folder;
  TensorMap tensors = {{"empty", Tensor(f32, {0, 2})}, {"a \"größe\"", Tensor::scalar(0.5)}};
  for (DType type : all_dtypes) tensors[std::string(name_of(type))] = Tensor::from<int>({0, 1, 3}).to(type);
  save_safetensors(folder / "a", tensors);
  const TensorMap loaded = load_safetensors(folder / "a");
  CHECK(loaded.size() == tensors.size());
  for (const auto& item : tensors) CHECK_MESSAGE(identical(loaded.at(item.first), item.second), item.first);

  check_error("reserved", [&] { save_safetensors(folder / "a", {{"__metadata__", Tensor()}}); });
  check_error("UTF-8", [&] { save_safetensors(folder / "a", {{"\xff", Tensor()}}); });
  save_safetensors(folder / "a", {});
  CHECK(load_safetensors(folder / "a").empty());
}

TEST_CASE("safetensors may have metadata, any order and unaligned data") {
  const TensorMap tensors =
      load(file(R"({"__metadata__":{"format":"pt"},)" + record("a", "BF16", "[1]", "[1,3]") + "," +
                    record("b", "BOOL", "[]", "[0,1]") + "} ",
                "\7\xc0\x3f"));
  CHECK(tensors.size() == 2);
  CHECK(tensors.at("a").item<float>() == 1.5F);
  CHECK(identical(tensors.at("b"), Tensor::scalar(true)));
}

TEST_CASE("a bad safetensors file is an error") {
  const std::string a = "{" + record("a", "U8", "[2]", "[0,2]");
  const auto only = [](auto... fields) { return file("{" + record("a", fields...) + "}"); };
  const std::pair<std::string, const char*> cases[] = {
      {"", "a.safetensors: not a safetensors file"},
      {"version https", "not a safetensors file"},
      {file(a + "}").substr(0, 20), "truncated"},
      {file(a), "not valid JSON"},
      {file("[]"), "expected a JSON object"},
      {file(std::string(100, '[')), "nests too deeply"},
      {file(R"({"a":1})"), "tensor 'a': expected an object"},
      {file(a + "}", "1"), "expected 2 bytes of data, found 1"},
      {file(a + "}", "123"), "found 3"},
      {file(a + "," + record("a", "U8", "[2]", "[0,2]") + "}", "12"), "'a' twice"},
      {file(a + "," + record("b", "U8", "[2]", "[1,3]") + "}", "123"), "'b' starts at 1, not at 2"},
      {file(a + "," + record("b", "U8", "[1]", "[3,4]") + "}", "1234"), "'b' starts at 3, not at 2"},
      {only("C64", "[]", "[0,8]"), "\"C64\" is not supported"},
      {only("F32", "[2]", "[0,4]"), "f32[2] takes 8 bytes"},
      {only("U8", "[2]", "[2,0]"), "takes 2 bytes"},
      {only("U8", "[2]", "[2]"), "takes 2 bytes"},
      {only("U8", "[-1]", "[0,0]"), "list of sizes as 'shape'"},
      {only("U8", "[1.5]", "[0,1]"), "list of sizes as 'shape'"},
      {only("U8", "[4294967296,4294967296]", "[0,0]"), "too large"},
      {only("U8", "[1]", "[18446744073709551615,0]"), "list of sizes as 'data_offsets'"},
  };
  for (const auto& test : cases) check_error(test.second, [&] { load(test.first); });
}
