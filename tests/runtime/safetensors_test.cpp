#include <fmt/format.h>

#include <set>

#include "runtime/expect.h"
#include "support/temporary.h"
#include "weft/runtime/files.h"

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

const TensorMap three = {{"a", Tensor::from<float>({1, 2, 3, 4})},
                         {"b", Tensor::scalar(0.5)},
                         {"c", Tensor::from<bool>({true, false})}};

bool same(const TensorMap& a, const TensorMap& b) {
  return std::ranges::equal(
      a, b, [](const auto& x, const auto& y) { return x.first == y.first && identical(x.second, y.second); });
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

TEST_CASE("a tensor that is not wanted may have any type") {
  const TemporaryFolder folder;
  const auto with_offsets = [&](std::string_view offsets) {
    return folder.write(
        "s", file("{" + record("odd", "F4", "[4]", offsets) + "," + record("a", "U8", "[]", "[2,3]") + "}",
                  "xx\7"));
  };
  const auto is_a = [](const std::string& name, bool is_readable) {
    CHECK(is_readable == (name == "a"));
    return is_readable;
  };
  const auto index = folder.write("i.json", R"({"weight_map":{"a":"s","odd":"s"}})");
  for (const auto& path : {with_offsets("[0,2]"), index}) {
    CHECK(same(load_safetensors_if(path, is_a), {{"a", Tensor::scalar<uint8_t>(7)}}));
    check_error("tensor 'odd': the element type \"F4\" is not supported", [&] { load_safetensors(path); });
  }
  check_error("a start and an end", [&] { load_safetensors_if(with_offsets("[2,0]"), is_a); });
  check_error("may not overlap or leave gaps", [&] { load_safetensors_if(with_offsets("[0,1]"), is_a); });
}

TEST_CASE("there may be more shards than stay open at once") {
  const TemporaryFolder folder;
  TensorMap tensors;
  for (int i = 0; i < 260; ++i) tensors[std::to_string(i)] = Tensor::scalar(i);
  save_safetensors(folder / "m.index.json", tensors, {.max_shard_bytes = 1});
  CHECK(same(load_safetensors(folder / "m.index.json"), tensors));
}

TEST_CASE("a bad safetensors file is an error") {
  const std::string a = "{" + record("a", "U8", "[2]", "[0,2]");
  const auto only = [](auto... fields) { return file("{" + record("a", fields...) + "}"); };
  const std::pair<std::string, const char*> cases[] = {
      {"", "a.safetensors: not a safetensors file"},
      {"version https", "not a safetensors file"},
      {"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"},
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

TEST_CASE("safetensors keeps metadata") {
  const TemporaryFolder folder;
  const SafetensorsMetadata metadata = {{"format", "pt"}, {"größe", ""}};
  for (const char* name : {"a.safetensors", "a.safetensors.index.json"}) {
    save_safetensors(folder / name, three, {.metadata = metadata});
    CHECK(load_safetensors_metadata(folder / name) == metadata);
    CHECK(same(load_safetensors(folder / name), three));
    save_safetensors(folder / name, three);
    CHECK(load_safetensors_metadata(folder / name).empty());
  }
  check_error("an object of strings",
              [&] { load_safetensors_metadata(folder.write("b", file(R"({"__metadata__":{"a":1}})"))); });
}

TEST_CASE("safetensors are copied unless mapping is asked for") {
  const TemporaryFolder folder;
  const auto path = folder / "a.safetensors";
  const auto is_mapped = [&] {
    return files::read("/proc/self/maps").find(path.string()) != std::string::npos;
  };
  save_safetensors(path, three);
  const TensorMap copies = load_safetensors(path);
  CHECK_FALSE(is_mapped());
  {
    const Tensor mapped = load_safetensors(path, {.copy = false}).at("a");
    CHECK(is_mapped());
    mapped.set(0, 9);
    CHECK(same(load_safetensors(path), three));
    save_safetensors(path, {{"a", mapped}});
    CHECK(load_safetensors(path).at("a").to_vector<int>() == std::vector{9, 2, 3, 4});
    CHECK(mapped.to_vector<int>() == std::vector{9, 2, 3, 4});
  }
  CHECK_FALSE(is_mapped());
  CHECK(same(copies, three));
}

TEST_CASE("shards replace an earlier set whole or not at all") {
  const TemporaryFolder folder;
  const auto index = folder / "m.safetensors.index.json";
  const auto listing = [&] {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder.path()))
      names.insert(entry.path().filename());
    names.erase(index.filename());
    return fmt::format("{}", fmt::join(names, " "));
  };
  save_safetensors(index, three, {.max_shard_bytes = 12});
  const std::string first = "m-00001-of-00002.safetensors m-00002-of-00002.safetensors";
  CHECK(listing() == first);
  CHECK(load_safetensors(folder / "m-00002-of-00002.safetensors").size() == 2);
  CHECK(files::read(index).find(R"("total_size": 26)") != std::string::npos);

  const TensorMap unwritable = {{"a", Tensor(f32, {4})}, {"\xff", Tensor(f32, {4})}};
  check_error("UTF-8", [&] { save_safetensors(index, unwritable, {.max_shard_bytes = 12}); });
  check_error("at least one tensor", [&] { save_safetensors(index, {}); });
  check_error("m.safetensors.index.json",
              [&] { save_safetensors(folder / "m.safetensors", three, {.max_shard_bytes = 12}); });
  CHECK(listing() == first);
  const TensorMap mapped = load_safetensors(index);
  CHECK(same(mapped, three));

  save_safetensors(index, mapped, {.max_shard_bytes = 12});
  CHECK(listing() == "m-v2-00001-of-00002.safetensors m-v2-00002-of-00002.safetensors");
  CHECK(same(load_safetensors(index), three));
  save_safetensors(index, mapped);
  CHECK(listing() == "m-00001-of-00001.safetensors");

  // A file that an index borrows from elsewhere is not its to remove.
  std::filesystem::rename(folder / "m-00001-of-00001.safetensors", folder / "base.safetensors");
  folder.write(index.filename(), R"({"weight_map":{"a":"base.safetensors"}})");
  save_safetensors(index, mapped);
  CHECK(listing() == "base.safetensors m-00001-of-00001.safetensors");
}

TEST_CASE("a bad index is an error") {
  const TemporaryFolder folder;
  save_safetensors(folder / "s", {{"a", Tensor()}});
  const std::pair<const char*, const char*> cases[] = {
      {"", "i.json: the index is not valid JSON"},
      {"[]", "expected a JSON object as the index"},
      {"{}", "expected an object as 'weight_map', found null"},
      {R"({"weight_map":{"a":1}})", "tensor 'a': expected the name of a file"},
      {R"({"weight_map":{"a":""}})", "in the index's folder"},
      {R"({"weight_map":{"a":"x/../../s"}})", "in the index's folder"},
      {R"({"weight_map":{"a":"/s"}})", "in the index's folder"},
      {R"({"weight_map":{"a":"s\u0000t"}})", "in the index's folder"},
      {R"({"weight_map":{"a":"s","a":"s"}})", "'a' twice"},
      {R"({"weight_map":{"a":"absent"}})", "absent: No such file"},
      {R"({"weight_map":{"a":"s","b":"s"}})", "expected the tensor 'b' in s"},
      {R"({"weight_map":{"b":"s"}})", "s has a tensor 'a' that the index does not list"},
  };
  for (const auto& test : cases)
    check_error(test.second, [&] { load_safetensors(folder.write("i.json", test.first)); });
}
